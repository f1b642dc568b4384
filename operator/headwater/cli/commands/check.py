"""check: runs an extractor, compares what it found with the catalog, and writes nothing."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from headwater.cli.commands.manifests import Namespace, read_or_exit
from headwater.cli.extractors import extractor_group
from headwater.cli.options import CatalogOption, ExitCode, RegistrationName, WorkspaceOption, connect
from headwater.model.errors import HeadwaterError, UsageError

if TYPE_CHECKING:
    from headwater.ingest import Extractor, Target
    from headwater.resources.manifest import Manifest


_FailOn = Literal["breaking", "consumed", "never"]  # Not the model's, which would load pydantic for --help.
_Format = Literal["text", "json", "markdown"]

_FailOnOption = Annotated[
    _FailOn | None,
    typer.Option(help="Exit with 1 on any breaking change (the default), on one that has a consumer, or never."),
]
_Allow = Annotated[
    list[str] | None,
    typer.Option(metavar="CHANGE", help="Accept an id, table.column, a table, a glob or no-baseline. Repeatable."),
]
_Output = Annotated[_Format, typer.Option("--output", "-o", help="markdown is a comment for a pull request.")]


def _check_manifest(
    context: typer.Context,
    paths: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", metavar="PATH", help="Manifests with a DatabaseProxy. Repeatable."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="Which DatabaseProxy, as NAME or NAMESPACE/NAME.")] = None,
    namespace: Namespace = "default",
    migrations: Annotated[
        Path | None, typer.Option(help="A folder or a file to apply first, to an empty proxy.")
    ] = None,
    proxy_host: Annotated[str | None, typer.Option(help="The host of the throw-away database that is read.")] = None,
    proxy_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Its port. By default, the engine's usual one.")
    ] = None,
    proxy_db: Annotated[str | None, typer.Option(help="Its name. By default, production's.")] = None,
    proxy_user: Annotated[
        str | None, typer.Option(help="The user to connect as. By default postgres, root or sa.")
    ] = None,
    proxy_password: Annotated[
        str | None, typer.Option(envvar="HEADWATER_PROXY_PASSWORD", help="That user's password.")
    ] = None,
    insecure: Annotated[bool, typer.Option("--insecure", help="Send that password even without verified TLS.")] = False,
    pass_env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also pass this variable to the migrations' client. Repeatable."),
    ] = None,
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

    from headwater.extractors.databases.extract import plan_proxy, proxy_address
    from headwater.extractors.databases.options import ProxyOptions
    from headwater.extractors.sdk.registry import load_extractor
    from headwater.ingest import Extractor
    from headwater.model.declarer import LOCAL_CLUSTER
    from headwater.resources.database_proxy import DatabaseProxySpec

    # What goes to standard output as Markdown is posted, and a manifest's problems are not written for that.
    with contextlib.redirect_stdout(sys.stderr if output == "markdown" else sys.stdout):
        reading = read_or_exit(paths, namespace, "json" if output == "json" else "text")
    manifest = choose_proxy(reading.manifests, name)
    spec = cast(DatabaseProxySpec, manifest.spec)
    database = proxy_db or spec.selection.database.parts[0]
    address = proxy_address(spec.engine, proxy_host, proxy_port, database, proxy_user, proxy_password)
    options = ProxyOptions.parse({"--insecure": insecure, "--pass-env": pass_env}, "command")
    with _commenting_on_failure(output):
        plan = plan_proxy(spec.engine, spec.selection, address, migrations, spec.recipe, options)
    extractor = Extractor(load_extractor(spec.engine), plan)
    replaces = manifest.declarer(LOCAL_CLUSTER).identity
    allowed = [*spec.check.allow, *(allow or ())]
    _check(extractor, replaces, fail_on or spec.check.fail_on, allowed, catalog, output, reading.manifests)


def choose_proxy(manifests: "list[Manifest]", name: str | None) -> "Manifest":
    proxies = {f"{proxy.namespace}/{proxy.name}": proxy for proxy in manifests if proxy.kind.name == "DatabaseProxy"}
    if not proxies:
        raise UsageError("The manifests hold no DatabaseProxy.")
    matches = [proxy for full_name, proxy in proxies.items() if name in (None, full_name, proxy.name)]
    if len(matches) != 1:
        raise UsageError(f"Choose a DatabaseProxy with --name: {', '.join(proxies)}.")
    return matches[0]


def _check_extractor(
    extractor: "Extractor",
    *,
    workspace: WorkspaceOption = "default",
    name: RegistrationName = None,
    fail_on: _FailOnOption = None,
    allow: _Allow = None,
    catalog: CatalogOption = None,
    output: _Output = "text",
) -> None:
    from headwater.ingest import find_target

    _check(extractor, find_target(extractor, workspace, name), fail_on or "breaking", allow or [], catalog, output)


def _check(
    extractor: "Extractor",
    target: "Target | str",
    fail_on: _FailOn,
    allow: list[str],
    catalog: str | None,
    output: _Format,
    manifests: "Sequence[Manifest]" = (),
) -> None:
    from headwater import ingest
    from headwater.cli.output.check import check_lines
    from headwater.cli.output.comment import as_comment
    from headwater.cli.output.terminal import print_json, print_lines

    with _commenting_on_failure(output), connect(catalog) as client:
        report = ingest.check(client, extractor, target, fail_on=fail_on, allow=allow, manifests=manifests)
    if output == "json":
        print_json(report)
    elif output == "markdown":
        print(as_comment(report), end="")
    else:
        print_lines(check_lines(report))
    if not report.passed:
        raise typer.Exit(ExitCode.FINDING)


@contextlib.contextmanager
def _commenting_on_failure(output: _Format) -> Iterator[None]:
    """Standard output is posted as it is, so it must say why there is no report."""
    try:
        yield
    except HeadwaterError as error:
        if output == "markdown":
            from headwater.cli.output.comment import failure_comment

            print(failure_comment(error), end="")
        raise


app = typer.Typer(cls=extractor_group(_check_extractor), no_args_is_help=True, subcommand_metavar="[TYPE [OPTIONS]]")
app.callback(invoke_without_command=True)(_check_manifest)
