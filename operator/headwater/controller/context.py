import asyncio
from dataclasses import dataclass, field

from headwater.controller.jobs.slots import Slots
from headwater.controller.runtime.cache import Cache
from headwater.controller.runtime.events import Events
from headwater.controller.runtime.store import AsyncCatalog
from headwater.controller.runtime.workqueue import WorkQueue
from headwater.controller.settings import OperatorSettings
from headwater.kube import Kube


@dataclass(frozen=True)
class Context:
    """What the parts of the operator share."""

    settings: OperatorSettings
    places: tuple[str | None, ...]
    """Those of the scope that are watched."""
    kube: Kube
    catalog: AsyncCatalog
    events: Events
    queue: WorkQueue
    slots: Slots
    cache: Cache = field(default_factory=Cache)
    resync_wanted: asyncio.Event = field(default_factory=asyncio.Event)
    statuses_changed: asyncio.Event = field(default_factory=asyncio.Event)

    def requeue_all(self) -> None:
        self.statuses_changed.set()
        for key in [*(watched.key for watched in self.cache), *self.cache.tombstones]:
            self.queue.add(key)
