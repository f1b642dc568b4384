"""The change feed, by which an operator learns whom the writes of others concern."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection, bindparam, case, exists, select

from headwater.catalog.db.sql import Lookup
from headwater.catalog.db.tables import commits, declarers, history, statements
from headwater.catalog.declarers import DECLARER_COLUMNS, declarer_from
from headwater.catalog.drift.stored import drifted_at
from headwater.model.declarer import Declarer

_COMMITS_FROM = select(commits).where(commits.c.id >= bindparam("id")).order_by(commits.c.id).limit(10_000)
"""The next call gets the rest."""
_BY_AN_OBJECT = (~statements.c.unlisted, declarers.c.key == statements.c.declarer, declarers.c.cluster.is_not(None))
_OBJECTS_BY_SUBJECT = Lookup(
    select(statements.c.kind.label("subject_kind"), statements.c.subject, declarers.c.key, *DECLARER_COLUMNS).where(
        *_BY_AN_OBJECT
    ),
    statements.c.subject,
)
_NOTES = re.compile(
    r"(description|displayName|tags|terms|owners|foreignOwners|deprecated|definition|links|properties)([.\[].*)?"
    r"|schema\.columns\[.*\]\.(description|tags|checks)"
)
"""The parts of an asset on which no object's status depends."""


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
    """The objects that declare an asset or source which somebody else changed, in more than its notes."""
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
    affected = _affected(connection, is_new)
    writers = connection.scalars(select(history.c.workspace).distinct().where(is_new, history.c.workspace.is_not(None)))
    workspaces = {*writers, *(declarer.workspace for declarer in affected)}
    return ChangeFeed(found[-1], workspaces, affected, drifted_at(connection, times))


def _affected(connection: Connection, is_new: ColumnElement[bool]) -> list[Declarer]:
    """Each subject's declarers are read once, however often it changed."""
    is_about_it = (statements.c.subject == history.c.subject, statements.c.kind == history.c.kind)
    has_others = exists().where(*is_about_it, *_BY_AN_OBJECT, statements.c.declarer != history.c.declarer)
    updates = case((history.c.action == "updated", history.c.differences))
    changes = select(history.c.kind, history.c.subject, history.c.declarer, updates).where(is_new, has_others)
    authors = defaultdict(set)
    with connection.execute(changes, execution_options={"yield_per": 100}) as rows:
        for kind, subject, author, differences in rows:
            if not (kind == "asset" and differences and _changes_only_notes(differences)):
                authors[kind, subject].add(author)
    found = {}
    for row in _OBJECTS_BY_SUBJECT.rows(connection, {subject for _, subject in authors}):
        if any(author != row.key for author in authors.get((row.subject_kind, row.subject), ())):
            found[row.key] = row
    return [declarer_from(row._mapping) for row in found.values()]


def _changes_only_notes(differences: str) -> bool:
    try:
        return all(_NOTES.fullmatch(one["path"]) for one in from_json(differences))
    except ValueError:  # Nested too deep to read, which must not stop the operator.
        return False


def _latest(connection: Connection) -> Position:
    return Position(*connection.execute(select(commits).order_by(commits.c.id.desc()).limit(1)).first() or ())
