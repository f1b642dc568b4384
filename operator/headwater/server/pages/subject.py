"""The part of the graph that a reader has unfolded.

What the pages about one asset or source share.
"""

from collections.abc import Collection
from typing import Annotated

from fastapi import Request
from pydantic import Field
from sqlalchemy import Connection

from headwater.catalog.aliases import current_name
from headwater.catalog.lineage.traversal import Expander, far_end
from headwater.catalog.query.assets import get_assets
from headwater.drawing.scene import Side
from headwater.model.entries import EdgeEntry
from headwater.model.lineage import ColumnNames, Direction, named_columns
from headwater.model.responses.assets import AssetView, Graph
from headwater.model.structs import as_record
from headwater.model.uri import Uri, parse_uri
from headwater.server.pages.errors import MovedError
from headwater.server.pages.urls import here

DIRECTIONS: tuple[Direction, ...] = ("upstream", "downstream")
MAX_ASSETS = 2000
"""More than can be drawn, since fan-outs fold."""

FieldText = Annotated[str, Field(max_length=1024, pattern=r"^[^\x00-\x1f\x7f]*$")]
"""It may be empty, since a form sends its empty fields too."""
PageNumber = Annotated[int, Field(ge=1, le=100_000)]


def widened(
    connection: Connection, graph: Graph, path: Graph | None, expanded: Collection[Side]
) -> tuple[Graph, set[Side]]:
    """With a column's path and the neighbours that were asked for, and the sides on which there are still more."""
    parts = [path, graph] if path else [graph]
    assets = {asset.uri: asset for part in parts for asset in part.assets}
    edges = {(edge.from_, edge.to, edge.type): edge for part in parts for edge in part.edges}
    expander = Expander(connection)
    beyond: list[tuple[Side, str]] = []
    truncated = graph.truncated
    shown = set(assets)
    frontier = set(shown)
    while frontier:
        around = [(edge, direction) for direction in DIRECTIONS for edge in expander.edges_from(frontier, direction)]
        frontier = set()
        for edge, direction in around:
            far = far_end(edge, direction)
            side = (edge.from_ if direction == "downstream" else edge.to, direction)
            if side in expanded and far not in shown:
                if len(shown) < MAX_ASSETS:
                    shown.add(far)
                    frontier.add(far)
                else:
                    truncated = True
            if far in shown:
                if (ends := (edge.from_, edge.to, edge.type)) not in edges:
                    edges[ends] = as_record(EdgeEntry, edge)
            else:
                beyond.append((side, far))
    more = {side for side, far in beyond if far not in shown}
    views = [*assets.values(), *get_assets(connection, shown - assets.keys())]
    return Graph(assets=views, edges=list(edges.values()), truncated=truncated), more


def named(request: Request, connection: Connection, written: str) -> Uri:
    """An old name leads to the same view under the current one."""
    uri = current_name(connection, written)
    if uri != parse_uri(written):
        raise MovedError(here(request, uri=str(uri)))
    return uri


def column_names(connection: Connection, asset: AssetView) -> list[str]:
    """Those of its schema, and then those that only lineage names, unless the schema is complete."""
    names, expander = ColumnNames(parse_uri(asset.uri), asset.schema_), Expander(connection)
    columns = {names.key(column.name): column.name for column in (asset.schema_.columns if asset.schema_ else ())}
    if not (asset.schema_ and asset.schema_.complete):
        edges = [edge for direction in DIRECTIONS for edge in expander.edges_from([asset.uri], direction)]
        for name in sorted({name for edge in edges for name in named_columns(edge, asset.uri)}):
            columns.setdefault(names.key(name), name)
    return list(columns.values())
