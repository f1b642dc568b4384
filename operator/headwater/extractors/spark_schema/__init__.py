"""Spark's StructType, as JSON."""
