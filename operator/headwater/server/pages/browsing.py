"""The pages that find things: search, workspaces, sources, and what needs attention."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.query import overview
from headwater.catalog.query import overview as attention
from headwater.catalog.query.assets import list_assets
from headwater.catalog.search.query import search
from headwater.model.responses.search import Filters, SearchType
from headwater.server.auth import Catalog
from headwater.server.pages.rendering import render
from headwater.server.pages.subject import PageNumber, named
from headwater.server.pages.urls import edit_link, git_links

router = APIRouter()

_HITS = 25
_ROWS = 50

Kind = Literal["not_ready", "conflicts", "drift", "placeholders"]


@router.get("/")
def home(request: Request, catalog: Catalog) -> Response:
    with catalog.reading() as connection:
        workspaces = overview.list_workspaces(connection, limit=6)
        found = search(connection, limit=1)
        counts = attention.count_attention(connection)
    return render(request, "home.html", workspaces=workspaces, facets=found.facets, counts=counts)


@router.get("/search")
def results(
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
        found = search(connection, q, filters, limit=_HITS, offset=(page - 1) * _HITS)
    return render(request, "search.html", text=q, filters=filters.compact_dict(), found=found, page=page, size=_HITS)


@router.get("/workspaces")
def workspaces(request: Request, catalog: Catalog, after: api.Text | None = None) -> Response:
    with catalog.reading() as connection:
        found = overview.list_workspaces(connection, after=after, limit=_ROWS)
    return render(request, "workspaces.html", found=found)


@router.get("/workspace")
def workspace(request: Request, catalog: Catalog, name: api.WorkspaceName, after: api.Text | None = None) -> Response:
    with catalog.reading() as connection:
        entry = overview.get_workspace(connection, name)
        sources = overview.list_sources(connection, workspace=name, limit=_ROWS)
        assets = list_assets(connection, workspace=name, after=after, limit=_ROWS)
        links = git_links(connection, entry)
    edit = edit_link(entry, links)
    return render(request, "workspace.html", workspace=entry, sources=sources, assets=assets, git=links, edit=edit)


@router.get("/sources")
def sources(
    request: Request, catalog: Catalog, workspace: api.WorkspaceName | None = None, after: api.Text | None = None
) -> Response:
    with catalog.reading() as connection:
        found = overview.list_sources(connection, workspace=workspace, after=after, limit=_ROWS)
    return render(request, "sources.html", found=found, workspace=workspace)


@router.get("/source")
def source(request: Request, catalog: Catalog, uri: str, after: api.Text | None = None) -> Response:
    with catalog.reading() as connection:
        name = named(request, connection, uri)
        entry = overview.get_source(connection, str(name))
        assets = list_assets(connection, under=name, after=after, limit=_ROWS)
        links = git_links(connection, entry)
    return render(request, "source.html", source=entry, assets=assets, git=links, edit=edit_link(entry, links))


@router.get("/attention")
def needs_attention(
    request: Request, catalog: Catalog, kind: Kind | None = None, page: PageNumber = 1, after: api.Text | None = None
) -> Response:
    """Without a kind, the first that has something to show."""
    with catalog.reading() as connection:
        counts = dict(attention.count_attention(connection))
        first = next((each for each in counts if counts[each]), None)
        shown = kind or first
        found = _in_need(connection, shown, (page - 1) * _ROWS, after) if shown else None
    return render(request, "attention.html", counts=counts, kind=shown, found=found, page=page, size=_ROWS)


def _in_need(connection: Connection, kind: str, offset: int, after: str | None) -> object:
    if kind == "not_ready":
        return attention.list_not_ready(connection, offset=offset, limit=_ROWS)
    if kind == "placeholders":
        return attention.list_placeholders(connection, after=after, limit=_ROWS)
    return attention.list_concerns(
        connection, "drifts" if kind == "drift" else "in_conflict", offset=offset, limit=_ROWS
    )
