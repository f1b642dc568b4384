"""Reads a Pandera schema as what a program expects of one asset."""

from pathlib import Path

from headwater.extractors.sdk.plan import Extraction
from headwater.extractors.sdk.registry import needs_extra
from headwater.extractors.sdk.user_code import imported


def extract_pandera(schema: object, uri: str) -> Extraction:
    """`schema` is a DataFrameSchema or DataFrameModel, `module:name` of one, or the path of its YAML or JSON."""
    with needs_extra("pandera"):
        from headwater.extractors.pandera.extract import declare

    if isinstance(schema, str):
        with imported(schema) as found:
            return declare(found, uri)
    if not isinstance(schema, Path):
        return declare(schema, uri)

    with needs_extra("pandera"):
        from headwater.extractors.pandera.load import read_schema

    found, notes = read_schema(schema)
    extraction = declare(found, uri)
    return Extraction(extraction.declaration, [*notes, *extraction.notes])
