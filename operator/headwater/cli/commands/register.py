"""register TYPE: runs an extractor and stores what it found."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import typer

from headwater.cli.extractors.commands import add_extractor_commands
from headwater.cli.extractors.openlineage import register_openlineage
from headwater.cli.extractors.prepared import Prepared, RegisterOutput
from headwater.cli.options import CatalogOption, DryRunOption, RegistrationName, WorkspaceOption, connect

if TYPE_CHECKING:
    from headwater.model.responses.assets import SchemaHistory
    from headwater.model.scans import KnownSchemas

app = typer.Typer(no_args_is_help=True, help="Run an extractor and store the result.")


def _register(
    prepared: Prepared,
    *,
    workspace: WorkspaceOption = "default",
    name: RegistrationName = None,
    dry_run: DryRunOption = False,
    catalog: CatalogOption = None,
    output: RegisterOutput = "text",
) -> None:
    from headwater.cli.extractors import verbs
    from headwater.cli.output.changes import finish_with_report
    from headwater.resources.documents import write_documents
    from headwater.resources.from_declaration import as_manifests

    if prepared.history:
        _print_history(prepared.history(), output)
        return
    target = verbs.target_of(prepared, workspace, name)
    if output == "yaml":
        found = prepared.run(partial(_look_up, catalog))
        _print_notes(found.notes)
        manifests = as_manifests(found.declaration, workspace, annotates=target.registration.declarer.annotates)
        print(write_documents(manifests), end="")
        return
    with connect(catalog) as client:
        report = verbs.register(client, prepared, target, dry_run=dry_run, on_notes=_print_notes)
    finish_with_report(report, output)


def _look_up(catalog: str | None, prefix: str) -> "KnownSchemas":
    with connect(catalog) as client:
        return client.known_under(prefix)


def _print_history(history: "SchemaHistory", output: str) -> None:
    from headwater.cli.output.changes import history_lines
    from headwater.cli.output.terminal import print_json, print_lines

    _print_notes(history.notes)
    if output == "text":
        print_lines(history_lines(history))
    else:
        print_json(history)


def _print_notes(notes: Sequence[str]) -> None:
    from headwater.cli.output.terminal import printable

    for note in notes:
        print(printable(note), file=sys.stderr)


add_extractor_commands(app, _register)
app.command("openlineage")(register_openlineage)
