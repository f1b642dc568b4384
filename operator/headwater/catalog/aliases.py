"""Alias resolution: from a URI as somebody wrote it to the name under which the catalog lists the asset.

An alias is a Source's other prefix, or an asset's previous URI. It never takes an asset from another workspace.
docs/uris.md states the rules.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal

from sqlalchemy import ColumnElement, Connection, bindparam, func, or_, select

from headwater.catalog.db.sql import Lookup, starts_with
from headwater.catalog.db.tables import aliases, assets, declarers, edges, statements
from headwater.catalog.source_rules import SourceRules
from headwater.model.base import ordered_union
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.declarer import OPENLINEAGE, Declarer
from headwater.model.merge.aliases import Alias, is_under, resolve_aliases, uris_in
from headwater.model.merge.held_names import Holders, Use, edge_use, may_take, uses_in
from headwater.model.merge.precedence import Ownership
from headwater.model.statement import Body, ResolvedStatement, Subject, split_by_subject
from headwater.model.uri import MAX_URI_BYTES, WILDCARD, Uri, is_pattern, parse_prefix, parse_uri

_MAX_HOPS = 8
_SEPARATOR = re.compile("[./:]")

_ALIASES = select(*(aliases.c[field] for field in Alias._fields))
_BY_END = {end: Lookup(_ALIASES.order_by(aliases.c.id), aliases.c[end]) for end in ("name", "target")}
_LAST_ID = select(func.max(aliases.c.id))
_LISTED = select(assets.c.key).where(assets.c.key == bindparam("uri"))
_OWNERSHIP = Lookup(select(assets.c.key, assets.c.workspace, assets.c.claimant), assets.c.key)
_STATED = statements.join(declarers, declarers.c.key == statements.c.declarer)
_SCANNED = (
    select(statements.c.subject, declarers.c.workspace)
    .select_from(_STATED)
    .where(statements.c.kind == "asset", declarers.c.origin == "observed", declarers.c.kind != OPENLINEAGE)
)
_SCANS = Lookup(_SCANNED, statements.c.subject)
_INPUTS = Lookup(
    select(edges.c.to_uri, declarers.c.workspace, declarers.c.origin).select_from(
        _STATED.join(edges, edges.c.key == statements.c.subject)
    ),
    edges.c.to_uri,
)


class AliasResolver:
    """Follows aliases. It caches what it reads, so make a new one after a write."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.index = AliasIndex(connection)
        self._holders: dict[str, Holders] = {}

    def resolve(self, uri: str) -> str:
        self._load([uri])
        return self._follow(uri, None)

    def resolve_prefix(self, prefix: str, declarer: Declarer | None = None) -> str:
        """Where a declarer's assets under a prefix are listed. An alias that may not take them does not count."""
        pattern = parse_uri(prefix).stems_below()[0] + WILDCARD
        self._load([pattern])
        owner = declarer if declarer and declarer.makes_home else None
        return self._follow(pattern, owner)[: -len(WILDCARD) - 1]

    def resolve_statements(
        self, declarer: Declarer | None, bodies: Mapping[Subject, Body], all_uses: Mapping[str, list[Use]] | None = None
    ) -> dict[Subject, ResolvedStatement]:
        """Resolve every URI in a declarer's statements. If they are only some, give the uses in all of them."""
        if self.index.is_empty:
            return {subject: ResolvedStatement(body) for subject, body in bodies.items()}
        self._load(uris_in(bodies.values()))
        owner = declarer if declarer and declarer.makes_home else None
        uses = all_uses or (uses_in(declarer, bodies) if declarer else {})

        def may_fold(uri: str) -> bool:
            """Extractors link a table to its own files, so a symlink may fold what they state."""
            return declarer is None or all(
                declarer.origin != "declared" if alias.is_symlink else alias.workspace == declarer.workspace
                for alias in self._path(uri, None, uses.get(uri, ()))[1]
            )

        return resolve_aliases(
            bodies,
            own=lambda uri: self._follow(uri, owner, uses.get(uri, ())),
            mentioned=lambda uri: self._follow(uri, None, uses.get(uri, ())),
            may_fold=may_fold,
        )

    def resolve_declaration(self, declaration: Declaration, declarer: Declarer | None) -> Declaration:
        statements = self.resolve_statements(declarer, split_by_subject(declaration))
        bodies = [statement.body for statement in statements.values()]
        resolved = {
            "assets": [body for body in bodies if isinstance(body, Asset)],
            "edges": [body for body in bodies if isinstance(body, Edge)],
        }
        return declaration.model_copy(update=resolved)

    def other_names(self, uri: str) -> list[str]:
        """The names that resolve to this one."""
        names, frontier = {uri: None}, [uri]
        while frontier:
            self.index.by_target(frontier)
            leading = [
                other for other in ordered_union(map(self.index.names_leading_to, frontier)) if other not in names
            ]
            self._load(leading)
            frontier = [other for other in leading if self._follow(other, None) == uri]
            names |= dict.fromkeys(frontier)
        return list(names)[1:]

    def stated_names(self, uris: Collection[str]) -> dict[str, set[str]]:
        """For each asset, all that aliases say it is also called, whether or not they may join it to that."""
        found = {uri: {uri} for uri in uris}
        frontier = {} if self.index.is_empty else {uri: {uri} for uri in uris}
        for _ in range(_MAX_HOPS):
            if not (names := set().union(*frontier.values())):
                break
            joined = self.index.joined_to(names)
            frontier = {uri: set().union(*(joined[name] for name in new)) - found[uri] for uri, new in frontier.items()}
            for uri, new in frontier.items():
                found[uri] |= new
        return {uri: names - {uri} for uri, names in found.items()}

    def _load(self, uris: Iterable[str]) -> None:
        """Read the aliases that lead on from these URIs, and who holds each name on the way."""
        names, frontier = set[str](), set(uris)
        for _ in range(_MAX_HOPS):
            self.index.load(frontier)
            hops = {(uri, alias.applied_to(uri)) for uri in frontier for alias in self.index.matching(uri)}
            frontier = {target for _, target in hops} - names - {uri for uri, _ in hops}
            names.update(*hops)
        names -= self._holders.keys()
        if not names:
            return
        ownership = {row.key: Ownership(*row[1:]) for row in _OWNERSHIP.rows(self._connection, names)}
        # Uses only keep a name where it is. Those of a target, which may be a hub, do not matter.
        uses, leading_on = defaultdict(list), [name for name in names if any(self.index.matching(name))]
        for name, workspace in _SCANS.rows(self._connection, leading_on):
            uses[name].append(Use(workspace, "scan"))
        for name, workspace, origin in _INPUTS.rows(self._connection, leading_on):
            uses[name].append(edge_use(workspace, origin))
        members = {name: name.removesuffix(WILDCARD) + "x" if is_pattern(name) else name for name in names}
        rules = SourceRules(self._connection, members.values())
        for name, member in members.items():
            self._holders[name] = Holders(ownership.get(name, Ownership()), uses[name], rules.over(member))

    def _follow(self, written: str, owner: Declarer | None, uses: Sequence[Use] = ()) -> str:
        """`owner` is the declarer that states this asset, if it could be the asset's home. `uses` are that one's."""
        return self._path(written, owner, uses)[0]

    def _path(self, written: str, owner: Declarer | None, uses: Sequence[Use]) -> tuple[str, list[Alias]]:
        """Where a name leads, and by which aliases."""
        uri, path = written, list[Alias]()
        for _ in range(_MAX_HOPS):
            alias = next((alias for alias in self.index.matching(uri) if self._applies(alias, uri, owner, uses)), None)
            if alias is None:
                return uri, path
            uri = alias.applied_to(uri)
            path.append(alias)
        return written, []  # The aliases form a cycle.

    def _applies(self, alias: Alias, uri: str, owner: Declarer | None, uses: Sequence[Use]) -> bool:
        holders = self._holders[uri]
        if not alias.is_prefix and (holders.ownership.claimant or (owner and owner.claims)):
            return False  # The old name is in use again.
        if owner:
            return owner.workspace == alias.workspace
        if is_pattern(uri) and self._matches_foreign_asset(uri, alias.workspace):
            return False
        return may_take(alias, uri, holders._replace(uses=[*holders.uses, *uses]), self._holders[alias.applied_to(uri)])

    def _matches_foreign_asset(self, pattern: str, workspace: str) -> bool:
        stem = pattern.removesuffix(WILDCARD)
        declared = select(assets.c.key).where(starts_with(assets.c.key, stem), assets.c.workspace != workspace)
        scanned = _SCANNED.where(starts_with(statements.c.subject, stem), declarers.c.workspace != workspace)
        return any(self._connection.scalar(query.limit(1)) for query in (declared, scanned))


class AliasIndex:
    """The `aliases` table, read on demand: only the rows that bear on the URIs that are asked about."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.is_empty = connection.scalar(_LAST_ID) is None
        self._names = _AliasesByEnd(connection, "name", is_empty=self.is_empty)
        self._targets = _AliasesByEnd(connection, "target", is_empty=self.is_empty)

    def load(self, uris: Iterable[str]) -> None:
        """Saves `matching` a query for each of these URIs."""
        self._names.load(uris)

    def matching(self, uri: str) -> Iterator[Alias]:
        """The aliases that lead on from a URI: the closest first, and among equals the oldest."""
        yield from (alias for alias in self._names.at(uri) if not alias.is_prefix)
        yield from (alias for alias in self._names.over(uri) if len(alias.applied_to(uri).encode()) <= MAX_URI_BYTES)

    def by_target(self, targets: Collection[str]) -> defaultdict[tuple[str, bool], set[Alias]]:
        """The aliases that lead to these URIs, by their target and whether it is a prefix."""
        self._targets.load(targets)
        found = defaultdict(set)
        for alias in (alias for target in targets for alias in self._targets.at(target)):
            found[alias.target, alias.is_prefix].add(alias)
        return found

    def names_leading_to(self, uri: str) -> list[str]:
        """The names from which one alias leads to this URI."""
        exact = sorted(alias for alias in self._targets.at(uri) if not alias.is_prefix)
        names = (alias.name + uri.removeprefix(alias.target) for alias in (*exact, *self._targets.over(uri)))
        return [name for name in names if len(name.encode()) <= MAX_URI_BYTES]

    def joined_to(self, uris: Collection[str]) -> dict[str, set[str]]:
        """The names that one alias leads to from each URI, or from which one leads to it."""
        self._names.load(uris)
        self._targets.load(uris)
        return {
            uri: {*(alias.applied_to(uri) for alias in self.matching(uri)), *self.names_leading_to(uri)} for uri in uris
        }

    def overlapping(self, name: str, *, is_prefix: bool) -> list[Alias]:
        """The aliases that could be followed from this name or, if it is a prefix, from anything under it."""
        return self._touching(self._names, name, is_prefix)

    def leading_to(self, name: str, *, is_prefix: bool) -> list[Alias]:
        """The aliases that could lead to this name or, if it is a prefix, to anything under it."""
        return self._touching(self._targets, name, is_prefix)

    def _touching(self, by_end: "_AliasesByEnd", name: str, is_prefix: bool) -> list[Alias]:
        if self.is_empty:
            return []
        inside = _ALIASES.where(matches_name(aliases.c[by_end.end], name, is_prefix=is_prefix))
        return [*(Alias(*row) for row in self._connection.execute(inside)), *by_end.over(name)]


class _AliasesByEnd:
    """The aliases by their name, or by their target. No text is looked up twice."""

    def __init__(self, connection: Connection, end: Literal["name", "target"], *, is_empty: bool) -> None:
        self.end = end
        self._connection = connection
        self._is_empty = is_empty
        self._at: dict[str, Sequence[Alias]] = {}
        self._above: dict[str, list[Alias]] = {}
        """By the stem that the URIs of siblings share: the prefixes that may hold them, the longest first."""

    def load(self, uris: Iterable[str]) -> None:
        new = () if self._is_empty else {uri for uri in uris if uri not in self._at or _stem(uri) not in self._above}
        stems = {_stem(uri) for uri in new} - self._above.keys()
        beginnings = {stem: [stem[: cut.start()] for cut in _SEPARATOR.finditer(stem)] for stem in stems}
        missing = {text for texts in (new, *beginnings.values()) for text in texts if text not in self._at}
        found = defaultdict(list)
        for row in _BY_END[self.end].rows(self._connection, missing):
            found[getattr(row, self.end)].append(Alias(*row))
        self._at |= {text: found.get(text, ()) for text in missing}
        for stem, texts in beginnings.items():
            self._above[stem] = [alias for text in reversed(texts) for alias in self._at[text] if alias.is_prefix]

    def at(self, uri: str) -> Sequence[Alias]:
        """Those whose end is this very text, the oldest first."""
        if not (self._is_empty or uri in self._at):
            self.load([uri])
        return self._at.get(uri, ())

    def over(self, uri: str) -> list[Alias]:
        """Those whose end is a prefix that holds this URI, the closest first."""
        if self._is_empty:
            return []
        if (stem := _stem(uri)) not in self._above:
            self.load([uri])
        near = (*self.at(uri), *self._above[stem])
        return [alias for alias in near if alias.is_prefix and is_under(uri, getattr(alias, self.end))]


def _stem(uri: str) -> str:
    """Up to and with the last separator."""
    return uri[: max(uri.rfind("."), uri.rfind("/"), uri.rfind(":")) + 1]


def current_name(connection: Connection, written: str) -> Uri:
    """The asset that a question means: the one of that name if there is one, and otherwise where its aliases lead."""
    uri = parse_prefix(written)
    if connection.scalar(_LISTED, {"uri": str(uri)}):
        return uri
    return parse_prefix(AliasResolver(connection).resolve(str(uri)))


def written_and_resolved(connection: Connection, prefix: Uri) -> set[str]:
    """A prefix as written and where its aliases lead, since assets may be listed under either."""
    return {str(prefix), AliasResolver(connection).resolve(str(prefix))}


def unmerged_assets(connection: Connection, stated_aliases: Iterable[Alias], limit: int) -> list[str]:
    """The assets that are still listed under one of these aliases, because the alias may not take them."""
    conditions = (matches_name(assets.c.key, alias.name, is_prefix=alias.is_prefix) for alias in stated_aliases)
    queries = (select(assets.c.key).where(condition).order_by(assets.c.key).limit(limit) for condition in conditions)
    return [uri for query in queries for uri in connection.scalars(query)][:limit]


def unmerged_aliases(connection: Connection, uri: str) -> list[str]:
    """The other names of this asset that are listed as assets of their own, because an alias may not join them."""
    return sorted(row.key for row in _OWNERSHIP.rows(connection, AliasResolver(connection).stated_names([uri])[uri]))


def matches_name(column: ColumnElement[str], name: str, *, is_prefix: bool) -> ColumnElement[bool]:
    """The condition that a column holds this URI or, if it is a prefix, anything under it."""
    stems = parse_prefix(name).stems_below() if is_prefix else []
    return or_(column == name, *(starts_with(column, stem) for stem in stems))
