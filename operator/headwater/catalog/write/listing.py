"""Which of the jobs that say the same of a subject its document lists. `catalog/alike_jobs.py` says why."""

import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from headwater.catalog.alike_jobs import LISTED
from headwater.model.base import digest
from headwater.model.declarer import OPENLINEAGE
from headwater.model.entries import AssetEntry, Entry
from headwater.model.statement import Statement, Subject


class Place(NamedTuple):
    """A statement's, as its row has it."""

    likeness: str | None = None
    unlisted: bool = False


def places(subject: Subject, stated: Iterable[tuple[Statement[Any], str]]) -> Iterator[tuple[str, Place]]:
    """For each job among these statements and their texts. The first by name and the oldest must be among them."""
    groups = defaultdict(list)
    for statement, text in stated:
        if statement.declarer.kind == OPENLINEAGE:
            groups[statement.declarer.workspace, text].append((statement.arrival, statement.declarer.key))
    for (workspace, text), jobs in groups.items():
        likeness = digest([subject.key, workspace, text])[:32] if len(jobs) >= LISTED else None
        listed = {*sorted(key for _, key in jobs)[:LISTED], min(jobs)[1]}
        yield from ((key, Place(likeness, key not in listed)) for _, key in jobs)


def without_jobs(entry: Entry, keys: Collection[str]) -> Entry:
    fields: dict[str, Any] = {"declarers": [one for one in entry.declarers if one.name not in keys]}
    if isinstance(entry, AssetEntry):
        fields["drift"] = [one for one in entry.drift if one.declarer not in keys]
    return entry.model_copy(update=fields)


class WaitingList:
    """Unlisted jobs of one likeness, in the two orders in which they move up when a listed one goes."""

    def __init__(self) -> None:
        self._by_name: list[str] = []
        self._by_age: list[tuple[int, str]] = []

    def add(self, key: str, arrival: int) -> None:
        bisect.insort(self._by_name, key)
        bisect.insort(self._by_age, (arrival, key))

    def remove(self, key: str, arrival: int) -> None:
        del self._by_name[bisect.bisect_left(self._by_name, key)]
        del self._by_age[bisect.bisect_left(self._by_age, (arrival, key))]

    def next_in_line(self) -> set[str]:
        return {*self._by_name[:1], *(key for _, key in self._by_age[:1])}
