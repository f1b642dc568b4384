"""Turns OpenLineage events into declarations. docs/extractors/openlineage.md states the rules."""
