"""Routes that apply manifests without a cluster, and plan what applying them would change."""

import json
from collections.abc import Collection, Sequence

from fastapi import APIRouter
from sqlalchemy import Connection

from headwater import api
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.declarers import cluster_declarer_of, find_declarers, get_declarers, has_declarer
from headwater.catalog.write.replace import Write, release, replace_declarations
from headwater.model.declarer import LOCAL_CLUSTER, Declarer, object_key
from headwater.model.errors import InvalidInputError, NotFoundError, RefusedError
from headwater.resources.base import MemberSpec
from headwater.resources.kinds import WORKSPACE
from headwater.resources.manifest import InvalidObjectError, Manifest, parse_manifest
from headwater.resources.source import SourceSpec
from headwater.server.auth import Caller
from headwater.server.costs import json_cost
from headwater.server.dependencies import Catalog
from headwater.server.operations.writes import write_report
from headwater.server.reservations import reserve_for_write
from headwater.server.turn_route import CurrentTurn, TurnRoute
from headwater.server.turns import Turn
from headwater.server.writes import DryRun

router = APIRouter(route_class=TurnRoute)

_FORMS = 4  # A manifest is held as a spec and as a declaration too, and those are not slimmed as a body is.
_PER_MANIFEST = 4000
_WITH_FAULTS = 20  # All faults of a manifest are told, and each of its values may be one.


@router.post("/apply")
def apply(
    request: api.ApplyRequest, catalog: Catalog, caller: Caller, dry_run: DryRun, turn: CurrentTurn
) -> api.Report:
    """Write the manifests as the cluster `local`, all of them or none."""
    manifests = _parse(request, LOCAL_CLUSTER, catalog, turn)
    declarers = [manifest.declarer(LOCAL_CLUSTER) for manifest in manifests]
    keys = [declarer.key for declarer in declarers]
    workspaces = {declarer.workspace for declarer in declarers}
    for workspace in sorted(workspaces):
        caller.require_write(workspace)

    def work(connection: Connection) -> api.Report:
        # With their workspaces, so that two applies that prune leave the objects of one, and not those of both.
        lock(connection, Level.DECLARER, [*keys, *workspaces])
        # An object that moves to another workspace also takes something out of its old one.
        left = {declarer.workspace for declarer in get_declarers(connection, keys).values()}
        for workspace in sorted(left):
            caller.require_write(workspace)
        lock(connection, Level.DECLARER, left)
        return _write(connection, manifests, LOCAL_CLUSTER, prune=request.prune, dry_run=dry_run)

    return catalog.write(work, commit=not dry_run)


@router.post("/plan")
def plan(request: api.PlanRequest, catalog: Catalog, turn: CurrentTurn) -> api.Report:
    """Apply the manifests and roll back. Name a real cluster to preview what a commit would do there."""
    manifests = _parse(request, request.cluster, catalog, turn)

    def work(connection: Connection) -> api.Report:
        if request.cluster != LOCAL_CLUSTER and not has_declarer(connection, cluster=request.cluster):
            raise NotFoundError(f"No cluster named {request.cluster} writes to this catalog.")
        return _write(connection, manifests, request.cluster, prune=request.prune, dry_run=True)

    return catalog.write(work, commit=False)


def _parse(request: api.ApplyRequest, cluster: str, catalog: Catalog, turn: Turn) -> list[Manifest]:
    if turn.is_limited:
        largest = max((json_cost(json.dumps(fields).encode()) for fields in request.manifests), default=0)
        turn.check("its largest manifest", largest * _WITH_FAULTS)
    turn.reserve("its manifests", turn.body_cost * _FORMS + len(request.manifests) * _PER_MANIFEST)
    manifests: dict[str, Manifest] = {}
    for index, fields in enumerate(request.manifests):
        try:
            manifest = parse_manifest(fields)
        except InvalidObjectError as error:
            raise InvalidInputError(f"manifests[{index}]: {error}") from None
        if manifests.setdefault(str(manifest), manifest) is not manifest:
            raise InvalidInputError(f"manifests[{index}]: {manifest} is given twice")
    declarers = [(manifest.declarer(cluster), manifest.spec) for manifest in manifests.values()]
    declarations = filter(None, (spec.declaration(declarer.workspace) for declarer, spec in declarers))
    reserve_for_write(turn, catalog, declarations, [declarer.key for declarer, _ in declarers])
    return list(manifests.values())


def _write(
    connection: Connection, manifests: Sequence[Manifest], cluster: str, *, prune: bool, dry_run: bool
) -> api.Report:
    declarers = [manifest.declarer(cluster) for manifest in manifests]
    workspaces = sorted({declarer.workspace for declarer in declarers})
    if cluster == LOCAL_CLUSTER:
        _refuse_cluster_workspaces(connection, workspaces)
    existing = {declarer.workspace for declarer in declarers if declarer.kind == WORKSPACE.name}
    keys = [object_key(cluster, WORKSPACE.name, *workspace.split("/")) for workspace in workspaces]
    existing |= {declarer.workspace for declarer in get_declarers(connection, keys).values()}

    writes, unwritten = [], []
    for manifest, declarer in zip(manifests, declarers, strict=True):
        if isinstance(manifest.spec, MemberSpec) and manifest.spec.suspend:
            unwritten.append(api.Outcome(declarer=declarer.key, reason="Suspended"))
        elif declarer.workspace not in existing:
            message = f"no Workspace {declarer.workspace} is among the manifests or in the catalog; add one"
            unwritten.append(api.Outcome(declarer=declarer.key, reason="WorkspaceNotFound", message=message))
        elif declaration := manifest.spec.declaration(declarer.workspace):
            writes.append(Write(declarer, declaration, git=manifest.git))
            unwritten += (_not_evaluated(scan) for scan in _scans([manifest], cluster))
        else:
            unwritten.append(_not_evaluated(declarer))
    if prune:
        writes += map(release, _prunable(connection, cluster, workspaces, [*declarers, *_scans(manifests, cluster)]))
    return write_report(replace_declarations(connection, writes), unwritten, dry_run=dry_run)


def _scans(manifests: Sequence[Manifest], cluster: str) -> list[Declarer]:
    return [
        manifest.spec.scanner(manifest.declarer(cluster))
        for manifest in manifests
        if isinstance(manifest.spec, SourceSpec) and manifest.spec.discovery
    ]


def _not_evaluated(declarer: Declarer) -> api.Outcome:
    message = "it needs a Job in a cluster; without one, use `headwater register`"
    return api.Outcome(declarer=declarer.key, reason="NotEvaluated", message=message)


def _refuse_cluster_workspaces(connection: Connection, workspaces: Collection[str]) -> None:
    for workspace in workspaces:
        if declarer := cluster_declarer_of(connection, workspace):
            raise RefusedError(
                f"The workspace {workspace} is kept by the cluster {declarer.cluster}, as {declarer.identity}; change "
                f"it there. To preview a change, use `headwater plan --cluster {declarer.cluster}`."
            )


def _prunable(
    connection: Connection, cluster: str, workspaces: Collection[str], given: list[Declarer]
) -> list[Declarer]:
    """Pruning keeps to the workspaces that the manifests name, and never takes a Workspace from its members."""
    keys = {declarer.key for declarer in given}
    return [
        stored
        for workspace in workspaces
        for stored in find_declarers(connection, cluster=cluster, workspace=workspace, orphaned=False)
        if stored.key not in keys and stored.kind != WORKSPACE.name
    ]
