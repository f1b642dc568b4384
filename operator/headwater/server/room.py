"""A weighted semaphore, for which a request waits without holding a thread."""

import asyncio
import contextlib
import threading
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import Future


class Room:
    """First come, first served. Any thread or event loop may use it."""

    def __init__(self, size: int, *, share: int | None = None) -> None:
        """One caller may hold `share` at most, so that some is always left for the others."""
        self.size = self._free = size
        self._share = share or size
        self._held: Counter[str] = Counter()
        self._waiting: dict[Future[None], tuple[int, str]] = {}
        self._lock = threading.Lock()

    @contextlib.asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        await self.take(1)
        try:
            yield
        finally:
            self.give_back(1)

    async def take(self, amount: int, caller: str = "") -> None:
        with self._lock:
            if not self._waiting and self._take(amount, caller):
                return
            granted: Future[None] = Future()
            granted.set_running_or_notify_cancel()  # From now on, only the code below can withdraw it.
            self._waiting[granted] = amount, caller
            self._grant()
        try:
            await asyncio.wrap_future(granted)
        except asyncio.CancelledError:
            with self._lock:
                was_waiting = self._waiting.pop(granted, None)
            self.give_back(0 if was_waiting else amount, caller)
            raise

    def try_take(self, amount: int, caller: str = "") -> bool:
        """Never waits, and passes those who do. It is for one who holds some already."""
        with self._lock:
            return self._take(amount, caller)

    def give_back(self, amount: int, caller: str = "") -> None:
        with self._lock:
            self._free += amount
            self._held[caller] -= amount
            if not self._held[caller]:
                del self._held[caller]
            self._grant()

    def _take(self, amount: int, caller: str) -> bool:
        if amount > self._free or self._held[caller] + amount > self._share:
            return False
        self._free -= amount
        self._held[caller] += amount
        return True

    def _grant(self) -> None:
        past_their_share = set()
        for granted, (amount, caller) in list(self._waiting.items()):
            if caller in past_their_share or self._held[caller] + amount > self._share < self.size:
                past_their_share.add(caller)
            elif self._take(amount, caller):
                del self._waiting[granted]
                granted.set_result(None)
            else:
                break
