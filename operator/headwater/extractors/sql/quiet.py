"""Keeps sqlglot's warnings out of the log, since they quote the SQL."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_quiet = ContextVar("is_quiet", default=False)
logging.getLogger("sqlglot").addFilter(lambda _: not _is_quiet.get())


@contextmanager
def quietly() -> Iterator[None]:
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)
