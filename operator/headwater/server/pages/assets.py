"""An asset, and the questions about it that a table answers."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import Connection

from headwater.catalog.history import history_of
from headwater.catalog.lineage.assets import describe_asset
from headwater.catalog.lineage.impact import impact_of
from headwater.catalog.query.access import access
from headwater.catalog.query.assets import asset_owners, get_asset, get_assets
from headwater.model.errors import NotFoundError
from headwater.model.responses.access import as_csv
from headwater.model.uri import Uri
from headwater.server.auth import Catalog
from headwater.server.pages.errors import GoneError
from headwater.server.pages.rendering import HEADERS, render
from headwater.server.pages.subject import FieldText, PageNumber, column_names, named
from headwater.server.pages.urls import address, edit_link, git_links

router = APIRouter(prefix="/asset")

_CHANGES_TO_A_PAGE = 30


@router.get("")
def overview(request: Request, catalog: Catalog, uri: str) -> Response:
    with catalog.reading() as connection:
        name = named(request, connection, uri)
        try:
            asset = describe_asset(connection, name)
        except NotFoundError:
            if _has_history(connection, name):
                raise GoneError(f"{name} is not an asset now.", address("/asset/history", uri=name)) from None
            raise
        links = git_links(connection, asset)
        owners = asset_owners(connection, [asset])[asset.uri]
        mapped = column_names(connection, asset)[len(asset.schema_.columns) if asset.schema_ else 0 :]
    edit = edit_link(asset, links)
    return render(request, "asset.html", asset=asset, owners=owners, mapped=mapped, git=links, edit=edit)


@router.get("/impact")
def impact(request: Request, catalog: Catalog, uri: str, column: FieldText = "", page: PageNumber = 1) -> Response:
    with catalog.reading() as connection:
        name = named(request, connection, uri)
        asset = get_asset(connection, name)
        report = impact_of(connection, name, column or None)
        columns = column_names(connection, asset)
    return render(request, "impact.html", asset=asset, columns=columns, report=report, page=page)


@router.get("/access")
def who_can(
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
        name = named(request, connection, uri)
        asset = get_asset(connection, name)
        report = access(connection, name, column=column or None, write=write, downstream=downstream)
        columns = column_names(connection, asset)
    if format == "csv":
        download = {"Content-Disposition": 'attachment; filename="access.csv"'}
        return Response(as_csv(report), media_type="text/csv", headers=HEADERS | download)
    return render(request, "access.html", asset=asset, columns=columns, report=report, page=page)


@router.get("/history")
def history(
    request: Request, catalog: Catalog, uri: str, before: Annotated[int | None, Query(ge=1, lt=2**63)] = None
) -> Response:
    """Also of a source, and of an asset that is gone."""
    with catalog.reading() as connection:
        name = named(request, connection, uri)
        changes = history_of(connection, name, before=before, limit=_CHANGES_TO_A_PAGE)
        found = get_assets(connection, [str(name)])
    if found:
        return render(request, "history.html", asset=found[0], history=changes)
    return render(request, "history_alone.html", uri=str(name), history=changes)


def _has_history(connection: Connection, uri: Uri) -> bool:
    try:
        return bool(history_of(connection, uri, before=None, limit=1).entries)
    except NotFoundError:
        return False
