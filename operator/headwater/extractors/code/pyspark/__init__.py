"""A PySpark job's outputs and their lineage, found by running it on empty tables."""
