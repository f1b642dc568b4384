"""register openlineage. It makes no registration: each job is a declarer, just as if its events had been posted."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.extractors.files import Files, MoreFiles
from headwater.cli.extractors.prepared import Prepared, RegisterOutput
from headwater.cli.options import CatalogOption, DryRunOption, connect, from_options
from headwater.model.errors import InvalidInputError

if TYPE_CHECKING:
    from headwater.extractors.openlineage.extract import EventFiles

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MAX_PROBLEMS = 50


def register_openlineage(
    *,
    files: Files,
    more_files: MoreFiles = None,
    workspace: Annotated[str, typer.Option(help="The workspace that takes the events.")] = "default",
    dry_run: DryRunOption = False,
    catalog: CatalogOption = None,
    output: RegisterOutput = "text",
) -> None:
    """Jobs, datasets and their lineage, from OpenLineage events in JSON or JSON Lines."""
    from headwater import api
    from headwater.cli.output.changes import finish_with_report
    from headwater.extractors.openlineage.extract import combine
    from headwater.resources.documents import write_documents
    from headwater.resources.from_declaration import as_manifests

    from_options(api.Retraction, workspace=workspace)  # Only to check the name.
    read = _read([*files, *(more_files or ())])
    if output == "yaml":
        print(write_documents(as_manifests(combine(read.readings), workspace)), end="")
        return
    with connect(catalog) as client:
        finish_with_report(client.send_events(read.events, workspace, dry_run=dry_run), output)


def flags(*, files: Files) -> Prepared:
    """For a Source, which states all the jobs as one declaration."""
    from headwater.extractors.openlineage.extract import combine
    from headwater.extractors.sdk.plan import Extraction

    return Prepared("openlineage", "", lambda: Extraction(combine(_read(files).readings)))


def _read(given: list[str]) -> "EventFiles":
    from headwater.cli.output.terminal import printable
    from headwater.extractors.openlineage.extract import EventFiles
    from headwater.extractors.sdk.files import find_files, read_bytes
    from headwater.model.base import united

    read = EventFiles()
    for file in find_files(given, _SUFFIXES):
        read.read(str(file), read_bytes(file, limit=None))
    for line in read.problems[:_MAX_PROBLEMS] or united(reading.notes for reading in read.readings):
        print(printable(line), file=sys.stderr)
    if read.problems:
        raise InvalidInputError(f"Nothing was stored. Problems in the files: {len(read.problems)}.")
    if not read.events:
        raise InvalidInputError("The files hold no events.")
    return read
