"""Routes that find assets, and answer questions about one: its history, lineage, impact and access."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from headwater import api
from headwater.catalog import history
from headwater.catalog.aliases import current_name
from headwater.catalog.lineage.assets import describe_asset, plain_lineage
from headwater.catalog.lineage.columns import plain_column_lineage
from headwater.catalog.lineage.impact import plain_impact
from headwater.catalog.query import assets
from headwater.catalog.query.access import MAX_ROWS, access
from headwater.catalog.query.overview import require_workspace
from headwater.catalog.search.query import search
from headwater.model.base import Record
from headwater.model.declaration import AssetType
from headwater.model.responses.access import AccessReport, as_csv
from headwater.model.responses.assets import AssetDetail, AssetPage, Graph, HistoryPage
from headwater.model.responses.lineage import ColumnLineage, ImpactReport
from headwater.model.responses.search import MAX_TEXT, Filters, SearchPage, SearchType
from headwater.model.structs import Plain, plain_json
from headwater.model.uri import parse_prefix
from headwater.server.dependencies import Catalog, Offset, PageSize, PositiveInt, directions_of
from headwater.server.turn_route import TurnRoute, in_lane

router = APIRouter(route_class=TurnRoute)

_ColumnName = Annotated[api.Text | None, Query(min_length=1, max_length=1024)]


@router.get("/assets")
@in_lane(lambda arguments: "long read" if arguments["limit"] > 100 else None)
def list_assets(
    catalog: Catalog,
    workspace: api.WorkspaceName | None = None,
    type: AssetType | None = None,
    under: str | None = None,
    placeholders: bool = False,
    after: api.Text | None = None,
    limit: PageSize = 100,
) -> AssetPage:
    """Assets in the order of their URIs. Give one page's `next` as `after` to get the page after it."""
    with catalog.reading() as connection:
        if workspace:
            require_workspace(connection, workspace)
        return assets.list_assets(
            connection,
            workspace=workspace,
            asset_type=type,
            under=parse_prefix(under) if under else None,
            placeholders=placeholders,
            after=after,
            limit=limit,
        )


@router.get("/search")
def search_assets(
    catalog: Catalog,
    text: Annotated[str, Query(max_length=MAX_TEXT)] = "",
    type: SearchType | None = None,
    technology: api.Text | None = None,
    workspace: api.WorkspaceName | None = None,
    tag: api.Text | None = None,
    owner: api.Text | None = None,
    under: str | None = None,
    offset: Offset = 0,
    limit: PageSize = 20,
) -> SearchPage:
    """Matching assets, the best first. Empty text matches all. Give one page's `next` as `offset`."""
    filters = Filters(type=type, technology=technology, workspace=workspace, tag=tag, owner=owner, under=under)
    with catalog.reading() as connection:
        if workspace:
            require_workspace(connection, workspace)
        return search(connection, text, filters, limit=limit, offset=offset)


@router.get("/asset")
def show_asset(catalog: Catalog, uri: str) -> AssetDetail:
    """An asset, with its neighbours and the declarer of each fact."""
    with catalog.reading() as connection:
        return describe_asset(connection, current_name(connection, uri))


@router.get("/history")
def show_history(catalog: Catalog, uri: str, before: PositiveInt = None, limit: PageSize = 100) -> HistoryPage:
    """Changes to an asset or source and to its edges, newest first. They outlive the asset."""
    with catalog.reading() as connection:
        return history.history_of(connection, current_name(connection, uri), before=before, limit=limit)


@router.get("/impact", response_model=ImpactReport)
def show_impact(catalog: Catalog, uri: str, column: _ColumnName = None, depth: PositiveInt = None) -> Response:
    """Everything downstream of a column or an asset, nearest first, and the owners to tell."""
    with catalog.reading() as connection:
        return _PlainResponse(plain_impact(connection, current_name(connection, uri), column, depth=depth))


@router.get("/lineage", response_model=ColumnLineage | Graph)
def show_lineage(
    catalog: Catalog,
    uri: str,
    column: _ColumnName = None,
    upstream: bool = False,
    downstream: bool = False,
    depth: PositiveInt = None,
) -> Response:
    """The lineage of an asset, or of one of its columns. If no direction is given, both are followed."""
    directions = directions_of(upstream, downstream)
    with catalog.reading() as connection:
        asset = current_name(connection, uri)
        if column:
            return _PlainResponse(plain_column_lineage(connection, asset, column, directions, depth=depth))
        return _PlainResponse(plain_lineage(connection, asset, directions, depth=depth))


@router.get("/access", response_model=AccessReport, responses={200: {"content": {"text/csv": {}}}})
def show_access(
    catalog: Catalog,
    uri: str,
    column: api.Text | None = None,
    write: bool = False,
    downstream: bool = False,
    limit: Annotated[int, Query(ge=1, le=MAX_ROWS)] = MAX_ROWS,
    format: Literal["json", "csv"] = "json",
) -> AccessReport | Response:
    """Who can read an asset, or with `write` change it. Unless `complete` is true, there may be more."""
    with catalog.reading() as connection:
        asset = current_name(connection, uri)
        report = access(connection, asset, column=column, write=write, downstream=downstream, limit=limit)
    if format == "json":
        return report
    download = {"Content-Disposition": 'attachment; filename="access.csv"'}
    return Response(as_csv(report), media_type="text/csv", headers=download)


class _PlainResponse(Response):
    """Skips pydantic, which is slow on large graphs."""

    def __init__(self, answer: Plain[Record]) -> None:
        super().__init__(plain_json(answer), media_type="application/json")
        self._answer = answer  # Freeing it takes milliseconds, which can wait until it is sent.
