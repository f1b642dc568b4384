"""Alembic runs this file. The caller holds the write lock and commits."""

from alembic import context

from headwater.catalog.db.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
