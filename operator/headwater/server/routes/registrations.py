"""Routes behind `headwater register`, `check` and `retract`."""

from fastapi import APIRouter
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.check.report import check_declaration
from headwater.catalog.declarers import find_declarers, get_declarer
from headwater.catalog.query.assets import schemas_under
from headwater.catalog.state.operator import forget_not_ready
from headwater.catalog.write.guard import replace_guarded
from headwater.catalog.write.replace import Write, WriteResult, replace_declarations, retraction
from headwater.model.declarer import LOCAL_CLUSTER, REGISTRATION, Declarer
from headwater.model.errors import NotFoundError, RefusedError
from headwater.model.responses.check import CheckReport
from headwater.model.scans import ShrinkGuard
from headwater.server.auth import Caller
from headwater.server.dependencies import Catalog
from headwater.server.writes import DryRun, validate_extracted, write_report

router = APIRouter()


@router.get("/registrations")
def registration_names(workspace: api.WorkspaceName, type: str, catalog: Catalog) -> api.RegistrationNames:
    with catalog.reading() as connection:
        declarers = find_declarers(connection, workspace=workspace, kind=REGISTRATION)
    names = (declarer.name.partition("/") for declarer in declarers)
    return api.RegistrationNames(names=[name for prefix, _, name in names if prefix == type])


@router.get("/known-assets")
def known_assets(under: str, catalog: Catalog) -> api.KnownAssets:
    """The datasets under a prefix or its alias, with the names of their columns. Scans ask this."""
    with catalog.reading() as connection:
        return api.KnownAssets(schemas=schemas_under(connection, under))


@router.post("/registrations")
def register(request: api.Registration, catalog: Catalog, caller: Caller, dry_run: DryRun) -> api.Report:
    """Store what an extractor found, in place of the last registration of that name."""
    return register_batch(api.RegistrationBatch(registrations=[request]), catalog, caller, dry_run)


@router.post("/registrations/batch")
def register_batch(request: api.RegistrationBatch, catalog: Catalog, caller: Caller, dry_run: DryRun) -> api.Report:
    """Store several registrations, all of them or none."""
    for workspace in sorted({registration.workspace for registration in request.registrations}):
        if "/" in workspace:
            raise RefusedError(
                f"The workspace {workspace} is kept by manifests and is read-only here; register into one with "
                "a bare name, or commit the output of `register -o yaml`."
            )
        if not dry_run:
            caller.require_write(workspace)
    writes = [_write(registration) for registration in request.registrations if not registration.scan]
    with catalog.writing(commit=not dry_run) as connection:
        results = replace_declarations(connection, writes) if writes else []
        for registration in request.registrations:
            if registration.scan:
                results.append(_store_scan(connection, _write(registration), registration.scan))
    return write_report(results, dry_run=dry_run)


@router.post("/checks")
def check(request: api.CheckRequest, catalog: Catalog) -> CheckReport:
    """Compare a declaration with the catalog. Needs only read access. A failed check is still a 200; see `passed`."""
    with catalog.reading() as connection:
        return check_declaration(
            connection,
            validate_extracted(request.declaration),
            selection=request.selection,
            replaces=request.replaces,
            also_replaces=request.also_replaces,
            fail_on=request.fail_on,
            allow=request.allow,
            unseen=request.unseen,
        )


@router.post("/retractions")
def retract(request: api.Retraction, catalog: Catalog, caller: Caller, dry_run: DryRun) -> api.Report:
    """Remove what no manifest in a running cluster will remove by itself."""
    if request.cluster and not dry_run:
        caller.require_admin("retract a whole cluster")
    with catalog.writing(commit=not dry_run) as connection:
        declarers = _declarers_to_retract(connection, request)
        if not declarers:
            name = request.workspace or request.declarer or request.cluster
            raise NotFoundError(f"Nothing in the catalog comes from {name}; `headwater show URI` lists declarers.")
        for declarer in declarers:
            if not dry_run:
                caller.require_write(declarer.workspace)
            if not request.cluster and declarer.cluster not in (None, LOCAL_CLUSTER) and not declarer.orphaned:
                message = f"{declarer.identity} lives in the cluster {declarer.cluster}; delete its manifest instead."
                raise RefusedError(message)
        if request.cluster:
            forget_not_ready(connection, request.cluster)
        return write_report(replace_declarations(connection, list(map(retraction, declarers))), dry_run=dry_run)


def _write(registration: api.Registration) -> Write:
    return Write(registration.declarer, validate_extracted(registration.declaration))


def _store_scan(connection: Connection, write: Write, scan: api.Scan) -> WriteResult:
    stored = replace_guarded(connection, write, scan.unseen, confirmed=0 if scan.force else None)
    if isinstance(stored, ShrinkGuard):
        raise RefusedError(f"{stored}. If the others are really gone, run it again with --force.")
    return stored


def _declarers_to_retract(connection: Connection, request: api.Retraction) -> list[Declarer]:
    if request.workspace:
        return find_declarers(connection, workspace=request.workspace)
    if request.cluster:
        return find_declarers(connection, cluster=request.cluster)
    return list(filter(None, [get_declarer(connection, str(request.declarer))]))
