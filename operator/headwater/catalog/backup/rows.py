"""Streams rows out of a catalog and into one, at whichever revision its tables are."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, DateTime, column, inspect, select, table
from sqlalchemy.sql.expression import TableClause

from headwater.catalog.backup.archive import Item, TableStart
from headwater.catalog.db import migrations
from headwater.catalog.db.tables import UtcTime, epochs, metadata, sessions, sweeps, write_locks
from headwater.model.errors import InvalidInputError

LEFT_OUT = (epochs, sweeps, sessions, write_locks)
"""They hold only for processes that run now. An old epoch would let a former leader write, an old hold on deletions
would have run out, and an old session may have been signed out."""

_BATCH_ROWS = 100
_BATCH_CHARACTERS = 4_000_000


def revision_of(connection: Connection) -> str | None:
    """None if the database has no catalog."""
    return migrations.stored_format(connection) if inspect(connection).has_table(migrations.VERSION_TABLE) else None


def content_tables(connection: Connection) -> dict[str, TableClause]:
    """The columns come from the database, since a catalog is backed up before it is migrated, and not after."""
    inspector = inspect(connection)
    names = [
        known.name for known in metadata.sorted_tables if known not in LEFT_OUT and inspector.has_table(known.name)
    ]

    def typed(found: Any) -> Any:
        return column(found["name"], UtcTime() if isinstance(found["type"], DateTime) else found["type"])

    return {name: table(name, *map(typed, inspector.get_columns(name))) for name in names}


def read_rows(connection: Connection) -> Iterator[Item]:
    for name, stored in content_tables(connection).items():
        yield TableStart(table=name, columns=stored.c.keys())
        with connection.execute(select(stored), execution_options={"yield_per": _BATCH_ROWS}) as result:
            yield from map(list, result)


def write_rows(connection: Connection, items: Iterable[Item]) -> None:
    """Inserts into empty tables, which must be just those that the items have."""
    missing = content_tables(connection)
    target: TableClause | None = None
    names: list[str] = []
    batch: list[dict[str, Any]] = []
    size = 0
    for item in items:
        if target is not None and batch and (isinstance(item, TableStart) or _is_full(len(batch), size)):
            connection.execute(target.insert(), batch)
            batch, size = [], 0
        if isinstance(item, TableStart):
            target, names = missing.pop(item.table, None), item.columns
            if target is None or sorted(names) != sorted(target.c.keys()):
                raise InvalidInputError(f"The backup's table {item.table[:100]!r} does not fit its revision.")
            times = [name for name in names if isinstance(target.c[name].type, UtcTime)]
        elif len(item) != len(names) or target is None:
            raise InvalidInputError("A row of the backup does not fit its table.")
        else:
            row = dict(zip(names, item, strict=True))
            batch.append(
                row | {name: datetime.fromisoformat(row[name]) for name in times if isinstance(row[name], str)}
            )
            size += sum(len(value) for value in item if isinstance(value, str))
    if target is not None and batch:
        connection.execute(target.insert(), batch)
    if missing:
        raise InvalidInputError(f"The backup lacks the table {min(missing)}.")


def counting(items: Iterable[Item], counts: Counter[str]) -> Iterator[Item]:
    """Passes the items on, and counts the rows of each table."""
    name = ""
    for item in items:
        if isinstance(item, TableStart):
            name = item.table
        else:
            counts[name] += 1
        yield item


def _is_full(rows: int, characters: int) -> bool:
    return rows >= 10 * _BATCH_ROWS or characters >= _BATCH_CHARACTERS
