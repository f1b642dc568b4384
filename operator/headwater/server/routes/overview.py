"""Routes that list workspaces, sources and whatever needs attention."""

from fastapi import APIRouter

from headwater import api
from headwater.catalog.query import overview
from headwater.model.responses import assets
from headwater.model.uri import parse_prefix
from headwater.server.dependencies import Catalog, Offset, PageSize

router = APIRouter()


@router.get("/workspaces")
def list_workspaces(catalog: Catalog, after: api.Text | None = None, limit: PageSize = 100) -> assets.WorkspacePage:
    with catalog.reading() as connection:
        return overview.list_workspaces(connection, after=after, limit=limit)


@router.get("/workspace")
def show_workspace(catalog: Catalog, name: api.WorkspaceName) -> assets.WorkspaceView:
    with catalog.reading() as connection:
        return overview.get_workspace(connection, name)


@router.get("/sources")
def list_sources(
    catalog: Catalog, workspace: api.WorkspaceName | None = None, after: api.Text | None = None, limit: PageSize = 100
) -> assets.SourcePage:
    """Sources that are declared, and sources that assets' URIs imply."""
    with catalog.reading() as connection:
        if workspace:
            overview.require_workspace(connection, workspace)
        return overview.list_sources(connection, workspace=workspace, after=after, limit=limit)


@router.get("/source")
def show_source(catalog: Catalog, uri: str) -> assets.SourceView:
    with catalog.reading() as connection:
        return overview.get_source(connection, uri)


@router.get("/attention")
def count_attention(catalog: Catalog) -> assets.AttentionCounts:
    with catalog.reading() as connection:
        return overview.count_attention(connection)


@router.get("/attention/not-ready")
def list_not_ready(catalog: Catalog, offset: Offset = 0, limit: PageSize = 100) -> overview.TroublePage:
    with catalog.reading() as connection:
        return overview.list_not_ready(connection, offset=offset, limit=limit)


@router.get("/attention/conflicts")
def list_conflicts(catalog: Catalog, offset: Offset = 0, limit: PageSize = 100) -> assets.ConcernPage:
    with catalog.reading() as connection:
        return overview.list_concerns(connection, "in_conflict", offset=offset, limit=limit)


@router.get("/attention/drift")
def list_drift(catalog: Catalog, offset: Offset = 0, limit: PageSize = 100) -> assets.ConcernPage:
    with catalog.reading() as connection:
        return overview.list_concerns(connection, "drifts", offset=offset, limit=limit)


@router.get("/attention/placeholders")
def list_placeholders(
    catalog: Catalog,
    workspace: api.WorkspaceName | None = None,
    under: str | None = None,
    after: api.Text | None = None,
    limit: PageSize = 100,
) -> assets.PlaceholderPage:
    """Placeholders, with the URIs that may have been meant. `workspace` keeps those that its lineage names."""
    with catalog.reading() as connection:
        if workspace:
            overview.require_workspace(connection, workspace)
        return overview.list_placeholders(
            connection, workspace=workspace, under=parse_prefix(under) if under else None, after=after, limit=limit
        )
