"""Headwater keeps a data catalog with column lineage true to YAML in Git."""

__version__ = "0.1.0"
