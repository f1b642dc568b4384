"""The clients and the state that all parts of the operator share."""

import asyncio
from dataclasses import dataclass, field

from headwater.controller.jobs.slots import Slots
from headwater.controller.runtime.cache import Cache, Key, Tombstone
from headwater.controller.runtime.events import EventRecorder
from headwater.controller.runtime.holds import Holds
from headwater.controller.runtime.lifetimes import Lifetimes
from headwater.controller.runtime.store import AsyncCatalog
from headwater.controller.runtime.watchable import Watchable
from headwater.controller.runtime.workqueue import WorkQueue
from headwater.controller.settings import OperatorSettings
from headwater.kube import Kube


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
    sweep_requested: asyncio.Event = field(default_factory=asyncio.Event)
    resync_requested: asyncio.Event = field(default_factory=asyncio.Event)
    statuses_changed: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def cluster(self) -> str:
        return self.settings.scope.cluster

    def bury(self, key: Key) -> None:
        """Have the declaration of an object released that is known to be gone, though no watch said so."""
        if self.cache.get(key) is None:
            self.cache.tombstones.setdefault(key, Tombstone())
            self.queue.add(key)
