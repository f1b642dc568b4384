"""Reads pre-hooks, post-hooks, on-run-start and on-run-end."""
