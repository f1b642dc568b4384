"""Tells the user on standard error that long work is going on."""

import sys
import time
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 3


def with_progress(items: Collection[T], what: str) -> Iterator[T]:
    """Prints a line such as "Reading files: 120 of 800" now and then. Quick work prints nothing."""
    return _reporting(items, what, f" of {len(items)}")


def with_count(items: Iterable[T], what: str) -> Iterator[T]:
    """The same, where the number of items is not known."""
    return _reporting(items, what, "")


def _reporting(items: Iterable[T], what: str, ending: str) -> Iterator[T]:
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            print(f"{what}: {done}{ending}", file=sys.stderr, flush=True)
            last = time.monotonic()
        yield item
