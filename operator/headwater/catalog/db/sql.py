"""Building blocks for queries that run alike on PostgreSQL and SQLite: by many keys, by prefix, and row updates."""

import functools
import json
import string
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, any_, bindparam, cast, func, select
from sqlalchemy.dialects.postgresql import JSON
from sqlalchemy.types import Integer, Text

from headwater.model.uri import Uri

AnyRow = Row[*tuple[Any, ...]]

_KEYS = bindparam("keys", type_=Text)
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"


class Lookup:
    """A query for the rows whose column holds one of any number of keys.

    Build it once, at import. The keys travel as one JSON array, which is far cheaper than IN (…) and has no limit.
    """

    def __init__(self, query: Select[*tuple[Any, ...]], column: ColumnElement[Any]) -> None:
        self._query = query
        self._column = column
        self._by_dialect: dict[str, Select[*tuple[Any, ...]]] = {}

    def rows(self, connection: Connection, keys: Collection[str] | Collection[int]) -> Sequence[AnyRow]:
        if not keys:
            return []
        dialect = connection.dialect.name
        if dialect not in self._by_dialect:
            self._by_dialect[dialect] = self._query.where(self._condition(dialect))
        return connection.execute(self._by_dialect[dialect], {"keys": json.dumps(list(keys), ensure_ascii=False)}).all()

    def _condition(self, dialect: str) -> ColumnElement[bool]:
        column = self._column
        if dialect == "sqlite":
            return column.in_(select(func.json_each(_KEYS).table_valued("value").c.value))
        texts = func.json_array_elements_text(cast(_KEYS, JSON))
        keys = select(cast(texts, column.type) if isinstance(column.type, Integer) else texts)
        return column == any_(func.array(keys.scalar_subquery()))


def load_rows(connection: Connection, table: Table, keys: Collection[str]) -> dict[str, dict[str, Any]]:
    """Whole rows, by primary key."""
    return {row[0]: row._asdict() for row in _primary_key_lookup(table).rows(connection, keys)}


@functools.cache
def _primary_key_lookup(table: Table) -> Lookup:
    (primary_key,) = table.primary_key
    return Lookup(table.select(), primary_key)


def store_rows(
    connection: Connection, table: Table, before: dict[Any, dict[str, Any]], after: dict[Any, dict[str, Any]]
) -> None:
    """Turn the rows `before` into the rows `after`, both by primary key, and touch only those that differ.

    A new row may lack its id, and have any other key in `after`.
    """
    (primary_key,) = table.primary_key
    is_row = primary_key == bindparam("row_key")
    removed = [{"row_key": key} for key in before if key not in after]
    changed = [row | {"row_key": key} for key, row in after.items() if key in before and row != before[key]]
    added = [row for key, row in after.items() if key not in before]
    if added:  # First, or SQLite would give them the ids of the removed.
        connection.execute(table.insert(), added)
    if changed:
        connection.execute(table.update().where(is_row), changed)
    if removed:
        connection.execute(table.delete().where(is_row), removed)


def store_row(connection: Connection, table: Table, key: str, row: dict[str, Any] | None) -> None:
    """Insert or update one row, or delete it if `row` is None."""
    store_rows(connection, table, load_rows(connection, table, [key]), {key: row} if row else {})


def last_id(connection: Connection, table: Table) -> int:
    """0 in an empty table."""
    return connection.scalar(select(func.max(table.c.id))) or 0


def starts_with(column: ColumnElement[str], stem: str) -> ColumnElement[bool]:
    """A prefix match as a range, which an index serves on both engines and which has no characters to escape."""
    return (column >= stem) & (column < range_end(stem))


def range_end(stem: str) -> str:
    """The first text that sorts after everything that starts with `stem`."""
    return stem[:-1] + chr(ord(stem[-1]) + 1)


def uri_of(key: str) -> Uri:
    """Split a stored key without validating it. It was checked and normalised when it was stored."""
    scheme, _, rest = key.partition(":")
    if not rest.startswith("//"):
        return Uri(scheme, None, rest)
    authority, _, name = rest[2:].partition("/")
    return Uri(scheme, authority, name)


def siblings(keys: Iterable[str]) -> Iterator[tuple[Uri, list[str]]]:
    """Group keys that lie under the same prefixes and match the same patterns. Each group comes with one member."""
    groups = defaultdict(list)
    for key in keys:
        groups[key.rstrip(_NAME_CHARACTERS)].append(key)
    return ((uri_of(group[0]), group) for group in groups.values())


def prefixes_above(keys: Iterable[str]) -> Iterator[str]:
    return (prefix for member, _ in siblings(keys) for prefix in member.prefixes()[1:])
