"""The steps that all kinds share, before each kind's own reconciler."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from headwater.catalog.declarers import get_declarer
from headwater.catalog.runs import forget_run
from headwater.catalog.write import release
from headwater.controller.context import Context
from headwater.controller.objects import Key, Watched, resource_of
from headwater.controller.outcome import Outcome, Reason, State
from headwater.controller.reconcilers import data_asset, database_proxy, lineage_link, source, workspace
from headwater.controller.status import is_ready
from headwater.model.declarer import Declarer
from headwater.resources import kinds
from headwater.resources.base import MemberSpec, Spec
from headwater.resources.manifest import InvalidObjectError, parse_spec

log = logging.getLogger(__name__)

_RECONCILERS: dict[kinds.Kind, Callable[[Context, Watched, Declarer, Any], Awaitable[Outcome]]] = {
    kinds.WORKSPACE: workspace.reconcile,
    kinds.SOURCE: source.reconcile,
    kinds.DATA_ASSET: data_asset.reconcile,
    kinds.LINEAGE_LINK: lineage_link.reconcile,
    kinds.DATABASE_PROXY: database_proxy.reconcile,
}


async def reconcile(context: Context, watched: Watched) -> Outcome:
    """Every early exit leaves the object's last declaration as it is."""
    try:
        spec = parse_spec(watched.kind, watched.spec_json)
    except InvalidObjectError as error:
        obstacle: Outcome | None = Outcome(State.STALLED, Reason.INVALID_SPEC, str(error))
    else:
        obstacle = await _obstacle(context, watched, spec)
    if obstacle:
        await _expect_no_result(context, watched.key)
        return obstacle
    declarer = watched.kind.declarer(context.settings.scope.cluster, watched.key.namespace, watched.key.name, spec)
    return await _RECONCILERS[watched.kind](context, watched, declarer, spec)


async def release_deleted(context: Context, key: Key) -> None:
    """Retract or orphan the declaration of an object that is gone."""
    if key not in context.cache.tombstones:
        return
    policy = context.cache.tombstones[key]
    # A watch also reports as deleted an object that only stopped matching its selector.
    if await context.kube.get(resource_of(key.kind), key.namespace, key.name) is None:
        await _expect_no_result(context, key)
        if declarer := await context.catalog.read(get_declarer, key.declarer_key(context.settings.scope.cluster)):
            written = await context.catalog.write(release(declarer, policy))
            log.info("Orphaned" if written.declarer.orphaned else "Retracted", extra={"object": str(key)})
    context.cache.tombstones.pop(key, None)


async def _obstacle(context: Context, watched: Watched, spec: Spec) -> Outcome | None:
    if not isinstance(spec, MemberSpec):
        return None
    if spec.suspend:
        return await _suspended(context, watched)
    if not await _workspace_exists(context, watched.key.namespace, spec.workspace):
        message = f"There is no Workspace {spec.workspace} in the namespace {watched.key.namespace}."
        return Outcome(State.RECONCILING, Reason.WORKSPACE_NOT_FOUND, message)
    return None


async def _suspended(context: Context, watched: Watched) -> Outcome:
    stored = await context.catalog.read(get_declarer, watched.key.declarer_key(context.settings.scope.cluster))
    if stored and is_ready(watched.status):
        return Outcome(State.READY, Reason.SUSPENDED, "Suspended; the catalog keeps the last declaration.")
    return Outcome(State.PAUSED, Reason.SUSPENDED, "Suspended; nothing is written until it is resumed.")


async def _workspace_exists(context: Context, namespace: str, name: str) -> bool:
    # At start the cache fills in no particular order, so only the API server can say that one is missing.
    key = Key(kinds.WORKSPACE.name, namespace, name)
    return bool(context.cache.get(key) or await context.kube.get(resource_of(key.kind), namespace, name))


async def _expect_no_result(context: Context, key: Key) -> None:
    if kinds.KINDS[key.kind].origin != "declared":
        await context.catalog.change(forget_run, key.declarer_key(context.settings.scope.cluster))
