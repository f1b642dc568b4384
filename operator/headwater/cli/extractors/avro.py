from headwater.cli.extractors.files import Files, MoreFiles, RepositoryUrl, prepare_files
from headwater.cli.extractors.prepared import Prepared
from headwater.extractors.sdk.registry import needs_extra


def avro(*, files: Files, more_files: MoreFiles = None, repository: RepositoryUrl = None) -> Prepared:
    """Avro records, from schemas (.avsc), protocols (.avpr) or the headers of data files (.avro)."""
    with needs_extra("avro"):
        from headwater.extractors.avro.extract import extract_avro

    return prepare_files("avro", [*files, *(more_files or ())], (".avsc", ".avpr"), repository, extract_avro)
