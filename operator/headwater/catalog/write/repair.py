"""Entries that nobody states or names, which only an edit of the tables by hand can leave behind.

Tells cheaply, and without the write lock, whether a declarer's rows are as they were.
"""

from collections.abc import Collection

from sqlalchemy import Connection, exists, select

from headwater.catalog.aliases import AliasIndex
from headwater.catalog.db.sql import rows_with
from headwater.catalog.db.tables import ENTRY_TABLES, assets, declarers, edges, search_index, statements
from headwater.catalog.search.index import index_assets
from headwater.catalog.write.propagate import borrowers
from headwater.catalog.write.unit_of_work import UnitOfWork
from headwater.model.declarer import GitPlace
from headwater.model.responses.assets import Change
from headwater.model.statement import Subject

REPAIR = "repair"
"""Stands in history for the declarer of a change that nobody declared."""

_UNLISTED = select(search_index.c.key).where(~exists().where(assets.c.key == search_index.c.key))

_DECLARER, _SUBJECT = statements.c.declarer, statements.c.subject
_ROWS = [
    select(_DECLARER, statements),
    *(select(_DECLARER, table).join(table, table.c.key == _SUBJECT) for table in (assets, search_index, edges)),
    select(_DECLARER, declarers).join(declarers, declarers.c.key == _DECLARER),
    # An edge's write also makes the placeholders at its ends.
    *(
        select(_DECLARER, assets, search_index)
        .join(edges, edges.c.key == _SUBJECT)
        .join(assets, assets.c.key == end)
        .join(search_index, search_index.c.key == end)
        .where(assets.c.document.is_(None))
        for end in (edges.c.from_uri, edges.c.to_uri)
    ),
]


def has_strays(connection: Connection) -> bool:
    return bool(_strays(connection) or connection.scalar(_UNLISTED))


def remove_strays(connection: Connection) -> list[Change]:
    strays = _strays(connection)
    index_assets(connection, dict.fromkeys(connection.scalars(_UNLISTED)))
    changes = _merge(connection, strays)
    outdated = borrowers(connection, [change.subject for change in changes if change.kind == "asset"])
    return changes + _merge(connection, set().union(*outdated.values()))


def _merge(connection: Connection, subjects: set[Subject]) -> list[Change]:
    batch = UnitOfWork(connection, (), subjects, AliasIndex(connection))
    changes = batch.merge(subjects, REPAIR, None, GitPlace())
    batch.save()
    return changes


def _strays(connection: Connection) -> set[Subject]:
    strays: set[Subject] = set()
    for kind, table in ENTRY_TABLES.items():
        stated = exists().where(
            statements.c.subject == table.c.key, statements.c.kind == kind, statements.c.declarer == declarers.c.key
        )
        keys = connection.scalars(select(table.c.key).where(table.c.document.is_not(None), ~stated))
        strays.update(Subject(kind, key) for key in keys)
    named = [exists().where(end == assets.c.key) for end in (edges.c.from_uri, edges.c.to_uri)]
    unnamed = connection.scalars(select(assets.c.key).where(assets.c.type.is_(None), ~named[0], ~named[1]))
    return strays | {Subject("asset", key) for key in unnamed}


def fingerprints(connection: Connection, declarer_keys: Collection[str]) -> dict[str, int]:
    """Of all that a declarer of assets and edges has stored. They hold only within one process."""
    found = dict.fromkeys(declarer_keys, 0)
    for query in _ROWS:
        for row in rows_with(connection, query, _DECLARER, declarer_keys):
            found[row[0]] += hash(row)
    return found
