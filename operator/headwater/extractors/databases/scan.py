"""Scans a running database, or each database of a server."""

from collections.abc import Iterator
from dataclasses import replace

from headwater.extractors.databases.adapter import Address, ClosedDatabaseError, Contents
from headwater.extractors.databases.declaration import declare
from headwater.extractors.databases.read import read_contents
from headwater.extractors.sdk.plan import Extraction, together
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import few
from headwater.model.databases import EngineName
from headwater.model.declaration import Declaration
from headwater.model.errors import UnavailableError
from headwater.model.scans import SchemaLookup, Selection, Unseen
from headwater.model.uri import parse_uri

_LOCKED_ACCOUNTS = ("mysql.", "mariadb.sys")


def scan_database(engine: EngineName, address: Address, selection: Selection, look_up: SchemaLookup) -> Extraction:
    if selection.database.parts:
        return _scan(engine, replace(address, database=selection.database.parts[0]), selection, look_up)
    return together(_scan_each(engine, address, selection, look_up))


def _scan_each(
    engine: EngineName, address: Address, selection: Selection, look_up: SchemaLookup
) -> Iterator[Extraction]:
    server, platform = selection.database, selection.database.platform
    listed = read_contents(engine, replace(address, database=platform.maintenance_database)).databases
    names = [name for name in listed if name not in (*platform.system_databases, *platform.cloud_databases)]
    # MySQL does not list a database that the user has no right to.
    earlier = {parse_uri(uri).parts[0] for uri in look_up(str(server))} if server.scheme == "mysql" else set()
    for name in with_progress(sorted({*names, *earlier}), "Scanning databases"):
        uri = str(server.child(name))
        try:
            yield _scan(
                engine, replace(address, database=name), selection.model_copy(update={"production": uri}), look_up
            )
        except ClosedDatabaseError:
            note = f"The user may not open the database {name}, so what was known of it stays."
            yield Extraction(Declaration(), [note], unseen=[Unseen(uri=uri, below=True)])
        except UnavailableError as error:
            if name in names or "Unknown database" not in str(error):
                raise


def _scan(engine: EngineName, address: Address, selection: Selection, look_up: SchemaLookup) -> Extraction:
    contents = _with_every_role(read_contents(engine, address))
    found = declare(contents, selection, is_live=True)
    assets, database = found.declaration.assets, selection.production
    unseen = [
        Unseen(uri=each.uri, part="definition") for each in assets if each.sub_type == "View" and not each.definition
    ]
    unseen += [] if contents.rights else [Unseen(uri=database, part="grants", below=True)]
    hidden = _hidden(engine, address, selection, found, look_up)
    if not hidden:
        return replace(found, unseen=unseen)
    partly = [
        each.model_copy(update={"schema_": each.schema_.model_copy(update={"complete": False})})
        if each.uri in hidden and each.schema_
        else each
        for each in assets
    ]
    unseen += (Unseen(uri=uri, part=part) for uri in hidden for part in ("asset", "schema"))
    unseen += [Unseen(uri=database, part="grants", below=True)] if engine == "mssql" else []
    note = f"The user may not see all of {few([parse_uri(uri).name for uri in sorted(hidden)])}; what was known stays."
    return Extraction(found.declaration.model_copy(update={"assets": partly}), [*found.notes, note], unseen=unseen)


def _hidden(
    engine: EngineName, address: Address, selection: Selection, found: Extraction, look_up: SchemaLookup
) -> set[str]:
    """PostgreSQL shows its catalog to all. The others leave out what the user has no right to, and do not say so."""
    if engine == "postgres":
        return set()
    earlier = {uri for uri in look_up(selection.production) if selection.covers(parse_uri(uri))}
    if engine == "mssql":
        from headwater.extractors.databases.mssql.extract import sees_everything

        return set() if sees_everything(address) else earlier | {each.uri for each in found.declaration.assets}
    from headwater.extractors.databases.mysql.extract import hidden_tables

    # A view's columns are shown with those of the tables, and SHOW CREATE would need more than that.
    views = {each.uri for each in found.declaration.assets if each.sub_type == "View"}
    by_name = {
        parse_uri(uri).parts[-1]: uri for uri in (earlier | {each.uri for each in found.declaration.assets}) - views
    }
    return {by_name[name] for name in hidden_tables(address, by_name)}


def _with_every_role(contents: Contents) -> Contents:
    """Unlike a proxy's, this server's own superuser and the scan's user are production's."""
    if contents.rights is None:
        return contents
    roles = [role._replace(is_hidden=role.name.startswith(_LOCKED_ACCOUNTS)) for role in contents.rights.roles]
    return replace(contents, rights=replace(contents.rights, roles=roles))
