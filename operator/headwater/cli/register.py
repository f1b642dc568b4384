"""register TYPE: runs an extractor and stores what it found."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from headwater.cli.options import CatalogOption, DryRunOption, connect, from_options
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.extractors.migrations.plan import Plan
    from headwater.extractors.proxy import Selection
    from headwater.model.declaration import Declaration

app = typer.Typer(no_args_is_help=True, help="Run an extractor and store the result.")

_Format = Literal["text", "json", "yaml"]
Workspace = Annotated[str, typer.Option(help="The workspace to register into.")]
Name = Annotated[str | None, typer.Option(help="Registering again under a name replaces. By default, what was read.")]
Output = Annotated[_Format, typer.Option("--output", "-o", help="yaml prints manifests to commit, and stores nothing.")]


@app.command()
def postgres(
    *,
    host: Annotated[str, typer.Option(help="Production's host. It names the tables and is never contacted.")],
    port: Annotated[int, typer.Option(min=1, max=65535, help="Production's port.")] = 5432,
    db: Annotated[str, typer.Option(help="Production's database.")],
    schema: Annotated[list[str] | None, typer.Option(help="Only these schemas, comma-separated.")] = None,
    table: Annotated[list[str] | None, typer.Option(help="Only these tables, comma-separated.")] = None,
    proxy_host: Annotated[str, typer.Option(help="The host of the throw-away database that is read.")],
    proxy_port: Annotated[int, typer.Option(min=1, max=65535, help="Its port.")] = 5432,
    proxy_db: Annotated[str | None, typer.Option(help="Its name. By default, production's.")] = None,
    proxy_user: Annotated[str, typer.Option(help="The user to connect as.")] = "postgres",
    proxy_password: Annotated[
        str | None, typer.Option(envvar="HEADWATER_PROXY_PASSWORD", help="That user's password.")
    ] = None,
    proxy_schema: Annotated[str | None, typer.Option(help="What the proxy calls the one --schema.")] = None,
    migrations: Annotated[Path | None, typer.Option(exists=True, help="Apply these first, to an empty proxy.")] = None,
    workspace: Workspace = "default",
    name: Name = None,
    dry_run: DryRunOption = False,
    catalog: CatalogOption = None,
    output: Output = "text",
) -> None:
    """Register a PostgreSQL database's tables under their production names, from a throw-away copy."""
    from headwater.extractors.postgres.register import read_proxy
    from headwater.extractors.proxy import Address

    selection = _selection(
        "postgres", host, port, db, schemas=_names(schema), tables=_names(table), proxy_schema=proxy_schema
    )
    proxy = Address(proxy_host, proxy_port, proxy_db or db, proxy_user, proxy_password)
    plan = _plan(migrations) if migrations else None
    _register(
        "postgres",
        name or str(selection),
        lambda: read_proxy(proxy, selection, plan),
        workspace=workspace,
        dry_run=dry_run,
        catalog=catalog,
        output=output,
    )


def _register(
    extractor: str,
    name: str,
    extract: "Callable[[], Declaration]",
    *,
    workspace: str,
    dry_run: bool,
    catalog: str | None,
    output: _Format,
) -> None:
    from headwater import api
    from headwater.cli.views.report import finish_with_report
    from headwater.model.declaration import Declaration
    from headwater.resources.documents import write_documents
    from headwater.resources.from_declaration import as_manifests

    request = from_options(api.Registration, workspace=workspace, type=extractor, name=name, declaration=Declaration())
    if output == "yaml":
        print(write_documents(as_manifests(extract(), workspace)), end="")
        return
    with connect(catalog) as client:
        # Learn of a wrong address or token now: after the migrations, the proxy is no longer empty.
        client.register(request, dry_run=True)
        report = client.register(request.model_copy(update={"declaration": extract()}), dry_run=dry_run)
    finish_with_report(report, output)


def _names(options: list[str] | None) -> tuple[str, ...]:
    return tuple(sorted({name.strip() for option in options or () for name in option.split(",")} - {""}))


def _selection(
    scheme: str,
    host: str,
    port: int,
    database: str,
    *,
    schemas: tuple[str, ...],
    tables: tuple[str, ...],
    proxy_schema: str | None,
) -> "Selection":
    from headwater.extractors.proxy import Selection
    from headwater.model.uri import parse_uri

    if proxy_schema and len(schemas) != 1:
        raise UsageError("--proxy-schema stands for one schema of production; name that one with --schema.")
    server = from_options(parse_uri, f"{scheme}://{host}:{port}")
    if server.name or not database:
        raise UsageError("Give --host as a bare host name, with the port in --port and the database in --db.")
    return Selection(server.child(database), schemas, tables, proxy_schema)


def _plan(folder: Path) -> "Plan":
    from headwater.cli.views.terminal import printable
    from headwater.extractors.migrations.plan import plan_migrations, read_folder

    try:
        plan = plan_migrations(read_folder(folder))
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    for name in plan.passed_over:
        print(f"Passed over {printable(name)}", file=sys.stderr)
    return plan
