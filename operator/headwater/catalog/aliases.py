"""Looks up aliases. Prefixes are few, and are read at once. Whole names are many, and are read when asked for.

Follows aliases to the name under which the catalog lists an asset. docs/uris.md states the rules.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from sqlalchemy import ColumnElement, Connection, func, or_, select

from headwater.catalog.db.sql import rows_with, starts_with
from headwater.catalog.db.tables import aliases, assets, sources
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.declarer import Declarer
from headwater.model.merge.aliases import Alias, is_under, place, uris_in
from headwater.model.merge.entry import is_only_a_name
from headwater.model.merge.precedence import Ownership
from headwater.model.statement import Body, ResolvedStatement, Subject, split_by_subject
from headwater.model.uri import MAX_URI_BYTES, WILDCARD, Uri, is_pattern, parse_uri

_ALIASES = select(*(aliases.c[field] for field in Alias._fields))
_OLDEST_FIRST = _ALIASES.order_by(aliases.c.id)

_MAX_HOPS = 8


class AliasIndex:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.is_empty = connection.scalar(select(func.max(aliases.c.id))) is None
        found = () if self.is_empty else connection.execute(_OLDEST_FIRST.where(aliases.c.is_prefix.in_([True])))
        self.prefixes = sorted((Alias(*row) for row in found), key=lambda each: -len(each.name))
        self._beginnings = tuple(each.name for each in self.prefixes)
        self._exact: dict[str, list[Alias]] = {}

    def load(self, uris: Iterable[str]) -> None:
        """Before `matching` is asked about them."""
        missing = set(uris) - self._exact.keys()
        self._exact |= {uri: [] for uri in missing}
        for alias in self._with(aliases.c.name, missing):
            if not alias.is_prefix:
                self._exact[alias.name].append(alias)

    def matching(self, uri: str) -> Iterator[Alias]:
        """The closest first, and among equals the oldest."""
        yield from self._exact.get(uri, ())
        if uri.startswith(self._beginnings):
            for alias in self.prefixes:
                if is_under(uri, alias.name) and len(alias.applied_to(uri).encode()) <= MAX_URI_BYTES:
                    yield alias

    def by_target(self, targets: Collection[str]) -> defaultdict[tuple[str, bool], set[Alias]]:
        """Each key also says whether it is a prefix."""
        found = defaultdict(set)
        for alias in self._with(aliases.c.target, targets):
            found[alias.target, alias.is_prefix].add(alias)
        return found

    def overlapping(self, name: str, *, is_prefix: bool) -> list[Alias]:
        """Those that could be followed from this name or, if it is a prefix, from anything under it."""
        if self.is_empty:
            return []
        inside = self._connection.execute(_ALIASES.where(named(aliases.c.name, name, is_prefix=is_prefix)))
        return [*(Alias(*row) for row in inside), *(each for each in self.prefixes if is_under(name, each.name))]

    def _with(self, column: ColumnElement[str], values: Collection[str]) -> list[Alias]:
        return (
            [] if self.is_empty else [Alias(*row) for row in rows_with(self._connection, _OLDEST_FIRST, column, values)]
        )


def named(column: ColumnElement[str], name: str, *, is_prefix: bool) -> ColumnElement[bool]:
    stems = parse_uri(name).stems_below() if is_prefix else []
    return or_(column == name, *(starts_with(column, stem) for stem in stems))


class AliasResolver:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.index = AliasIndex(connection)
        self._holders: dict[str, Ownership] = {}
        self._source_homes: dict[str, str | None] = {}

    def place(self, declarer: Declarer | None, bodies: Mapping[Subject, Body]) -> dict[Subject, ResolvedStatement]:
        if self.index.is_empty:
            return {subject: ResolvedStatement(body) for subject, body in bodies.items()}
        self._load(uris_in(bodies.values()))
        holder = declarer if declarer and declarer.makes_home else None
        return place(bodies, own=lambda uri: self._follow(uri, holder), mentioned=lambda uri: self._follow(uri, None))

    def resolve(self, uri: str) -> str:
        self._load([uri])
        return self._follow(uri, None)

    def former(self, uri: str) -> list[str]:
        """The other names that lead to this one."""
        found = [uri]
        for name in found:
            covering = (alias for alias in self.index.prefixes if is_under(name, alias.target))
            for alias in (*sorted(self.index.by_target([name])[name, False]), *covering):
                earlier = alias.name + name.removeprefix(alias.target)
                if earlier not in found and len(earlier.encode()) <= MAX_URI_BYTES and self.resolve(earlier) == uri:
                    found.append(earlier)
        return found[1:]

    def _load(self, uris: Iterable[str]) -> None:
        """Who holds each name that an alias could be followed from."""
        names, reached = set(), set(uris)
        for _ in range(_MAX_HOPS):
            self.index.load(reached)
            hops = {(uri, alias.applied_to(uri)) for uri in reached for alias in self.index.matching(uri)}
            names |= {uri for uri, _ in hops}
            reached = {further for _, further in hops} - names
        names -= self._holders.keys()
        self._holders |= dict.fromkeys(names, Ownership())
        for row in rows_with(
            self._connection, select(assets.c.key, assets.c.workspace, assets.c.claimant), assets.c.key, names
        ):
            self._holders[row.key] = Ownership(row.workspace, row.claimant)
        prefixes = {prefix for name in names for prefix in _prefixes(name)}
        for row in rows_with(self._connection, select(sources.c.key, sources.c.workspace), sources.c.key, prefixes):
            self._source_homes[row.key] = row.workspace

    def _follow(self, written: str, holder: Declarer | None) -> str:
        uri = written
        for _ in range(_MAX_HOPS):
            alias = next((each for each in self.index.matching(uri) if self._may_take(each, uri, holder)), None)
            if alias is None:
                return uri
            uri = alias.applied_to(uri)
        return written  # The aliases go round in a circle.

    def _may_take(self, alias: Alias, uri: str, holder: Declarer | None) -> bool:
        home, claimant = self._holders.get(uri, Ownership())
        if not alias.is_prefix and (claimant or (holder and holder.claims)):
            return False  # The old name is in use again.
        if holder:
            return holder.workspace == alias.workspace
        if is_pattern(uri) and self._has_other_home(uri, alias.workspace):
            return False
        return home in (None, alias.workspace) and not self._leaves_anothers_source(alias, uri)

    def _has_other_home(self, pattern: str, workspace: str) -> bool:
        others = select(assets.c.key).where(
            starts_with(assets.c.key, pattern.removesuffix(WILDCARD)), assets.c.workspace != workspace
        )
        return self._connection.scalar(others.limit(1)) is not None

    def _leaves_anothers_source(self, alias: Alias, uri: str) -> bool:
        closest = next((prefix for prefix in _prefixes(uri) if prefix in self._source_homes), None)
        return (
            closest is not None
            and not is_only_a_name(uri)
            and self._source_homes[closest] != alias.workspace
            and not is_under(alias.applied_to(uri), closest)
        )


def _prefixes(uri: str) -> list[str]:
    return parse_uri(uri.removesuffix(WILDCARD) + "x" if is_pattern(uri) else uri).prefixes()


def current_name(connection: Connection, written: str) -> Uri:
    """For a question: the asset of that name if there is one, and otherwise where its aliases lead."""
    uri = parse_uri(written)
    if connection.scalar(select(assets.c.key).where(assets.c.key == str(uri))):
        return uri
    return parse_uri(AliasResolver(connection).resolve(str(uri)))


def under_current_names(names: AliasResolver, declaration: Declaration) -> Declaration:
    bodies = [placed.body for placed in names.place(None, split_by_subject(declaration)).values()]
    found = {
        "assets": [each for each in bodies if isinstance(each, Asset)],
        "edges": [each for each in bodies if isinstance(each, Edge)],
    }
    return declaration.model_copy(update=found)


def not_joined(connection: Connection, wanted: Iterable[Alias], limit: int) -> list[str]:
    """Assets that still have one of these names, since they are not the alias's to take."""
    conditions = [named(assets.c.key, alias.name, is_prefix=alias.is_prefix) for alias in wanted]
    return [
        uri
        for each in conditions
        for uri in connection.scalars(select(assets.c.key).where(each).order_by(assets.c.key).limit(limit))
    ][:limit]


def unmerged_aliases(connection: Connection, uri: str) -> list[str]:
    """Other names of this asset that stand as assets of their own, since they are not its aliases' to take."""
    index, found = AliasIndex(connection), [uri]
    level = found
    for _ in range(_MAX_HOPS):
        exact = [alias.name for each in index.by_target(level).values() for alias in each if not alias.is_prefix]
        covered = [
            alias.name + name.removeprefix(alias.target)
            for name in level
            for alias in index.prefixes
            if is_under(name, alias.target)
        ]
        level = sorted({*exact, *covered} - {*found})
        found += level
    return sorted(row.key for row in rows_with(connection, select(assets.c.key), assets.c.key, found[1:]))


def both_prefixes(connection: Connection, written: Uri) -> set[str]:
    """As written and where its aliases lead, since assets may stand under either."""
    return {str(written), AliasResolver(connection).resolve(str(written))}
