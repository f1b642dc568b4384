"""Small helpers for queries.

A query by many keys that is built once. The keys travel as one JSON array, which is far cheaper than IN (…).

Reads the URIs that the catalog holds as keys. They were checked and normalised when they were stored.
"""

import json
import string
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Row,
    Select,
    Table,
    Text,
    and_,
    any_,
    bindparam,
    cast,
    delete,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import JSON

from headwater.model.uri import Uri

_CHUNK = 5000  # Well under SQLite's limit on parameters.

_VALUES = bindparam("values", type_=Text)

_NO_SEPARATORS = string.ascii_letters + string.digits + "_-"


def rows_with(
    connection: Connection, query: Select[*tuple[Any, ...]], column: ColumnElement[Any], values: Collection[Any]
) -> Iterator[Row[*tuple[Any, ...]]]:
    """The query's rows whose column has one of the values, however many those are."""
    ordered = sorted(values)
    for start in range(0, len(ordered), _CHUNK):
        yield from connection.execute(query.where(column.in_(ordered[start : start + _CHUNK]))).all()


def starts_with(column: ColumnElement[str], stem: str) -> ColumnElement[bool]:
    """As a range, which an index serves on both engines and which has no characters to escape."""
    return and_(column >= stem, column < stem[:-1] + chr(ord(stem[-1]) + 1))


def store_rows(
    connection: Connection, table: Table, before: dict[Any, dict[str, Any]], after: dict[Any, dict[str, Any]]
) -> None:
    """Turn the rows `before` into the rows `after`, both by primary key, and touch only those that differ."""
    (primary_key,) = table.primary_key
    is_row = primary_key == bindparam("row_key")
    gone = [{"row_key": key} for key in before if key not in after]
    changed = [row | {"row_key": key} for key, row in after.items() if key in before and row != before[key]]
    added = [row for key, row in after.items() if key not in before]
    if gone:
        connection.execute(delete(table).where(is_row), gone)
    if changed:
        connection.execute(update(table).where(is_row), changed)
    if added:
        connection.execute(insert(table), added)


def load_rows(connection: Connection, table: Table, keys: Collection[str]) -> dict[str, dict[str, Any]]:
    (primary_key,) = table.primary_key
    return {row[0]: row._asdict() for row in rows_with(connection, table.select(), primary_key, keys)}


class Lookup:
    def __init__(self, query: Select[*tuple[Any, ...]], column: ColumnElement[Any]) -> None:
        texts = func.json_array_elements_text(cast(_VALUES, JSON))
        elements = select(cast(texts, column.type) if isinstance(column.type, Integer) else texts)
        self._queries = {
            "postgresql": query.where(column == any_(func.array(elements.scalar_subquery()))),
            "sqlite": query.where(column.in_(select(func.json_each(_VALUES).table_valued("value").c.value))),
        }

    def rows(
        self, connection: Connection, values: Collection[str] | Collection[int]
    ) -> Sequence[Row[*tuple[Any, ...]]]:
        if not values:
            return []
        array = json.dumps(list(values), ensure_ascii=False)
        return connection.execute(self._queries[connection.dialect.name], {"values": array}).all()


def uri_of(key: str) -> Uri:
    scheme, _, rest = key.partition(":")
    if not rest.startswith("//"):
        return Uri(scheme, None, rest)
    authority, _, name = rest[2:].partition("/")
    return Uri(scheme, authority, name)


def siblings(keys: Iterable[str]) -> Iterator[tuple[Uri, list[str]]]:
    """Groups that lie under the same prefixes and match the same patterns, each with one of its members."""
    groups = defaultdict(list)
    for key in keys:
        groups[key.rstrip(_NO_SEPARATORS)].append(key)
    return ((uri_of(group[0]), group) for group in groups.values())
