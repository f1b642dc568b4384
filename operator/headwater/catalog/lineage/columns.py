"""The lineage of one column: only the assets, edges and mappings on its paths."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from headwater.catalog.lineage.assets import MAX_ASSETS
from headwater.catalog.lineage.graph import ColumnGraph
from headwater.catalog.lineage.notes import column_warnings, graph_warnings
from headwater.catalog.lineage.walk import Hop, Node, Walk, WalkOptions, walk
from headwater.catalog.query.assets import asset_owners, plain_entry
from headwater.model.entries import EdgeEntry
from headwater.model.lineage import STRENGTH, Carried, Direction, How
from headwater.model.responses.assets import AssetView
from headwater.model.responses.lineage import ColumnLineage, ColumnRef, PathAsset, PathColumn, PathEdge, PathStep
from headwater.model.structs import Plain, as_record, plain, plain_copy
from headwater.model.uri import Uri


def column_lineage(
    connection: Connection,
    uri: Uri,
    column: str,
    directions: Collection[Direction],
    *,
    depth: int | None = None,
    limit: int = MAX_ASSETS,
) -> ColumnLineage:
    return as_record(ColumnLineage, plain_column_lineage(connection, uri, column, directions, depth=depth, limit=limit))


def plain_column_lineage(
    connection: Connection,
    uri: Uri,
    column: str,
    directions: Collection[Direction],
    *,
    depth: int | None = None,
    limit: int = MAX_ASSETS,
) -> Plain[ColumnLineage]:
    """Each direction is walked by itself, and `limit` counts the columns that it reaches."""
    asset = plain_entry(connection, uri)
    downstream = ColumnGraph(connection, known=[asset])
    graphs = [graph for graph in (downstream.reversed(), downstream) if graph.direction in directions]
    start = Node(asset.uri, graphs[0].find_column(asset.uri, column))
    walks = [(graph, walk(graph, [start], WalkOptions("values", limit, depth))[start]) for graph in graphs]

    arrivals: dict[str, list[Hop]] = defaultdict(list)
    arrivals[start.uri].append(Hop(start, start, Carried(start.column), True, "flows", 0))
    for hop in (hop for _, found in walks for hop in found.hops):
        arrivals[hop.far.uri].append(hop)
    within = {hop.far.uri for _, found in walks for hop in found.hops if hop.near.uri == hop.far.uri}
    views = downstream.views(arrivals)
    return plain(ColumnLineage)(
        assets=[_path_asset(view, arrivals[view.uri]) for view in views],
        edges=_edges(walks, arrivals.keys()),
        self_edges=[downstream.edge_reader.self_edges[uri] for uri in sorted(within)],
        owners=asset_owners(connection, views),
        truncated=any(found.truncated for _, found in walks),
        notes=[*graph_warnings(connection, downstream, start.uri), *column_warnings(graphs[0], *start)],
        start=plain(ColumnRef)(**start._asdict()),
        steps=[step for graph, found in walks for step in _steps(found, graph.direction)],
    )


def _path_asset(view: Plain[AssetView], arrivals: list[Hop]) -> Plain[PathAsset]:
    worst_first = sorted(arrivals, key=lambda hop: (hop.certain, -STRENGTH.index(hop.how)))
    best = {hop.far.column: hop for hop in worst_first if hop.far.column}
    columns = [plain(PathColumn)(name=name, certain=best[name].certain, how=best[name].how) for name in sorted(best)]
    return plain_copy(PathAsset, view, certain=any(hop.certain for hop in arrivals), path_columns=columns)


@dataclass
class _CrossedEdge:
    edge: Plain[EdgeEntry]
    certain: bool = False
    carried: list[Carried] = field(default_factory=list)

    def path_edge(self) -> Plain[PathEdge]:
        mappings, untraced = {item.mapping for item in self.carried}, {item.untraced for item in self.carried}
        kept: dict[str, Any] = {
            "columns": [mapping for mapping in self.edge.columns if mapping in mappings],
            "indirect_columns": [mapping for mapping in self.edge.indirect_columns if mapping in mappings],
            "untraced_columns": [column for column in self.edge.untraced_columns if column in untraced],
        }
        return plain_copy(PathEdge, self.edge, **kept, certain=self.certain)


def _edges(walks: list[tuple[ColumnGraph, Walk]], reached: Collection[str]) -> list[Plain[PathEdge]]:
    crossed: dict[tuple[str, str], _CrossedEdge] = {}

    def cross(edge: Plain[EdgeEntry], certain: bool) -> _CrossedEdge:
        entry = crossed.setdefault((edge.from_, edge.to), _CrossedEdge(edge))
        entry.certain |= certain
        return entry

    for graph, found in walks:
        for hop in found.hops:
            if hop.near.uri != hop.far.uri:
                cross(graph.flows[hop.near.uri][hop.far.uri].edge, hop.certain).carried.append(hop.carried)
        for crossing in found.crossings:
            if crossing.pipeline in reached and crossing.exit in reached:
                cross(graph.flows[crossing.pipeline][crossing.exit].edge, crossing.certain)
    return [crossed[ends].path_edge() for ends in sorted(crossed)]


def _steps(found: Walk, direction: Direction) -> Iterator[Plain[PathStep]]:
    parallel: dict[tuple[Node, Node, How], list[Hop]] = defaultdict(list)
    for hop in found.hops:
        parallel[hop.near, hop.far, hop.how].append(hop)
    pipelines = defaultdict(set)
    for crossing in found.crossings:
        pipelines[crossing.entrance, crossing.exit].add(crossing.pipeline)
    for (near, far, how), hops in parallel.items():
        mappings = [hop.carried.mapping for hop in hops if hop.carried.mapping]
        yield plain(PathStep)(
            direction=direction,
            near=plain(ColumnRef)(**near._asdict()),
            far=plain(ColumnRef)(**far._asdict()),
            certain=any(hop.certain for hop in hops),
            how=how,
            transformations=sorted({mapping.transformation for mapping in mappings if mapping.transformation}),
            through=sorted(pipelines[near, far.uri]),
        )
