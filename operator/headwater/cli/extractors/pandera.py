from typing import Annotated

import typer

from headwater.cli.extractors.files import MoreFiles
from headwater.cli.extractors.prepared import Prepared
from headwater.cli.options import checked_uri
from headwater.model.errors import UsageError


def flags(
    *,
    reference: Annotated[
        str | None, typer.Option("--object", metavar="MODULE:NAME", help="A DataFrameSchema or DataFrameModel.")
    ] = None,
    files: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Or its YAML or JSON.")] = None,
    more_files: MoreFiles = None,
    uri: Annotated[str, typer.Option(help="The asset that it describes.")],
) -> Prepared:
    """The columns and checks that a Pandera schema expects of one asset."""
    from headwater.extractors.sdk.files import find_files

    given = [*(files or ()), *(more_files or ())]
    if bool(reference) == bool(given):
        raise UsageError("Give either --object or --files.")
    found = find_files(given, (".yaml", ".yml", ".json"))
    if len(found) > 1:
        raise UsageError(f"--files finds {len(found)} files, but --uri names one asset; give one file at a time.")
    return prepare(reference or found[0], uri)


def prepare(schema: object, uri: str) -> Prepared:
    from headwater.extractors.pandera import extract_pandera

    uri = checked_uri(uri)
    return Prepared("pandera", uri, lambda: extract_pandera(schema, uri))
