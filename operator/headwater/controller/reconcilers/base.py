"""The part of a reconcile that all kinds share: validation, suspension, the Workspace, and deletion."""

import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

from headwater.catalog.declarers import get_declarers
from headwater.catalog.state.jobs import forget_result, forget_run
from headwater.catalog.write.replace import Write, WriteResult, release
from headwater.controller.context import Context
from headwater.controller.jobs.runner import cancel_jobs
from headwater.controller.reconcilers import database_proxy, declarative, source
from headwater.controller.runtime.cache import CachedObject, Key, resource_of
from headwater.controller.runtime.conditions import Outcome, Reason, State
from headwater.model.declarer import SCAN, Declarer, DeletionPolicy
from headwater.resources import kinds
from headwater.resources.base import MemberSpec
from headwater.resources.manifest import InvalidObjectError, parse_spec

log = logging.getLogger(__name__)

_FOREIGN_WORKSPACE_TTL_SECONDS = 1
_RECONCILERS: dict[kinds.Kind, Callable[[Context, CachedObject, Declarer, Any], Awaitable[Outcome]]] = {
    kinds.WORKSPACE: declarative.reconcile_workspace,
    kinds.SOURCE: source.reconcile_source,
    kinds.DATA_ASSET: declarative.reconcile_data_asset,
    kinds.LINEAGE_LINK: declarative.reconcile_lineage_link,
    kinds.DATABASE_PROXY: database_proxy.reconcile_database_proxy,
}


async def reconcile(context: Context, obj: CachedObject) -> Outcome:
    """Run the reconciler of the object's kind. Each early exit leaves its last declaration in the catalog."""
    try:
        spec = parse_spec(obj.kind, obj.spec_json)
    except InvalidObjectError as error:
        await _keep_last_declaration(context, obj)
        return Outcome(State.STALLED, Reason.INVALID_SPEC, str(error))

    if isinstance(spec, MemberSpec) and spec.suspend:
        kept = await _keep_last_declaration(context, obj)
        if kept and not kept.conflict:
            return Outcome(State.READY, Reason.SUSPENDED, "Suspended; the catalog keeps the last declaration.")
        return Outcome(State.PAUSED, Reason.SUSPENDED, "Suspended; nothing is written until it is resumed.")

    if isinstance(spec, MemberSpec) and not await workspace_exists(context, obj.key.namespace, spec.workspace):
        await _keep_last_declaration(context, obj)
        message = f"There is no Workspace {spec.workspace} in the namespace {obj.key.namespace}."
        return Outcome(State.RECONCILING, Reason.WORKSPACE_NOT_FOUND, message)

    declarer = obj.kind.declarer(context.cluster, obj.key.namespace, obj.key.name, spec)
    return await _RECONCILERS[obj.kind](context, obj, declarer, spec)


async def workspace_exists(context: Context, namespace: str, name: str) -> bool:
    key = Key(kinds.WORKSPACE.name, namespace, name)
    confirmed_at = context.cache.foreign_workspaces.get(key, -math.inf)
    if context.cache.get(key) or time.monotonic() - confirmed_at < _FOREIGN_WORKSPACE_TTL_SECONDS:
        return True
    # At start the cache fills in no particular order, so only the API server can say that a Workspace is missing.
    exists = await context.kube.get(resource_of(key.kind), namespace, name) is not None
    if exists and context.settings.scope.selector:
        context.cache.foreign_workspaces[key] = time.monotonic()  # Or each of thousands of members would ask.
    return exists


async def _keep_last_declaration(context: Context, obj: CachedObject) -> WriteResult | None:
    """Stop the object's Jobs, and repeat its stored declaration if it has one.

    Only the deletion policy follows the spec, since the sweep goes by the stored one.
    """
    if job_declarer := obj.key.job_declarer_key(context.cluster):
        await cancel_jobs(context, obj, job_declarer)
    written = None
    for stored in await _stored_declarers(context, obj.key):
        if not stored.orphaned:
            declarer = stored.model_copy(update={"deletion_policy": obj.deletion_policy})
            written = await context.catalog.write(Write(declarer, None))
    return written


async def reconcile_deletion(context: Context, key: Key) -> None:
    """Retract or orphan the declaration of an object that is gone."""
    if key not in context.cache.tombstones:
        return
    # Take the tombstone out first, so that a deletion which arrives meanwhile leaves one of its own.
    policy = context.cache.tombstones.pop(key)
    try:
        # A watch also reports as deleted an object that has only stopped matching its selector.
        if await context.kube.get(resource_of(key.kind), key.namespace, key.name) is None:
            await _release(context, key, policy)
    except Exception:
        context.cache.tombstones.setdefault(key, policy)
        raise


async def _release(context: Context, key: Key, policy: DeletionPolicy | None) -> None:
    if job_declarer := key.job_declarer_key(context.cluster):
        await context.catalog.update(forget_run, job_declarer)
        await context.catalog.update(forget_result, job_declarer)
    for declarer in await _stored_declarers(context, key):
        written = await context.catalog.write(release(declarer, policy))
        log.info("Orphaned" if written.declarer.orphaned else "Retracted", extra={"object": str(key)})


async def _stored_declarers(context: Context, key: Key) -> list[Declarer]:
    """The object's declarers in the catalog. A Source has two: its scan comes first, and then its own."""
    keys = filter(None, [key.job_declarer_key(context.cluster), key.declarer_key(context.cluster)])
    stored = await context.catalog.read(get_declarers, set(keys))
    return sorted(stored.values(), key=lambda declarer: declarer.kind != SCAN)
