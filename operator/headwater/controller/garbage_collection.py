"""Garbage collection: a sweep finds the objects that were deleted while no watch saw it, so none needs a finalizer."""

import contextlib
import itertools
import logging
import time
from collections.abc import Iterable, Iterator
from http import HTTPStatus

from headwater.catalog.declarers import find_declarers
from headwater.catalog.state.jobs import keys_with_results
from headwater.controller.context import Context
from headwater.controller.runtime import metrics
from headwater.controller.runtime.cache import Key, resource_of
from headwater.controller.runtime.watches import enqueue_members
from headwater.kube import KubeError
from headwater.resources.kinds import KINDS

log = logging.getLogger(__name__)

_HOLD_THRESHOLD = 20
"""A sweep of at most this many objects is never held back."""


class GarbageCollector:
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
