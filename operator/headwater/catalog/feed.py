"""The change feed, by which an operator learns whom the writes of others concern."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from headwater.catalog.db.tables import commits, declarers, history, statements
from headwater.catalog.declarers import DECLARER_COLUMNS, declarer_from
from headwater.catalog.drift.stored import drifted_at
from headwater.model.declarer import Declarer

_COMMITS_FROM = select(commits).where(commits.c.id >= bindparam("id")).order_by(commits.c.id).limit(10_000)
"""The next call gets the rest."""


class Position(NamedTuple):
    """A commit. Its time tells it from one with the same id in a catalog that was restored since."""

    id: int = 0
    at: datetime | None = None


@dataclass(frozen=True)
class ChangeFeed:
    """The workspaces and declarers that the commits after some position concern."""

    latest: Position
    workspaces: set[str] = field(default_factory=set)
    affected_declarers: list[Declarer] = field(default_factory=list)
    """The objects that declare an asset or source which somebody else changed."""
    drifted: list[Declarer] = field(default_factory=list)
    """The manifests whose drift has come, changed or gone."""
    was_rewound: bool = False
    """The commit that was last seen is gone: the catalog was emptied or restored."""


def changes_since(connection: Connection, seen: Position | None) -> ChangeFeed:
    """`seen` is the `latest` of the previous call. Without one, the feed only tells where history ends."""
    if seen is None:
        return ChangeFeed(_latest(connection))
    found = list(map(Position._make, connection.execute(_COMMITS_FROM, {"id": seen.id})))
    if seen.id and seen not in found[:1]:
        return ChangeFeed(_latest(connection), was_rewound=True)
    if not (times := [position.at for position in found if position.at and position != seen]):
        return ChangeFeed(seen)
    is_new = history.c.at.in_(times)
    query = (
        select(*DECLARER_COLUMNS)
        .distinct()
        .select_from(history)
        .join(statements, (statements.c.subject == history.c.subject) & (statements.c.kind == history.c.kind))
        .join(declarers, declarers.c.key == statements.c.declarer)
        .where(is_new, statements.c.declarer != history.c.declarer, declarers.c.cluster.is_not(None))
    )
    affected = [declarer_from(row) for row in connection.execute(query).mappings()]
    writers = connection.scalars(select(history.c.workspace).distinct().where(is_new, history.c.workspace.is_not(None)))
    workspaces = {*writers, *(declarer.workspace for declarer in affected)}
    return ChangeFeed(found[-1], workspaces, affected, drifted_at(connection, times))


def _latest(connection: Connection) -> Position:
    return Position(*connection.execute(select(commits).order_by(commits.c.id.desc()).limit(1)).first() or ())
