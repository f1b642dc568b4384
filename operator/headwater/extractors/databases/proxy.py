"""The whole job outside a cluster: migrate a database that the user started, and read it."""

import shutil
from collections.abc import Sequence
from dataclasses import replace

from headwater.extractors.databases.adapter import Address, Contents, refuse_production
from headwater.extractors.databases.declaration import declare
from headwater.extractors.databases.grants import without_strangers
from headwater.extractors.databases.migrations.plan import Plan
from headwater.extractors.databases.migrations.runner import run_plan
from headwater.extractors.databases.read import read_contents
from headwater.extractors.sdk.plan import Extraction
from headwater.model.databases import EngineName
from headwater.model.errors import InvalidInputError, UsageError
from headwater.model.scans import Selection
from headwater.model.uri import Uri

_TWINS: dict[EngineName, EngineName] = {"mysql": "mariadb", "mariadb": "mysql"}


def read_proxy(
    engine: EngineName, address: Address, selection: Selection, plan: Plan | None, known: Sequence[Uri] = ()
) -> Extraction:
    refuse_production(address, selection.database)
    before = read_contents(engine, address)
    if plan is None:
        if not _a_table(before):
            raise InvalidInputError(
                f"The database {address.database} has no tables; migrate it first, or give --migrations."
            )
        return declare(before, selection, address.schema, known)

    migrated = replace(address, database=plan.database or address.database)
    _refuse_used(before, migrated)
    run_plan(plan, _client_for(before.engine), address)
    after = without_strangers(read_contents(engine, migrated), before, plan.steps)
    found = declare(after, selection, address.schema, known)
    others = [name for name in after.databases if name not in (*before.databases, after.database)]
    notes = [f"The migrations also created the database {name}, which was not read." for name in others]
    return Extraction(found.declaration, [*plan.notes, *notes, *found.notes])


def _refuse_used(start: Contents, migrated: Address) -> None:
    """The migrations start in one database, and may switch to another."""
    if table := _a_table(start):
        raise UsageError(
            f"The database {start.database} already has tables, such as {table}; --migrations needs an empty one."
        )
    for name in start.databases:
        # Whether the server tells cases apart is one of its settings.
        is_switched_to = name != start.database and name.lower() == migrated.database.lower()
        if is_switched_to and (table := _a_table(read_contents(start.engine, replace(migrated, database=name)))):
            raise UsageError(
                f"The migrations switch to the database {name}, which already has tables, such as {table}; "
                f"drop {name} on the proxy, or use another server."
            )


def _a_table(contents: Contents) -> str | None:
    names = (".".join(filter(None, (row.schema_name, row.name))) for row in contents.relations if row.is_asset)
    return min(names, default=None)


def _client_for(server: EngineName) -> EngineName:
    """The server's own. MySQL's and MariaDB's can stand in for each other."""
    twin = _TWINS.get(server)
    return twin if twin and shutil.which(twin) and not shutil.which(server) else server
