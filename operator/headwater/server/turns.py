"""Admission: a request that may be heavy or may wait says what memory it needs, and waits until that much is free.

Small requests have memory set aside, so they pass large ones. None of them uses the threads of plain reads.
"""

import contextlib
import ctypes
import gc
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus
from typing import Literal, TypeVar

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from headwater.server.costs import JsonCost
from headwater.server.room import Room
from headwater.server.spool import Spool

T = TypeVar("T")
Lane = Literal["long read", "drawn file", "drawn page", "readiness"]

MIB = 1024 * 1024
DEFAULT_MEMORY = 1024 * MIB
BODY = "its body"

_SET_ASIDE = 224 * MIB  # For the program itself, plain reads and Graphviz.
_FOR_SMALL = 96 * MIB
_LARGEST_SMALL = 16 * MIB
_PER_REQUEST = 64 * 1024  # A thread, and what FastAPI keeps.
_DISK = 2048 * MIB
# Together they leave some of the readers' connections, and of the processor, to plain reads.
_LANES: dict[Lane, int] = {"long read": 3, "drawn file": 2, "drawn page": 3, "readiness": 4}


class Capacity:
    """What the requests to one process share, on all of its ports."""

    def __init__(self, memory: int = DEFAULT_MEMORY) -> None:
        self.small = Room(_FOR_SMALL, share=_FOR_SMALL // 2)
        self.large = Room(max(memory - _SET_ASIDE - _FOR_SMALL, _FOR_SMALL))
        self.disk = Room(_DISK)
        self.lanes = {lane: Room(size) for lane, size in _LANES.items()}

    def room_for(self, amount: int) -> Room:
        return self.small if amount <= _LARGEST_SMALL else self.large


class NeedsMoreError(Exception):
    """The work must let go of all that it has built, and start again in a later turn."""


class Turn:
    """One request's body, and its claim to memory. In the caller's own process there is no capacity, and no limit."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._caller = request.headers.get("authorization", "")
        self._capacity: Capacity | None = None if request.state.settings.in_process else request.state.settings.capacity
        self._cost = JsonCost()
        self._needs: dict[str, int] = {}
        self._held = 0
        self.body = self.new_spool()

    @property
    def is_limited(self) -> bool:
        return self._capacity is not None

    @property
    def body_cost(self) -> int:
        return self._cost.kept

    def new_spool(self) -> Spool:
        return Spool(self._capacity.disk if self._capacity else None)

    def receive(self, chunk: bytes) -> None:
        self.body.write(chunk)
        if self._capacity:
            self._cost.add(chunk)
            self.check(BODY, self._cost.peak)

    def note_parsed(self, saved: int) -> None:
        """The text is gone, and equal records have `saved` memory. That is now there for the work."""
        self.check(BODY, self._cost.kept - saved)

    def check(self, purpose: str, amount: int) -> None:
        """Notes a need that is still growing, and refuses the request as soon as no turn could meet it."""
        self._needs[purpose] = amount
        if self._capacity and self._needed > self._capacity.large.size:
            raise HTTPException(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"The request needs more than the {self._capacity.large.size // MIB:,} MiB of memory that the server "
                f"has for one, above all for {max(self._needs, key=self._needs.__getitem__)}. Make it smaller, or give "
                "the server more memory.",
            )

    def reserve(self, purpose: str, amount: int) -> None:
        """Claims more memory, before anything is stored. A later claim for the same purpose replaces this one.

        It never waits, since two that each held a part could wait for each other.
        """
        self.check(purpose, amount)
        if self._capacity is None or (needed := self._needed) <= self._held:
            return
        old, new = self._capacity.room_for(self._held), self._capacity.room_for(needed)
        if not new.try_take(needed - self._held if new is old else needed, self._caller):
            raise NeedsMoreError
        if new is not old:
            old.give_back(self._held, self._caller)
        self._held = needed

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Waits for the turn, and for another whenever the work asks for more than is free."""
        while True:
            with contextlib.suppress(NeedsMoreError):
                async with self.taken():
                    return await work()

    @contextlib.asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        if self._capacity is None:
            yield
            return
        if self._needs or self._request.method != "GET":  # A read waits for no memory until it has asked for some.
            self._held = max(self._needed, self._cost.peak)
            await self._capacity.room_for(self._held).take(self._held, self._caller)
        try:
            if self._held > _LARGEST_SMALL and await self._request.is_disconnected():
                raise ClientDisconnect
            yield
        finally:
            if self._held > _LARGEST_SMALL:
                # A moment later, when the answer or the error has let go of what the work built.
                threading.Timer(0.02, _give_back, (self._capacity.large, self._held, self._caller)).start()
            else:
                self._capacity.small.give_back(self._held, self._caller)

    def lane(self, lane: Lane | None) -> contextlib.AbstractAsyncContextManager[None]:
        return self._capacity.lanes[lane].place() if self._capacity and lane else contextlib.nullcontext()

    @property
    def _needed(self) -> int:
        return _PER_REQUEST + sum(self._needs.values())


async def in_thread(work: Callable[[], T]) -> T:
    """Never waits for a thread, so work that waits for a lock holds up no other. Turns bound how much there is."""
    return await anyio.to_thread.run_sync(work, limiter=anyio.CapacityLimiter(1))


def _give_back(room: Room, amount: int, caller: str) -> None:
    """glibc keeps what a thread has freed for that thread, and the next large request may run in another."""
    gc.collect()
    if trim := getattr(ctypes.pythonapi, "malloc_trim", None):
        trim(0)
    room.give_back(amount, caller)
