from typing import Annotated

import typer

from headwater.cli.extractors.files import Files, MoreFiles
from headwater.cli.extractors.prepared import Prepared
from headwater.cli.options import checked_uri


def flags(
    *,
    files: Files,
    more_files: MoreFiles = None,
    uri: Annotated[str, typer.Option(help="The asset that they describe.")],
) -> Prepared:
    """The columns of one asset, from a Spark StructType as JSON. Several files are merged."""
    from headwater.extractors.sdk.files import find_files
    from headwater.extractors.sdk.registry import needs_extra

    with needs_extra("spark-schema"):
        from headwater.extractors.spark_schema.extract import extract_spark_schema

    uri = checked_uri(uri)
    found = find_files([*files, *(more_files or ())], (".json",))
    return Prepared("spark-schema", uri, lambda: extract_spark_schema(found, uri))
