from headwater.cli.extractors.files import Files, MoreFiles, RepositoryUrl, prepare_files
from headwater.cli.extractors.prepared import Prepared


def flags(*, files: Files, more_files: MoreFiles = None, repository: RepositoryUrl = None) -> Prepared:
    """One asset for each JSON Schema, from files in JSON or YAML."""
    from headwater.extractors.sdk.registry import needs_extra

    with needs_extra("json-schema"):
        from headwater.extractors.json_schema.extract import extract_json_schemas

    given = [*files, *(more_files or ())]
    return prepare_files("json-schema", given, (".json", ".yaml", ".yml"), repository, extract_json_schemas)
