"""Counts what some work costs, in ways that do not depend on the machine."""

import contextlib
import cProfile
from collections import Counter

from sqlalchemy import event

_STEPS_AT_ONCE = 10


@contextlib.contextmanager
def counting_work(catalog):
    """On SQLite: the calls of functions in this thread, and in any the database's steps and the bytes sent to it."""
    counts, used, profile = Counter(), set(), cProfile.Profile()

    def step():
        counts["steps"] += _STEPS_AT_ONCE

    def sending(_connection, cursor, _statement, parameters, *_):
        used.add(cursor.connection)
        cursor.connection.set_progress_handler(step, _STEPS_AT_ONCE)
        counts["bytes"] += len(repr(parameters))

    for engine in catalog.database.engines:
        event.listen(engine, "before_cursor_execute", sending)
    with profile:
        yield counts
    counts["calls"] = sum(entry.callcount for entry in profile.getstats())
    for engine in catalog.database.engines:
        event.remove(engine, "before_cursor_execute", sending)
    for connection in used:
        connection.set_progress_handler(None, 0)
