"""The commands that work on manifests without a cluster: validate, plan, apply and retract."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from headwater.cli.options import CatalogOption, DryRunOption, ExitCode, Format, OutputOption, connect
from headwater.config import from_options
from headwater.model.errors import InvalidInputError

if TYPE_CHECKING:
    from headwater.resources.files import ManifestSet

app = typer.Typer()

_Paths = Annotated[
    list[str],
    typer.Option("--filename", "-f", metavar="PATH", help="A file, a folder, or - for standard input. Repeatable."),
]
Namespace = Annotated[str, typer.Option("--namespace", "-n", help="For manifests that name none.")]
_Prune = Annotated[bool, typer.Option("--prune", help="Also delete what these workspaces hold and the manifests lack.")]


@app.command()
def validate(paths: _Paths, namespace: Namespace = "default", output: OutputOption = "text") -> None:
    """Check manifests offline, as the API server and the operator would."""
    from headwater.cli.output.validation import print_validation

    print_validation(read_or_exit(paths, namespace, output), output)


@app.command()
def plan(
    paths: _Paths,
    prune: _Prune = False,
    cluster: Annotated[str, typer.Option(help="Preview the manifests as this cluster's.")] = "local",
    namespace: Namespace = "default",
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Show what manifests would change in the catalog. Needs only read access."""
    from headwater import api
    from headwater.cli.output.changes import finish_with_report

    request = from_options(api.PlanRequest, manifests=_objects(paths, namespace, output), prune=prune, cluster=cluster)
    with connect(catalog) as client:
        finish_with_report(client.plan(request), output)


@app.command()
def apply(
    paths: _Paths,
    prune: _Prune = False,
    namespace: Namespace = "default",
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Load manifests into the catalog, with no cluster."""
    from headwater import api
    from headwater.cli.output.changes import finish_with_report

    request = api.ApplyRequest(manifests=_objects(paths, namespace, output), prune=prune)
    with connect(catalog) as client:
        finish_with_report(client.apply(request), output)


@app.command()
def retract(
    declarer: Annotated[str | None, typer.Argument(help="A registration or an orphan, as `show` names it.")] = None,
    workspace: Annotated[str | None, typer.Option(help="All of a workspace that no cluster keeps.")] = None,
    cluster: Annotated[str | None, typer.Option(help="All that a cluster, now gone, declared.")] = None,
    dry_run: DryRunOption = False,
    catalog: CatalogOption = None,
    output: OutputOption = "text",
) -> None:
    """Remove a registration, an orphan, a workspace or a cluster that is gone."""
    from headwater import api
    from headwater.cli.output.changes import finish_with_report

    request = from_options(api.Retraction, declarer=declarer, workspace=workspace, cluster=cluster)
    with connect(catalog) as client:
        finish_with_report(client.retract(request, dry_run=dry_run), output)


def read_or_exit(paths: list[str], namespace: str, output: Format) -> "ManifestSet":
    """Reads the manifests. If any is invalid, prints the problems and exits with 1."""
    from headwater.cli.output.terminal import printable
    from headwater.cli.output.validation import print_validation
    from headwater.resources.files import read_manifests
    from headwater.resources.metadata import Metadata

    from_options(Metadata, name="any", namespace=namespace)
    reading = read_manifests(paths, namespace)
    for warning in reading.warnings:
        print(printable(warning), file=sys.stderr)
    if reading.problems:
        print_validation(reading, output)
        raise typer.Exit(ExitCode.FINDING)
    if not reading.manifests and not reading.skipped:
        # Most likely the command before the pipe failed, and that must not pass for success.
        raise InvalidInputError(f"There are no Kubernetes objects in {', '.join(paths)}.")
    return reading


def _objects(paths: list[str], namespace: str, output: Format) -> list[dict[str, Any]]:
    return [manifest.as_object() for manifest in read_or_exit(paths, namespace, output).manifests]
