"""The lineage of one column: only the assets, edges and mappings on its paths."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from headwater.catalog.lineage.assets import MAX_ASSETS
from headwater.catalog.lineage.notes import doubts_about_asset, doubts_about_column
from headwater.catalog.lineage.traversal import ColumnGraph, Hop, Place, Rules, Walk, walk
from headwater.catalog.query.assets import asset_owners, plain_asset
from headwater.model.entries import EdgeEntry
from headwater.model.lineage import Carried, Direction, How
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
    asset = plain_asset(connection, uri)
    downstream = ColumnGraph(connection, known=[asset])
    graphs = [graph for graph in (downstream.reversed(), downstream) if graph.direction in directions]
    start = Place(asset.uri, graphs[0].find_column(asset.uri, column))
    walks = [(graph, walk(graph, [start], Rules("values", limit, depth))[start]) for graph in graphs]

    arrivals: dict[str, list[Hop]] = defaultdict(list)
    arrivals[start.uri].append(Hop(start, start, Carried(start.column), True, "flows", 0))
    for hop in (hop for _, each in walks for hop in each.hops):
        arrivals[hop.far.uri].append(hop)
    views = downstream.views(arrivals)
    return plain(ColumnLineage)(
        assets=[
            plain_copy(
                PathAsset,
                view,
                certain=any(hop.certain for hop in arrivals[view.uri]),
                path_columns=_columns(arrivals[view.uri]),
            )
            for view in views
        ],
        edges=_edges(walks, arrivals.keys()),
        owners=asset_owners(connection, views),
        truncated=any(each.truncated for _, each in walks),
        notes=[*doubts_about_asset(connection, start.uri), *doubts_about_column(graphs[0], *start)],
        start=plain(ColumnRef)(**start._asdict()),
        steps=[step for graph, each in walks for step in _steps(each, graph.direction)],
    )


def _columns(arrivals: list[Hop]) -> list[Plain[PathColumn]]:
    worst_first = sorted(arrivals, key=lambda hop: (hop.certain, hop.how == "flows"))
    best = {hop.far.column: hop for hop in worst_first if hop.far.column}
    return [plain(PathColumn)(name=name, certain=best[name].certain, how=best[name].how) for name in sorted(best)]


@dataclass
class _Crossed:
    edge: Plain[EdgeEntry]
    certain: bool = False
    carried: list[Carried] = field(default_factory=list)

    def on_the_path(self) -> Plain[PathEdge]:
        mappings, untraced = {each.mapping for each in self.carried}, {each.untraced for each in self.carried}
        kept: dict[str, Any] = {
            "columns": [each for each in self.edge.columns if each in mappings],
            "indirect_columns": [each for each in self.edge.indirect_columns if each in mappings],
            "untraced_columns": [each for each in self.edge.untraced_columns if each in untraced],
        }
        return plain_copy(PathEdge, self.edge, **kept, certain=self.certain)


def _edges(walks: list[tuple[ColumnGraph, Walk]], reached: Collection[str]) -> list[Plain[PathEdge]]:
    crossed: dict[tuple[str, str], _Crossed] = {}

    def cross(edge: Plain[EdgeEntry], certain: bool) -> _Crossed:
        found = crossed.setdefault((edge.from_, edge.to), _Crossed(edge))
        found.certain |= certain
        return found

    for graph, each in walks:
        for hop in each.hops:
            cross(graph.flows[hop.near.uri][hop.far.uri].edge, hop.certain).carried.append(hop.carried)
        for passage in each.passages:
            if passage.pipeline in reached and passage.exit in reached:
                cross(graph.flows[passage.pipeline][passage.exit].edge, passage.certain)
    return [crossed[ends].on_the_path() for ends in sorted(crossed)]


def _steps(found: Walk, direction: Direction) -> Iterator[Plain[PathStep]]:
    alike: dict[tuple[Place, Place, How], list[Hop]] = defaultdict(list)
    for hop in found.hops:
        alike[hop.near, hop.far, hop.how].append(hop)
    pipelines = defaultdict(set)
    for passage in found.passages:
        pipelines[passage.entrance, passage.exit].add(passage.pipeline)
    for (near, far, how), hops in alike.items():
        mappings = [hop.carried.mapping for hop in hops if hop.carried.mapping]
        yield plain(PathStep)(
            direction=direction,
            near=plain(ColumnRef)(**near._asdict()),
            far=plain(ColumnRef)(**far._asdict()),
            certain=any(hop.certain for hop in hops),
            how=how,
            transformations=sorted({each.transformation for each in mappings if each.transformation}),
            through=sorted(pipelines[near, far.uri]),
        )
