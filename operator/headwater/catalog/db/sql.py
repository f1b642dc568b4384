"""Building blocks for queries that run alike on PostgreSQL and SQLite: by many keys, by prefix, and row updates."""

import functools
import json
import string
from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Delete,
    Result,
    Row,
    Select,
    Table,
    Update,
    any_,
    bindparam,
    cast,
    func,
    select,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.types import BigInteger, Integer, Text

from headwater.model.uri import Uri

AnyRow = Row[*tuple[Any, ...]]
_Query = Select[*tuple[Any, ...]] | Update | Delete

_ROWS_AT_ONCE = 500
_LARGE_ROWS_AT_ONCE = 32
_KEYS = bindparam("keys", type_=Text)
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"


class Lookup:
    """A query for the rows whose column holds one of any number of keys.

    Build it once, at import. The keys travel as one array, which is far cheaper than IN (…) and has no limit.
    """

    def __init__(self, query: _Query, column: ColumnElement[Any]) -> None:
        self._query = query
        self._column = column
        self._by_dialect: dict[str, _Query] = {}

    def rows(self, connection: Connection, keys: Collection[str] | Collection[int], **more: Any) -> Sequence[AnyRow]:
        """`more` has the query's other parameters."""
        return self._execute(connection, keys, more).all() if keys else []

    def stream(self, connection: Connection, keys: Collection[str] | Collection[int]) -> Generator[AnyRow, None, None]:
        """For rows that may be large. Only a few are in memory at a time."""
        if keys:
            options = {"yield_per": _LARGE_ROWS_AT_ONCE} if len(keys) > _LARGE_ROWS_AT_ONCE else {}
            with self._execute(connection, keys, {}, **options) as result:
                yield from result

    def run(self, connection: Connection, keys: Collection[str] | Collection[int]) -> None:
        """For an update or a deletion that returns nothing."""
        if keys:
            self._execute(connection, keys, {})

    def _execute(
        self, connection: Connection, keys: Iterable[object], more: dict[str, Any], **options: Any
    ) -> Result[*tuple[Any, ...]]:
        dialect = connection.dialect.name
        if dialect not in self._by_dialect:
            self._by_dialect[dialect] = self._query.where(self._condition(dialect))
        array = json.dumps(list(keys), ensure_ascii=False) if dialect == "sqlite" else _array_literal(keys)
        return connection.execute(self._by_dialect[dialect], {"keys": array} | more, execution_options=options)

    def _condition(self, dialect: str) -> ColumnElement[bool]:
        column = self._column
        if dialect == "sqlite":
            return column.in_(select(func.json_each(_KEYS).table_valued("value").c.value))
        array = postgresql.ARRAY(BigInteger() if isinstance(column.type, Integer) else Text())
        # In a subquery, or the planner would weigh each key.
        return column == any_(cast(select(cast(_KEYS, array)).scalar_subquery(), array))


def _array_literal(keys: Iterable[object]) -> str:
    return '{"' + '","'.join([str(key).replace("\\", "\\\\").replace('"', '\\"') for key in keys]) + '"}'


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
    # First, or SQLite would give them the ids of the removed.
    insert_rows(connection, table, [row for key, row in after.items() if key not in before])
    changed = {key: row for key, row in after.items() if key in before and row != before[key]}
    differing = {name for key, row in changed.items() for name in row if row[name] != before[key].get(name, ...)}
    if differing:
        _update_rows(connection, table, tuple(sorted(differing)), changed)
    _deletion(table).run(connection, [key for key in before if key not in after])


def insert_rows(connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    """Every row has the same columns."""
    if rows and connection.dialect.name == "sqlite":
        connection.execute(table.insert(), rows)
    elif rows:
        names = tuple(name for name in rows[0] if name in table.c)
        statement = f"INSERT INTO {table.name} ({_quoted(names)}) VALUES {{}}"
        _send_values(connection, statement, [[row[name] for name in names] for row in rows])


def _update_rows(connection: Connection, table: Table, names: tuple[str, ...], rows: dict[Any, dict[str, Any]]) -> None:
    if connection.dialect.name == "sqlite":
        (primary_key,) = table.primary_key
        values = [{"row_key": key} | {name: row[name] for name in names} for key, row in rows.items()]
        connection.execute(table.update().where(primary_key == bindparam("row_key")), values)
    else:
        lists = [[key, *(row[name] for name in names)] for key, row in rows.items()]
        _send_values(connection, _update_from_values(table, names), lists)


@functools.cache
def _update_from_values(table: Table, names: tuple[str, ...]) -> str:
    (primary_key,) = table.primary_key
    types = (table.c[name].type.compile(postgresql.dialect()) for name in names)  # type: ignore[no-untyped-call]
    settings = ", ".join(f'"{name}" = new."{name}"::{type_}' for name, type_ in zip(names, types, strict=True))
    new = f"(VALUES {{}}) AS new (row_key, {_quoted(names)})"
    return f'UPDATE {table.name} SET {settings} FROM {new} WHERE {table.name}."{primary_key.name}" = new.row_key'


def _send_values(connection: Connection, statement: str, rows: list[list[Any]]) -> None:
    """PostgreSQL plans one statement for many rows, and SQLAlchemy's work on each value would cost more than that."""
    marks = f"({', '.join(['%s'] * len(rows[0]))})"
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        page = rows[start : start + _ROWS_AT_ONCE]
        connection.exec_driver_sql(statement.format(", ".join([marks] * len(page))), tuple(chain.from_iterable(page)))


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


@functools.cache
def _deletion(table: Table) -> Lookup:
    (primary_key,) = table.primary_key
    return Lookup(table.delete(), primary_key)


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
