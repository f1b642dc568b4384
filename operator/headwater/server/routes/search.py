"""Routes that find assets."""

from typing import Annotated

from fastapi import APIRouter, Query

from headwater import api
from headwater.catalog.query import assets
from headwater.catalog.query.overview import require_workspace
from headwater.catalog.search.query import search
from headwater.model.declaration import AssetType
from headwater.model.responses.assets import AssetPage
from headwater.model.responses.search import MAX_TEXT, Filters, SearchPage, SearchType
from headwater.model.uri import parse_uri
from headwater.server.auth import Catalog

router = APIRouter()

PageSize = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]


@router.get("/assets")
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
            under=parse_uri(under) if under else None,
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
    """The best first. With no text, all that pass the filters. Give one page's `next` as `offset`."""
    filters = Filters(type=type, technology=technology, workspace=workspace, tag=tag, owner=owner, under=under)
    with catalog.reading() as connection:
        if workspace:
            require_workspace(connection, workspace)
        return search(connection, text, filters, limit=limit, offset=offset)
