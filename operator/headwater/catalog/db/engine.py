"""Connections and transactions on PostgreSQL and SQLite, and group commit, which lets writes share a transaction."""

import asyncio
import contextlib
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

import sqlalchemy
from sqlalchemy import URL, Connection, Engine, exc

from headwater.catalog.db import migrations
from headwater.model.errors import CatalogUnavailableError, LeadershipLostError, UnavailableError, UsageError
from headwater.model.redaction import redact
from headwater.model.uri import is_loopback

_WRITE_LOCK = int.from_bytes(b"headwatr")
# A writer that freezes while it holds the lock would stop all others, so unless the database has a limit of its own
# for that, it gets one.
_TAKE_WRITE_LOCK = f"""
    SELECT set_config('idle_in_transaction_session_timeout', '120s', true)
    WHERE current_setting('idle_in_transaction_session_timeout') = '0';
    SELECT pg_advisory_xact_lock({_WRITE_LOCK})
"""
_POSTGRES_DEFAULTS = {
    "application_name": "headwater",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# SCRAM proves that we know the password without sending it. An MD5 hash can be cracked, and is as good as the password.
_PASSWORD_STAYS = "!password,!md5"
_WANTS_PASSWORD = (
    "its server asks for the password itself, which is sent only over verified TLS. Add "
    "sslmode=verify-full&sslrootcert=FILE to the URL, or another sslmode to do without that check, "
    "or have the server use scram-sha-256."
)


class Database:
    """One catalog. Readers see a snapshot and never wait, and writers take turns under one lock."""

    def __init__(self, url: str) -> None:
        parsed = _parse_url(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self.file = Path(str(parsed.database)).expanduser().absolute() if self.is_sqlite else None
        self.engine = _sqlite_engine(parsed, self.file) if self.file else _postgres_engine(parsed)

    def open(self) -> None:
        """Bring the tables up to date. Calling it again also recovers from a file or schema that was removed."""
        self.engine.dispose()
        with self.reading() as connection:
            if migrations.is_current(connection):
                return
        self.migrate()

    def migrate(self, revision: str = "head") -> None:
        with self._locked() as connection:
            migrations.upgrade(connection, revision)
            connection.commit()

    def close(self) -> None:
        self.engine.dispose()

    @contextlib.contextmanager
    def reading(self) -> Iterator[Connection]:
        """One snapshot, so that an answer made of several queries never shows half a write."""
        with self._connect() as connection:
            begin = "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
            connection.exec_driver_sql(begin)
            yield connection

    @contextlib.contextmanager
    def writing(self, *, commit: bool = True) -> Iterator[Connection]:
        """Holds the write lock, so that each write merges the latest statements and history is in commit order."""
        with self._locked() as connection:
            migrations.stored_format(connection)  # Another cluster may have been upgraded since we started.
            yield connection
            if commit:
                connection.commit()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Connection]:
        with self._connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _TAKE_WRITE_LOCK)
            yield connection

    @contextlib.contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.DataError, exc.IntegrityError):
            raise  # The fault of one write, not of the database.
        except (exc.DBAPIError, exc.TimeoutError, OSError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            cause = _WANTS_PASSWORD if f'"{_PASSWORD_STAYS}"' in cause else redact(cause)
            raise CatalogUnavailableError(f"The catalog is unavailable: {cause}") from None


def _parse_url(url: str) -> URL:
    with contextlib.suppress(exc.ArgumentError, ValueError):
        parsed = sqlalchemy.make_url(url)
        # An @ that is left in the host belongs to the password, and the driver would print it.
        if parsed.get_backend_name() in ("postgres", "postgresql") and "@" not in (parsed.host or ""):
            return parsed.set(drivername="postgresql+psycopg2")
        if parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:") and not parsed.host:
            return parsed
    raise UsageError(
        "Name the catalog's database as sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME, "
        "with special characters in the password percent-encoded."
    )


def _may_send_password(url: URL) -> bool:
    """Whether the server is on this machine, or the user has said how to connect to it."""
    _, given = url.get_dialect()().create_connect_args(url)
    names = ("sslmode", "host", "hostaddr", "service")
    settings = {name: given.get(name) or os.environ.get(f"PG{name.upper()}") for name in names}
    if settings["sslmode"] or os.environ.get("PGREQUIREAUTH"):
        return True
    hosts = f"{settings['host'] or ''},{settings['hostaddr'] or ''}".split(",")
    return not settings["service"] and all(map(is_loopback, filter(None, hosts)))  # A service may name any host.


def _postgres_engine(url: URL) -> Engine:
    guard = {} if _may_send_password(url) else {"require_auth": _PASSWORD_STAYS}
    return sqlalchemy.create_engine(
        url.set(query=_POSTGRES_DEFAULTS | guard | dict(url.query)),
        executemany_mode="values_plus_batch",
        hide_parameters=True,
        pool_pre_ping=True,
        # One past the pool's size would be closed after each use, and opening one costs more than most requests.
        pool_size=15,
        max_overflow=0,
    )


def _sqlite_engine(url: URL, path: Path) -> Engine:
    def connect() -> sqlite3.Connection:
        path.parent.mkdir(parents=True, exist_ok=True)
        # The driver must not begin transactions by itself: `reading` and `writing` say which kind they need.
        connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA journal_mode = WAL")
        return connection

    return sqlalchemy.create_engine(url, creator=connect, hide_parameters=True)


Item = TypeVar("Item")
Result = TypeVar("Result")
_Pending = tuple[Item, asyncio.Future[Result]]

LARGEST_GROUP = 1000
"""Past this size the write lock is released, so that other clusters and servers get their turn."""


class GroupCommit(Generic[Item, Result]):
    """The items submitted during one transaction all go into the next, so a lone write never waits."""

    def __init__(self, commit: Callable[[list[Item]], list[Result]], size: Callable[[Item], int]) -> None:
        """`commit` runs in a thread. It stores all of the items or none, and returns a result for each."""
        self._commit = commit
        self._size = size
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
                await self._commit_group(group)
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
            results = await asyncio.to_thread(self._commit, [item for item, _ in group])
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
