"""The catalog for async code: queries run in threads, and the writes of many workers share a transaction."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, exc

from headwater.catalog.db.engine import Database, cause_of
from headwater.catalog.db.group_commit import GroupWriter
from headwater.catalog.state.operator import Fence
from headwater.catalog.write.replace import Write, WriteResult, replace_declarations
from headwater.model.errors import RefusedError

P = ParamSpec("P")
T = TypeVar("T")

_COLUMNS_LIKE_AN_ASSET = 5


class AsyncCatalog:
    def __init__(self, database: Database, fence: Fence | None = None) -> None:
        self._database = database
        self._fence = fence
        self._writes = GroupWriter(database, self._replace, _size)
        self._updates = ThreadPoolExecutor(4)  # They may wait for a lock, and must not take the readers' threads.

    async def open(self) -> None:
        await asyncio.to_thread(self._database.open)

    async def read(self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        def run() -> T:
            with self._database.reading() as connection:
                return query(connection, *args, **kwargs)

        return await asyncio.to_thread(run)

    async def update(self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Change something other than a declaration, in a transaction of its own."""

        def work(connection: Connection) -> T:
            return change(self._fenced(connection), *args, **kwargs)

        return await asyncio.wrap_future(self._updates.submit(self._database.write, work))

    async def write(self, write: Write) -> WriteResult:
        """Replace a declaration, through `replace_declarations`. Return once that is committed."""
        try:
            return await self._writes.submit(write)
        except exc.DBAPIError as error:  # Any that is not the fault of this write has become another error.
            raise RefusedError(f"The catalog's database refused to store this: {cause_of(error)}") from None

    def _fenced(self, connection: Connection) -> Connection:
        if self._fence:
            self._fence.check(connection)
        return connection

    def _replace(self, connection: Connection, writes: list[Write]) -> list[WriteResult]:
        return replace_declarations(self._fenced(connection), writes)


def _size(write: Write) -> int:
    if write.declaration is None:
        return 1
    assets, edges = write.declaration.assets, write.declaration.edges
    columns = sum(len(asset.schema_.columns) for asset in assets if asset.schema_)
    columns += sum(len(edge.columns) for edge in edges)
    return max(1, len(assets) + len(edges) + columns // _COLUMNS_LIKE_AN_ASSET)
