"""Kubernetes Events. They are best effort, and posted one at a time behind all other work: status is the record."""

import asyncio
import contextlib
import logging
from collections.abc import Sized

from headwater.controller.runtime.cache import CachedObject
from headwater.controller.runtime.conditions import Reason, timestamp
from headwater.kube import EVENTS, Kube, KubeError, Object

log = logging.getLogger(__name__)

_MAX_BACKLOG = 1000
_PAUSE_WHILE_BUSY_SECONDS = 1
_NORMAL_REASONS = (Reason.SYNCED, Reason.CHECKED, Reason.QUEUED, Reason.RUNNING, Reason.SUSPENDED)


class EventRecorder:
    def __init__(self, kube: Kube, work_queue: Sized) -> None:
        self._kube = kube
        self._work_queue = work_queue
        self._backlog: asyncio.Queue[Object] = asyncio.Queue(_MAX_BACKLOG)

    def record(self, obj: CachedObject, reason: str, message: str) -> None:
        namespace, now = obj.key.namespace, timestamp()
        event = {
            "metadata": {"generateName": obj.key.name[:50].rstrip(".-") + "-", "namespace": namespace},
            "involvedObject": obj.reference | {"namespace": namespace},
            "type": "Normal" if reason in _NORMAL_REASONS else "Warning",
            "reason": reason,
            "message": message,
            "source": {"component": "headwater"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with contextlib.suppress(asyncio.QueueFull):
            self._backlog.put_nowait(event)

    async def run(self) -> None:
        while True:
            event = await self._backlog.get()
            if len(self._work_queue):
                await asyncio.sleep(_PAUSE_WHILE_BUSY_SECONDS)
            try:
                await self._kube.create(EVENTS, event)
            except KubeError as error:
                log.warning("An Event was not posted: %s", error)
