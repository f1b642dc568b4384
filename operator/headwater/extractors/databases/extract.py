"""Reads a proxy: a throw-away database that the user started, and that stands for production once it is migrated."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.extractors.databases.adapter import Address, load_adapter
from headwater.extractors.databases.grants import hide_preexisting_roles
from headwater.extractors.databases.metadata import Metadata
from headwater.extractors.databases.migrations.outcome import Outcome
from headwater.extractors.databases.migrations.script import MigrationError
from headwater.extractors.databases.options import DatabaseOptions, ProxyOptions
from headwater.extractors.databases.scan import included_by, plan_scan
from headwater.extractors.sdk.credentials import CredentialSet
from headwater.extractors.sdk.inputs import Inputs
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.model.databases import EngineName, Recipe
from headwater.model.errors import InvalidInputError, UsageError
from headwater.model.platforms import platform_of
from headwater.model.selection import Selection
from headwater.model.uri import Uri, is_loopback

if TYPE_CHECKING:  # Most runs need either no migrations or, as a repeat, no sqlglot. Both are slow to load.
    from headwater.extractors.databases.migrations.plan import MigrationPlan


def prepare(options: DatabaseOptions) -> Plan:
    if options.uri:
        return plan_scan(options)
    host, database = str(options.proxy_host), options.proxy_db or str(options.db)
    address = proxy_address(
        options.engine, host, options.proxy_port, database, options.proxy_user, options.proxy_password
    )
    address = replace(address, schema=options.schema_in_proxy)
    return plan_proxy(options.engine, options.selection, address, options.migrations, options.recipe, options)


def proxy_address(
    engine: EngineName, host: str, port: int | None, database: str, user: str | None, password: str | None
) -> Address:
    """Fills in the engine's usual port and superuser."""
    platform = platform_of(engine)
    return Address(host, port or platform.port, database, user or platform.superuser, password)


def plan_proxy(
    engine: EngineName,
    selection: Selection,
    address: Address,
    migrations: Path | None,
    recipe: Recipe,
    options: ProxyOptions,
) -> Plan:
    """Without `migrations`, the proxy is read as it is."""
    if migrations and not migrations.exists():
        raise UsageError(f"--migrations: found nothing at {migrations}.")
    migration_plan, root = None, Path()
    if migrations:
        from headwater.extractors.databases.migrations.folder import find_project, read_project
        from headwater.extractors.databases.migrations.plan import plan_migrations

        with _locating_errors(migrations):
            root, files = read_project(find_project(migrations))
        root = root if migrations.is_absolute() else Path(os.path.relpath(root))
        with _locating_errors(root):
            migration_plan = plan_migrations(files, recipe, engine)

    def run(context: Context) -> Extraction:
        # The scan's user is production's. So is its authority, unless the proxy must be verified.
        login = CredentialSet(()).read(options)
        if login.needs_tls(address.host):
            login = CredentialSet(("ca_file",)).read(options)
        proxy = replace(address, login=login)
        with _locating_errors(root):
            return _read_proxy(engine, proxy, selection, migration_plan, context, options.environment())

    # Several services may migrate one database.
    inputs = Inputs([(migrations or Path()).resolve()], is_exclusive=True)
    return Plan(str(selection), run, origin="derived", selection=selection, inputs=inputs, scope=included_by(selection))


@contextlib.contextmanager
def _locating_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except MigrationError as error:
        error.path = folder / error.file if (folder / error.file).is_file() else None
        raise
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _read_proxy(
    engine: EngineName,
    address: Address,
    selection: Selection,
    plan: "MigrationPlan | None",
    context: Context,
    environment: dict[str, str],
) -> Extraction:
    refuse_production(address, selection.database)
    adapter = load_adapter(engine)
    before = adapter.read_metadata(address)
    if plan is None:
        if not _first_table(before):
            raise InvalidInputError(
                f"The database {address.database} has no tables; migrate it first, or give --migrations."
            )
        context.stop_if_repeat(_contents(before), selection, address.schema)
        return _declare(before, selection, address, context)

    from headwater.extractors.databases.migrations.runner import run_plan

    migrated = replace(address, database=plan.database or address.database)
    _refuse_used(before, migrated, plan.outcome)
    _refuse_side_effects(before, migrated, plan, selection.database)
    run_plan(plan, before.engine, address, environment)
    after = hide_preexisting_roles(adapter.read_metadata(migrated), before, plan.steps)
    _refuse_bypassed_schema(after, address.schema, selection)
    others = [name for name in after.databases if name not in (*before.databases, after.database)]
    notes = [f"The migrations also created the database {name}, which was not read." for name in others]
    remarks = plan.remarks if context.mode == "register" else []  # A check takes each note for a doubt.
    notes = [*plan.notes, *notes, *remarks]
    context.stop_if_repeat(_contents(after), selection, address.schema, plan.outcome, notes)
    found = plan.outcome.applied_to(_declare(after, selection, address, context))
    return replace(found, notes=[*notes, *found.notes])


def _declare(metadata: Metadata, selection: Selection, address: Address, context: Context) -> Extraction:
    from headwater.extractors.databases.declaration import declare

    return declare(metadata, selection, address.schema, context.registered)


def _contents(metadata: Metadata) -> Metadata:
    """Without what differs between two readings of the same database, and bears on no asset."""
    routines = replace(metadata.routines, other_names=sorted(metadata.routines.other_names))
    return replace(metadata, databases=[], routines=routines)


def _refuse_used(start: Metadata, migrated: Address, outcome: Outcome) -> None:
    """Both must be empty: the database that the migrations start in, and any that they switch to."""
    own = [row for row in start.relations if not outcome.is_foreign(row.schema_name, row.name)]
    if table := _first_table(replace(start, relations=own)):
        raise UsageError(
            f"The database {start.database} already has tables, such as {table}; --migrations needs an empty one."
        )
    adapter = load_adapter(start.engine)
    for name in start.databases:
        # Whether the server tells cases apart is one of its settings.
        is_switched_to = name != start.database and name.lower() == migrated.database.lower()
        if is_switched_to and (table := _first_table(adapter.read_metadata(replace(migrated, database=name)))):
            raise UsageError(
                f"The migrations switch to the database {name}, which already has tables, such as {table}; "
                f"drop {name} on the proxy, or use another server."
            )


def _refuse_side_effects(start: Metadata, migrated: Address, plan: "MigrationPlan", production: Uri) -> None:
    """A tunnel or an alias can lead to production's server. That has tables under production's name."""
    from headwater.extractors.databases.migrations.side_effects import changed_databases

    unchecked = {name.lower(): name for name in start.databases}
    for step in plan.steps:
        for changed, position in changed_databases(step, has_schemas=production.platform.has_schemas):
            name = unchecked.pop((changed or production.parts[0]).lower(), None)
            if name and (
                table := _first_table(load_adapter(start.engine).read_metadata(replace(migrated, database=name)))
            ):
                what = "that database" if changed else "the whole server"
                raise UsageError(
                    f"The proxy's server has a database {name} with tables, such as {table}, and "
                    f"{step.file}:{step.line_at(position)} would change {what}; use a server that holds nothing else."
                )


def _refuse_bypassed_schema(migrated: Metadata, proxy_schema: str | None, selection: Selection) -> None:
    """The tool's own settings can put the tables elsewhere, and an empty result would retract them all."""
    filled = {row.schema_name for row in migrated.relations if row.is_asset}
    if proxy_schema and proxy_schema not in filled and selection.schemas[0] in filled:
        raise UsageError(
            f"The migrations fill {selection.schemas[0]} and not {proxy_schema}; leave out --proxy-schema."
        )


def _first_table(metadata: Metadata) -> str | None:
    names = (".".join(filter(None, (row.schema_name, row.name))) for row in metadata.relations if row.is_asset)
    return min(names, default=None)


def refuse_production(proxy: Address, production: Uri) -> None:
    """Compares names only. To resolve production's name would already be to reach for it."""
    host, _, port = str(production.authority).rpartition(":")
    hosts = {name.lower().strip("[].") for name in (host, proxy.host)}
    if int(port) == proxy.port and (len(hosts) == 1 or all(map(is_loopback, hosts))):
        raise UsageError(
            "The proxy's address is production's; point --proxy-host and --proxy-port at a throw-away database."
        )
