"""Posts Kubernetes Events, one at a time and behind all other work. They are a courtesy: status is the record."""

import asyncio
import contextlib
import logging
from collections.abc import Sized

from headwater.controller.runtime.cache import Watched
from headwater.controller.runtime.conditions import Reason, timestamp
from headwater.kube import EVENTS, Kube, KubeError, Object

log = logging.getLogger(__name__)

_BACKLOG = 1000
_PAUSE_SECONDS = 0.2
_NORMAL = (Reason.SYNCED, Reason.CHECKED, Reason.QUEUED, Reason.RUNNING, Reason.SUSPENDED)


class Events:
    def __init__(self, kube: Kube, work: Sized) -> None:
        self._kube = kube
        self._work = work
        self._backlog: asyncio.Queue[Object] = asyncio.Queue(_BACKLOG)

    def announce(self, watched: Watched, ready: Object) -> None:
        namespace, now = watched.key.namespace, timestamp()
        event = {
            "metadata": {"generateName": watched.key.name[:50].rstrip(".-") + "-", "namespace": namespace},
            "involvedObject": watched.reference | {"namespace": namespace},
            "type": "Normal" if ready["reason"] in _NORMAL else "Warning",
            "reason": ready["reason"],
            "message": ready["message"],
            "source": {"component": "headwater"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with contextlib.suppress(asyncio.QueueFull):
            self._backlog.put_nowait(event)

    async def post_forever(self) -> None:
        while True:
            event = await self._backlog.get()
            if len(self._work):
                await asyncio.sleep(_PAUSE_SECONDS)
            try:
                await self._kube.create(EVENTS, event)
            except KubeError as error:
                log.warning("An Event was not posted: %s", error)
