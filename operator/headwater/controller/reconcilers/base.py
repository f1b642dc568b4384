"""The steps that all kinds share, before each kind's own reconciler."""

import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

from headwater.catalog.declarers import get_declarers
from headwater.catalog.state.jobs import forget_result, forget_run
from headwater.catalog.write.replace import Write, WriteResult, release
from headwater.controller.context import Context
from headwater.controller.jobs.scheduler import stop_running
from headwater.controller.reconcilers import database_proxy, declarative, source
from headwater.controller.runtime.cache import Key, Watched, resource_of
from headwater.controller.runtime.conditions import Outcome, Reason, State
from headwater.model.declarer import SCAN, Declarer, DeletionPolicy
from headwater.resources import kinds
from headwater.resources.base import MemberSpec
from headwater.resources.manifest import InvalidObjectError, parse_spec

log = logging.getLogger(__name__)

_TRUST_SECONDS = 1
_RECONCILERS: dict[kinds.Kind, Callable[[Context, Watched, Declarer, Any], Awaitable[Outcome]]] = {
    kinds.WORKSPACE: declarative.reconcile_workspace,
    kinds.SOURCE: source.reconcile_source,
    kinds.DATA_ASSET: declarative.reconcile_data_asset,
    kinds.LINEAGE_LINK: declarative.reconcile_lineage_link,
    kinds.DATABASE_PROXY: database_proxy.reconcile_database_proxy,
}


async def reconcile(context: Context, watched: Watched) -> Outcome:
    """Every early exit leaves the object's last declaration as it is."""
    try:
        spec = parse_spec(watched.kind, watched.spec_json)
    except InvalidObjectError as error:
        await _stand_still(context, watched)
        return Outcome(State.STALLED, Reason.INVALID_SPEC, str(error))

    if isinstance(spec, MemberSpec) and spec.suspend:
        kept = await _stand_still(context, watched)
        if kept and not kept.conflict:
            return Outcome(State.READY, Reason.SUSPENDED, "Suspended; the catalog keeps the last declaration.")
        return Outcome(State.PAUSED, Reason.SUSPENDED, "Suspended; nothing is written until it is resumed.")

    if isinstance(spec, MemberSpec) and not await workspace_exists(context, watched.key.namespace, spec.workspace):
        await _stand_still(context, watched)
        message = f"There is no Workspace {spec.workspace} in the namespace {watched.key.namespace}."
        return Outcome(State.RECONCILING, Reason.WORKSPACE_NOT_FOUND, message)

    declarer = watched.kind.declarer(context.settings.scope.cluster, watched.key.namespace, watched.key.name, spec)
    return await _RECONCILERS[watched.kind](context, watched, declarer, spec)


async def release_deleted(context: Context, key: Key) -> None:
    """Retract or orphan the declaration of an object that is gone."""
    if key not in context.cache.tombstones:
        return
    # Taken out first, so that a deletion which arrives meanwhile leaves a tombstone of its own.
    policy = context.cache.tombstones.pop(key)
    try:
        await _release_if_gone(context, key, policy)
    except Exception:
        context.cache.tombstones.setdefault(key, policy)
        raise


async def _release_if_gone(context: Context, key: Key, policy: DeletionPolicy | None) -> None:
    # A watch also reports as deleted an object that only stopped matching its selector.
    if await context.kube.get(resource_of(key.kind), key.namespace, key.name) is None:
        if of_jobs := key.job_declarer_key(context.settings.scope.cluster):
            for forget in (forget_run, forget_result):
                await context.catalog.change(forget, of_jobs)
        for declarer in await _stored(context, key):
            written = await context.catalog.write(release(declarer, policy))
            log.info("Orphaned" if written.declarer.orphaned else "Retracted", extra={"object": str(key)})


async def _stored(context: Context, key: Key) -> list[Declarer]:
    """A Source's scan, and then the object's own."""
    cluster = context.settings.scope.cluster
    keys = filter(None, [key.job_declarer_key(cluster), key.declarer_key(cluster)])
    stored = await context.catalog.read(get_declarers, set(keys))
    return sorted(stored.values(), key=lambda declarer: declarer.kind != SCAN)


async def _stand_still(context: Context, watched: Watched) -> WriteResult | None:
    """Repeat the last declaration, if there is one. Only its policy follows the spec, since the sweep goes by it."""
    if of_jobs := watched.key.job_declarer_key(context.settings.scope.cluster):
        await stop_running(context, watched, of_jobs)
    written = None
    for stored in await _stored(context, watched.key):
        if not stored.orphaned:
            policy = {"deletion_policy": watched.deletion_policy}
            written = await context.catalog.write(Write(stored.model_copy(update=policy), None))
    return written


async def workspace_exists(context: Context, namespace: str, name: str) -> bool:
    # At start the cache fills in no particular order, so only the API server can say that one is missing.
    key = Key(kinds.WORKSPACE.name, namespace, name)
    if context.cache.get(key) or context.cache.seen_elsewhere.get(key, -math.inf) > time.monotonic() - _TRUST_SECONDS:
        return True
    exists = await context.kube.get(resource_of(key.kind), namespace, name) is not None
    if exists and context.settings.scope.selector:
        context.cache.seen_elsewhere[key] = time.monotonic()  # Or each of thousands of members would ask.
    return exists
