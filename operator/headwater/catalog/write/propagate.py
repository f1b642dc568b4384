"""Keeps the table of aliases true to the entries, and finds whose statements a write has left under the wrong name.

The assets from which others take their schema.
"""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from pydantic import ValidationError
from sqlalchemy import ColumnElement, Connection, delete, func, insert, or_, select, true

from headwater.catalog.aliases import AliasIndex, named
from headwater.catalog.db.sql import rows_with
from headwater.catalog.db.tables import aliases, assets, edges, statements
from headwater.catalog.declarers import get_declarers
from headwater.model.declarer import Declarer
from headwater.model.entries import AssetEntry, Entry, SourceEntry
from headwater.model.merge.aliases import Alias, aliases_of
from headwater.model.merge.precedence import Ownership
from headwater.model.schema import Schema
from headwater.model.statement import Subject
from headwater.model.uri import is_pattern, parse_uri

Name = tuple[str, bool]
"""A URI, and whether all under it is meant too."""

_BORROWING = select(edges.c.key, edges.c.from_uri, edges.c.to_uri).where(
    edges.c.document.contains('"copiesSchema":true')
)


class AliasWriter:
    def __init__(self, connection: Connection, index: AliasIndex, subjects: Collection[Subject]) -> None:
        self._connection = connection
        self._index = index
        uris = [] if index.is_empty else [subject.key for subject in subjects if subject.kind in ("asset", "source")]
        index.load(uris)
        self._by_target = index.by_target(uris)
        self.unsettled: dict[str, set[Name]] = defaultdict(set)
        """The names that may lead elsewhere now, by the key of the declarer whose write did that."""

    def note(self, subject: Subject, before: Ownership, entry: Entry | None, declarer_key: str) -> None:
        if subject.kind not in ("asset", "source"):
            return
        target = (subject.key, subject.kind == "source")
        stored, wanted = self._by_target.get(target, set()), set(aliases_of(entry))
        names = [(alias.name, alias.is_prefix) for alias in wanted - stored] + ([target] if stored - wanted else [])
        if stored != wanted:
            self._store(stored - wanted, wanted - stored)
            self._by_target[target] = wanted
        if before != (
            Ownership(entry.workspace, entry.claimant) if isinstance(entry, AssetEntry | SourceEntry) else Ownership()
        ):
            names += self._concerned(subject)
        if names:
            self.unsettled[declarer_key].update(names)

    def _concerned(self, subject: Subject) -> list[Name]:
        """The names that an alias may take or must leave, now that the subject has another holder."""
        if subject.kind == "asset":
            return [(subject.key, False)] if any(self._index.matching(subject.key)) else []
        return [(each.name, each.is_prefix) for each in self._index.overlapping(subject.key, is_prefix=True)]

    def _store(self, gone: Collection[Alias], new: Collection[Alias]) -> None:
        for alias in gone:
            self._connection.execute(delete(aliases).filter_by(**alias._asdict()))
        if new:
            first = (self._connection.scalar(select(func.max(aliases.c.id))) or 0) + 1
            rows = [alias._asdict() | {"id": number} for number, alias in enumerate(sorted(new), first)]
            self._connection.execute(insert(aliases), rows)


def declarers_to_move(connection: Connection, unsettled: Collection[Name]) -> Mapping[str, Declarer]:
    """Whoever speaks of these names, and whoever an alias has moved to where they lead."""
    index, keys = AliasIndex(connection), set[str]()
    names, seen = list(unsettled), set(unsettled)
    for name in names:
        only = true() if name in unsettled else statements.c.written.is_not(None)
        for about in _about(*name):
            keys.update(connection.scalars(select(statements.c.declarer).where(about, only)))
        further = {(alias.target, alias.is_prefix) for alias in index.overlapping(name[0], is_prefix=name[1])} - seen
        names += further
        seen |= further
    return get_declarers(connection, keys)


def _about(uri: str, is_prefix: bool) -> Iterator[ColumnElement[bool]]:
    yield named(statements.c.subject, uri, is_prefix=is_prefix)
    patterns = parse_uri(uri).patterns()
    ends = (named(end, uri, is_prefix=is_prefix) | end.in_(patterns) for end in (edges.c.from_uri, edges.c.to_uri))
    yield statements.c.subject.in_(select(edges.c.key).where(or_(*ends)))


def lent_schema(connection: Connection, uri: str) -> Schema | None:
    """A borrowed schema is not lent on: in a circle, it would outlive its source."""
    if document := connection.scalar(select(assets.c.document).where(assets.c.key == uri)):
        with contextlib.suppress(ValidationError):  # Damaged by hand, and its repair will come by here again.
            asset = AssetEntry.model_validate_json(document)
            return None if asset.schema_from else asset.schema_
    return None


def borrowers(connection: Connection, lenders: Collection[str]) -> dict[str, set[Subject]]:
    """The assets and edges whose merge reads each of these."""
    found: dict[str, set[Subject]] = defaultdict(set)
    for edge in rows_with(connection, _BORROWING, edges.c.from_uri, lenders):
        if not is_pattern(edge.to_uri):
            found[edge.from_uri] |= {Subject("edge", edge.key), Subject("asset", edge.to_uri)}
    return found
