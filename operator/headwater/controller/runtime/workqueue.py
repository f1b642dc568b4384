"""The work queue: holds a key once, gives it to one worker at a time, and lets namespaces take turns."""

import asyncio
import contextlib
import random
from collections import Counter, deque
from collections.abc import Callable, Collection

from headwater.controller.runtime.cache import Key, Lane

_FIRST_RETRY_SECONDS = 0.5
_MAX_RETRY_SECONDS = 300
_MAX_GATHER_SECONDS = 0.5


class NotYetError(Exception):
    """The reconcile has to wait for another object's, or for a watch, and has nothing to report meanwhile."""


class _Line:
    """The keys of one lane."""

    def __init__(self, workers: int) -> None:
        self._by_namespace: dict[str, deque[Key]] = {}
        self._available = asyncio.Semaphore(0)
        self._length = 0
        self._crew = workers // 3
        self._gathered = 0
        self._start = asyncio.Event()

    def push(self, key: Key) -> None:
        self._by_namespace.setdefault(key.namespace, deque()).append(key)
        self._length += 1
        self._available.release()

    async def pop(self) -> Key:
        if self._length > self._crew > 1:
            await self._gather()
        await self._available.acquire()
        self._length -= 1
        namespace = next(iter(self._by_namespace))
        keys = self._by_namespace.pop(namespace)
        key = keys.popleft()
        if keys:
            self._by_namespace[namespace] = keys  # The namespace goes to the back.
        return key

    async def _gather(self) -> None:
        """Workers become free one by one. If they started on a backlog so, each would pay for its own transaction."""
        start = self._start
        self._gathered += 1
        if self._gathered < self._crew:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_MAX_GATHER_SECONDS):
                    await start.wait()
        if start is self._start:
            start.set()
            self._gathered, self._start = 0, asyncio.Event()


class WorkQueue:
    def __init__(self, lane_of: Callable[[Key], Lane] = lambda _: Lane.SMALL) -> None:
        self._lane_of = lane_of
        self._lines = {lane: _Line(lane.workers) for lane in Lane}
        self._dirty: set[Key] = set()
        """The keys that need a reconcile. One that a worker has is queued again only when the worker is done."""
        self._waiters: dict[Key, asyncio.Event] = {}
        self._processing: dict[Key, asyncio.Event | None] = {}
        """The keys that workers have, each with the event of whoever waits for that reconcile."""
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: Counter[Key] = Counter()

    def __len__(self) -> int:
        return len(self._dirty)

    def add(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._dirty:
            self._dirty.add(key)
            if key not in self._processing:
                self._push(key)

    async def add_and_wait(self, keys: Collection[Key]) -> None:
        """Return when each key has had a reconcile that began after this call."""
        waiters = [self._waiters.setdefault(key, asyncio.Event()) for key in keys]
        for key in keys:
            self.add(key)
        for waiter in waiters:
            await waiter.wait()

    async def get(self, lane: Lane = Lane.SMALL) -> Key:
        """Wait for the next key. The caller must hand it back with `done` or `retry`."""
        while self._lane_of(key := await self._lines[lane].pop()) is not lane:
            self._push(key)  # Its object has grown or shrunk while it waited.
        self._dirty.remove(key)
        self._processing[key] = self._waiters.pop(key, None)
        return key

    def done(self, key: Key, *, requeue_after: float | None = None) -> None:
        self._failures.pop(key, None)
        self._release(key, requeue_after)

    def retry(self, key: Key) -> None:
        """Requeue the key with exponential backoff and jitter."""
        delay = backoff(self._failures[key], first=_FIRST_RETRY_SECONDS)
        self._failures[key] += 1
        self._release(key, delay * random.uniform(0.8, 1))

    def _release(self, key: Key, requeue_after: float | None) -> None:
        if waiter := self._processing.pop(key):
            waiter.set()
        if key in self._dirty:
            self._push(key)
        elif requeue_after is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(requeue_after, self.add, key)

    def _push(self, key: Key) -> None:
        self._lines[self._lane_of(key)].push(key)


def backoff(failures: int, *, first: float) -> float:
    """The seconds to wait before a retry: `first`, doubled for each earlier failure, up to a limit."""
    return min(first * 2.0 ** min(failures, 20), _MAX_RETRY_SECONDS)
