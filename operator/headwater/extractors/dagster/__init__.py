"""Reads the assets of a Dagster code location, without running any."""
