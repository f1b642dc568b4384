"""What a write changes beyond its own subjects: through an alias, a Source's rule or `schemaFrom`."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from pydantic import ValidationError
from sqlalchemy import ColumnElement, Connection, delete, insert, or_, select, true

from headwater.catalog.aliases import AliasIndex, matches_name
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.db.sql import Lookup
from headwater.catalog.db.tables import EDGE_ENDS, aliases, assets, declarers, edges, statements
from headwater.catalog.declarers import get_declarers
from headwater.catalog.write.changes import StoredChange
from headwater.model.base import digest
from headwater.model.declarer import OPENLINEAGE, Declarer
from headwater.model.entries import AssetEntry
from headwater.model.merge.aliases import Alias, aliases_of
from headwater.model.merge.source_rules import SourceRule
from headwater.model.merge.summary import Summary
from headwater.model.schema import Schema
from headwater.model.statement import Subject
from headwater.model.uri import is_pattern, parse_uri

Name = tuple[str, bool]
"""A URI, and whether it is a prefix that stands for everything under it too."""

_NOTES = frozenset({"description", "displayName", "owners", "tags"})
_SCHEMA_FROM_EDGES = Lookup(
    select(edges.c.key, *EDGE_ENDS).where(edges.c.document.contains('"copiesSchema":true')), edges.c.from_uri
)


class AliasWriter:
    """Keeps the `aliases` table in step with the merged entries, and notes which names may now resolve differently."""

    def __init__(self, connection: Connection, index: AliasIndex, subjects: Collection[Subject]) -> None:
        self._connection = connection
        self._index = index
        uris = [] if index.is_empty else [subject.key for subject in subjects if subject.kind in ("asset", "source")]
        index.load(uris)
        self._by_target = index.by_target(uris)
        self.stale_names: dict[str, set[Name]] = defaultdict(set)
        """By the key of the declarer whose write made them stale."""

    def update(self, subject: Subject, entry: Summary | None, declarer_key: str) -> None:
        if subject.kind not in ("asset", "source"):
            return
        target = (subject.key, subject.kind == "source")
        stored, current = self._by_target.get(target, set()), set(aliases_of(entry))
        added, removed = current - stored, stored - current
        if added or removed:
            self._store(added, removed)
            self._by_target[target] = current
            names = [(alias.name, alias.is_prefix) for alias in added | removed]
            self.stale_names[declarer_key].update(names, [target] if removed else [])

    def note_uses(self, changes: Sequence[StoredChange]) -> None:
        """An alias may take a name, or must give it up, when the asset, source or inputs at either end change."""
        if self._index.is_empty:
            return
        self._index.load(change.target for change in changes if change.target)
        for change in changes:
            if change.kind == "source" and change.fields <= _NOTES:
                continue
            if change.kind == "source":
                touching = (self._index.overlapping, self._index.leading_to)
                found = [alias for find in touching for alias in find(change.subject, is_prefix=True)]
                names = [(alias.name, alias.is_prefix) for alias in found]
            else:
                uri = change.target or change.subject
                taking = (alias for alias in self._index.matching(uri) if change.kind == "asset" or not alias.is_prefix)
                names = [(uri, False)] if any(taking) else []
                if "workspace" in change.fields:
                    names += ((alias.name, False) for alias in self._by_target.get((uri, False), ()))
            if names:
                self.stale_names[change.declarer].update(names)

    def _store(self, added: Collection[Alias], removed: Collection[Alias]) -> None:
        lock(self._connection, Level.CATALOG)
        for alias in removed:
            self._connection.execute(delete(aliases).filter_by(**alias._asdict()))
        if added:
            self._connection.execute(insert(aliases), [alias._asdict() for alias in sorted(added)])


def declarers_using(connection: Connection, stale_names: Collection[Name]) -> dict[str, Declarer]:
    """The declarers that mention these names or one that is joined to them, or that an alias has moved there.

    The whole chain counts, in both directions: one alias more or less can close or open a ring, or make it too long.
    """
    lock(connection, Level.CATALOG)
    index, keys = AliasIndex(connection), set[str]()
    queue, seen = list(stale_names), set(stale_names)
    for uri, is_prefix in queue:
        onward = index.overlapping(uri, is_prefix=is_prefix)
        counts = true() if onward or (uri, is_prefix) in stale_names else statements.c.written.is_not(None)
        for mentions in _mention_conditions(uri, is_prefix):
            keys.update(connection.scalars(select(statements.c.declarer).where(mentions, counts)))
        joined = {(alias.target, alias.is_prefix) for alias in onward}
        if onward or (uri, is_prefix) in stale_names:
            joined |= {(alias.name, alias.is_prefix) for alias in index.leading_to(uri, is_prefix=is_prefix)}
        queue += joined - seen
        seen |= joined
    return get_declarers(connection, keys)


def _mention_conditions(uri: str, is_prefix: bool) -> Iterator[ColumnElement[bool]]:
    """A statement mentions a name as its subject, or as an end of its edge."""
    yield matches_name(statements.c.subject, uri, is_prefix=is_prefix)
    patterns = parse_uri(uri).patterns()
    ends = (matches_name(end, uri, is_prefix=is_prefix) | end.in_(patterns) for end in EDGE_ENDS)
    yield statements.c.subject.in_(select(edges.c.key).where(or_(*ends)))


def subjects_under(connection: Connection, rule: SourceRule) -> set[Subject]:
    """The assets and sources on which a rule bears: those stated after it came, and others' scans to vouch for."""
    lock(connection, Level.RULES, [rule.uri])
    is_foreign_scan = (declarers.c.origin == "observed") & (declarers.c.workspace != rule.workspace)
    query = (
        select(statements.c.kind, statements.c.subject)
        .join(declarers, declarers.c.key == statements.c.declarer)
        .where(matches_name(statements.c.subject, rule.uri, is_prefix=True), statements.c.kind.in_(["asset", "source"]))
        .where(declarers.c.kind != OPENLINEAGE, (statements.c.arrival >= rule.arrival) | is_foreign_scan)
    )
    return {Subject(*row) for row in connection.execute(query)} - {Subject("source", rule.uri)}


class SchemaSources:
    """The schemas for `schemaFrom`, as they are stored."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._parse = functools.lru_cache(maxsize=1)(_own_schema)  # A wide one's dependents fill many chunks.
        self.forget()

    def forget(self) -> None:
        """Call it once entries have been saved."""
        document = functools.cache(self._document)
        self.schema = functools.cache(lambda uri: self._parse(document(uri)))
        self.digest = functools.cache(lambda uri: digest([document(uri)]))

    def _document(self, uri: str) -> str:
        return self._connection.scalar(select(assets.c.document).where(assets.c.key == uri)) or ""


def _own_schema(document: str) -> Schema | None:
    """Only an asset's own counts: in a cycle, a copy would outlive its source."""
    with contextlib.suppress(ValidationError):  # Not there, or damaged by hand. Its repair will propagate again.
        asset = AssetEntry.model_validate_json(document)
        return None if asset.schema_from else asset.schema_
    return None


def schema_dependents(connection: Connection, uris: Collection[str]) -> dict[str, set[Subject]]:
    """For each of these assets that has any, the assets and edges whose merge reads its schema."""
    dependents: dict[str, set[Subject]] = defaultdict(set)
    for edge in _SCHEMA_FROM_EDGES.rows(connection, uris):
        if not is_pattern(edge.to_uri):
            dependents[edge.from_uri] |= {Subject("edge", edge.key), Subject("asset", edge.to_uri)}
    return dependents
