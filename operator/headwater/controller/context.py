"""The clients and the state that all parts of the operator share."""

import asyncio
from dataclasses import dataclass, field
from http import HTTPStatus
from weakref import WeakValueDictionary

from headwater.controller.jobs.slots import Slots
from headwater.controller.runtime.cache import Body, Cache, CachedObject, Key, Tombstone, resource_of
from headwater.controller.runtime.events import EventRecorder
from headwater.controller.runtime.holds import Holds
from headwater.controller.runtime.lifetimes import Lifetimes
from headwater.controller.runtime.outages import Outage
from headwater.controller.runtime.store import AsyncCatalog
from headwater.controller.runtime.watchable import Watchable
from headwater.controller.runtime.workqueue import NotYetError, WorkQueue
from headwater.controller.settings import OperatorSettings
from headwater.kube import Kube, KubeError
from headwater.kube.decoding import decode


@dataclass(frozen=True)
class Context:
    settings: OperatorSettings
    watchable: Watchable
    lifetimes: Lifetimes
    kube: Kube
    catalog: AsyncCatalog
    events: EventRecorder
    queue: WorkQueue
    slots: Slots
    cache: Cache = field(default_factory=Cache)
    holds: Holds = field(default_factory=Holds)
    outage: Outage = field(default_factory=Outage)
    patch_turns: WeakValueDictionary[str, asyncio.Semaphore] = field(default_factory=WeakValueDictionary)
    """A namespace's status patches wait here, and not in front of all other requests."""
    sweep_requested: asyncio.Event = field(default_factory=asyncio.Event)
    resync_requested: asyncio.Event = field(default_factory=asyncio.Event)
    statuses_changed: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def cluster(self) -> str:
        return self.settings.scope.cluster

    async def spec_of(self, obj: CachedObject) -> bytes:
        """As JSON. One that is too large for the cache is fetched, and must be the one that the watch saw."""
        if obj.spec_json is not None:
            return obj.spec_json
        try:
            text = await self.kube.send("GET", resource_of(obj.key.kind).path(obj.key.namespace, obj.key.name))
        except KubeError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                raise NotYetError from None
            raise
        body = decode(text, Body)
        if (body.metadata.uid, body.metadata.generation) != (obj.uid, obj.generation):
            raise NotYetError
        return bytes(body.spec)

    def bury(self, key: Key) -> None:
        """Have the declaration of an object released that is known to be gone, though no watch said so."""
        if self.cache.get(key) is None:
            self.cache.tombstones.setdefault(key, Tombstone())
            self.queue.add(key)
