"""Reads a PostgreSQL database's tables and views, and names them as production's."""
