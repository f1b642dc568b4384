"""Status reporting: an outcome goes into the object's status, an Event, and the catalog's list of what is not Ready."""

import asyncio
import contextlib
import logging

from headwater.catalog.state.operator import MAX_NOT_READY, Trouble, not_ready_objects, store_not_ready
from headwater.controller.context import Context
from headwater.controller.runtime.cache import CachedObject, resource_of
from headwater.controller.runtime.conditions import READY, SCHEMA_IN_SYNC, Outcome, find_condition, next_status
from headwater.controller.runtime.holds import as_trouble
from headwater.model.errors import CatalogUnavailableError

log = logging.getLogger(__name__)

_REPORT_DEBOUNCE_SECONDS = 2


async def update_status(context: Context, obj: CachedObject, outcome: Outcome) -> None:
    """Patch the status if it has changed, and record an Event if Ready or its reason has, or if drift has begun."""
    status = next_status(obj, outcome)
    if status == obj.status:
        return
    before, after = find_condition(obj.status, READY), find_condition(status, READY)
    was_in_sync, in_sync = (find_condition(one, SCHEMA_IN_SYNC) for one in (obj.status, status))
    patch = [
        {"op": "test", "path": "/metadata/uid", "value": obj.uid},  # Never patch a new object of the same name.
        {"op": "add", "path": "/status", "value": status},
    ]
    path = resource_of(obj.key.kind).path(obj.key.namespace, obj.key.name) + "/status"
    patched = await context.kube.request("PATCH", path, patch, headers={"Content-Type": "application/json-patch+json"})
    version = int(patched["metadata"]["resourceVersion"])

    # Cache what we wrote, so that its echo from the watch triggers nothing and the next reconcile starts from it.
    latest = context.cache.get(obj.key)
    if latest and latest.uid == obj.uid and latest.status_version <= version:
        latest.status, latest.status_version = status, version

    if (before.get("status"), before.get("reason")) != (after["status"], after["reason"]):
        log.info("%s: %s", after["reason"], after["message"], extra={"object": str(obj.key)})
        context.events.record(obj, after["reason"], after["message"])
    if in_sync.get("status") == "False" != was_in_sync.get("status"):
        context.events.record(obj, in_sync["reason"], in_sync["message"])


async def report_not_ready_objects(context: Context) -> None:
    """Keep a list of them in the catalog, for the pages: the server cannot look into a cluster."""
    scope = context.settings.scope
    while True:
        await context.statuses_changed.wait()
        await asyncio.sleep(_REPORT_DEBOUNCE_SECONDS)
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
        reason=ready["reason"],
        message=ready["message"],
        since=ready["lastTransitionTime"],
    )
