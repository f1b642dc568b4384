"""The clients and the state that all parts of the operator share."""

import asyncio
from dataclasses import dataclass, field

from headwater.controller.jobs.slots import Slots
from headwater.controller.runtime.cache import Cache
from headwater.controller.runtime.events import EventRecorder
from headwater.controller.runtime.store import AsyncCatalog
from headwater.controller.runtime.workqueue import WorkQueue
from headwater.controller.settings import OperatorSettings
from headwater.kube import Kube


@dataclass(frozen=True)
class Context:
    settings: OperatorSettings
    namespaces: tuple[str | None, ...]
    """The scope's namespaces that RBAC lets the operator watch. None is the whole cluster."""
    kube: Kube
    catalog: AsyncCatalog
    events: EventRecorder
    queue: WorkQueue
    slots: Slots
    cache: Cache = field(default_factory=Cache)
    resync_requested: asyncio.Event = field(default_factory=asyncio.Event)
    statuses_changed: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def cluster(self) -> str:
        return self.settings.scope.cluster
