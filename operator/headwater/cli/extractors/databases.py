"""The flags of the extractors that read a database: a throw-away one, or with --uri the running one."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast, get_args

import typer

from headwater.cli.extractors import scans
from headwater.cli.extractors.live_databases import prepare_live
from headwater.cli.extractors.prepared import Prepared
from headwater.cli.options import from_options
from headwater.extractors.databases.engines import DEFAULTS
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.extractors.databases.adapter import Address
    from headwater.model.databases import EngineName, MigrationFormat, Recipe
    from headwater.model.scans import Selection

ProxyHost = Annotated[str | None, typer.Option(help="The host of the throw-away database that is read.")]
ProxyPort = Annotated[int | None, typer.Option(min=1, max=65535, help="Its port. By default, the engine's usual one.")]
ProxyDb = Annotated[str | None, typer.Option(help="Its name. By default, production's.")]
ProxyUser = Annotated[str | None, typer.Option(help="The user to connect as. By default postgres, root or sa.")]
ProxyPassword = Annotated[str | None, typer.Option(envvar="HEADWATER_PROXY_PASSWORD", help="That user's password.")]
ProxySchema = Annotated[str | None, typer.Option(help="What the proxy calls the one selected schema.")]
Migrations = Annotated[
    Path | None, typer.Option(exists=True, help="A folder or a file to apply first, to an empty proxy.")
]
_Many = list[str] | None


def extractor(engine: "EngineName", description: str) -> Callable[..., Prepared]:
    defaults = DEFAULTS[engine]

    def flags(
        *,
        uri: Annotated[str | None, typer.Option(help="Scan this running database, in place of a proxy.")] = None,
        address: Annotated[
            str | None, typer.Option(metavar="HOST:PORT", help="Where to reach --uri, if not there.")
        ] = None,
        timeout: scans.Timeout = scans.TIMEOUT,
        force: scans.Force = False,
        host: Annotated[
            str | None, typer.Option(help="Production's host. It names the tables and is never contacted.")
        ] = None,
        port: Annotated[int, typer.Option(min=1, max=65535, help="Production's port.")] = defaults.port,
        db: Annotated[str | None, typer.Option(help="Production's database.")] = None,
        schema: Annotated[_Many, typer.Option(help="Only these schemas, comma-separated.")] = None,
        table: Annotated[_Many, typer.Option(help="Only these tables, comma-separated.")] = None,
        include: Annotated[_Many, typer.Option(help="Only tables that match these patterns, with * and ?.")] = None,
        exclude: Annotated[_Many, typer.Option(help="No tables that match these patterns.")] = None,
        proxy_host: ProxyHost = None,
        proxy_port: ProxyPort = None,
        proxy_db: ProxyDb = None,
        proxy_user: ProxyUser = None,
        proxy_password: ProxyPassword = None,
        proxy_schema: ProxySchema = None,
        migrations: Migrations = None,
        format: Annotated[str | None, typer.Option(help="Their tool, such as flyway, if the files mislead.")] = None,
        placeholder: Annotated[_Many, typer.Option(metavar="NAME=VALUE", help="A value for ${NAME} in them.")] = None,
        bootstrap_role: Annotated[_Many, typer.Option(help="Create these roles before the migrations.")] = None,
        bootstrap_extension: Annotated[_Many, typer.Option(help="Create these extensions before them.")] = None,
        bootstrap_sql: Annotated[str, typer.Option(metavar="SQL", help="Run this before them.")] = "",
    ) -> Prepared:
        from headwater.model.databases import Bootstrap, Recipe
        from headwater.model.scans import Selection

        filters = {"schemas": sorted(scans.listed(schema)), "tables": sorted(scans.listed(table))}
        filters |= {"include": scans.listed(include), "exclude": scans.listed(exclude)}
        if uri and (host or db or proxy_host or migrations):
            raise UsageError("--uri scans the running database; leave out --host, --db, --proxy-* and --migrations.")
        if uri:
            return prepare_live(engine, uri, address, filters, timeout, force=force)
        if host is None or db is None or proxy_host is None:
            raise UsageError("Give --host, --db and --proxy-host to read a throw-away database, or --uri to scan one.")
        selection = Selection(production=_production(defaults.scheme, host, port, db), **filters)
        bootstrap = Bootstrap(
            roles=scans.listed(bootstrap_role), extensions=scans.listed(bootstrap_extension), sql=bootstrap_sql
        )
        recipe = Recipe(format=_known_format(format), placeholders=_placeholders(placeholder), bootstrap=bootstrap)
        if migrations is None and recipe != Recipe():
            raise UsageError("--format, --placeholder and --bootstrap-* say how to run --migrations; give that too.")
        proxy = proxy_address(
            engine, selection, proxy_host, proxy_port, proxy_db or db, proxy_user, proxy_password, proxy_schema
        )
        return prepare(engine, selection, proxy, migrations, recipe)

    flags.__doc__ = description
    if not defaults.has_schemas:
        kept = [flag for flag in inspect.signature(flags).parameters.values() if not flag.name.endswith("schema")]
        flags.__signature__ = inspect.Signature(kept)  # type: ignore[attr-defined]
    return flags


def proxy_address(
    engine: "EngineName",
    selection: "Selection",
    host: str,
    port: int | None,
    database: str | None,
    user: str | None,
    password: str | None,
    schema: str | None = None,
) -> "Address":
    """The --proxy-* flags, with their defaults filled in."""
    from headwater.extractors.databases.adapter import Address

    if schema and len(selection.schemas) != 1:
        raise UsageError("--proxy-schema stands for one schema of production; name that one with --schema.")
    defaults = DEFAULTS[engine]
    database = database or selection.database.parts[0]
    return Address(host, port or defaults.port, database, user or defaults.superuser, password, schema)


def prepare(
    engine: "EngineName", selection: "Selection", address: "Address", migrations: Path | None, recipe: "Recipe"
) -> Prepared:
    """Without `migrations`, the proxy is read as it is."""
    from headwater.extractors.databases.migrations.plan import plan_migrations, read_folder
    from headwater.extractors.databases.proxy import read_proxy

    try:
        plan = plan_migrations(read_folder(migrations), recipe, engine) if migrations else None
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    read = partial(read_proxy, engine, address, selection, plan)
    return Prepared(DEFAULTS[engine].scheme, str(selection), read, selection, extract_knowing=read)


def _known_format(name: str | None) -> "MigrationFormat | None":
    from headwater.model.databases import MigrationFormat

    if name not in (None, *get_args(MigrationFormat)):
        raise UsageError(f"--format must be one of {', '.join(get_args(MigrationFormat))}.")
    return cast("MigrationFormat | None", name)


def _placeholders(options: list[str] | None) -> dict[str, str]:
    pairs = [option.partition("=") for option in options or ()]
    if not all(name and equals for name, equals, _ in pairs):
        raise UsageError("Write each --placeholder as NAME=VALUE.")
    return {name: value for name, _, value in pairs}


def _production(scheme: str, host: str, port: int, database: str) -> str:
    from headwater.model.uri import parse_uri

    server = from_options(parse_uri, f"{scheme}://{host}:{port}")
    if server.name or not database:
        raise UsageError("Give --host as a bare host name, with the port in --port and the database in --db.")
    return str(server.child(database))
