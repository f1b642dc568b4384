"""Stores what an extractor found.

Compares what an extractor found with the catalog, and stores nothing.

Removes what no manifest in a running cluster will remove by itself.
"""

from fastapi import APIRouter
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.check.report import check_declaration
from headwater.catalog.declarers import find_declarers, get_declarer
from headwater.catalog.query.assets import schemas_under
from headwater.catalog.state.operator import forget_troubles
from headwater.catalog.write.replace import Write, WriteResult, replace_declarations, retraction, store_scan
from headwater.model.declarer import LOCAL_CLUSTER, REGISTRATION, Declarer
from headwater.model.errors import NotFoundError, RefusedError
from headwater.model.responses.check import CheckReport
from headwater.model.scans import ShrinkGuard
from headwater.server.auth import Caller, Catalog
from headwater.server.writes import DryRun, extracted, report

router = APIRouter()


@router.get("/registrations")
def registration_names(workspace: api.WorkspaceName, type: str, catalog: Catalog) -> api.RegistrationNames:
    with catalog.reading() as connection:
        found = find_declarers(connection, workspace=workspace, kind=REGISTRATION)
    parted = (declarer.name.partition("/") for declarer in found)
    return api.RegistrationNames(names=[name for its_type, _, name in parted if its_type == type])


@router.get("/known-assets")
def known_assets(under: str, catalog: Catalog) -> api.KnownAssets:
    """The datasets under a prefix or its alias, with the names of their columns. Scans ask this."""
    with catalog.reading() as connection:
        return api.KnownAssets(schemas=schemas_under(connection, under))


@router.post("/registrations")
def register(request: api.Registration, catalog: Catalog, caller: Caller, dry_run: DryRun) -> api.Report:
    return register_batch(api.RegistrationBatch(registrations=[request]), catalog, caller, dry_run)


@router.post("/registrations/batch")
def register_batch(request: api.RegistrationBatch, catalog: Catalog, caller: Caller, dry_run: DryRun) -> api.Report:
    for workspace in sorted({each.workspace for each in request.registrations}):
        if "/" in workspace:
            raise RefusedError(
                f"The workspace {workspace} is kept by manifests and is read-only here; register into one with "
                "a bare name, or commit the output of `register -o yaml`."
            )
        if not dry_run:
            caller.require_write(workspace)
    writes = [Write(each.declarer, extracted(each.declaration)) for each in request.registrations if not each.scan]
    with catalog.writing(commit=not dry_run) as connection:
        results = replace_declarations(connection, writes) if writes else []
        results += (_store_scan(connection, each, each.scan) for each in request.registrations if each.scan)
    return report(results, dry_run=dry_run)


def _store_scan(connection: Connection, registration: api.Registration, scan: api.Scan) -> WriteResult:
    write = Write(registration.declarer, extracted(registration.declaration))
    stored = store_scan(connection, write, scan.unseen, confirmed=0 if scan.force else None)
    if isinstance(stored, ShrinkGuard):
        raise RefusedError(f"{stored}. If the others are really gone, run it again with --force.")
    return stored


@router.post("/checks")
def check(request: api.CheckRequest, catalog: Catalog) -> CheckReport:
    """Needs only read access. A check that fails is still answered with 200; see `passed`."""
    with catalog.reading() as connection:
        return check_declaration(
            connection,
            extracted(request.declaration),
            selection=request.selection,
            replaces=request.replaces,
            also_replaces=request.also_replaces,
            fail_on=request.fail_on,
            allow=request.allow,
            unseen=request.unseen,
        )


@router.post("/retractions")
def retract(request: api.Retraction, catalog: Catalog, caller: Caller, dry_run: DryRun) -> api.Report:
    if request.cluster and not dry_run:
        caller.require_admin("retract a whole cluster")
    with catalog.writing(commit=not dry_run) as connection:
        declarers = _named(connection, request)
        if not declarers:
            name = request.workspace or request.declarer or request.cluster
            raise NotFoundError(f"Nothing in the catalog comes from {name}; `headwater show URI` lists declarers.")
        for declarer in declarers:
            if not dry_run:
                caller.require_write(declarer.workspace)
            if not request.cluster:
                _refuse_live_object(declarer)
        if request.cluster:
            forget_troubles(connection, request.cluster)
        return report(replace_declarations(connection, list(map(retraction, declarers))), dry_run=dry_run)


def _named(connection: Connection, request: api.Retraction) -> list[Declarer]:
    if request.workspace:
        return find_declarers(connection, workspace=request.workspace)
    if request.cluster:
        return find_declarers(connection, cluster=request.cluster)
    return list(filter(None, [get_declarer(connection, str(request.declarer))]))


def _refuse_live_object(declarer: Declarer) -> None:
    if declarer.cluster not in (None, LOCAL_CLUSTER) and not declarer.orphaned:
        raise RefusedError(f"{declarer.identity} lives in the cluster {declarer.cluster}; delete its manifest instead.")
