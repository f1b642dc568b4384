"""Finds objects that were deleted while no watch saw it. This is what lets the operator do without finalizers."""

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
from headwater.controller.runtime.watches import requeue_members
from headwater.kube import KubeError
from headwater.resources.kinds import KINDS

log = logging.getLogger(__name__)

_NEVER_SUSPICIOUS = 20


class Sweeper:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._held_since: float | None = None

    async def sweep(self) -> None:
        context, scope = self._context, self._context.settings.scope
        declarers = await context.catalog.read(find_declarers, cluster=scope.cluster, orphaned=False)
        # A proxy that only checks has a result, and no declaration.
        with_results = await context.catalog.read(keys_with_results, scope.cluster)
        declared = {
            key
            for key in (*map(Key.of, declarers), *(Key.of_parts(*key.split("/")[1:]) for key in with_results))
            if key.kind in KINDS and (not scope.namespaces or key.namespace in scope.namespaces)
        }
        # Listing costs the API server much, and can tell nothing before the first object is stored.
        ours = await self._refresh_cache() if declared or any(context.cache) else set()
        # Another shard's objects are there all the same.
        present = await self._listed(labels="") if scope.selector and declared else ours
        gone = await self._confirmed_gone(declared - present)

        held = self._must_hold(len(gone), len(declared))
        for key in () if held else gone:
            if context.cache.get(key) is None:
                context.cache.tombstones.setdefault(key, None)
                context.queue.add(key)
        metrics.SWEEP_HELD.set(len(gone) if held else 0)
        metrics.LAST_SWEEP.set_to_current_time()

    async def _refresh_cache(self) -> set[Key]:
        """A watch that had to list again never reports what vanished in between. Returns what is there."""
        cache = self._context.cache
        cached = list(cache)
        listed = await self._listed(labels=self._context.settings.scope.selector)
        for watched in cached:
            if watched.key not in listed and cache.get(watched.key) is watched:
                cache.drop(watched.key)
                requeue_members(self._context, watched.key)
        return listed

    async def _listed(self, *, labels: str) -> set[Key]:
        listed = set()
        for kind, namespace in itertools.product(KINDS, self._context.settings.scope.places):
            with _unless_forbidden():
                async for item in self._context.kube.list(
                    resource_of(kind), namespace, labels=labels, only_metadata=True
                ):
                    listed.add(Key(kind, item["metadata"]["namespace"], item["metadata"]["name"]))
        return listed

    async def _confirmed_gone(self, keys: Iterable[Key]) -> set[Key]:
        gone = set()
        for key in keys:
            with _unless_forbidden():
                if await self._context.kube.get(resource_of(key.kind), key.namespace, key.name) is None:
                    gone.add(key)
        return gone

    def _must_hold(self, gone: int, declared: int) -> bool:
        """When most objects vanish at once, the cluster is more likely being refilled from Git than emptied.

        The hold lasts until all are back or its time is up: half of them being back says nothing about the rest.
        """
        if self._held_since is None and gone > max(_NEVER_SUSPICIOUS, declared / 2):
            self._held_since = time.monotonic()
        if self._held_since is None:
            return False
        remaining = self._held_since + self._context.settings.sweep_hold_seconds - time.monotonic()
        if not gone or remaining <= 0:
            self._held_since = None
            return False
        log.warning(
            "The sweep is holding back: %d of %d declared objects are gone from the cluster. "
            "They are retracted in %d s unless they come back.",
            *(gone, declared, remaining),
        )
        return True


@contextlib.contextmanager
def _unless_forbidden() -> Iterator[None]:
    """What we may not see is kept, and does not stop the sweep of the rest."""
    try:
        yield
    except KubeError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        log.warning("The sweep keeps what it may not see: %s", error)
