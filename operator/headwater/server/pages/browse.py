"""The pages that find things: search, workspaces, sources, and what needs attention."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.query import overview
from headwater.catalog.query.assets import list_assets
from headwater.catalog.search.query import search
from headwater.model.responses.search import Filters, SearchType
from headwater.server.dependencies import Catalog
from headwater.server.pages.git_links import edit_link, git_links
from headwater.server.pages.parameters import PageNumber, resolve_uri
from headwater.server.pages.rendering import render

router = APIRouter()

_HITS_PER_PAGE = 25
_ROWS_PER_PAGE = 50

_AttentionKind = Literal["not_ready", "conflicts", "drift", "placeholders"]


@router.get("/")
def home(request: Request, catalog: Catalog) -> Response:
    with catalog.reading() as connection:
        workspaces = overview.list_workspaces(connection, limit=6)
        found = search(connection, limit=1)
        counts = overview.count_attention(connection)
    return render(request, "home.html", workspaces=workspaces, facets=found.facets, counts=counts)


@router.get("/search")
def search_results(
    request: Request,
    catalog: Catalog,
    q: str = "",
    type: SearchType | None = None,
    technology: api.Text | None = None,
    workspace: api.WorkspaceName | None = None,
    tag: api.Text | None = None,
    owner: api.Text | None = None,
    under: str | None = None,
    page: PageNumber = 1,
) -> Response:
    filters = Filters(type=type, technology=technology, workspace=workspace, tag=tag, owner=owner, under=under)
    with catalog.reading() as connection:
        found = search(connection, q, filters, limit=_HITS_PER_PAGE, offset=(page - 1) * _HITS_PER_PAGE)
    return render(
        request, "search.html", text=q, filters=filters.compact_dict(), found=found, page=page, size=_HITS_PER_PAGE
    )


@router.get("/workspaces")
def workspaces(request: Request, catalog: Catalog, after: api.Text | None = None) -> Response:
    with catalog.reading() as connection:
        found = overview.list_workspaces(connection, after=after, limit=_ROWS_PER_PAGE)
    return render(request, "workspaces.html", found=found)


@router.get("/workspace")
def workspace(request: Request, catalog: Catalog, name: api.WorkspaceName, after: api.Text | None = None) -> Response:
    with catalog.reading() as connection:
        entry = overview.get_workspace(connection, name)
        sources = overview.list_sources(connection, workspace=name, limit=_ROWS_PER_PAGE)
        assets = list_assets(connection, workspace=name, after=after, limit=_ROWS_PER_PAGE)
        links = git_links(connection, entry)
    edit = edit_link(entry, links)
    return render(request, "workspace.html", workspace=entry, sources=sources, assets=assets, git=links, edit=edit)


@router.get("/sources")
def sources(
    request: Request, catalog: Catalog, workspace: api.WorkspaceName | None = None, after: api.Text | None = None
) -> Response:
    with catalog.reading() as connection:
        found = overview.list_sources(connection, workspace=workspace, after=after, limit=_ROWS_PER_PAGE)
    return render(request, "sources.html", found=found, workspace=workspace)


@router.get("/source")
def source(request: Request, catalog: Catalog, uri: str, after: api.Text | None = None) -> Response:
    with catalog.reading() as connection:
        name = resolve_uri(request, connection, uri)
        entry = overview.get_source(connection, str(name))
        assets = list_assets(connection, under=name, after=after, limit=_ROWS_PER_PAGE)
        links = git_links(connection, entry)
    return render(request, "source.html", source=entry, assets=assets, git=links, edit=edit_link(entry, links))


@router.get("/attention")
def needs_attention(
    request: Request,
    catalog: Catalog,
    kind: _AttentionKind | None = None,
    page: PageNumber = 1,
    after: api.Text | None = None,
) -> Response:
    """Opens the first tab that is not empty, unless `kind` names one."""
    with catalog.reading() as connection:
        counts = dict(overview.count_attention(connection))
        first_with_items = next((name for name, count in counts.items() if count), None)
        shown = kind or first_with_items
        found = _attention_items(connection, shown, (page - 1) * _ROWS_PER_PAGE, after) if shown else None
    return render(request, "attention.html", counts=counts, kind=shown, found=found, page=page, size=_ROWS_PER_PAGE)


def _attention_items(connection: Connection, kind: str, offset: int, after: str | None) -> object:
    if kind == "not_ready":
        return overview.list_not_ready(connection, offset=offset, limit=_ROWS_PER_PAGE)
    if kind == "placeholders":
        return overview.list_placeholders(connection, after=after, limit=_ROWS_PER_PAGE)
    if kind == "drift":
        return overview.list_concerns(connection, "drifts", offset=offset, limit=_ROWS_PER_PAGE)
    return overview.list_concerns(connection, "in_conflict", offset=offset, limit=_ROWS_PER_PAGE)
