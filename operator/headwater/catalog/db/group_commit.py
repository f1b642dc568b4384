"""Group commit, which lets the writes of concurrent callers share a transaction."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from sqlalchemy import Connection

from headwater.catalog.db.engine import MAX_WAIT_SECONDS, Database
from headwater.catalog.db.locks import CatalogBusyError
from headwater.model.errors import LeadershipLostError, UnavailableError

Item = TypeVar("Item")
Result = TypeVar("Result")
_Pending = tuple[Item, asyncio.Future[Result]]

LARGEST_GROUP = 1000
"""Past this size the locks are released, so that other clusters and servers get their turn."""
_WORTH_GATHERING = 32
_LONGEST_GATHERING = 0.05


class GroupCommit(Generic[Item, Result]):
    """The items submitted during one transaction all go into the next, so a lone write never waits."""

    def __init__(
        self, commit: Callable[[list[Item]], list[Result]], size: Callable[[Item], int], *, gathers: bool = False
    ) -> None:
        """`commit` runs in a thread of its own. It stores all of the items or none, and returns a result for each."""
        self._commit = commit
        self._size = size
        self._gathers = gathers
        self._threads = ThreadPoolExecutor()
        # By event loop, since each call of a client in this process brings its own.
        self._queues: dict[asyncio.AbstractEventLoop, tuple[deque[_Pending[Item, Result]], asyncio.Task[None]]] = {}

    async def submit(self, item: Item) -> Result:
        """Returns once the item is committed."""
        loop = asyncio.get_running_loop()
        if loop not in self._queues:
            self._queues[loop] = deque(), loop.create_task(self._commit_all(loop))
        queue, _ = self._queues[loop]
        future: asyncio.Future[Result] = loop.create_future()
        queue.append((item, future))
        return await future

    async def _commit_all(self, loop: asyncio.AbstractEventLoop) -> None:
        queue, _ = self._queues[loop]
        try:
            while group := list(self._next_group(queue)):
                start = time.monotonic()
                await self._commit_group(group)
                if self._gathers:
                    await _gather(queue, len(group) + len(queue), time.monotonic() - start)
        finally:
            del self._queues[loop]

    def _next_group(self, queue: deque[_Pending[Item, Result]]) -> Iterator[_Pending[Item, Result]]:
        size = 0
        while queue and size < LARGEST_GROUP:
            item, future = queue.popleft()
            if not future.cancelled():
                size += self._size(item)
                yield item, future

    async def _commit_group(self, group: list[_Pending[Item, Result]]) -> None:
        try:
            results = await asyncio.wrap_future(self._threads.submit(self._commit, [item for item, _ in group]))
        except Exception as error:
            for item, future in group:
                if len(group) > 1 and not isinstance(error, UnavailableError | LeadershipLostError):
                    await self._commit_group([(item, future)])  # One bad write must not fail the others.
                elif not future.cancelled():
                    future.set_exception(error)
            return
        for (_, future), result in zip(group, results, strict=True):
            if not future.cancelled():
                future.set_result(result)


async def _gather(queue: Sized, callers: int, seconds: float) -> None:
    """Callers that send their next item once they have an answer would split into two groups that take turns.

    Much of a transaction's cost does not depend on its size, so it pays to wait a moment for those just answered.
    """
    deadline = time.monotonic() + min(seconds, _LONGEST_GATHERING)
    while callers > 1 and len(queue) < min(callers, _WORTH_GATHERING) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.001)


class GroupWriter(Generic[Item, Result]):
    """Group commit of writes, in which one that is large, or has to wait for another, does not hold up the rest."""

    def __init__(
        self,
        database: Database,
        work: Callable[[Connection, list[Item]], list[Result]],
        size: Callable[[Item], int],
        *,
        gathers: bool = False,
    ) -> None:
        def lane(seconds: float, size: Callable[[Item], int], *, gathers: bool = False) -> GroupCommit[Item, Result]:
            def commit(items: list[Item]) -> list[Result]:
                return database.write(lambda each: work(each, items), wait=seconds)

            return GroupCommit(commit, size, gathers=gathers)

        self._size = size
        self._for_small = lane(0.5, size, gathers=gathers), lane(0, lambda _: LARGEST_GROUP)
        """Together, and if that has to wait, one by one."""
        self._for_large = (lane(0.5, size),)
        self._waiting = lane(MAX_WAIT_SECONDS, size)

    async def submit(self, item: Item) -> Result:
        """Returns once the item is committed."""
        for lane in self._for_small if self._size(item) < LARGEST_GROUP else self._for_large:
            with contextlib.suppress(CatalogBusyError):
                return await lane.submit(item)
        return await self._waiting.submit(item)
