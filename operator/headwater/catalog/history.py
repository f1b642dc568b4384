"""History: one row for each change to an entry."""

from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, insert, or_, select

from headwater.catalog.aliases import AliasResolver
from headwater.catalog.db.commits import change_time
from headwater.catalog.db.tables import history
from headwater.model.declarer import GitLocation
from headwater.model.errors import NotFoundError
from headwater.model.merge.diff import Difference
from headwater.model.responses.assets import Change, HistoryEntry, HistoryPage
from headwater.model.uri import Uri

_DIFFERENCES = TypeAdapter(list[Difference])


def row_for(change: Change, workspace: str | None, git: GitLocation) -> dict[str, Any]:
    differences = _DIFFERENCES.dump_json(change.differences, exclude_defaults=True).decode()
    return dict(change) | git._asdict() | {"workspace": workspace, "differences": differences}


def append(connection: Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(insert(history).values(at=change_time(connection)), rows)


def history_of(connection: Connection, uri: Uri, *, before: int | None, limit: int) -> HistoryPage:
    """Changes to an asset or source and to its edges, also under its other names, newest first."""
    own = [str(uri), *AliasResolver(connection).other_names(str(uri))]
    own_changes = select(history.c.id).where(or_(history.c.subject.in_(own), history.c.target.in_(own)))
    if connection.scalar(own_changes.limit(1)) is None:
        raise NotFoundError(f"{uri} has never been in the catalog.")
    names = [*own, *uri.patterns()]
    query = select(history).where(or_(history.c.subject.in_(names), history.c.target.in_(names)))
    if before is not None:
        query = query.where(history.c.id < before)
    # With the bare id, PostgreSQL would read all history backwards in the hope of meeting a busy asset soon.
    rows = connection.execute(query.order_by((history.c.id + 0).desc()).limit(limit + 1)).mappings().all()
    entries = []
    for row in rows[:limit]:
        fields = {name: row[name] for name in HistoryEntry.model_fields}
        entries.append(HistoryEntry(**fields | {"differences": _DIFFERENCES.validate_json(row["differences"])}))
    return HistoryPage(entries=entries, next=entries[-1].id if len(rows) > limit else None)
