"""The lineage page. Everything that the reader chose is in its query string."""

from collections.abc import Collection
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from headwater.catalog.lineage.assets import lineage
from headwater.catalog.lineage.columns import column_lineage
from headwater.catalog.lineage.graph import EdgeReader, far_end
from headwater.catalog.query.assets import get_asset, get_assets
from headwater.drawing.layout import TooLargeError
from headwater.drawing.lineage_scene import DIRECTIONS, Side, View, lineage_scene
from headwater.drawing.svg import render_viewer
from headwater.model.declaration import AssetType
from headwater.model.entries import EdgeEntry
from headwater.model.lineage import Direction
from headwater.model.responses.assets import Graph
from headwater.model.structs import as_record
from headwater.server.dependencies import Catalog
from headwater.server.pages.assets import column_names
from headwater.server.pages.parameters import FieldText, resolve_uri
from headwater.server.pages.rendering import render
from headwater.server.pages.urls import current_url, page_url
from headwater.server.turn_route import TurnRoute, in_lane

router = APIRouter(route_class=TurnRoute)

_MAX_ASSETS = 2000  # More than can be drawn, since fan-outs fold.
_MAX_DEPTH = 20
_Uris = Annotated[list[str], Field(max_length=50)]


class _LineageQuery(BaseModel):
    uri: str
    direction: Literal["", Direction] = ""
    depth: Annotated[int, Field(ge=1, le=_MAX_DEPTH)] = 3
    column: FieldText = ""
    type: Literal["", AssetType] = ""
    name: FieldText = ""
    expand_upstream: _Uris = []
    expand_downstream: _Uris = []
    open_upstream: _Uris = []
    open_downstream: _Uris = []

    def sides(self, verb: Literal["expand", "open"]) -> set[Side]:
        return {(uri, direction) for direction in DIRECTIONS for uri in getattr(self, f"{verb}_{direction}")}


@router.get("/asset/lineage")
@in_lane("drawn page")
def show_lineage(request: Request, catalog: Catalog, query: Annotated[_LineageQuery, Query()]) -> Response:
    directions = [query.direction] if query.direction else DIRECTIONS
    with catalog.reading() as connection:
        uri = resolve_uri(request, connection, query.uri)
        asset = get_asset(connection, uri)
        columns = column_names(connection, asset)
        # A column is followed to its end, whatever the depth: half a path would answer "where from?" wrongly.
        path = column_lineage(connection, uri, query.column, directions, limit=_MAX_ASSETS) if query.column else None
        near = lineage(connection, uri, directions, depth=query.depth, limit=_MAX_ASSETS)
        graph, more = _expand(connection, near, path, query.sides("expand"))

    def url_with(name: str, value: str) -> str:
        return current_url(request, **{name: [*getattr(query, name), value]})

    view = View(
        focus=asset.uri,
        column_path=path,
        types=[query.type] if query.type else [],
        name=query.name,
        expandable=more,
        opened=query.sides("open"),
        asset_link=lambda uri: page_url("/asset", uri=uri),
        column_link=lambda uri, column: page_url(request.url.path, uri=uri, column=column),
        expand_link=lambda uri, direction: url_with(f"expand_{direction}", uri),
        open_link=lambda uri, direction: url_with(f"open_{direction}", uri),
    )
    try:
        drawing, too_large = render_viewer(lineage_scene(graph, view)), None
    except TooLargeError as error:
        drawing, too_large = None, str(error)
    return render(
        request,
        "lineage.html",
        asset=asset,
        query=query,
        columns=columns,
        types=get_args(AssetType),
        depths=[1, 2, 3, 4, 5, 10, _MAX_DEPTH],
        graph=graph,
        more=more,
        path=path,
        notes=(path or near).notes,
        drawing=drawing,
        too_large=too_large,
    )


def _expand(
    connection: Connection, graph: Graph, path: Graph | None, expanded: Collection[Side]
) -> tuple[Graph, set[Side]]:
    """Adds a column's path and the neighbours that the reader expanded. Also returns the sides that have more."""
    parts = [path, graph] if path else [graph]
    assets = {asset.uri: asset for part in parts for asset in part.assets}
    edges = {(edge.from_, edge.to, edge.type): edge for part in parts for edge in part.edges}
    reader = EdgeReader(connection)
    beyond: list[tuple[Side, str]] = []
    truncated = graph.truncated
    shown = set(assets)
    frontier = set(shown)
    while frontier:
        around = [(edge, direction) for direction in DIRECTIONS for edge in reader.edges_from(frontier, direction)]
        frontier = set()
        for edge, direction in around:
            far = far_end(edge, direction)
            side = (edge.from_ if direction == "downstream" else edge.to, direction)
            if side in expanded and far not in shown:
                if len(shown) < _MAX_ASSETS:
                    shown.add(far)
                    frontier.add(far)
                else:
                    truncated = True
            if far not in shown:
                beyond.append((side, far))
            elif (ends := (edge.from_, edge.to, edge.type)) not in edges:
                edges[ends] = as_record(EdgeEntry, edge)
    more = {side for side, far in beyond if far not in shown}
    views = [*assets.values(), *get_assets(connection, shown - assets.keys())]
    return Graph(assets=views, edges=list(edges.values()), truncated=truncated), more
