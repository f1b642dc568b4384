"""A dbt project, from its manifest and catalog files."""
