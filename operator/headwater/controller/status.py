"""Status reporting: an outcome goes into the object's status, an Event, and the catalog's list of what is not Ready."""

import asyncio
import contextlib
import json
import logging
import re

from headwater.catalog.state.operator import MAX_NOT_READY, Trouble, not_ready_objects, store_not_ready
from headwater.controller.context import Context
from headwater.controller.runtime.cache import MAX_STATUS_WEIGHT, Body, CachedObject, resource_of, weight
from headwater.controller.runtime.conditions import (
    READY,
    SCHEMA_IN_SYNC,
    Outcome,
    as_message,
    find_condition,
    next_status,
)
from headwater.controller.runtime.holds import as_trouble
from headwater.kube import MAX_CONNECTIONS, KubeError, Object
from headwater.kube.decoding import decode
from headwater.model.errors import CatalogUnavailableError

log = logging.getLogger(__name__)

_REPORT_DEBOUNCE_SECONDS = 2
_BACKLOG_PER_SECOND = 500
"""A report looks at every object, and during a backlog it is outdated at once. So each so many delay it a second."""
_AS_JSON_PATCH = {"Content-Type": "application/json-patch+json"}
_ESCAPED_BY_GO = re.compile("[<>&]")
_BRIEF_LENGTH = 200
_NO_ROOM = " (The object is too large to have its whole status. Make it smaller.)"


async def update_status(context: Context, obj: CachedObject, outcome: Outcome) -> None:
    """Patch the status if it has changed, and record an Event if Ready or its reason has, or if drift has begun."""
    old, status = obj.status, next_status(obj, outcome)
    if status == old or (status := _within_limit(status)) == old:
        return
    try:
        await _patch(context, obj, status)
    except KubeError as error:
        if not error.is_too_large:
            raise
        if (status := _in_brief(status)) == old:
            return
        await _patch_or_report(context, obj, status)

    before, after = find_condition(old, READY), find_condition(status, READY)
    was_in_sync, in_sync = (find_condition(one, SCHEMA_IN_SYNC) for one in (old, status))
    if (before.get("status"), before.get("reason")) != (after["status"], after["reason"]):
        log.info("%s: %s", after["reason"], after["message"], extra={"object": str(obj.key)})
        context.events.record(obj, after["reason"], after["message"])
    if in_sync.get("status") == "False" != was_in_sync.get("status"):
        context.events.record(obj, in_sync["reason"], in_sync["message"])


def _within_limit(status: Object) -> Object:
    """A check's changes are all that the operator writes at such length, and the first of them matter most."""
    while weight(_as_stored(status)) > MAX_STATUS_WEIGHT:
        if not (changes := status.get("check", {}).get("changes")):
            return _in_brief(status)
        status = status | {"check": status["check"] | {"changes": changes[: len(changes) * 3 // 4]}}
    return status


def _as_stored(status: Object) -> bytes:
    """At least as long as the API server writes it."""
    return _ESCAPED_BY_GO.sub(r"\\u0000", json.dumps(status)).encode()


def _in_brief(status: Object) -> Object:
    """Without lists, long texts and the conditions of others."""
    conditions = [
        condition | {"message": condition["message"][:_BRIEF_LENGTH] + (_NO_ROOM if condition["type"] == READY else "")}
        for condition in status["conditions"]
        if condition["type"] in (READY, "Reconciling", "Stalled", SCHEMA_IN_SYNC)
        and len(condition["reason"]) <= _BRIEF_LENGTH
    ]
    short = {
        name: value
        for name, value in status.items()
        if isinstance(value, int) or (isinstance(value, str) and len(value) <= _BRIEF_LENGTH)
    }
    return short | {"conditions": conditions}


async def _patch_or_report(context: Context, obj: CachedObject, status: Object) -> None:
    try:
        await _patch(context, obj, status)
    except KubeError as error:
        if error.is_too_large:
            ready = find_condition(status, READY)
            context.events.record(obj, "NoRoomForStatus", f"{ready['reason']}: {ready['message']}")
        raise


async def _patch(context: Context, obj: CachedObject, status: Object) -> None:
    """The cache learns what we write, so that its echo from the watch triggers nothing."""
    patch = [
        {"op": "test", "path": "/metadata/uid", "value": obj.uid},  # Never patch a new object of the same name.
        {"op": "add", "path": "/status", "value": status},
    ]
    path = resource_of(obj.key.kind).path(obj.key.namespace, obj.key.name) + "/status"
    context.cache.statuses_in_flight[obj.key] = status
    try:
        async with context.patch_turns.setdefault(obj.key.namespace, asyncio.Semaphore(MAX_CONNECTIONS)):
            patched = await context.kube.send("PATCH", path, patch, headers=_AS_JSON_PATCH)
    finally:
        context.cache.statuses_in_flight.pop(obj.key, None)
    context.statuses_changed.set()
    version = int(decode(patched, Body).metadata.resource_version)
    latest = context.cache.get(obj.key)
    if latest and latest.uid == obj.uid and latest.status_version <= version:
        latest.status, latest.status_version = status, version


async def report_not_ready_objects(context: Context) -> None:
    """Keep a list of them in the catalog, for the pages: the server cannot look into a cluster."""
    scope = context.settings.scope
    while True:
        await context.statuses_changed.wait()
        await asyncio.sleep(_REPORT_DEBOUNCE_SECONDS + len(context.queue) / _BACKLOG_PER_SECOND)
        context.statuses_changed.clear()
        not_ready = [obj for obj in context.cache if find_condition(obj.status, READY).get("status") == "False"]
        # Those that run Jobs come first, since answers warn of their stale tables by this list.
        not_ready.sort(key=lambda obj: (not obj.key.job_declarer_key(scope.cluster), obj.key))
        report = [_report_entry(scope.cluster, obj) for obj in not_ready[:MAX_NOT_READY]]
        held = sorted(context.holds)[: MAX_NOT_READY - len(report)]
        report += (as_trouble(context.settings, key, context.holds[key]) for key in held)
        with contextlib.suppress(CatalogUnavailableError):  # When it is back, a resync triggers another report.
            if await context.catalog.read(not_ready_objects, scope.name) != report:
                await context.catalog.update(store_not_ready, scope.name, scope.cluster, report)


def _report_entry(cluster: str, obj: CachedObject) -> Trouble:
    key, ready = obj.key, find_condition(obj.status, READY)
    return Trouble(
        cluster=cluster,
        **key._asdict(),
        workspace=f"{key.namespace}/{obj.workspace or key.name}",
        # Somebody else may have written the status of an object that is being deleted.
        reason=ready["reason"][:_BRIEF_LENGTH],
        message=as_message(ready["message"]),
        since=ready["lastTransitionTime"][:_BRIEF_LENGTH],
    )
