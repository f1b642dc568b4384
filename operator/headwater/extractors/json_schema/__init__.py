"""JSON Schema, drafts 4 to 2020-12, in JSON or YAML."""
