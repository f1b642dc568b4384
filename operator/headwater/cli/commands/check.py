"""check: runs an extractor, compares what it found with the catalog, and writes nothing."""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from headwater.cli.commands.manifests import Namespace, read_or_exit
from headwater.cli.extractors import databases
from headwater.cli.extractors.commands import add_extractor_commands
from headwater.cli.extractors.prepared import Prepared
from headwater.cli.options import CatalogOption, ExitCode, RegistrationName, WorkspaceOption, connect
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.cli.extractors.verbs import Target
    from headwater.resources.manifest import Manifest

app = typer.Typer(no_args_is_help=True, subcommand_metavar="[TYPE [OPTIONS]]")

_FailOn = Literal["breaking", "consumed", "never"]  # Not the model's, which would load pydantic for --help.
_Format = Literal["text", "json", "markdown"]

_FailOnOption = Annotated[
    _FailOn | None,
    typer.Option(help="Exit with 1 on any breaking change (the default), on one that has a consumer, or never."),
]
_Allow = Annotated[
    list[str] | None,
    typer.Option(metavar="CHANGE", help="Accept a change: its id, table.column, a table or a glob. Repeatable."),
]
_Output = Annotated[_Format, typer.Option("--output", "-o", help="markdown is a comment for a pull request.")]


@app.callback(invoke_without_command=True)
def check(
    context: typer.Context,
    paths: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", metavar="PATH", help="Manifests with a DatabaseProxy. Repeatable."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="Which DatabaseProxy, as NAME or NAMESPACE/NAME.")] = None,
    namespace: Namespace = "default",
    migrations: databases.Migrations = None,
    proxy_host: databases.ProxyHost = None,
    proxy_port: databases.ProxyPort = None,
    proxy_db: databases.ProxyDb = None,
    proxy_user: databases.ProxyUser = None,
    proxy_password: databases.ProxyPassword = None,
    fail_on: _FailOnOption = None,
    allow: _Allow = None,
    catalog: CatalogOption = None,
    output: _Output = "text",
) -> None:
    """List what a schema change would break, and for whom. Writes nothing.

    Give -f with a DatabaseProxy's manifest, or a TYPE with the flags of `register TYPE`.
    """
    if context.invoked_subcommand:
        sources = [context.get_parameter_source(flag) for flag in context.params]
        if any(source and source.name == "COMMANDLINE" for source in sources):
            raise UsageError(f"Put the flags after `check {context.invoked_subcommand}`, or use -f without a type.")
        return
    if not paths or not proxy_host:
        raise UsageError("Give -f and --proxy-host, or a type, as in `headwater check postgres`.")

    from headwater.model.declarer import LOCAL_CLUSTER
    from headwater.resources.database_proxy import DatabaseProxySpec

    # What goes to standard output as Markdown is posted, and a manifest's problems are not written for that.
    with contextlib.redirect_stdout(sys.stderr if output == "markdown" else sys.stdout):
        reading = read_or_exit(paths, namespace, "json" if output == "json" else "text")
    manifest = _the_proxy(reading.manifests, name)
    spec = cast(DatabaseProxySpec, manifest.spec)
    address = databases.proxy_address(
        spec.engine, spec.selection, proxy_host, proxy_port, proxy_db, proxy_user, proxy_password
    )
    prepared = databases.prepare(spec.engine, spec.selection, address, migrations, spec.recipe)
    replaces = manifest.declarer(LOCAL_CLUSTER).identity
    _check(prepared, replaces, fail_on or spec.check.fail_on, [*spec.check.allow, *(allow or ())], catalog, output)


def _the_proxy(manifests: "list[Manifest]", name: str | None) -> "Manifest":
    proxies = {f"{each.namespace}/{each.name}": each for each in manifests if each.kind.name == "DatabaseProxy"}
    if not proxies:
        raise UsageError("The manifests hold no DatabaseProxy.")
    meant = [each for full_name, each in proxies.items() if name in (None, full_name, each.name)]
    if len(meant) != 1:
        raise UsageError(f"Choose a DatabaseProxy with --name: {', '.join(proxies)}.")
    return meant[0]


def _check_extractor(
    prepared: Prepared,
    *,
    workspace: WorkspaceOption = "default",
    name: RegistrationName = None,
    fail_on: _FailOnOption = None,
    allow: _Allow = None,
    catalog: CatalogOption = None,
    output: _Output = "text",
) -> None:
    from headwater.cli.extractors.verbs import target_of

    _check(prepared, target_of(prepared, workspace, name), fail_on or "breaking", allow or [], catalog, output)


def _check(
    prepared: Prepared, target: "Target | str", fail_on: _FailOn, allow: list[str], catalog: str | None, output: _Format
) -> None:
    from headwater.cli.extractors import verbs
    from headwater.cli.output.check import as_comment, check_lines
    from headwater.cli.output.terminal import print_json, print_lines

    with connect(catalog) as client:
        report = verbs.check(client, prepared, target, fail_on=fail_on, allow=allow)
    if output == "json":
        print_json(report)
    elif output == "markdown":
        print(as_comment(report), end="")
    else:
        print_lines(check_lines(report))
    if not report.passed:
        raise typer.Exit(ExitCode.FINDING)


add_extractor_commands(app, _check_extractor)
