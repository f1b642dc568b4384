"""The page around the lineage graph. Whatever the reader chose is in its query."""

from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from headwater.catalog.lineage.assets import lineage
from headwater.catalog.lineage.columns import column_lineage
from headwater.catalog.query.assets import get_asset
from headwater.drawing.layout import TooLargeError
from headwater.drawing.scene import Side, View
from headwater.drawing.svg import render_viewer
from headwater.model.declaration import AssetType
from headwater.model.lineage import Direction
from headwater.server.auth import Catalog
from headwater.server.pages.rendering import render
from headwater.server.pages.subject import DIRECTIONS, MAX_ASSETS, FieldText, column_names, named, widened
from headwater.server.pages.urls import address, here

router = APIRouter()

_MAX_DEPTH = 20
_Uris = Annotated[list[str], Field(max_length=50)]


class Choices(BaseModel):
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
def show_lineage(request: Request, catalog: Catalog, chosen: Annotated[Choices, Query()]) -> Response:
    directions = [chosen.direction] if chosen.direction else DIRECTIONS
    with catalog.reading() as connection:
        uri = named(request, connection, chosen.uri)
        asset = get_asset(connection, uri)
        columns = column_names(connection, asset)
        # To its end, whatever the depth: half a path would answer "where from?" wrongly.
        path = column_lineage(connection, uri, chosen.column, directions, limit=MAX_ASSETS) if chosen.column else None
        near = lineage(connection, uri, directions, depth=chosen.depth, limit=MAX_ASSETS)
        graph, more = widened(connection, near, path, chosen.sides("expand"))

    def adding(name: str, value: str) -> str:
        return here(request, **{name: [*getattr(chosen, name), value]})

    view = View(
        focus=asset.uri,
        lit=path,
        types=[chosen.type] if chosen.type else [],
        name=chosen.name,
        more=more,
        opened=chosen.sides("open"),
        asset_link=lambda uri: address("/asset", uri=uri),
        column_link=lambda uri, column: address(request.url.path, uri=uri, column=column),
        expand_link=lambda uri, direction: adding(f"expand_{direction}", uri),
        open_link=lambda uri, direction: adding(f"open_{direction}", uri),
    )
    try:
        drawing, refusal = render_viewer(graph, view), None
    except TooLargeError as error:
        drawing, refusal = None, str(error)
    return render(
        request,
        "lineage.html",
        asset=asset,
        chosen=chosen,
        columns=columns,
        types=get_args(AssetType),
        depths=[1, 2, 3, 4, 5, 10, _MAX_DEPTH],
        graph=graph,
        more=more,
        path=path,
        notes=(path or near).notes,
        drawing=drawing,
        refusal=refusal,
    )
