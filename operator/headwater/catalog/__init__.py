"""The store, on PostgreSQL and SQLite. Functions take a connection from `Database.reading` or `.writing`."""
