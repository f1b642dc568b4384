"""Small helpers for queries."""

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, and_, bindparam, delete, insert, update

_CHUNK = 5000  # Well under SQLite's limit on parameters.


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
