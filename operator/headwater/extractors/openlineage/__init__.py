"""Jobs, datasets and lineage from OpenLineage events. docs/extractors/openlineage.md has the rules."""
