"""What lineage says about an asset's columns: the tags that they inherit, and the names that match none of them.

Says what an answer about an asset or column may be missing, for a reason that lies in the question's names.
"""

from collections.abc import Iterator

from sqlalchemy import Connection

from headwater.catalog.aliases import unmerged_aliases
from headwater.catalog.lineage.traversal import ColumnGraph, Place, Rules, Walk, walk
from headwater.model.base import united
from headwater.model.lineage import named_columns
from headwater.model.responses.assets import AssetView, Inheritance, InheritedTag, UnknownColumn

MAX_DEPTH = 20
_MAX_PLACES = 20_000
"""Shared among the columns."""


def inherited_tags(upstream: ColumnGraph, asset: AssetView) -> Inheritance:
    """`upstream` has loaded the asset."""
    starts = _fed_columns(upstream, asset)
    # One level more tells whether the last one was the end.
    rules = Rules("certain values", max(_MAX_PLACES // max(len(starts), 1), MAX_DEPTH), MAX_DEPTH + 1)
    walks = list(walk(upstream, starts, rules).values())
    tags = (
        InheritedTag(column=str(each.start.column), tag=tag, from_uri=uri, from_column=column.name)
        for each in walks
        for uri, name in each.reached
        for column in (upstream.names[uri].overlapping(name) if name else ())
        for tag in column.tags
    )
    return Inheritance(
        tags=united([tags]),
        unknown_from=_untraced_inputs(upstream, asset.uri, walks),
        truncated=any(each.truncated or (each.hops and each.hops[-1].distance > MAX_DEPTH) for each in walks),
    )


def _fed_columns(upstream: ColumnGraph, asset: AssetView) -> list[Place]:
    """Those of the schema that a mapping leads to, and those that only mappings name, unless it lacks them."""
    names, flows = upstream.names[asset.uri], upstream.flows[asset.uri].values()
    mapped = sorted({mapping.to for flow in flows for mapping in flow.edge.columns})
    fed = {column.name for name in mapped for column in names.overlapping(name)}
    columns = {
        names.key(each.name): each.name for each in (asset.schema_.columns if asset.schema_ else ()) if each.name in fed
    }
    for name in mapped:
        if not names.lacks(name):
            columns.setdefault(names.key(name), name)
    return [Place(asset.uri, name) for name in columns.values()]


def _untraced_inputs(upstream: ColumnGraph, uri: str, walks: list[Walk]) -> list[str]:
    """Where the walks could have gone on as possible. A pipeline does not count if mappings answer for it."""
    places = {Place(uri), *(place for each in walks for place in each.reached)}
    ways = {
        (near, far)
        for near, column in places
        for far, flow in upstream.flows[near].items()
        if not flow.is_mapped or not all(each.certain for each in flow.carries(column))
    }
    upstream.load_assets({far for _, far in ways})
    upstream.load({far for _, far in ways if upstream.type_of(far) == "Pipeline"})

    def is_answered(near: str, far: str) -> bool:
        return upstream.type_of(far) == "Pipeline" and 0 < len(upstream.mapped_past(near, far)) == len(
            upstream.flows[far]
        )

    return sorted({far for near, far in ways if not is_answered(near, far)})


def unknown_columns(graph: ColumnGraph, uri: str) -> list[UnknownColumn]:
    """Of the edges that `graph` has read. One that reaches the asset by a pattern may be meant for its siblings."""
    names = graph.names[uri]
    found = [
        UnknownColumn(
            column=column,
            near_miss=names.near_miss(column),
            from_=edge.from_,
            to=edge.to,
            declarers=[declarer.name for declarer in edge.declarers],
        )
        for edge in graph.expander.stored.values()
        if uri in (edge.from_, edge.to)
        for column in set(named_columns(edge, uri))
        if names.lacks(column)
    ]
    return sorted(found, key=lambda each: (each.column, each.from_, each.to))


def doubts_about_asset(connection: Connection, uri: str) -> list[str]:
    return [
        f"{name} is listed as another name of {uri}, but is held apart. What is stated under it is not in this answer."
        for name in unmerged_aliases(connection, uri)
    ]


def doubts_about_column(graph: ColumnGraph, uri: str, column: str | None) -> Iterator[str]:
    """Without a complete schema any name is accepted, and a typo would pass for a column that nobody uses."""
    if column and not graph.names[uri].overlapping(column) and not graph.is_mapped(uri, column):
        advice = f" Did you mean {meant}?" if (meant := graph.names[uri].near_miss(column)) else ""
        yield f"No schema or mapping names a column {column} of {uri}.{advice}"
