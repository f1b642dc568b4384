"""The keys that wait to be reconciled."""

import asyncio
import random
from collections import Counter, deque
from collections.abc import Collection

from headwater.controller.runtime.cache import Key

_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 300


class WorkQueue:
    """Holds a key once, gives it to one worker at a time, and lets namespaces take turns."""

    def __init__(self) -> None:
        self._lanes: dict[str, deque[Key]] = {}
        self._available = asyncio.Semaphore(0)
        self._wanted: set[Key] = set()
        self._taken: dict[Key, asyncio.Event | None] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: Counter[Key] = Counter()
        self._awaited: dict[Key, asyncio.Event] = {}

    def __len__(self) -> int:
        return len(self._wanted)

    def add(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._taken:
                self._line_up(key)

    async def work_off(self, keys: Collection[Key]) -> None:
        """Add the keys, and return when each has had a turn that began after that."""
        turns = [self._awaited.setdefault(key, asyncio.Event()) for key in keys]
        for key in keys:
            self.add(key)
        for turn in turns:
            await turn.wait()

    async def take(self) -> Key:
        await self._available.acquire()
        namespace = next(iter(self._lanes))
        lane = self._lanes.pop(namespace)
        key = lane.popleft()
        if lane:
            self._lanes[namespace] = lane
        self._wanted.remove(key)
        self._taken[key] = self._awaited.pop(key, None)
        return key

    def finish(self, key: Key, *, again_in: float | None = None) -> None:
        self._failures.pop(key, None)
        self._release(key, again_in)

    def retry(self, key: Key) -> None:
        """Finish, and come back later each time that it happens in a row."""
        delay = backoff(self._failures[key], first=_FIRST_RETRY_SECONDS)
        self._failures[key] += 1
        self._release(key, delay * random.uniform(0.8, 1))

    def _release(self, key: Key, again_in: float | None) -> None:
        if awaited := self._taken.pop(key):
            awaited.set()
        if key in self._wanted:
            self._line_up(key)
        elif again_in is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(again_in, self.add, key)

    def _line_up(self, key: Key) -> None:
        self._lanes.setdefault(key.namespace, deque()).append(key)
        self._available.release()


def backoff(failures: int, *, first: float) -> float:
    return min(first * 2.0 ** min(failures, 20), _LONGEST_RETRY_SECONDS)
