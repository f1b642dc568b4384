"""The periodic resync: catches what the watches missed, and repairs a catalog that was edited, emptied or restored."""

import asyncio
import contextlib
import itertools
import logging
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from http import HTTPStatus

from headwater.catalog.declarers import find_declarers
from headwater.catalog.state.jobs import keys_with_results
from headwater.catalog.write.repair import fingerprints, has_dangling_entries, remove_dangling_entries
from headwater.controller.context import Context
from headwater.controller.jobs.job import list_active_jobs
from headwater.controller.reconcilers.base import workspace_exists
from headwater.controller.runtime import metrics
from headwater.controller.runtime.cache import CachedObject, Key, resource_of
from headwater.controller.runtime.conditions import is_ready
from headwater.controller.runtime.watches import check_watches, enqueue_members
from headwater.kube import KubeError
from headwater.model.errors import UnavailableError
from headwater.resources.kinds import DATA_ASSET, KINDS, LINEAGE_LINK

log = logging.getLogger(__name__)

_ATTEMPTS = 5
_RETRY_SECONDS = 2
_DEBOUNCE_SECONDS = 1
_READ_BATCH = 250
_WRITE_BATCH = 32
"""Small, so that an edit which arrives meanwhile hardly waits."""
_SKIPPABLE_KINDS = (DATA_ASSET.name, LINEAGE_LINK.name)
"""The other kinds have few objects, and their status depends on more than their own rows."""
_HOLD_THRESHOLD = 20
"""A sweep of at most this many objects is never held back."""


async def resync_periodically(context: Context) -> None:
    collector = GarbageCollector(context)
    while True:
        context.resync_requested.clear()
        await _resync(context, collector)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(context.settings.resync_seconds * random.uniform(0.9, 1.1)):
                await context.resync_requested.wait()
            await asyncio.sleep(_DEBOUNCE_SECONDS)


async def _resync(context: Context, collector: "GarbageCollector") -> None:
    await _with_retries(context.catalog.open)
    keys = [obj.key for obj in context.cache]  # An object that arrives later is reconciled as it arrives.
    for key in context.cache.tombstones:
        context.queue.add(key)
    context.statuses_changed.set()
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
    jobs = [job for namespace in context.namespaces for job in await list_active_jobs(context.kube, namespace)]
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


class GarbageCollector:
    """A sweep finds the objects that were deleted while no watch saw it, so none needs a finalizer."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._held_since: float | None = None

    async def sweep(self) -> None:
        """Enqueue a tombstone for each object that the catalog has and the cluster has not."""
        context = self._context
        stored = await self._stored_keys()
        # Listing is costly for the API server, and can tell nothing before the first object is stored.
        existing = await self._prune_cache() if stored or any(context.cache) else set()
        if stored and context.settings.scope.selector:
            existing = await self._list_keys(labels="")  # Another shard's objects exist too.
        deleted = await self._confirm_deleted(stored - existing)

        if self._must_hold(len(deleted), len(stored)):
            metrics.SWEEP_HELD.set(len(deleted))
        else:
            metrics.SWEEP_HELD.set(0)
            for key in deleted:
                if context.cache.get(key) is None:
                    context.cache.tombstones.setdefault(key, None)
                    context.queue.add(key)
        metrics.LAST_SWEEP.set_to_current_time()

    async def _stored_keys(self) -> set[Key]:
        catalog, scope = self._context.catalog, self._context.settings.scope
        declarers = await catalog.read(find_declarers, cluster=scope.cluster, orphaned=False)
        # A DatabaseProxy in the mode Check has a result, and no declaration.
        with_results = await catalog.read(keys_with_results, scope.cluster)
        return {
            key
            for key in (*map(Key.from_declarer, declarers), *map(Key.from_declarer_key, with_results))
            if key.kind in KINDS and (not scope.namespaces or key.namespace in scope.namespaces)
        }

    async def _prune_cache(self) -> set[Key]:
        """Drop what vanished while a watch was relisting, which no event reports. Return the keys that exist."""
        cache = self._context.cache
        cached = list(cache)
        existing = await self._list_keys(labels=self._context.settings.scope.selector)
        for obj in cached:
            if obj.key not in existing and cache.get(obj.key) is obj:
                cache.remove(obj.key)
                enqueue_members(self._context, obj.key)
        return existing

    async def _list_keys(self, *, labels: str) -> set[Key]:
        kube, keys = self._context.kube, set()
        for kind, namespace in itertools.product(KINDS, self._context.settings.scope.api_namespaces):
            with _skip_if_forbidden():
                async for item in kube.list(resource_of(kind), namespace, labels=labels, only_metadata=True):
                    keys.add(Key(kind, item["metadata"]["namespace"], item["metadata"]["name"]))
        return keys

    async def _confirm_deleted(self, keys: Iterable[Key]) -> set[Key]:
        deleted = set()
        for key in keys:
            with _skip_if_forbidden():
                if await self._context.kube.get(resource_of(key.kind), key.namespace, key.name) is None:
                    deleted.add(key)
        return deleted

    def _must_hold(self, deleted: int, stored: int) -> bool:
        """When most objects vanish at once, the cluster is more likely being restored from Git than emptied.

        The hold lasts until all are back or its time is up: half of them being back says nothing about the rest.
        """
        if self._held_since is None and deleted > max(_HOLD_THRESHOLD, stored / 2):
            self._held_since = time.monotonic()
        if self._held_since is None:
            return False
        remaining = self._held_since + self._context.settings.sweep_hold_seconds - time.monotonic()
        if not deleted or remaining <= 0:
            self._held_since = None
            return False
        log.warning(
            "The sweep is holding back: %d of %d declared objects are gone from the cluster. "
            "They are retracted in %d s unless they come back.",
            deleted,
            stored,
            remaining,
        )
        return True


@contextlib.contextmanager
def _skip_if_forbidden() -> Iterator[None]:
    """An object that RBAC hides is kept, and does not stop the sweep of the rest."""
    try:
        yield
    except KubeError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        log.warning("The sweep keeps what it may not see: %s", error)
