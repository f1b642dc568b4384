"""History: one row for each change to an entry."""

import functools
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import CompoundSelect, Connection, bindparam, select, union_all
from sqlalchemy.types import BigInteger, Integer, Text

from headwater.catalog.aliases import AliasResolver
from headwater.catalog.db.commits import change_time
from headwater.catalog.db.sql import Lookup, insert_rows
from headwater.catalog.db.tables import assets, history, history_start, sources
from headwater.model.errors import NotFoundError
from headwater.model.merge.diff import Difference
from headwater.model.responses.assets import HistoryEntry, HistoryPage
from headwater.model.uri import Uri

_DIFFERENCES = TypeAdapter(list[Difference])
_BY_ID = Lookup(select(history).order_by(history.c.id.desc()), history.c.id)
_NAMES_AT_ONCE = 20
_NO_END = 2**63 - 1


def append(connection: Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        at = {"at": change_time(connection)}
        insert_rows(connection, history, [row | at for row in rows])


def history_of(connection: Connection, uri: Uri, *, before: int | None, limit: int) -> HistoryPage:
    """Changes to an asset or source and to its edges, also under its other names, newest first."""
    own = [str(uri), *AliasResolver(connection).other_names(str(uri))]
    start = connection.scalar(select(history_start.c.at))
    if not _newest_ids(connection, own, before=None, limit=1):
        if start is None:
            raise NotFoundError(f"{uri} has never been in the catalog.")
        if not any(connection.scalar(select(table.c.key).filter_by(key=str(uri))) for table in (assets, sources)):
            since = f"{start:%Y-%m-%d %H:%M} UTC"
            raise NotFoundError(f"{uri} has not been in the catalog since {since}. Older changes are no longer kept.")
    ids = _newest_ids(connection, [*own, *uri.patterns()], before=before, limit=limit + 1)
    entries = []
    for row in _BY_ID.rows(connection, ids[:limit]):
        fields = {name: getattr(row, name) for name in HistoryEntry.model_fields if name in history.c}
        entries.append(HistoryEntry(**fields | {"differences": _DIFFERENCES.validate_json(row.differences)}))
    return HistoryPage(entries=entries, next=ids[limit - 1] if len(ids) > limit else None, removed_before=start)


def _newest_ids(connection: Connection, names: Sequence[str], *, before: int | None, limit: int) -> list[int]:
    """Reads no more than `limit` entries of an index for each name, however long its history is."""
    found: set[int] = set()
    for start in range(0, len(names), _NAMES_AT_ONCE):
        values = {f"name{number}": name for number, name in enumerate(names[start : start + _NAMES_AT_ONCE])}
        bounds = {"before": _NO_END if before is None else before, "limit": limit}
        found.update(connection.scalars(_newest_of_each(len(values)), values | bounds))
    return sorted(found, reverse=True)[:limit]


@functools.cache
def _newest_of_each(count: int) -> CompoundSelect[int]:
    before, limit = bindparam("before", type_=BigInteger), bindparam("limit", type_=Integer)
    parts = []
    for number in range(count):
        name = bindparam(f"name{number}", type_=Text)
        for end in (history.c.subject, history.c.target):
            # Given `end = name`, PostgreSQL would read all history backwards in the hope of meeting a busy asset soon.
            newest = select(history.c.id).where(end.in_([name, name]), history.c.id < before)
            parts.append(newest.order_by(end.desc(), history.c.id.desc()).limit(limit).subquery().select())
    return union_all(*parts)
