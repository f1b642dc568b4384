"""Plans the reading of a database: a scan of the running one, or a proxy's migrations."""

from pathlib import Path

from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations.plan import plan_migrations, read_folder
from headwater.extractors.databases.options import DatabaseOptions
from headwater.extractors.databases.proxy import read_proxy
from headwater.extractors.databases.scan import scan_database
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.model.databases import EngineName, Recipe
from headwater.model.errors import UsageError
from headwater.model.platforms import platform_of
from headwater.model.scans import Selection


def prepare(options: DatabaseOptions) -> Plan:
    if options.uri:
        return _plan_scan(options)
    address = proxy_address(
        options.engine,
        str(options.proxy_host),
        options.proxy_port,
        options.proxy_db or str(options.db),
        options.proxy_user,
        options.proxy_password,
        options.schema_in_proxy,
    )
    return plan_proxy(options.engine, options.selection, address, options.migrations, options.recipe)


def proxy_address(
    engine: EngineName,
    host: str,
    port: int | None,
    database: str,
    user: str | None,
    password: str | None,
    schema: str | None = None,
) -> Address:
    """Fills in the engine's usual port and superuser."""
    defaults = platform_of(engine)
    return Address(host, port or defaults.port, database, user or defaults.superuser, password, schema)


def plan_proxy(
    engine: EngineName, selection: Selection, address: Address, migrations: Path | None, recipe: Recipe
) -> Plan:
    """Without `migrations`, the proxy is read as it is."""
    if migrations and not migrations.exists():
        raise UsageError(f"--migrations: found nothing at {migrations}.")
    try:
        steps = plan_migrations(read_folder(migrations), recipe, engine) if migrations else None
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None

    def run(context: Context) -> Extraction:
        return read_proxy(engine, address, selection, steps, context.registered)

    return Plan(str(selection), run, origin="derived", selection=selection)


def _plan_scan(options: DatabaseOptions) -> Plan:
    selection = options.selection
    host, _, port = str(options.server.authority).rpartition(":")

    def run(context: Context) -> Extraction:
        login = options.credentials.read()
        if not login.username:
            variables = f"{options.credentials.variable('username')} or {options.credentials.fallbacks['username']}"
            raise UsageError(f"Name the user in {variables}; in a Secret, username.")
        address = Address(
            host.strip("[]"), int(port), "", login.username, login.password, login=login, timeout=options.timeout
        )
        return scan_database(options.engine, address, selection, context.lookup)

    return Plan(str(selection), run, selection=selection if selection.database.parts else None)
