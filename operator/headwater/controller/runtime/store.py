"""The catalog for async code: queries run in threads, and the writes of many workers share a transaction."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from headwater.catalog.db.engine import Database, GroupCommit
from headwater.catalog.state.operator import Fence
from headwater.catalog.write.replace import Write, WriteResult, replace_declarations

P = ParamSpec("P")
T = TypeVar("T")


class AsyncCatalog:
    def __init__(self, database: Database, fence: Fence | None = None) -> None:
        self._database = database
        self._fence = fence
        self._writes = GroupCommit(self._commit, _size)

    async def open(self) -> None:
        await asyncio.to_thread(self._database.open)

    async def read(self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await _in_thread(self._database.reading(), lambda connection: query(connection, *args, **kwargs))

    async def update(self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Change something other than a declaration, in a transaction of its own."""
        return await _in_thread(self._fenced_writing(), lambda connection: change(connection, *args, **kwargs))

    async def write(self, write: Write) -> WriteResult:
        """Replace a declaration, through `replace_declarations`. Return once that is committed."""
        return await self._writes.submit(write)

    @contextlib.contextmanager
    def _fenced_writing(self) -> Iterator[Connection]:
        with self._database.writing() as connection:
            if self._fence:
                self._fence.check(connection)
            yield connection

    def _commit(self, writes: list[Write]) -> list[WriteResult]:
        with self._fenced_writing() as connection:
            return replace_declarations(connection, writes)


def _size(write: Write) -> int:
    return len(write.declaration.assets) + len(write.declaration.edges) if write.declaration else 1


async def _in_thread(transaction: AbstractContextManager[Connection], work: Callable[[Connection], T]) -> T:
    def run() -> T:
        with transaction as connection:
            return work(connection)

    return await asyncio.to_thread(run)
