"""The periodic resync: catches what the watches missed, and repairs a catalog that was edited, emptied or restored."""

import asyncio
import contextlib
import itertools
import logging
import random
from collections.abc import Awaitable, Callable, Sequence

from headwater.catalog.write.repair import fingerprints, has_dangling_entries, remove_dangling_entries
from headwater.controller.context import Context
from headwater.controller.jobs.job import list_active_jobs
from headwater.controller.reconcilers.base import workspace_exists
from headwater.controller.runtime.cache import CachedObject, Key
from headwater.controller.runtime.conditions import is_ready
from headwater.controller.runtime.watches import check_watches
from headwater.controller.sweep import GarbageCollector
from headwater.model.errors import UnavailableError
from headwater.resources.kinds import DATA_ASSET, LINEAGE_LINK

log = logging.getLogger(__name__)

_ATTEMPTS = 5
_RETRY_SECONDS = 2
_DEBOUNCE_SECONDS = 1
_READ_BATCH = 250
_WRITE_BATCH = 32
"""Small, so that an edit which arrives meanwhile hardly waits."""
_SKIPPABLE_KINDS = (DATA_ASSET.name, LINEAGE_LINK.name)
"""The other kinds have few objects, and their status depends on more than their own rows."""


async def resync_periodically(context: Context, collector: GarbageCollector) -> None:
    for number in itertools.count():
        context.resync_requested.clear()
        await _resync(context, collector, is_first=number == 0)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(context.settings.resync_seconds * random.uniform(0.9, 1.1)):
                await context.resync_requested.wait()
            await asyncio.sleep(_DEBOUNCE_SECONDS)


async def _resync(context: Context, collector: GarbageCollector, *, is_first: bool) -> None:
    await _with_retries(context.catalog.open)
    keys = [obj.key for obj in context.cache]  # An object that arrives later is reconciled as it arrives.
    for key in context.cache.tombstones:
        context.queue.add(key)
    context.statuses_changed.set()
    if not is_first:  # They have just begun. And a sweep that comes before the first write has nothing to list.
        await _with_retries(lambda: check_watches(context))
    await _with_retries(collector.sweep)
    await _with_retries(lambda: resync_slots(context))
    await _with_retries(lambda: _rewrite_objects(context, keys))
    await _with_retries(lambda: _remove_dangling_entries(context))


async def _with_retries(step: Callable[[], Awaitable[object]]) -> None:
    for _ in range(_ATTEMPTS):
        try:
            await step()
            return
        except UnavailableError as error:
            log.warning("A step of the resync failed: %s", error)
            await asyncio.sleep(_RETRY_SECONDS)


async def resync_slots(context: Context) -> None:
    """Count the running Jobs anew: a watch does not report those that ended while it was down."""
    counted = set(context.slots.jobs)
    jobs = [
        job for namespace in context.watchable.namespaces for job in await list_active_jobs(context.kube, namespace)
    ]
    running = {job.key for job in jobs if job.scope == context.settings.scope.name}
    for job in running - counted:
        context.slots.occupy(job)
    for job in counted - running:
        context.slots.release(job)


async def _rewrite_objects(context: Context, keys: Sequence[Key]) -> None:
    """Reconcile the objects again, which restores their rows.

    A write costs a turn at the lock that all clusters share. So once a repeated write has changed nothing, the object
    is skipped for as long as it and its rows stay the same.
    """
    for start in range(0, len(keys), _READ_BATCH):
        objects = list(filter(None, map(context.cache.get, keys[start : start + _READ_BATCH])))
        before = await _fingerprints(context, objects)
        unverified = [obj for obj in objects if not await _can_skip(context, obj, before[obj.key])]
        for first in range(0, len(unverified), _WRITE_BATCH):
            await context.queue.add_and_wait([obj.key for obj in unverified[first : first + _WRITE_BATCH]])
        after = await _fingerprints(context, unverified) if unverified else {}
        for obj in unverified:
            obj.verified_fingerprint = after[obj.key] if after[obj.key] == before[obj.key] else None


async def _can_skip(context: Context, obj: CachedObject, fingerprint: int) -> bool:
    return (
        obj.verified_fingerprint == fingerprint
        and obj.key.kind in _SKIPPABLE_KINDS
        and is_ready(obj.status)
        and not obj.has_previous_uris
        and await workspace_exists(context, obj.key.namespace, str(obj.workspace))
    )


async def _fingerprints(context: Context, objects: Sequence[CachedObject]) -> dict[Key, int]:
    keys = {obj.key.declarer_key(context.cluster): obj.key for obj in objects}
    return {keys[declarer]: value for declarer, value in (await context.catalog.read(fingerprints, keys)).items()}


async def _remove_dangling_entries(context: Context) -> None:
    # The search is slow in a large catalog, so first do it without the lock.
    if await context.catalog.read(has_dangling_entries):
        await context.catalog.update(remove_dangling_entries)
