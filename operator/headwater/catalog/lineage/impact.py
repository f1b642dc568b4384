"""All that depends on a column or an asset, and whom to tell."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from sqlalchemy import Connection

from headwater.catalog.lineage.assets import MAX_ASSETS
from headwater.catalog.lineage.notes import doubts_about_asset, doubts_about_column
from headwater.catalog.lineage.traversal import ColumnGraph, Place, Rules, walk
from headwater.catalog.query.assets import plain_asset
from headwater.model.base import united
from headwater.model.responses.check import Hit
from headwater.model.responses.lineage import AffectedOwner, ColumnRef, ImpactHit, ImpactReport
from headwater.model.structs import Plain, as_record, plain
from headwater.model.uri import Uri

MAX_HITS = 1000
"""For each of several starts. The nearest are kept."""


class Impact(NamedTuple):
    hits: list[Hit]
    """Nearest first."""
    truncated: bool


def impact(
    graph: ColumnGraph,
    starts: Collection[Place],
    *,
    unaffected: Callable[[Place], bool] = lambda _: False,
    limit: int = MAX_HITS,
) -> dict[Place, Impact]:
    """Of several changes at once. An `unaffected` place is neither hit nor walked through."""
    walks = walk(graph, starts, Rules("uses", limit, unaffected=unaffected))
    owners = graph.owners({place.uri for each in walks.values() for place in each.reached})

    def hit(place: Place, certain: bool) -> Hit:
        uri, column = place
        return Hit(uri=uri, column=column, type=graph.type_of(uri), owners=owners.get(uri, []), certain=certain)

    return {
        start: Impact([hit(place, hop.certain) for place, hop in each.reached.items()], each.truncated)
        for start, each in walks.items()
    }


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
    start = Place(asset.uri, graph.find_column(asset.uri, column) if column else None)
    found = walk(graph, [start], Rules("uses" if column else "assets", limit, depth))[start]
    owners = graph.owners({place.uri for place in found.reached})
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
        owners=_owners_to_tell(hits),
        unowned=united([(hit.uri for hit in hits if not hit.owners)]),
        truncated=found.truncated,
        notes=[*doubts_about_asset(connection, start.uri), *doubts_about_column(graph, *start)],
    )


def _owners_to_tell(hits: list[Plain[ImpactHit]]) -> list[Plain[AffectedOwner]]:
    """Those who are certainly hit come first."""
    by_owner = defaultdict(list)
    for hit in hits:
        for owner in hit.owners:
            by_owner[owner].append(hit)
    owners = [
        plain(AffectedOwner)(
            owner=owner, assets=united([(hit.uri for hit in own)]), certain=any(hit.certain for hit in own)
        )
        for owner, own in by_owner.items()
    ]
    return sorted(owners, key=lambda each: (not each.certain, each.owner))
