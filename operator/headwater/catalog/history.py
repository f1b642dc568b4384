"""History: one row for each change to an entry. People read it by asset, and the operator follows it as a feed."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection, insert, or_, select

from headwater.catalog.aliases import AliasResolver
from headwater.catalog.db.tables import declarers, history, statements
from headwater.catalog.declarers import DECLARER_COLUMNS, declarer_from
from headwater.model.declarer import Declarer, GitLocation
from headwater.model.errors import NotFoundError
from headwater.model.merge.diff import Difference
from headwater.model.responses.assets import Change, HistoryEntry, HistoryPage
from headwater.model.uri import Uri

_DIFFERENCES = TypeAdapter(list[Difference])


def row_for(change: Change, workspace: str | None, git: GitLocation, at: datetime) -> dict[str, Any]:
    differences = _DIFFERENCES.dump_json(change.differences, exclude_defaults=True).decode()
    return dict(change) | git._asdict() | {"at": at, "workspace": workspace, "differences": differences}


def append(connection: Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(insert(history), rows)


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


class Position(NamedTuple):
    """A change in history. Its time tells it from one with the same id in a catalog that was restored since."""

    id: int = 0
    at: datetime | None = None


@dataclass(frozen=True)
class ChangeFeed:
    """The workspaces and declarers that the changes after some point concern."""

    latest: Position
    workspaces: set[str]
    affected_declarers: list[Declarer]
    """The declarers of an asset or source that somebody else changed."""
    was_rewound: bool = False
    """The change that was last seen is gone: the catalog was emptied or restored."""


def changes_since(connection: Connection, seen: Position | None) -> ChangeFeed:
    """`seen` is the `latest` of the previous call. Without one, the feed only tells where history ends."""
    last = connection.execute(select(history.c.id, history.c.at).order_by(history.c.id.desc()).limit(1)).first()
    latest = Position(*last or ())
    if seen is None or latest == seen:
        return ChangeFeed(latest, set(), [])
    if connection.scalar(select(history.c.at).where(history.c.id == seen.id)) != seen.at:
        return ChangeFeed(latest, set(), [], was_rewound=True)
    is_new = history.c.id > seen.id
    query = (
        select(*DECLARER_COLUMNS)
        .distinct()
        .select_from(history)
        .join(statements, (statements.c.subject == history.c.subject) & (statements.c.kind == history.c.kind))
        .join(declarers, declarers.c.key == statements.c.declarer)
        .where(is_new, statements.c.declarer != history.c.declarer)
    )
    affected = [declarer_from(row) for row in connection.execute(query).mappings()]
    writers = connection.scalars(select(history.c.workspace).distinct().where(is_new, history.c.workspace.is_not(None)))
    return ChangeFeed(latest, {*writers, *(declarer.workspace for declarer in affected)}, affected)
