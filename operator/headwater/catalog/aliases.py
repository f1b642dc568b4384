"""Alias resolution: from a URI as somebody wrote it to the name under which the catalog lists the asset.

An alias is a Source's other prefix, or an asset's previous URI. It never takes an asset from another workspace.
docs/uris.md states the rules.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from sqlalchemy import ColumnElement, Connection, or_, select

from headwater.catalog.db.sql import Lookup, last_id, starts_with
from headwater.catalog.db.tables import aliases, assets, sources
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.declarer import Declarer
from headwater.model.merge.aliases import Alias, is_logical_table, is_under, resolve_aliases, uris_in
from headwater.model.merge.precedence import Ownership
from headwater.model.statement import Body, ResolvedStatement, Subject, split_by_subject
from headwater.model.uri import MAX_URI_BYTES, WILDCARD, Uri, is_pattern, parse_uri

_MAX_HOPS = 8

_ALIASES = select(*(aliases.c[field] for field in Alias._fields))
_OLDEST_FIRST = _ALIASES.order_by(aliases.c.id)
_BY_NAME = Lookup(_OLDEST_FIRST, aliases.c.name)
_BY_TARGET = Lookup(_OLDEST_FIRST, aliases.c.target)
_OWNERSHIP = Lookup(select(assets.c.key, assets.c.workspace, assets.c.claimant), assets.c.key)
_SOURCE_HOMES = Lookup(select(sources.c.key, sources.c.workspace), sources.c.key)


class AliasResolver:
    """Follows aliases. It caches what it reads, so make a new one after a write."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.index = AliasIndex(connection)
        self._ownership: dict[str, Ownership] = {}
        self._source_homes: dict[str, str | None] = {}

    def resolve(self, uri: str) -> str:
        self._load([uri])
        return self._follow(uri, None)

    def resolve_statements(
        self, declarer: Declarer | None, bodies: Mapping[Subject, Body]
    ) -> dict[Subject, ResolvedStatement]:
        """Resolve every URI in a declarer's statements."""
        if self.index.is_empty:
            return {subject: ResolvedStatement(body) for subject, body in bodies.items()}
        self._load(uris_in(bodies.values()))
        owner = declarer if declarer and declarer.makes_home else None
        return resolve_aliases(
            bodies, own=lambda uri: self._follow(uri, owner), mentioned=lambda uri: self._follow(uri, None)
        )

    def resolve_declaration(self, declaration: Declaration) -> Declaration:
        bodies = [statement.body for statement in self.resolve_statements(None, split_by_subject(declaration)).values()]
        resolved = {
            "assets": [body for body in bodies if isinstance(body, Asset)],
            "edges": [body for body in bodies if isinstance(body, Edge)],
        }
        return declaration.model_copy(update=resolved)

    def other_names(self, uri: str) -> list[str]:
        """The names that resolve to this one."""
        names = [uri]
        for name in names:
            covering = (alias for alias in self.index.prefixes if is_under(name, alias.target))
            for alias in (*sorted(self.index.by_target([name])[name, False]), *covering):
                other = alias.name + name.removeprefix(alias.target)
                if other not in names and len(other.encode()) <= MAX_URI_BYTES and self.resolve(other) == uri:
                    names.append(other)
        return names[1:]

    def _load(self, uris: Iterable[str]) -> None:
        """Read the aliases that lead on from these URIs, and who owns each name on the way."""
        names, frontier = set(), set(uris)
        for _ in range(_MAX_HOPS):
            self.index.load(frontier)
            hops = {(uri, alias.applied_to(uri)) for uri in frontier for alias in self.index.matching(uri)}
            names |= {uri for uri, _ in hops}
            frontier = {target for _, target in hops} - names
        names -= self._ownership.keys()
        self._ownership |= dict.fromkeys(names, Ownership())
        for row in _OWNERSHIP.rows(self._connection, names):
            self._ownership[row.key] = Ownership(row.workspace, row.claimant)
        self._source_homes |= source_homes(self._connection, {prefix for name in names for prefix in _prefixes(name)})

    def _follow(self, written: str, owner: Declarer | None) -> str:
        """`owner` is the declarer that states this asset, if it could be the asset's home."""
        uri = written
        for _ in range(_MAX_HOPS):
            alias = next((alias for alias in self.index.matching(uri) if self._applies(alias, uri, owner)), None)
            if alias is None:
                return uri
            uri = alias.applied_to(uri)
        return written  # The aliases form a cycle.

    def _applies(self, alias: Alias, uri: str, owner: Declarer | None) -> bool:
        home, claimant = self._ownership.get(uri, Ownership())
        if not alias.is_prefix and (claimant or (owner and owner.claims)):
            return False  # The old name is in use again.
        if owner:
            return owner.workspace == alias.workspace
        if is_pattern(uri) and self._matches_foreign_asset(uri, alias.workspace):
            return False
        return home in (None, alias.workspace) and not self._leaves_foreign_source(alias, uri)

    def _matches_foreign_asset(self, pattern: str, workspace: str) -> bool:
        foreign = select(assets.c.key).where(
            starts_with(assets.c.key, pattern.removesuffix(WILDCARD)), assets.c.workspace != workspace
        )
        return self._connection.scalar(foreign.limit(1)) is not None

    def _leaves_foreign_source(self, alias: Alias, uri: str) -> bool:
        closest = next((prefix for prefix in _prefixes(uri) if prefix in self._source_homes), None)
        return (
            closest is not None
            and not is_logical_table(uri)
            and self._source_homes[closest] != alias.workspace
            and not is_under(alias.applied_to(uri), closest)
        )


def _prefixes(uri: str) -> list[str]:
    return parse_uri(uri.removesuffix(WILDCARD) + "x" if is_pattern(uri) else uri).prefixes()


class AliasIndex:
    """The `aliases` table. The few prefixes are read at once, and the many whole names on demand."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.is_empty = not last_id(connection, aliases)
        rows = () if self.is_empty else connection.execute(_OLDEST_FIRST.where(aliases.c.is_prefix.in_([True])))
        self.prefixes = sorted((Alias(*row) for row in rows), key=lambda alias: -len(alias.name))
        self._prefix_names = tuple(alias.name for alias in self.prefixes)
        self._exact: dict[str, list[Alias]] = {}

    def load(self, uris: Iterable[str]) -> None:
        """Call this before asking `matching` about these URIs."""
        missing = set(uris) - self._exact.keys()
        self._exact |= {uri: [] for uri in missing}
        for alias in self._read(_BY_NAME, missing):
            if not alias.is_prefix:
                self._exact[alias.name].append(alias)

    def matching(self, uri: str) -> Iterator[Alias]:
        """The aliases that lead on from a URI: the closest first, and among equals the oldest."""
        yield from self._exact.get(uri, ())
        if uri.startswith(self._prefix_names):
            for alias in self.prefixes:
                if is_under(uri, alias.name) and len(alias.applied_to(uri).encode()) <= MAX_URI_BYTES:
                    yield alias

    def by_target(self, targets: Collection[str]) -> defaultdict[tuple[str, bool], set[Alias]]:
        """The aliases that lead to these URIs, by their target and whether it is a prefix."""
        found = defaultdict(set)
        for alias in self._read(_BY_TARGET, targets):
            found[alias.target, alias.is_prefix].add(alias)
        return found

    def overlapping(self, name: str, *, is_prefix: bool) -> list[Alias]:
        """The aliases that could be followed from this name or, if it is a prefix, from anything under it."""
        if self.is_empty:
            return []
        inside = self._connection.execute(_ALIASES.where(matches_name(aliases.c.name, name, is_prefix=is_prefix)))
        return [*(Alias(*row) for row in inside), *(alias for alias in self.prefixes if is_under(name, alias.name))]

    def _read(self, lookup: Lookup, keys: Collection[str]) -> list[Alias]:
        return [] if self.is_empty else [Alias(*row) for row in lookup.rows(self._connection, keys)]


def current_name(connection: Connection, written: str) -> Uri:
    """The asset that a question means: the one of that name if there is one, and otherwise where its aliases lead."""
    uri = parse_uri(written)
    if connection.scalar(select(assets.c.key).where(assets.c.key == str(uri))):
        return uri
    return parse_uri(AliasResolver(connection).resolve(str(uri)))


def written_and_resolved(connection: Connection, prefix: Uri) -> set[str]:
    """A prefix as written and where its aliases lead, since assets may be listed under either."""
    return {str(prefix), AliasResolver(connection).resolve(str(prefix))}


def unmerged_assets(connection: Connection, stated_aliases: Iterable[Alias], limit: int) -> list[str]:
    """The assets that are still listed under one of these aliases, because the alias may not take them."""
    conditions = (matches_name(assets.c.key, alias.name, is_prefix=alias.is_prefix) for alias in stated_aliases)
    queries = (select(assets.c.key).where(condition).order_by(assets.c.key).limit(limit) for condition in conditions)
    return [uri for query in queries for uri in connection.scalars(query)][:limit]


def unmerged_aliases(connection: Connection, uri: str) -> list[str]:
    """The other names of this asset that are listed as assets of their own, because its aliases may not take them."""
    index, names = AliasIndex(connection), [uri]
    level = names
    for _ in range(_MAX_HOPS):
        exact = [alias.name for group in index.by_target(level).values() for alias in group if not alias.is_prefix]
        covered = [
            alias.name + name.removeprefix(alias.target)
            for name in level
            for alias in index.prefixes
            if is_under(name, alias.target)
        ]
        level = sorted({*exact, *covered} - {*names})
        names += level
    return sorted(row.key for row in _OWNERSHIP.rows(connection, names[1:]))


def source_homes(connection: Connection, prefixes: Collection[str]) -> dict[str, str | None]:
    """The home of each of these prefixes that is a declared source."""
    return {row.key: row.workspace for row in _SOURCE_HOMES.rows(connection, prefixes)}


def matches_name(column: ColumnElement[str], name: str, *, is_prefix: bool) -> ColumnElement[bool]:
    """The condition that a column holds this URI or, if it is a prefix, anything under it."""
    stems = parse_uri(name).stems_below() if is_prefix else []
    return or_(column == name, *(starts_with(column, stem) for stem in stems))
