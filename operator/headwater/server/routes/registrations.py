"""Stores what an extractor found."""

from typing import Annotated

from fastapi import APIRouter, Query

from headwater import api
from headwater.catalog.write import Write, replace_declarations
from headwater.model.declaration import Declaration
from headwater.model.declarer import REGISTRATION, Declarer
from headwater.model.errors import InvalidInputError, RefusedError
from headwater.server.access import Caller, Catalog
from headwater.server.reports import report

router = APIRouter()

DryRun = Annotated[bool, Query(alias="dryRun", description="Roll the write back. Needs only read access.")]


@router.post("/registrations")
def register(request: api.Registration, catalog: Catalog, caller: Caller, dry_run: DryRun = False) -> api.Report:
    if "/" in request.workspace:
        raise RefusedError(
            f"The workspace {request.workspace} is kept by manifests and is read-only here; register into one with "
            "a bare name, or commit the output of `register -o yaml`."
        )
    if not dry_run:
        caller.require_write(request.workspace)
    name = f"{request.type}/{request.name}"
    declarer = Declarer(kind=REGISTRATION, name=name, workspace=request.workspace, origin="derived")
    with catalog.writing(commit=not dry_run) as connection:
        results = replace_declarations(connection, [Write(declarer, extracted(request.declaration))])
    return report(results, dry_run=dry_run)


def extracted(declaration: Declaration) -> Declaration:
    if declaration.workspaces or declaration.sources:
        raise InvalidInputError("declaration: an extractor states assets and edges, not workspaces or sources")
    return declaration
