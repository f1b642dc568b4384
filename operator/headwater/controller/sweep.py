"""Finds objects that were deleted while no watch saw it. This is what lets the operator do without finalizers."""

import logging
import time
from collections.abc import Iterable
from http import HTTPStatus

from headwater.catalog.declarers import find_declarers
from headwater.controller.context import Context
from headwater.controller.objects import Key, resource_of
from headwater.controller.watches import requeue_members
from headwater.kube import KubeError
from headwater.resources.kinds import KINDS

log = logging.getLogger(__name__)

_NEVER_SUSPICIOUS = 20


class Sweeper:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._held_since: float | None = None
        self.held = 0
        """How many declarations the last sweep held back from retracting."""

    async def sweep(self) -> None:
        context, settings = self._context, self._context.settings
        declarers = await context.catalog.read(find_declarers, cluster=settings.cluster, orphaned=False)
        declared = {
            Key.of(declarer)
            for declarer in declarers
            if declarer.kind in KINDS and (not settings.namespaces or declarer.namespace in settings.namespaces)
        }
        cached = {watched.key: watched for watched in context.cache}
        gone = await self._confirmed_gone((declared | cached.keys()) - await self._listed())

        # A watch that had to list again never reports what vanished in between.
        for key in gone & cached.keys():
            if context.cache.get(key) is cached[key]:
                context.cache.drop(key)
                requeue_members(context, key)

        if self._must_hold(len(gone & declared), len(declared)):
            return
        for key in gone & declared:
            if context.cache.get(key) is None:
                context.cache.tombstones.setdefault(key, None)
                context.queue.add(key)

    async def _listed(self) -> set[Key]:
        """Only spares a GET for each object that is plainly there."""
        return {
            Key(kind, item["metadata"]["namespace"], item["metadata"]["name"])
            for kind in KINDS
            for namespace in self._context.settings.namespaces or [None]
            async for item in self._context.kube.list(resource_of(kind), namespace, only_metadata=True)
        }

    async def _confirmed_gone(self, keys: Iterable[Key]) -> set[Key]:
        gone = set()
        for key in keys:
            try:
                if await self._context.kube.get(resource_of(key.kind), key.namespace, key.name) is None:
                    gone.add(key)
            except KubeError as error:
                if error.status != HTTPStatus.FORBIDDEN:
                    raise
        return gone

    def _must_hold(self, gone: int, declared: int) -> bool:
        """When most objects vanish at once, the cluster is more likely being refilled from Git than emptied."""
        self.held = 0
        if gone <= max(_NEVER_SUSPICIOUS, declared / 2):
            self._held_since = None
            return False
        self._held_since = self._held_since or time.monotonic()
        remaining = self._held_since + self._context.settings.sweep_hold_seconds - time.monotonic()
        if remaining > 0:
            self.held = gone
            log.warning(
                "The sweep is holding back: %d of %d declared objects are gone from the cluster. "
                "They are retracted in %d s unless they come back.",
                *(gone, declared, remaining),
            )
        return remaining > 0
