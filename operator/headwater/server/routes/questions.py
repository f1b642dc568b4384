"""Routes that only read.

Who can read or change an asset.
"""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from headwater import api
from headwater.catalog import history
from headwater.catalog.aliases import current_name
from headwater.catalog.lineage import assets
from headwater.catalog.lineage.columns import plain_column_lineage
from headwater.catalog.lineage.impact import plain_impact
from headwater.catalog.query.access import MAX_ROWS, access
from headwater.model.base import Record
from headwater.model.lineage import Direction
from headwater.model.responses.access import AccessReport, as_csv
from headwater.model.responses.assets import AssetDetail, Graph, HistoryPage
from headwater.model.responses.lineage import ColumnLineage, ImpactReport
from headwater.model.structs import Plain, plain_json
from headwater.server.auth import Catalog

router = APIRouter()

PageSize = Annotated[int, Query(ge=1, le=1000)]
Count = Annotated[int | None, Query(ge=1, lt=2**63)]
ColumnName = Annotated[api.Text | None, Query(min_length=1, max_length=1024)]


@router.get("/asset")
def show_asset(catalog: Catalog, uri: str) -> AssetDetail:
    with catalog.reading() as connection:
        return assets.describe_asset(connection, current_name(connection, uri))


@router.get("/history")
def show_history(catalog: Catalog, uri: str, before: Count = None, limit: PageSize = 100) -> HistoryPage:
    """Changes to an asset or source and to its edges, newest first. They outlive the asset."""
    with catalog.reading() as connection:
        return history.history_of(connection, current_name(connection, uri), before=before, limit=limit)


@router.get("/impact", response_model=ImpactReport)
def show_impact(catalog: Catalog, uri: str, column: ColumnName = None, depth: Count = None) -> Response:
    """Everything downstream of a column or an asset, nearest first, and the owners to tell."""
    with catalog.reading() as connection:
        return _answer(plain_impact(connection, current_name(connection, uri), column, depth=depth))


@router.get("/lineage", response_model=ColumnLineage | Graph)
def show_lineage(
    catalog: Catalog,
    uri: str,
    column: ColumnName = None,
    upstream: bool = False,
    downstream: bool = False,
    depth: Count = None,
) -> Response:
    """With neither direction, both. With a column, only what is on its paths."""
    wanted: dict[Direction, bool] = {"upstream": upstream, "downstream": downstream}
    directions = [direction for direction in wanted if wanted[direction]] or list(wanted)
    with catalog.reading() as connection:
        asset = current_name(connection, uri)
        if column:
            return _answer(plain_column_lineage(connection, asset, column, directions, depth=depth))
        return _answer(assets.plain_lineage(connection, asset, directions, depth=depth))


def _answer(found: Plain[Record]) -> Response:
    return Response(plain_json(found), media_type="application/json")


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
    """Who can read it, or with `write` change it. Unless `complete` is true, there may be more."""
    with catalog.reading() as connection:
        asked = current_name(connection, uri)
        report = access(connection, asked, column=column, write=write, downstream=downstream, limit=limit)
    if format == "json":
        return report
    download = {"Content-Disposition": 'attachment; filename="access.csv"'}
    return Response(as_csv(report), media_type="text/csv", headers=download)
