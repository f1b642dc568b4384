"""The part of a reconcile that all kinds share: validation, suspension, and the Workspace."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from headwater.catalog.write.replace import Write, WriteResult
from headwater.controller.context import Context
from headwater.controller.jobs.runner import cancel_jobs
from headwater.controller.reconcilers import database_proxy, declarative, source
from headwater.controller.reconcilers.deletion import inherit, take_over_if_moved
from headwater.controller.runtime.cache import CachedObject, Key, Lane, resource_of
from headwater.controller.runtime.conditions import Outcome, Reason, State
from headwater.model.declarer import Declarer
from headwater.resources import kinds
from headwater.resources.base import MemberSpec
from headwater.resources.manifest import InvalidObjectError, parse_spec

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
    parse = partial(parse_spec, obj.kind, await context.spec_of(obj))
    try:
        spec = parse() if obj.lane is Lane.SMALL else await asyncio.to_thread(parse)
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

    if obj.key.job_declarer_key(context.cluster):
        await inherit(context, obj)  # Its reconciler repeats the last Job's result, which may be another object's.
    declarer = _as_declared_by(context, obj, obj.kind.declarer(context.cluster, obj.key.namespace, obj.key.name, spec))
    outcome = await _RECONCILERS[obj.kind](context, obj, declarer, spec)
    if outcome.reason is Reason.CONFLICT:
        await take_over_if_moved(context, declarer)
        # Another worker may have released the claimer meanwhile, and then nothing shows that it had moved.
        outcome = await _RECONCILERS[obj.kind](context, obj, declarer, spec)
    return outcome


async def workspace_exists(context: Context, namespace: str, name: str) -> bool:
    key = Key(kinds.WORKSPACE.name, namespace, name)
    confirmed_at = context.cache.foreign_workspaces.get(key, -math.inf)
    if context.cache.get(key) or time.monotonic() - confirmed_at < _FOREIGN_WORKSPACE_TTL_SECONDS:
        return True
    # One that only went with its CRD is still in the catalog, and its members go on. A tombstone may yet prove so.
    if key in context.cache.tombstones or ((hold := context.holds.get(key)) and hold.cause == "CrdDeleted"):
        return True
    # At start the cache fills in no particular order, so only the API server can say that a Workspace is missing.
    exists = await context.kube.get(resource_of(key.kind), namespace, name) is not None
    if exists and context.settings.scope.selector:
        context.cache.foreign_workspaces[key] = time.monotonic()  # Or each of thousands of members would ask.
    return exists


async def _keep_last_declaration(context: Context, obj: CachedObject) -> WriteResult | None:
    """Stop the object's Jobs, and repeat its stored declaration if it has one.

    Of the spec, only the deletion policy is written, since the sweep goes by the stored one.
    """
    if job_declarer := obj.key.job_declarer_key(context.cluster):
        await cancel_jobs(context, obj, job_declarer)
    written = None
    for stored in await inherit(context, obj):
        written = await context.catalog.write(Write(_as_declared_by(context, obj, stored), None))
    return written


def _as_declared_by(context: Context, obj: CachedObject, declarer: Declarer) -> Declarer:
    update = {"uid": obj.uid, "created_at": obj.created_at, "deletion_policy": obj.deletion_policy}
    return declarer.model_copy(update=update | {"priority": context.settings.cluster_priority})
