"""Routes behind `headwater register`, `check` and `retract`."""

from collections import defaultdict

from fastapi import APIRouter
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.check.report import check_declaration
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.declarers import find_declarers, get_declarer, input_hashes
from headwater.catalog.query.assets import schemas_under
from headwater.catalog.state.operator import forget_not_ready
from headwater.catalog.state.sweeps import without_held
from headwater.catalog.write.guard import Replacement, replace_together, stored_declarations
from headwater.catalog.write.replace import Write, WriteResult, replace_declarations, retraction
from headwater.model.declaration import Declaration
from headwater.model.declarer import REGISTRATION, SCAN, Declarer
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


@router.get("/registrations/inputs")
def registration_inputs(
    workspace: api.WorkspaceName, type: str, catalog: Catalog, scans: bool = False
) -> api.RegistrationInputs:
    """The files that each registration of a type has read, or each scan."""
    prefix = f"{type}/"
    with catalog.reading() as connection:
        declarers = find_declarers(connection, workspace=workspace, kind=SCAN if scans else REGISTRATION)
        names = {one.key: one.name.removeprefix(prefix) for one in declarers if one.name.startswith(prefix)}
        inputs = input_hashes(connection, names)
    return api.RegistrationInputs(inputs={names[key]: text.split("\n") if text else [] for key, text in inputs.items()})


@router.get("/registrations/workspaces")
def registration_workspaces(type: str, catalog: Catalog) -> api.RegistrationWorkspaces:
    """The workspaces that have a registration of a type."""
    with catalog.reading() as connection:
        declarers = find_declarers(connection, kind=REGISTRATION)
    workspaces = {declarer.workspace for declarer in declarers if declarer.name.startswith(f"{type}/")}
    return api.RegistrationWorkspaces(workspaces=sorted(workspaces))


@router.get("/registrations/declaration")
def stored_declaration(declarer: api.Text, catalog: Catalog) -> Declaration:
    """The assets, edges and roles that one declarer states. Empty if there is none of that name."""
    with catalog.reading() as connection:
        return stored_declarations(connection, [declarer])[declarer]


@router.get("/known-assets")
def known_assets(under: str, catalog: Catalog) -> api.KnownAssets:
    """The datasets under a prefix or its alias, with the names of their columns. Scans ask this."""
    with catalog.reading() as connection:
        return api.KnownAssets(schemas=schemas_under(connection, under))


@router.post("/registrations")
def register(request: api.Registration, catalog: Catalog, caller: Caller, dry_run: DryRun) -> api.Report:
    """Store what an extractor found, in place of the last registration of that name."""
    if dry_run and request.declaration == Declaration():  # This is how a client tries its address and token.
        request = request.model_copy(update={"force": True})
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
    # The files of one run are measured together, and each running system by itself.
    runs = defaultdict(list)
    for one in request.registrations:
        runs[one.workspace, one.type, one.name if one.scan and not one.inputs else None].append(_replacement(one))

    def work(connection: Connection) -> list[WriteResult]:
        results = []
        for replacements in runs.values():
            stored = replace_together(connection, replacements)
            if isinstance(stored, ShrinkGuard):
                raise RefusedError(
                    f"{stored}. If the others are really gone, run it again with --force (in a program, set force)."
                )
            results += stored
        return results

    return write_report(catalog.write(work, commit=not dry_run), dry_run=dry_run)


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
            corrected=request.corrected,
            is_scan=request.is_scan,
        )


@router.post("/retractions")
def retract(request: api.Retraction, catalog: Catalog, caller: Caller, dry_run: DryRun) -> api.Report:
    """Remove what no manifest in a running cluster will remove by itself."""
    if request.cluster and not dry_run:
        caller.require_admin("retract a whole cluster")

    def work(connection: Connection) -> list[WriteResult]:
        keys = {declarer.key for declarer in _declarers_to_retract(connection, request)}
        lock(connection, Level.DECLARER, keys)
        # Read again, since they may have changed before they were locked.
        declarers = [declarer for declarer in _declarers_to_retract(connection, request) if declarer.key in keys]
        if not declarers:
            name = request.workspace or request.declarer or request.cluster
            raise NotFoundError(f"Nothing in the catalog comes from {name}; `headwater show URI` lists declarers.")
        for declarer in declarers:
            if not dry_run:
                caller.require_write(declarer.workspace)
        for declarer in without_held(connection, declarers):
            if not request.cluster and declarer.is_in_a_cluster and not declarer.orphaned:
                message = f"{declarer.identity} lives in the cluster {declarer.cluster}; delete its manifest instead."
                raise RefusedError(message)
        if request.cluster:
            forget_not_ready(connection, request.cluster)
        return replace_declarations(connection, list(map(retraction, declarers)))

    return write_report(catalog.write(work, commit=not dry_run), dry_run=dry_run)


def _replacement(registration: api.Registration) -> Replacement:
    declaration, scan = validate_extracted(registration.declaration), registration.scan or api.Scan()
    # A declarer with inputs keeps its row, which one that is retracted must not.
    inputs = "\n".join(registration.inputs) if declaration != Declaration() or registration.only else None
    write = Write(registration.declarer, declaration, inputs or None)
    return Replacement(write, scan.unseen, registration.only, registration.force or scan.force)


def _declarers_to_retract(connection: Connection, request: api.Retraction) -> list[Declarer]:
    if request.workspace:
        return find_declarers(connection, workspace=request.workspace)
    if request.cluster:
        return find_declarers(connection, cluster=request.cluster)
    return list(filter(None, [get_declarer(connection, str(request.declarer))]))
