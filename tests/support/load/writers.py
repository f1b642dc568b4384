"""Writers on PostgreSQL that overlap, at a chosen point or as they happen to."""

import asyncio
import contextlib
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from sqlalchemy import Engine, event, text

from headwater.catalog.db.locks import CatalogBusyError, Level, lock
from headwater.catalog.state.operator import Fence
from headwater.catalog.write.replace import replace_declarations
from headwater.controller.runtime.store import AsyncCatalog

on_postgres = pytest.mark.parametrize("new_catalog_url", ["postgres"], indirect=True)

_NEVER = 120
"""Seconds after which a test has hung."""
_CONTENTS = [
    *(f"SELECT key, document FROM {table}" for table in ("assets", "edges", "sources")),
    "SELECT key, facets FROM search_index",
    "SELECT name, target, workspace FROM aliases",
    "SELECT declarer, subject, body FROM statements",
    "SELECT declarer, subject, document FROM manifest_drift WHERE document IS NOT NULL",
]


def contents(catalog):
    """What the writes have left, without ids and times."""
    with catalog.database.reading() as connection:
        return [sorted(map(tuple, connection.execute(text(query))), key=str) for query in _CONTENTS]


@contextlib.contextmanager
def uncommitted(catalog, *writes, leader=None):
    """The writes are done, and commit when the block ends."""
    done, may_commit = threading.Event(), threading.Event()

    def work(connection):
        if leader:
            leader.check(connection)
        replace_declarations(connection, writes)
        done.set()
        assert may_commit.wait(_NEVER)

    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(catalog.database.write, work)
        writing.add_done_callback(lambda _: done.set())
        try:
            assert done.wait(_NEVER)
            yield
        finally:
            may_commit.set()
        writing.result()


@contextlib.contextmanager
def before_first_lock(interruption):
    """Runs it once, when a write in this process is about to lock its declarers."""
    pending = [interruption]

    def interrupt(_connection, _cursor, statement, *_):
        if pending and "write_locks" in statement:
            pending.pop()()

    event.listen(Engine, "before_cursor_execute", interrupt)
    try:
        yield
    finally:
        event.remove(Engine, "before_cursor_execute", interrupt)
    assert not pending


@contextlib.contextmanager
def long_kept_waiting(catalog, monkeypatch, held, writes):
    """To these writes it seems that they have waited for hours. They commit when the block ends."""
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() * 1e6, sleep=lambda _: time.sleep(0.01))
    monkeypatch.setattr("headwater.catalog.db.engine.time", clock)
    refusals = threading.Semaphore(0)
    for engine in catalog.database.engines:
        event.listen(engine, "handle_error", lambda _: refusals.release())

    def wait_to_store(write):
        catalog.database.write(lambda connection: replace_declarations(connection, [write]), wait=math.inf)

    with ThreadPoolExecutor(len(writes)) as threads, uncommitted(catalog, held):
        waiting = threads.map(wait_to_store, writes)
        assert all(refusals.acquire(timeout=_NEVER) for _ in range(3 * len(writes)))
        yield
    list(waiting)


def gets_through(catalog, *writes, leader=None):
    """Whether the writes commit without waiting. If not, nothing of them is stored."""

    def work(connection):
        if leader:
            leader.check(connection)
        replace_declarations(connection, writes)

    try:
        catalog.database.write(work, wait=0)
    except CatalogBusyError:
        return False
    return True


def rows_scanned(catalog, *writes):
    """How many rows the writes read without an index, once the planner knows how small the tables are."""
    count = text("SELECT sum(seq_tup_read) FROM pg_stat_xact_user_tables")

    def work(connection):
        connection.execute(text("ANALYZE assets, edges, statements"))
        before = connection.scalar(count)
        replace_declarations(connection, writes)
        return connection.scalar(count) - before

    return catalog.database.write(work)


def new_leader(name):
    return Fence("prod", name, lambda: True)


def write_at_once(catalog, stories):
    """A thread for each story, which is a list of transactions. Returns all in commit order, and the errors met."""
    order, errors = [], []

    def tell(story):
        for writes in story:

            def work(connection, writes=writes):
                replace_declarations(connection, writes)
                lock(connection, Level.COMMIT)
                order.append(writes)

            catalog.database.write(work)

    for engine in catalog.database.engines:
        event.listen(engine, "handle_error", lambda context: errors.append(type(context.original_exception).__name__))
    with ThreadPoolExecutor(len(stories)) as threads:
        list(threads.map(tell, stories))
    return order, set(errors)


def reconcile_around(catalog, held, blocked, free):
    """Give the operator's store all the writes at once, while `held` is uncommitted until the free ones are done."""

    async def run():
        store = AsyncCatalog(catalog.database)
        with uncommitted(catalog, held):
            waiting = [asyncio.create_task(store.write(write)) for write in blocked]
            await asyncio.wait_for(asyncio.gather(*map(store.write, free)), _NEVER)
            assert not any(task.done() for task in waiting)
        await asyncio.wait_for(asyncio.gather(*waiting), _NEVER)

    asyncio.run(run())
