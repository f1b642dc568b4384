"""Scans a running database, or each database of a server."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from headwater.extractors.databases.adapter import (
    Adapter,
    Address,
    ClosedDatabaseError,
    UnknownDatabaseError,
    load_adapter,
)
from headwater.extractors.databases.options import DatabaseScanOptions
from headwater.extractors.sdk.plan import Context, Extraction, Plan, together
from headwater.extractors.sdk.progress import with_progress
from headwater.extractors.sdk.registry import load_extractor
from headwater.extractors.sdk.spec import needs_extra
from headwater.model.base import abridged
from headwater.model.declaration import Declaration
from headwater.model.errors import UsageError
from headwater.model.scans import SchemaLookup, Unseen, part_by_asset
from headwater.model.selection import Selection
from headwater.model.uri import parse_uri


def plan_scan(options: DatabaseScanOptions) -> Plan:
    """The `prepare` of an engine that is only scanned."""
    with needs_extra(load_extractor(options.engine).extra):
        adapter = load_adapter(options.engine)
    selection = options.selection
    host, _, port = str(options.server.authority).rpartition(":")
    host = host.strip("[]")

    def run(context: Context) -> Extraction:
        login = options.credentials.read(options)
        if not login.username:
            variables = f"{options.credentials.variable('username')} or {options.credentials.fallbacks['username']}"
            raise UsageError(f"Name the user in {variables}; in a Secret, username.")
        address = Address(host, int(port), "", login.username, login.password, login=login, timeout=options.timeout)
        if parts := selection.database.parts:
            return _scan_database(adapter, replace(address, database=parts[0]), selection, context.lookup)
        return together(_scan_server(adapter, address, selection, context.lookup))

    one_database = selection if selection.database.parts else None
    return Plan(str(selection), run, selection=one_database, scope=included_by(selection))


def included_by(selection: Selection) -> Callable[[Declaration], Declaration] | None:
    """The scope of a run with patterns to include. What it excludes is within that, and so leaves the catalog."""
    asked = selection.model_copy(update={"exclude": []})
    return partial(part_by_asset, is_chosen=lambda uri: asked.covers(parse_uri(uri))) if selection.include else None


def _scan_server(
    adapter: Adapter, address: Address, selection: Selection, lookup: SchemaLookup
) -> Iterator[Extraction]:
    server, platform = selection.database, selection.database.platform
    listed = adapter.read_metadata(replace(address, database=platform.maintenance_database)).databases
    names = [name for name in listed if name not in (*platform.system_databases, *platform.cloud_databases)]
    known = [] if adapter.lists_closed_databases else [parse_uri(uri).parts[0] for uri in lookup(str(server))]
    for name in with_progress(sorted({*names, *known}), "Scanning databases"):
        uri = str(server.child(name))
        in_database = selection.model_copy(update={"production": uri})
        try:
            yield _scan_database(adapter, replace(address, database=name), in_database, lookup)
        except ClosedDatabaseError:
            note = f"The user may not open the database {name}, so what was known of it stays."
            yield Extraction(Declaration(), [note], unseen=[Unseen(uri=uri, below=True)])
        except UnknownDatabaseError:
            if name in names:
                raise


def _scan_database(adapter: Adapter, address: Address, selection: Selection, lookup: SchemaLookup) -> Extraction:
    from headwater.extractors.databases.declaration import declare  # As late as for a proxy, which imports this module.

    metadata = adapter.read_metadata(address)
    if permissions := metadata.permissions:
        # Unlike a proxy's, this server's own superuser and the scan's user are production's.
        internal = adapter.internal_role_prefixes
        roles = [role._replace(is_hidden=role.name.startswith(internal)) for role in permissions.roles]
        metadata = replace(metadata, permissions=replace(permissions, roles=roles))
    found = declare(metadata, selection, is_live=True)
    assets, database = found.declaration.assets, selection.production
    views = (asset for asset in assets if asset.sub_type == "View")
    unseen = [Unseen(uri=view.uri, part="definition") for view in views if not view.definition]
    unseen += [] if metadata.permissions else [Unseen(uri=database, part="grants", below=True)]
    unseen += [Unseen(uri=database, part="dependents", below=True)] if metadata.routines.are_hidden else []

    def known() -> set[str]:
        return {uri for uri in lookup(database) if selection.covers(parse_uri(uri))}

    hidden = adapter.hidden_tables(address, assets, known)
    if not hidden:
        return replace(found, unseen=unseen)
    incomplete = [
        asset.model_copy(update={"schema_": asset.schema_.model_copy(update={"complete": False})})
        if asset.uri in hidden and asset.schema_
        else asset
        for asset in assets
    ]
    unseen += (Unseen(uri=uri, part=part) for uri in hidden for part in ("asset", "schema"))
    unseen += [Unseen(uri=database, part="grants", below=True)] if adapter.hides_grants_with_tables else []
    names = abridged([parse_uri(uri).name for uri in sorted(hidden)])
    note = f"The user may not see all of {names}; what was known stays."
    declaration = found.declaration.model_copy(update={"assets": incomplete, "selections": []})
    return replace(found, declaration=declaration, notes=[*found.notes, note], unseen=unseen)
