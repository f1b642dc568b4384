"""Impact analysis: everything downstream of a column or an asset, and the owners to tell."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from sqlalchemy import Connection

from headwater.catalog.lineage.assets import MAX_ASSETS
from headwater.catalog.lineage.graph import ColumnGraph
from headwater.catalog.lineage.notes import column_warnings, graph_warnings, narrowing_warnings
from headwater.catalog.lineage.walk import Node, WalkOptions, walk
from headwater.catalog.query.assets import plain_asset
from headwater.model.base import unique
from headwater.model.responses.check import Hit
from headwater.model.responses.lineage import AffectedOwner, ColumnRef, ImpactHit, ImpactReport
from headwater.model.structs import Plain, as_record, plain
from headwater.model.uri import Uri

MAX_HITS = 1000
"""The most hits for each start of `impact`. The nearest are kept."""


def impact_of(
    connection: Connection, uri: Uri, column: str | None = None, *, depth: int | None = None, limit: int = MAX_ASSETS
) -> ImpactReport:
    return as_record(ImpactReport, plain_impact(connection, uri, column, depth=depth, limit=limit))


def plain_impact(
    connection: Connection, uri: Uri, column: str | None = None, *, depth: int | None = None, limit: int = MAX_ASSETS
) -> Plain[ImpactReport]:
    """Without a column, the hits are whole assets."""
    asset = plain_asset(connection, uri)
    graph = ColumnGraph(connection, known=[asset])
    start = Node(asset.uri, graph.find_column(asset.uri, column) if column else None)
    found = walk(graph, [start], WalkOptions("uses" if column else "assets", limit, depth))[start]
    owners = graph.owners({node.uri for node in found.reached})
    hits = [
        plain(ImpactHit)(
            uri=hop.far.uri,
            column=hop.far.column,
            type=graph.type_of(hop.far.uri),
            owners=owners.get(hop.far.uri, []),
            certain=hop.certain,
            distance=hop.distance,
            how=hop.how,
            via=plain(ColumnRef)(uri=hop.near.uri, column=hop.near.column),
            transformation=hop.carried.mapping.transformation if hop.carried.mapping else None,
        )
        for hop in found.reached.values()
    ]
    hits.sort(key=lambda hit: (hit.distance, not hit.certain, hit.uri, hit.column or ""))
    return plain(ImpactReport)(
        **start._asdict(),
        hits=hits,
        owners=_affected_owners(hits),
        unowned=unique(hit.uri for hit in hits if not hit.owners),
        truncated=found.truncated,
        notes=[
            *graph_warnings(connection, graph, start.uri),
            *narrowing_warnings(graph, {start.uri, *(hit.uri for hit in hits)}),
            *column_warnings(graph, *start),
        ],
    )


def _affected_owners(hits: list[Plain[ImpactHit]]) -> list[Plain[AffectedOwner]]:
    """The owners who are certainly hit come first."""
    by_owner = defaultdict(list)
    for hit in hits:
        for owner in hit.owners:
            by_owner[owner].append(hit)
    owners = []
    for owner, own in by_owner.items():
        assets = unique(hit.uri for hit in own)
        owners.append(plain(AffectedOwner)(owner=owner, assets=assets, certain=any(hit.certain for hit in own)))
    return sorted(owners, key=lambda affected: (not affected.certain, affected.owner))


class Impact(NamedTuple):
    hits: list[Hit]
    """Nearest first."""
    truncated: bool


def impact(
    graph: ColumnGraph,
    starts: Collection[Node],
    *,
    unaffected: Callable[[Node], bool] = lambda _: False,
    limit: int = MAX_HITS,
) -> dict[Node, Impact]:
    """The impact of several changes at once. An `unaffected` node is neither hit nor walked through."""
    walks = walk(graph, starts, WalkOptions("uses", limit, unaffected=unaffected))
    owners = graph.owners({node.uri for found in walks.values() for node in found.reached})

    def hit(node: Node, certain: bool) -> Hit:
        uri, column = node
        return Hit(uri=uri, column=column, type=graph.type_of(uri), owners=owners.get(uri, []), certain=certain)

    return {
        start: Impact([hit(node, hop.certain) for node, hop in found.reached.items()], found.truncated)
        for start, found in walks.items()
    }
