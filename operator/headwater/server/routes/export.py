"""The route that exports the graph as a file."""

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from headwater.catalog.aliases import current_name
from headwater.catalog.lineage import assets as lineage
from headwater.catalog.query import assets
from headwater.catalog.query.access import all_roles
from headwater.drawing import export, layout
from headwater.model.errors import InvalidInputError
from headwater.model.responses.assets import Graph
from headwater.model.responses.lineage import Detail, ExportFormat, FullGraph
from headwater.server.dependencies import Catalog, PositiveInt, requested_directions

router = APIRouter()

_MEDIA_TYPES: dict[ExportFormat, str] = {
    "json": "application/json",
    "dot": "text/vnd.graphviz",
    "gml": "text/plain",
    "svg": "image/svg+xml",
    "html": "text/html",
}


@router.get(
    "/export",
    response_model=FullGraph | Graph,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
def export_graph(
    catalog: Catalog,
    uri: str | None = None,
    upstream: bool = False,
    downstream: bool = False,
    depth: PositiveInt = None,
    format: ExportFormat = "json",
    detail: Detail = "assets",
) -> Response:
    """The whole graph, or the lineage of `uri`. If no direction is given, both are followed."""
    if uri is None and (upstream or downstream or depth):
        raise InvalidInputError("uri: needed with upstream, downstream or depth, which count from it")
    directions = requested_directions(upstream, downstream)
    is_drawn = format in ("svg", "html")
    with catalog.reading() as connection:
        focus = None if uri is None else current_name(connection, uri)
        if focus:
            limit = layout.MAX_NODES if is_drawn else lineage.MAX_ASSETS
            graph = lineage.lineage(connection, focus, directions, depth=depth, limit=limit)
        else:
            graph = _whole_graph(connection, is_drawn)
        if is_drawn and graph.truncated:
            raise layout.too_many(layout.MAX_NODES, "nodes")
        roles = all_roles(connection) if detail == "full" else []
    content = export.serialize(graph, format, detail, roles, str(focus) if focus else None)
    # A browser saves the file, so that it never runs as a page of this server.
    headers = {"Content-Disposition": f'attachment; filename="lineage.{format}"', "X-Content-Type-Options": "nosniff"}
    return Response(content, media_type=_MEDIA_TYPES[format], headers=None if format == "json" else headers)


def _whole_graph(connection: Connection, is_drawn: bool) -> Graph:
    if is_drawn and assets.list_assets(connection, limit=layout.MAX_NODES).next:
        raise layout.too_many(layout.MAX_NODES, "nodes")  # Before reading what may be all of a large catalog.
    return lineage.whole_graph(connection)
