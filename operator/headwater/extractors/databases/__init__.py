"""Reads the tables, views and grants of SQL databases. What is one engine's own is in that engine's folder."""
