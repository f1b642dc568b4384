"""register TYPE: runs an extractor and stores what it found."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from headwater.cli.extractors import extractor_group
from headwater.cli.options import CatalogOption, DryRunOption, RegistrationName, WorkspaceOption, connect

if TYPE_CHECKING:
    from headwater.ingest import Extractor
    from headwater.model.responses.schema_history import SchemaHistory
    from headwater.model.scans import KnownSchemas

_Output = Annotated[
    Literal["text", "json", "yaml"],
    typer.Option("--output", "-o", help="yaml prints manifests to commit, and stores nothing."),
]


def _register(
    extractor: "Extractor",
    *,
    workspace: WorkspaceOption = "default",
    name: RegistrationName = None,
    dry_run: DryRunOption = False,
    catalog: CatalogOption = None,
    output: _Output = "text",
) -> None:
    from headwater import ingest
    from headwater.cli.output.changes import finish_with_report
    from headwater.extractors.sdk.plan import Context

    if extractor.plan.history:
        _print_history(extractor.plan.history(), output)
        return
    target = ingest.find_target(extractor, workspace, name)
    if output == "yaml":
        from headwater.resources.documents import write_documents
        from headwater.resources.export import export_manifests

        found = extractor.plan.run(Context(partial(_lookup, catalog)))
        _print_notes(found.notes)
        manifests = export_manifests(found.declaration, workspace, annotates=target.registration.declarer.annotates)
        print(write_documents(manifests), end="")
        return
    with connect(catalog) as client:
        report = ingest.register(client, extractor, target, dry_run=dry_run, on_notes=_print_notes)
    finish_with_report(report, output)


def _lookup(catalog: str | None, prefix: str) -> "KnownSchemas":
    with connect(catalog) as client:
        return client.schemas_under(prefix)


def _print_history(history: "SchemaHistory", output: str) -> None:
    from headwater.cli.output.changes import schema_history_lines
    from headwater.cli.output.terminal import print_json, print_lines

    _print_notes(history.notes)
    if output == "text":
        print_lines(schema_history_lines(history))
    else:
        print_json(history)


def _print_notes(notes: Sequence[str]) -> None:
    from headwater.cli.output.terminal import printable

    for note in notes:
        print(printable(note), file=sys.stderr)


app = typer.Typer(cls=extractor_group(_register), no_args_is_help=True, help="Run an extractor and store the result.")
