"""Reads the edges at a set of assets, through the indexes on both ends of an edge.

The part of the graph that a walk has needed so far. No asset is asked for twice.

The one walk along columns, upstream or downstream. docs/lineage.md states the rules.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select

from headwater.catalog.db.sql import Lookup, siblings, starts_with, uri_of
from headwater.catalog.db.tables import assets, edges
from headwater.catalog.query.assets import asset_owners, plain_entries, views_of, workspace_owners
from headwater.model.declaration import AssetType, Edge
from headwater.model.entries import AssetEntry, EdgeEntry
from headwater.model.errors import NotFoundError
from headwater.model.lineage import Carried, ColumnFlow, ColumnNames, Direction, How
from headwater.model.merge.entry import overlay_edges
from headwater.model.responses.assets import AssetView
from headwater.model.structs import Plain, as_record, plain, plain_copy, read_plain
from headwater.model.uri import WILDCARD

_EDGES_AT = {
    direction: Lookup(select(near, edges.c.key, edges.c.document), near)
    for direction, near in (("downstream", edges.c.from_uri), ("upstream", edges.c.to_uri))
}


class Expander:
    """Turns stored edges into edges between assets. Patterns are matched now, so they are never out of date."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._members: dict[str, list[str]] = {}
        self.stored: dict[str, Plain[EdgeEntry]] = {}
        """Those read so far, by key and with their patterns. None is parsed twice."""
        self.unmatched: list[Plain[Edge]] = []

    def edges_from(self, frontier: Collection[str], direction: Direction) -> Iterator[Plain[EdgeEntry]]:
        near_field = "from_" if direction == "downstream" else "to"
        matched: dict[str, list[str]] = defaultdict(list)
        for one, group in siblings(frontier):
            for pattern in one.patterns():
                matched[pattern] += group
        for near, key, document in _EDGES_AT[direction].rows(self._connection, [*frontier, *matched]):
            if key not in self.stored:
                self.stored[key] = read_plain(EdgeEntry, document)
            if near in matched:
                yield from _between_assets(self.stored[key], near_field, matched[near])
            else:
                yield from self.expand(self.stored[key])

    def expand(self, edge: Plain[EdgeEntry]) -> list[Plain[EdgeEntry]]:
        field, pattern = ("from_", edge.from_) if edge.from_.endswith(WILDCARD) else ("to", edge.to)
        if not pattern.endswith(WILDCARD):
            return [edge]
        if pattern not in self._members:
            members = select(assets.c.key).where(starts_with(assets.c.key, pattern.removesuffix(WILDCARD)))
            self._members[pattern] = list(self._connection.scalars(members))
        expanded = _between_assets(edge, field, self._members[pattern])
        if not expanded:
            self.unmatched.append(plain(Edge)(**{name: getattr(edge, name) for name in Edge.model_fields}))
        return expanded


def far_end(edge: Plain[EdgeEntry], direction: Direction) -> str:
    return edge.to if direction == "downstream" else edge.from_


def overlaid(alike: list[Plain[EdgeEntry]]) -> Plain[EdgeEntry]:
    if len(alike) == 1:
        return alike[0]
    return read_plain(EdgeEntry, overlay_edges([as_record(EdgeEntry, each) for each in alike]).compact_json())


def _between_assets(edge: Plain[EdgeEntry], field: str, members: Iterable[str]) -> list[Plain[EdgeEntry]]:
    """A pattern never matches the asset at the edge's other end."""
    copies = (plain_copy(EdgeEntry, edge, **{field: member}) for member in members)
    return [copy for copy in copies if copy.from_ != copy.to]


class ColumnGraph:
    """Faces downstream, until it is reversed. Its assets and edges are plain records."""

    def __init__(self, connection: Connection, known: Collection[Plain[AssetEntry]] = ()) -> None:
        self._connection = connection
        self.direction: Direction = "downstream"
        self.expander = Expander(connection)
        self.assets = {asset.uri: asset for asset in known}
        self.names: dict[str, ColumnNames] = {}
        self.flows: dict[str, dict[str, ColumnFlow]] = {}
        """The edges that carry data, by their near and then their far end."""
        self.triggers: dict[str, set[str]] = defaultdict(set)

    def reversed(self) -> "ColumnGraph":
        """Faces the other way, and shares the documents that either of the two reads."""
        other = copy.copy(self)
        other.direction = "upstream" if self.direction == "downstream" else "downstream"
        other.flows, other.triggers = {}, defaultdict(set)
        return other

    def load(self, uris: Collection[str]) -> None:
        """These assets and the edges onward, in a number of queries that does not depend on how many they are."""
        missing = {uri for uri in uris if uri not in self.flows}
        self.load_assets(missing)
        for uri in missing:
            asset = self.assets.get(uri)
            if uri not in self.names:
                self.names[uri] = ColumnNames(uri_of(uri), asset.schema_ if asset else None)
            self.flows[uri] = {}
        alike: dict[tuple[str, str], list[Plain[EdgeEntry]]] = defaultdict(list)
        for edge in self.expander.edges_from(missing, self.direction):
            near, far = (edge.from_, edge.to) if self.direction == "downstream" else (edge.to, edge.from_)
            if edge.type == "Data":
                alike[near, far].append(edge)
            else:
                self.triggers[near].add(far)
        for near, far in sorted(alike):
            self.flows[near][far] = ColumnFlow(overlaid(alike[near, far]), self.names[near], self.direction)

    def load_assets(self, uris: Iterable[str]) -> None:
        """Without their edges."""
        self.assets.update(plain_entries(self._connection, {uri for uri in uris if uri not in self.assets}))

    def views(self, uris: Iterable[str]) -> list[Plain[AssetView]]:
        """Of those that are loaded, in the order of their URIs."""
        return views_of(self._connection, {uri: self.assets[uri] for uri in uris if uri in self.assets})

    def neighbours(self, uri: str) -> list[str]:
        return sorted({*self.flows[uri], *self.triggers[uri]})

    def mapped_past(self, entrance: str, pipeline: str) -> list[str]:
        """The assets beyond a pipeline for which a mapping straight from the one before it answers."""
        direct = self.flows[entrance]
        return [
            far for far, way_on in self.flows[pipeline].items() if far in direct and direct[far].answers_for(way_on)
        ]

    def find_column(self, uri: str, written: str) -> str:
        """Its spelling. A column that was dropped is still found while a mapping names it."""
        self.load([uri])
        names = self.names[uri]
        if names.lacks(written) and not self.is_mapped(uri, written):
            advice = f" Did you mean {meant}?" if (meant := names.near_miss(written)) else ""
            raise NotFoundError(f"{uri} has no column {written}.{advice}")
        return names.spelling(written)

    def is_mapped(self, uri: str, column: str) -> bool:
        """Whether a mapping on either side of a loaded asset names it."""
        other = self.reversed()
        other.load([uri])
        return any(flow.naming(column) for graph in (self, other) for flow in graph.flows[uri].values())

    def type_of(self, uri: str) -> AssetType:
        asset = self.assets.get(uri)
        return (asset.type if asset else None) or "Dataset"

    def owners(self, uris: Collection[str]) -> dict[str, list[str]]:
        """For an asset that has no home, such as a placeholder, the owners of the workspaces that link to it."""
        assets = self.views(uris)
        owners = asset_owners(self._connection, assets)
        homeless = {asset.uri for asset in assets if not owners[asset.uri] and not asset.workspace}
        linking = {
            (to, declarer.workspace)
            for flows in self.flows.values()
            for to, flow in flows.items()
            if to in homeless
            for declarer in flow.edge.declarers
        }
        of_workspace = workspace_owners(self._connection, {workspace for _, workspace in linking})
        for uri, workspace in linking:
            owners[uri] = sorted({*owners[uri], *of_workspace.get(workspace, ())})
        return owners


class Place(NamedTuple):
    uri: str
    column: str | None = None
    """Without it, the whole asset."""


@dataclass(frozen=True)
class Rules:
    follow: Literal["uses", "values", "certain values", "assets"]
    """`uses` goes on through joins and filters, and `values` ends at them. `assets` looks at no column."""
    limit: int
    """Of the places reached from each start. The nearest are kept."""
    depth: int | None = None
    unaffected: Callable[[Place], bool] = lambda _: False
    """Such a place is neither reached nor walked through."""


class Hop(NamedTuple):
    """One crossing of an edge. `certain` and `how` speak of the whole way from the start."""

    near: Place
    far: Place
    carried: Carried
    certain: bool
    how: How
    distance: int


class Passage(NamedTuple):
    """A way through a pipeline for which a mapping from `entrance` straight to `exit` answers."""

    entrance: Place
    pipeline: str
    exit: str
    certain: bool


class _Step(NamedTuple):
    place: Place
    certain: bool = True
    how: How = "flows"
    entrance: Place | None = None
    """In a pipeline, the place before it."""


def walk(graph: ColumnGraph, starts: Collection[Place], rules: Rules) -> dict[Place, "Walk"]:
    """All starts advance together, a level at a time, so that more of them cost no more queries."""
    graph.load({start.uri for start in starts})
    walks = {start: Walk(graph, start, rules) for start in starts}
    going = list(walks.values())
    while going := [each for each in going if each.frontier]:
        graph.load({step.place.uri for each in going for _, _, step in each.frontier})
        for each in going:
            each.advance()
    return walks


class Walk:
    def __init__(self, graph: ColumnGraph, start: Place, rules: Rules) -> None:
        self._graph = graph
        self._rules = rules
        self._distance = 0
        self._spellings: dict[tuple[str, str], str] = {}
        self._seen: set[_Step] = set()
        self.start = self._spelled(start)
        self.frontier = list(self._onward(_Step(self.start)))
        self.reached: dict[Place, Hop] = {}
        """Each by its best way: a certain one before a short one."""
        self.hops: list[Hop] = []
        self.passages: list[Passage] = []
        self.truncated = False

    def advance(self) -> None:
        arriving, self.frontier = self.frontier, []
        self._distance += 1
        for near, carried, (written, certain, how, entrance) in arriving:
            place = self._spelled(written)
            step = _Step(place, certain, how, entrance if self._graph.type_of(place.uri) == "Pipeline" else None)
            hop = Hop(near, place, carried, certain, how, self._distance)
            if self.start in (place, Place(place.uri)):
                self.hops.append(hop)
            elif not self._rules.unaffected(place) and (judged := self._judged(hop, step.entrance)):
                if place not in self.reached and len(self.reached) == self._rules.limit:
                    self.truncated, self.frontier = True, []
                    return
                self.hops.append(judged)
                self.reached[place] = min(self.reached.get(place, judged), judged, key=_rank)
                if step not in self._seen and self._goes_on(step):
                    self._seen.add(step)
                    self.frontier += self._onward(step)

    def _spelled(self, place: Place) -> Place:
        """Gives each column one spelling, now that its asset is loaded."""
        uri, column = place
        if not column:
            return place
        names = self._graph.names[uri]
        return Place(uri, self._spellings.setdefault((uri, names.key(column)), names.spelling(column)))

    def _goes_on(self, step: _Step) -> bool:
        return self._distance != self._rules.depth and (step.how == "flows" or self._rules.follow != "values")

    def _onward(self, step: _Step) -> Iterator[tuple[Place, Carried, _Step]]:
        uri, column = step.place
        answered = set(self._graph.mapped_past(step.entrance.uri, uri) if step.entrance else ())
        flows = [(far, flow) for far, flow in self._graph.flows[uri].items() if far not in answered]
        ways = [(far, carried) for far, flow in flows for carried in self._carries(flow, column)]
        if self._rules.follow == "assets":
            ways += ((far, Carried(None, False, "triggers")) for far in sorted(self._graph.triggers[uri]))
        for far, carried in ways:
            certain, how = step.certain and carried.certain, carried.how if step.how == "flows" else step.how
            yield step.place, carried, _Step(Place(far, carried.column), certain, how, step.entrance or step.place)

    def _carries(self, flow: ColumnFlow, column: str | None) -> list[Carried]:
        if self._rules.follow == "assets":
            return [Carried(None, how=flow.how)]
        if self._rules.follow == "certain values":
            return [each for each in flow.carries(column) if each.certain and each.how == "flows"]
        return flow.carries(column)

    def _judged(self, hop: Hop, entrance: Place | None) -> Hop | None:
        """Direct mappings tell whether a pipeline uses the column. None if they all show that it does not."""
        pipeline = hop.far.uri
        if not entrance or not (answered := self._graph.mapped_past(entrance.uri, pipeline)):
            return hop
        direct = self._graph.flows[entrance.uri]
        was_certain = entrance not in self.reached or self.reached[entrance].certain
        carried = [(far, each) for far in answered for each in self._carries(direct[far], entrance.column)]
        self.passages += (Passage(entrance, pipeline, far, was_certain and each.certain) for far, each in carried)
        if hop.certain:
            return hop
        if carried:
            _, best = min(carried, key=lambda way: (not way[1].certain, way[1].how != "flows"))
            return hop._replace(certain=was_certain and best.certain, how=best.how if hop.how == "flows" else hop.how)
        way_in = direct.get(pipeline)
        is_accounted_for = len(answered) == len(self._graph.flows[pipeline]) and not (way_in and way_in.is_mapped)
        return None if is_accounted_for else hop


def _rank(hop: Hop) -> tuple[bool, int, bool]:
    return not hop.certain, hop.distance, hop.how != "flows"
