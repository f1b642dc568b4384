"""Connections and transactions on PostgreSQL and SQLite."""

import contextlib
import os
import random
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import sqlalchemy
from sqlalchemy import URL, Connection, Engine, exc

from headwater.catalog.db import commits, migrations
from headwater.catalog.db.locks import CatalogBusyError, Locks
from headwater.model.errors import CatalogUnavailableError, UsageError
from headwater.model.redaction import redact
from headwater.model.uri import is_loopback

T = TypeVar("T")

MAX_WAIT_SECONDS = 300
_PATIENCE_SECONDS = 0.1
_PATIENT_WRITERS = 5
_LOCK_NOT_AVAILABLE, _DEADLOCK_DETECTED, _READ_ONLY = "55P03", "40P01", "25006"
_FAULTS_OF_ONE_WRITE = ("54", "P0")  # It is past one of PostgreSQL's limits, or a trigger has refused it.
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
    """One catalog. Readers see a snapshot and never wait. On PostgreSQL, writers wait only for those in their way."""

    def __init__(self, url: str) -> None:
        self.url = _parse_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.file = Path(str(self.url.database)).expanduser().absolute() if self.is_sqlite else None
        # Each has its own connections, so that no number of writers keeps a reader waiting, nor readers a lookup.
        self.engines = self._readers, self._writers, self._lookups = [
            _sqlite_engine(self.url, self.file, size) if self.file else _postgres_engine(self.url, size, isolation)
            # A writer's query must see what was committed while it waited for the lock before it.
            for size, isolation in ((10, "REPEATABLE READ"), (10, "READ COMMITTED"), (2, "AUTOCOMMIT"))
        ]
        self._patient = threading.Semaphore(_PATIENT_WRITERS)

    def open(self) -> None:
        """Bring the tables up to date. Calling it again also recovers from a file or schema that was removed."""
        self.close()
        with self.reading() as connection:
            if migrations.is_current(connection):
                return
        with self._locked(Locks(alone=True)) as connection:
            migrations.make_current(connection)
            connection.commit()

    def is_ready(self) -> bool:
        return self.look_up(migrations.is_current)

    def look_up(self, query: Callable[[Connection], T]) -> T:
        """For a quick query that needs no snapshot."""
        with self._connect(self._lookups) as connection:
            return _first(connection, query)

    def migrate(self, revision: str = "head") -> None:
        with self._locked(Locks(alone=True)) as connection:
            migrations.upgrade(connection, revision)
            connection.commit()

    def close(self) -> None:
        for engine in self.engines:
            engine.dispose()

    @contextlib.contextmanager
    def reading(self) -> Iterator[Connection]:
        """One snapshot, so that an answer made of several queries never shows half a write."""
        with self._connect(self._readers) as connection:
            begin = "BEGIN" if self.is_sqlite else "SET TRANSACTION READ ONLY"
            _first(connection, lambda _: connection.exec_driver_sql(begin))
            yield connection

    def write(self, work: Callable[[Connection], T], *, commit: bool = True, wait: float = MAX_WAIT_SECONDS) -> T:
        """Do the work in one transaction, beside other writers.

        If a lock is busy, the work starts over, for up to `wait` seconds. It holds nothing between two attempts.
        """
        locks, start, waited = Locks(), time.monotonic(), 0.0
        while True:
            try:
                with (
                    self._patience(waited) as patience,
                    self._transaction(locks, min(wait, patience), commit=commit) as connection,
                ):
                    return work(connection)
            except CatalogBusyError:
                if (waited := time.monotonic() - start) >= wait:
                    raise
                time.sleep(random.uniform(0, min(waited / 4, 1)))

    def writing(self, *, commit: bool = True) -> contextlib.AbstractContextManager[Connection]:
        """A transaction that has the catalog to itself. All other writers wait."""
        return self._transaction(Locks(alone=True), None, commit=commit)

    @contextlib.contextmanager
    def _patience(self, waited: float) -> Iterator[float]:
        """How long an attempt waits for a lock. It grows, so that shorter writes cannot keep one out for ever.

        But waiting takes a connection. So of those that have been refused, only a few wait, and the rest just try.
        """
        if not waited:
            yield _PATIENCE_SECONDS
        elif not self._patient.acquire(blocking=False):
            yield 0
        else:
            try:
                yield max(_PATIENCE_SECONDS, waited / 10)
            finally:
                self._patient.release()

    @contextlib.contextmanager
    def _transaction(self, locks: Locks, patience: float | None, *, commit: bool) -> Iterator[Connection]:
        with self._locked(locks, patience) as connection:
            migrations.stored_format(connection)  # Another cluster may have been upgraded since we started.
            yield connection
            if commit:
                commits.commit(connection)

    @contextlib.contextmanager
    def _locked(self, locks: Locks, patience: float | None = None) -> Iterator[Connection]:
        with self._connect(self._writers) as connection:
            if self.is_sqlite:
                _first(connection, lambda _: connection.exec_driver_sql("BEGIN IMMEDIATE"))
            else:
                _first(connection, lambda _: locks.begin(connection, patience))
            yield connection

    @contextlib.contextmanager
    def _connect(self, engine: Engine) -> Iterator[Connection]:
        try:
            with engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError, OSError) as error:
            code = getattr(getattr(error, "orig", None), "pgcode", None) or ""
            if isinstance(error, exc.DataError | exc.IntegrityError) or code.startswith(_FAULTS_OF_ONE_WRITE):
                raise
            if code in (_LOCK_NOT_AVAILABLE, _DEADLOCK_DETECTED):
                raise CatalogBusyError from None
            if code == _READ_ONLY:
                self.close()  # After a failover, the pooled connections would stay with the standby.
            raise CatalogUnavailableError(f"The catalog is unavailable: {cause_of(error)}") from None


def cause_of(error: Exception) -> str:
    """The first line of the database's message, masked. The others may quote a row."""
    cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
    return _WANTS_PASSWORD if f'"{_PASSWORD_STAYS}"' in cause else redact(cause)


def _first(connection: Connection, query: Callable[[Connection], T]) -> T:
    """The server may have closed a connection while it lay in the pool. Only the first query can be repeated."""
    try:
        return query(connection)
    except exc.DBAPIError as error:
        if not error.connection_invalidated:
            raise
    connection.rollback()
    return query(connection)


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


def _postgres_engine(url: URL, connections: int, isolation: str) -> Engine:
    guard = {} if _may_send_password(url) else {"require_auth": _PASSWORD_STAYS}
    return sqlalchemy.create_engine(
        url.set(query=_POSTGRES_DEFAULTS | guard | dict(url.query)),
        executemany_mode="values_plus_batch",
        hide_parameters=True,
        isolation_level=isolation,
        # One past the pool's size would be closed after each use, and opening one costs more than most requests.
        pool_size=connections,
        max_overflow=0,
    )


def _sqlite_engine(url: URL, path: Path, connections: int) -> Engine:
    def connect() -> sqlite3.Connection:
        path.parent.mkdir(parents=True, exist_ok=True)
        # The driver must not begin transactions by itself: `reading` and `writing` say which kind they need.
        connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA journal_mode = WAL")
        return connection

    return sqlalchemy.create_engine(url, creator=connect, hide_parameters=True, pool_size=connections)
