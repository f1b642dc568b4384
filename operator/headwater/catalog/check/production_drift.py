"""Production drift: how the database that a scan found differs from what its migrations make."""

from collections.abc import Iterator

from sqlalchemy import Connection, or_, select

from headwater.catalog.aliases import AliasResolver
from headwater.catalog.db.sql import starts_with
from headwater.catalog.db.tables import declarers, statements
from headwater.model.bookkeeping import is_bookkeeping
from headwater.model.declaration import Asset
from headwater.model.declarer import REGISTRATION, SCAN
from headwater.model.entries import value_text
from headwater.model.merge.drift import disagreeing_fields
from headwater.model.schema import Schema, is_expectation
from headwater.model.selection import Selection
from headwater.model.uri import Uri, parse_uri


def production_drift(connection: Connection, selection: Selection, proxy: str | None = None) -> list[str] | None:
    """Each difference as a sentence, or None unless the catalog has both a scan and migrations.

    `proxy` is the key of the DatabaseProxy whose migrations count. Without it, all migrations do.
    """
    production = AliasResolver(connection).resolve_prefix(selection.production)
    selection = selection.model_copy(update={"production": production})
    inside = or_(*(starts_with(statements.c.subject, stem) for stem in selection.database.stems_below()))
    has_scan = select(statements.c.id).join(declarers, declarers.c.key == statements.c.declarer)
    if not connection.scalar(has_scan.where(declarers.c.kind == SCAN, inside).limit(1)):
        return None
    query = (
        select(statements.c.subject, statements.c.body, *declarers.c["key", "kind", "name", "origin"])
        .join(declarers, declarers.c.key == statements.c.declarer)
        .where(statements.c.kind == "asset", declarers.c.origin != "declared", inside)
        .order_by(declarers.c.key.desc())
    )
    live, migrated, of_others = {}, {}, set()
    for row in connection.execute(query):
        uri = parse_uri(row.subject)
        is_migrated = row.kind == "DatabaseProxy" or (row.kind == REGISTRATION and row.name.startswith(uri.scheme))
        if not selection.covers(uri):
            continue
        schema = Asset.model_validate_json(row.body).schema_
        if row.kind == SCAN and row.origin == "observed" and not is_expectation(schema):
            live[uri] = schema
        elif is_migrated and proxy in (None, row.key):
            migrated[uri] = schema
        else:
            of_others.add(uri)
    if not (live and migrated):
        return None

    found = []
    schemas = {tuple(uri.parts[:-1]) for uri in migrated}
    for uri in sorted(live.keys() | migrated.keys(), key=str):
        if uri not in live:
            found.append(f"{uri.name} is in the migrations, and no scan found it")
        elif uri in migrated:
            found += _differences(uri, migrated[uri], live[uri])
        elif tuple(uri.parts[:-1]) in schemas and uri not in of_others and not is_bookkeeping(uri):
            found.append(f"{uri.name} is only in production")
    return found


def _differences(uri: Uri, migrated: Schema | None, live: Schema | None) -> Iterator[str]:
    if not (migrated and live):
        return
    made, present = ({column.name: column for column in schema.columns} for schema in (migrated, live))
    yield from (f"{uri.name}.{name} is only in production" for name in present if name not in made)
    for name, column in made.items():
        if name in present:
            for field in disagreeing_fields(column, present[name], uri):
                ours, theirs = (value_text(getattr(side, field)) for side in (column, present[name]))
                yield f"{uri.name}.{name} has {field} {theirs} in production, and {ours} in the migrations"
        elif live.complete:
            yield f"{uri.name}.{name} is only in the migrations"
    if live.complete and set(migrated.primary_key) != set(live.primary_key):
        yield f"{uri.name} has another primary key in production"
