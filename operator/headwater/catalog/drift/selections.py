"""The parts of databases in which migrations or a scan have listed every table."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from headwater.catalog.aliases import AliasResolver
from headwater.catalog.db.sql import Lookup, store_rows, uri_of
from headwater.catalog.db.tables import declarers, selections
from headwater.catalog.declarers import DECLARER_COLUMNS, declarer_from
from headwater.model.base import digest
from headwater.model.declarer import Declarer
from headwater.model.selection import Selection

_BY_DECLARER = Lookup(select(selections), selections.c.declarer)
_BY_PRODUCTION = Lookup(
    select(selections.c.production, selections.c.document, *DECLARER_COLUMNS)
    .join(declarers, declarers.c.key == selections.c.declarer)
    .order_by(declarers.c.key),
    selections.c.production,
)


class Reader(NamedTuple):
    """A declarer that has read a table's database."""

    declarer: Declarer
    covers: bool
    """Whether it would list the table."""


def store_selections(connection: Connection, stated: Mapping[str, Sequence[Selection]], changed: set[str]) -> set[str]:
    """Replace these declarers' selections. Returns the prefixes under which other tables may now be missing.

    Those are the databases of the selections that differ, and what the `changed` declarers select.
    """
    before = {row.key: row._asdict() for row in _BY_DECLARER.rows(connection, {*stated, *changed})}
    after = {key: row for key, row in before.items() if row["declarer"] not in stated}
    for declarer, parts in stated.items():
        for part in parts:
            key = digest([declarer, document := part.compact_json()])
            after[key] = {"key": key, "declarer": declarer, "production": part.production, "document": document}
    store_rows(connection, selections, before, after)
    databases = {(before.get(key) or after[key])["production"] for key in before.keys() ^ after.keys()}
    same = (row for row in after.values() if row["declarer"] in changed and row["production"] not in databases)
    return databases.union(*(_prefixes_of(Selection.model_validate_json(row["document"])) for row in same))


def _prefixes_of(selection: Selection) -> list[str]:
    """Services that share a database mostly have a schema each, and need not look at each other's manifests."""
    database = selection.database
    if selection.schemas and database.engine and len(database.engine.levels) - len(database.parts) == 2:
        return [str(database.child(schema)) for schema in selection.as_in_uris(selection.schemas)]
    return [selection.production]


def readers_of(connection: Connection, uris: Collection[str]) -> dict[str, list[Reader]]:
    """Those of each table, under any of its names."""
    tables = {uri for uri in uris if (engine := uri_of(uri).engine) and len(uri_of(uri).parts) == len(engine.levels)}
    other_names = AliasResolver(connection).stated_names(tables) if tables else {}
    names = {uri: [name for name in map(uri_of, (uri, *other_names[uri])) if name.engine] for uri in tables}
    found = defaultdict(list)
    for row in _BY_PRODUCTION.rows(connection, {name.implied_source() for own in names.values() for name in own}):
        found[row.production].append((declarer_from(row._mapping), Selection.model_validate_json(row.document)))
    return {
        uri: [
            Reader(declarer, selection.covers(name))
            for name in names.get(uri, ())
            for declarer, selection in found[name.implied_source()]
        ]
        for uri in uris
    }
