"""Backups of the whole catalog, from either engine to either. docs/backups.md describes them."""
