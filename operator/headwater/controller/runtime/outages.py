"""Notices when the catalog takes writes again, so that no object waits out its backoff.

Only a real write can tell, since a database that is read-only or full answers every query. So the objects whose writes
have failed take turns at trying.
"""

import asyncio

from headwater.controller.runtime.cache import Key
from headwater.controller.runtime.workqueue import WorkQueue

_PROBE_SECONDS = 1


class Outage:
    def __init__(self) -> None:
        self._waiting: dict[Key, None] = {}
        """The objects whose last reconcile found the catalog unavailable. The one that tried last comes last."""
        self._has_ended = False

    def record(self, key: Key, *, failed: bool) -> None:
        if key in self._waiting:
            del self._waiting[key]
            self._has_ended |= not failed
        if failed:
            self._waiting[key] = None

    async def probe(self, queue: WorkQueue) -> None:
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            if self._has_ended:
                keys, self._waiting, self._has_ended = self._waiting, {}, False
                for key in keys:
                    queue.add(key)
            elif self._waiting:
                key = next(iter(self._waiting))
                self.record(key, failed=True)  # Another has the next turn, even if this one has to wait for a worker.
                queue.add(key)
