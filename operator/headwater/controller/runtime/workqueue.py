"""The work queue: holds a key once, gives it to one worker at a time, and lets namespaces take turns."""

import asyncio
import random
from collections import Counter, deque
from collections.abc import Collection

from headwater.controller.runtime.cache import Key

_FIRST_RETRY_SECONDS = 0.5
_MAX_RETRY_SECONDS = 300


class WorkQueue:
    def __init__(self) -> None:
        self._by_namespace: dict[str, deque[Key]] = {}
        self._available = asyncio.Semaphore(0)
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

    async def get(self) -> Key:
        """Wait for the next key. The caller must hand it back with `done` or `retry`."""
        await self._available.acquire()
        namespace = next(iter(self._by_namespace))
        keys = self._by_namespace.pop(namespace)
        key = keys.popleft()
        if keys:
            self._by_namespace[namespace] = keys  # The namespace goes to the back.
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
        self._by_namespace.setdefault(key.namespace, deque()).append(key)
        self._available.release()


def backoff(failures: int, *, first: float) -> float:
    """The seconds to wait before a retry: `first`, doubled for each earlier failure, up to a limit."""
    return min(first * 2.0 ** min(failures, 20), _MAX_RETRY_SECONDS)
