"""The pages of one asset: its overview, impact, access and history."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from headwater.catalog.history import history_of
from headwater.catalog.lineage.assets import describe_asset
from headwater.catalog.lineage.graph import EdgeReader
from headwater.catalog.lineage.impact import impact_of
from headwater.catalog.query.access import access
from headwater.catalog.query.assets import asset_owners, get_asset, get_assets
from headwater.drawing.lineage_scene import DIRECTIONS
from headwater.model.column_names import ColumnNames
from headwater.model.errors import NotFoundError
from headwater.model.lineage import named_columns
from headwater.model.responses.access import as_csv
from headwater.model.responses.assets import AssetView
from headwater.model.responses.impact_sections import impact_sections
from headwater.model.uri import Uri, parse_uri
from headwater.server.dependencies import Catalog, PositiveInt
from headwater.server.pages.errors import GoneError
from headwater.server.pages.git_links import edit_link, git_links
from headwater.server.pages.parameters import FieldText, PageNumber, resolve_uri
from headwater.server.pages.rendering import HEADERS, render
from headwater.server.pages.urls import page_url

router = APIRouter(prefix="/asset")

_CHANGES_PER_PAGE = 30


@router.get("")
def show_asset(request: Request, catalog: Catalog, uri: str) -> Response:
    with catalog.reading() as connection:
        name = resolve_uri(request, connection, uri)
        try:
            asset = describe_asset(connection, name)
        except NotFoundError:
            if _has_history(connection, name):
                raise GoneError(f"{name} is not an asset now.", page_url("/asset/history", uri=name)) from None
            raise
        links = git_links(connection, asset)
        owners = asset_owners(connection, [asset])[asset.uri]
        mapped = column_names(connection, asset)[len(asset.schema_.columns) if asset.schema_ else 0 :]
    edit = edit_link(asset, links)
    return render(request, "asset.html", asset=asset, owners=owners, mapped=mapped, git=links, edit=edit)


@router.get("/impact")
def show_impact(request: Request, catalog: Catalog, uri: str, column: FieldText = "", page: PageNumber = 1) -> Response:
    with catalog.reading() as connection:
        name = resolve_uri(request, connection, uri)
        asset = get_asset(connection, name)
        report = impact_of(connection, name, column or None)
        columns = column_names(connection, asset)
    sections = impact_sections(report)
    rows = [(section, hit) for section in sections for hit in section.hits]
    return render(
        request, "impact.html", asset=asset, columns=columns, report=report, sections=sections, rows=rows, page=page
    )


@router.get("/access")
def show_access(
    request: Request,
    catalog: Catalog,
    uri: str,
    column: FieldText = "",
    write: bool = False,
    downstream: bool = False,
    page: PageNumber = 1,
    format: Literal["html", "csv"] = "html",
) -> Response:
    with catalog.reading() as connection:
        name = resolve_uri(request, connection, uri)
        asset = get_asset(connection, name)
        report = access(connection, name, column=column or None, write=write, downstream=downstream)
        columns = column_names(connection, asset)
    if format == "csv":
        download = {"Content-Disposition": 'attachment; filename="access.csv"'}
        return Response(as_csv(report), media_type="text/csv", headers=HEADERS | download)
    return render(request, "access.html", asset=asset, columns=columns, report=report, page=page)


@router.get("/history")
def show_history(request: Request, catalog: Catalog, uri: str, before: PositiveInt = None) -> Response:
    """Also serves the history of a source, and of an asset that is gone."""
    with catalog.reading() as connection:
        name = resolve_uri(request, connection, uri)
        changes = history_of(connection, name, before=before, limit=_CHANGES_PER_PAGE)
        found = get_assets(connection, [str(name)])
    if found:
        return render(request, "history.html", asset=found[0], history=changes)
    return render(request, "history_alone.html", uri=str(name), history=changes)


def column_names(connection: Connection, asset: AssetView) -> list[str]:
    """The schema's columns, followed by those that only lineage names, unless the schema is complete."""
    names, reader = ColumnNames(parse_uri(asset.uri), asset.schema_), EdgeReader(connection)
    columns = {names.key(column.name): column.name for column in (asset.schema_.columns if asset.schema_ else ())}
    if not (asset.schema_ and asset.schema_.complete):
        edges = [edge for direction in DIRECTIONS for edge in reader.edges_from([asset.uri], direction)]
        edges += reader.self_edges.values()
        for name in sorted({name for edge in edges for name in named_columns(edge, asset.uri)}):
            columns.setdefault(names.key(name), name)
    return list(columns.values())


def _has_history(connection: Connection, uri: Uri) -> bool:
    try:
        return bool(history_of(connection, uri, before=None, limit=1).entries)
    except NotFoundError:
        return False
