"""The catalog as workers use it: from threads, with the writes of many workers in one transaction."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from headwater.catalog.database import Database
from headwater.catalog.epochs import Fence
from headwater.catalog.write import Write, Written, replace_declarations
from headwater.model.errors import LeadershipLostError, UnavailableError

P = ParamSpec("P")
T = TypeVar("T")

_LARGEST_BATCH = 1000
"""In assets and edges. Past it the lock is let go, so that other clusters and the API get their turn."""

_Pending = tuple[Write, asyncio.Future[Written]]


class AsyncCatalog:
    def __init__(self, database: Database, fence: Fence | None = None) -> None:
        self._database = database
        self._fence = fence
        self._pending: asyncio.Queue[_Pending] = asyncio.Queue()

    async def open(self) -> None:
        await asyncio.to_thread(self._database.open)

    async def read(self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await _in_thread(self._database.reading(), lambda connection: query(connection, *args, **kwargs))

    async def change(self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await _in_thread(self._fenced_writing(), lambda connection: change(connection, *args, **kwargs))

    async def write(self, write: Write) -> Written:
        """Returns once the write is committed."""
        committed: asyncio.Future[Written] = asyncio.get_running_loop().create_future()
        self._pending.put_nowait((write, committed))
        return await committed

    async def commit_forever(self) -> None:
        """Whatever gathers during one transaction goes into the next, so a lone write never waits."""
        while True:
            batch = [await self._pending.get()]
            size = _size(batch[0][0])
            while size < _LARGEST_BATCH and not self._pending.empty():
                batch.append(self._pending.get_nowait())
                size += _size(batch[-1][0])
            await self._commit(batch)

    @contextlib.contextmanager
    def _fenced_writing(self) -> Iterator[Connection]:
        with self._database.writing() as connection:
            if self._fence:
                self._fence.check(connection)
            yield connection

    async def _commit(self, batch: list[_Pending]) -> None:
        try:
            results = await self.change(replace_declarations, [write for write, _ in batch])
        except LeadershipLostError:
            raise
        except Exception as error:
            for pending in batch:
                if len(batch) > 1 and not isinstance(error, UnavailableError):
                    await self._commit([pending])  # One bad write must not fail the others.
                elif not pending[1].done():
                    pending[1].set_exception(error)
            return
        for (_, committed), result in zip(batch, results, strict=True):
            if not committed.done():
                committed.set_result(result)


def _size(write: Write) -> int:
    return len(write.declaration.assets) + len(write.declaration.edges) if write.declaration else 1


async def _in_thread(transaction: AbstractContextManager[Connection], work: Callable[[Connection], T]) -> T:
    def run() -> T:
        with transaction as connection:
            return work(connection)

    return await asyncio.to_thread(run)
