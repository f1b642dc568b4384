"""The locks that let writers work side by side on PostgreSQL. Each is held until its transaction ends.

A writer finds out what it needs as it goes. It waits only for a lock of a higher level than all that it holds, so no
two can wait for each other. If any other lock is busy, it starts over and takes all that it has needed, in order.
"""

import enum
import math
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import Connection

from headwater.model.errors import CatalogUnavailableError


class CatalogBusyError(CatalogUnavailableError):
    def __init__(self) -> None:
        super().__init__("The catalog is busy: another write holds what this one needs. Try again.")


class Level(enum.IntEnum):
    CATALOG = 0
    """Every writer shares it. One that changes aliases, which can move anything, has it alone."""
    EPOCH = 1
    DECLARER = 2
    SUBJECT = 3
    RULES = 4
    """Of the Source at a prefix."""
    TABLES = 5
    """Which ones a database is known to have."""
    DRIFT = 6
    """Of a manifest."""
    COMMIT = 7


_OPTION = "headwater_locks"
_CATALOG_LOCK = int.from_bytes(b"headwatr")
_ADVISORY_CLASS = int.from_bytes(b"hwl\0")
# PostgreSQL has room for only some thousands of advisory locks. So the levels that have a lock for each asset use rows,
# which cannot be shared.
_IN_ROWS = (Level.DECLARER, Level.SUBJECT, Level.DRIFT)
_BY_PREFIX = (Level.RULES, Level.TABLES)
_BUCKETS = 256
# A writer that freezes while it holds locks would stop others, so unless the database has a limit of its own for that,
# it gets one.
_LIMIT_IDLE_TIME = """
    SELECT set_config('idle_in_transaction_session_timeout', '120s', true)
    WHERE current_setting('idle_in_transaction_session_timeout') = '0';
"""
# One that works beside others finds its rows by key, but the planner would read a whole table of thousands for a few,
# or one that it takes for empty. Where there is no other way, the penalty for that would set off the JIT compiler.
_USE_INDEXES = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off;"

_Wanted = dict[int, bool]
"""Whether each lock of a level is exclusive, by its number."""


class Locks:
    """Those of one write, through all its attempts."""

    def __init__(self, *, alone: bool = False) -> None:
        self._needed: dict[Level, _Wanted] = defaultdict(dict, {Level.CATALOG: {0: alone}})
        self._held: dict[Level, _Wanted] = {}
        self._patience: float | None = None
        self._started = 0.0

    def begin(self, connection: Connection, patience: float | None) -> None:
        """Start an attempt, which waits for a lock for so many seconds, or without end."""
        connection.execution_options(**{_OPTION: self})
        self._patience, self._started = patience, time.monotonic()
        catalog = self._needed[Level.CATALOG]
        settings = _LIMIT_IDLE_TIME + ("" if catalog[0] else _USE_INDEXES)
        seconds = math.inf if patience is None else patience
        _run_within(connection, f"{settings} SELECT pg_{_advisory_call(Level.CATALOG, 0, catalog[0])}", seconds)
        self._held = {Level.CATALOG: dict(catalog)}
        for level, wanted in sorted(self._needed.items()):
            self.take(connection, level, wanted)

    def take(self, connection: Connection, level: Level, wanted: _Wanted) -> None:
        if self._held.get(Level.CATALOG) == {0: True}:
            return
        held = self._held.get(level, {})
        new = {number: alone for number, alone in wanted.items() if number not in held or alone > held[number]}
        if not new:
            return
        if level is not Level.COMMIT:
            self._needed[level] |= new
        if self._patience is None or level is Level.COMMIT:
            seconds = math.inf
        elif any(other >= level for other in self._held):
            seconds = 0
        else:  # Starting over would cost what this attempt has taken so far.
            seconds = max(self._patience, time.monotonic() - self._started)
        (_lock_rows if level in _IN_ROWS else _lock_advisory)(connection, level, new, seconds)
        self._held.setdefault(level, {}).update(new)


def lock(connection: Connection, level: Level, names: Iterable[str] = ("",), *, shared: Iterable[str] = ()) -> None:
    """Call it before reading what the locks guard. It does nothing on SQLite, which has one writer at a time."""
    if not (locks := connection.get_execution_options().get(_OPTION)):
        return
    alone, along = ({zlib.crc32(name.encode()) >> 1 for name in own} for own in (names, shared))
    if level in _BY_PREFIX:
        if len(alone) > _BUCKETS:
            lock(connection, Level.CATALOG)
        # Whoever shares very many takes their buckets instead, so whoever has one alone takes its bucket too.
        along = {~(number % _BUCKETS) for number in along} if len(along) > _BUCKETS else along
        alone |= {~(number % _BUCKETS) for number in alone}
    locks.take(connection, level, dict.fromkeys(along, False) | dict.fromkeys(alone, True))


def _lock_rows(connection: Connection, level: Level, wanted: _Wanted, seconds: float) -> None:
    """Whoever inserts the same id waits until this transaction ends, even though the row is deleted at once."""
    ids = "'{" + ",".join(str(level << 32 | number) for number in sorted(wanted)) + "}'::bigint[]"
    script = f"INSERT INTO write_locks SELECT unnest({ids}); DELETE FROM write_locks WHERE id = ANY({ids})"
    _run_within(connection, script, seconds)


def _lock_advisory(connection: Connection, level: Level, wanted: _Wanted, seconds: float) -> None:
    calls = [_advisory_call(level, number, alone) for number, alone in sorted(wanted.items())]
    if seconds:
        _run_within(connection, "; ".join(f"SELECT pg_{call}" for call in calls), seconds)
    elif not connection.exec_driver_sql("SELECT " + " AND ".join(f"pg_try_{call}" for call in calls)).scalar():
        raise CatalogBusyError


def _advisory_call(level: Level, number: int, alone: bool) -> str:
    key = _CATALOG_LOCK if level is Level.CATALOG else f"{_ADVISORY_CLASS + level}, {number}"
    return f"advisory_xact_lock{'' if alone else '_shared'}({key})"


def _run_within(connection: Connection, script: str, seconds: float) -> None:
    milliseconds = 0 if seconds == math.inf else max(1, round(seconds * 1000))
    connection.exec_driver_sql(f"SET LOCAL lock_timeout = {milliseconds}; {script}; SET LOCAL lock_timeout = 0")
