"""Cuts the steps of a write into chunks, so that only one chunk's rows are in memory at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select, union_all

from headwater.catalog.db.sql import Lookup
from headwater.catalog.db.tables import assets, edges
from headwater.catalog.write.changes import StoredChange
from headwater.catalog.write.drafts import Draft
from headwater.model.declarer import GitLocation
from headwater.model.statement import Subject

CHUNK_SIZE = 1_000_000
"""In characters of JSON. Parsed, they take some twenty times that."""
_LEAST_SIZE = 500


def _sizes(length: Any) -> Lookup:
    """No edge has the key of an asset."""
    both = union_all(*(select(table.c.key, length(table.c.document)) for table in (assets, edges))).subquery()
    return Lookup(select(both), both.c.key)


_SIZES = {"sqlite": _sizes(func.length), "postgresql": _sizes(func.octet_length)}  # That reads no document.


class Author(NamedTuple):
    """Whom history names."""

    key: str
    workspace: str | None = None
    git: GitLocation = GitLocation()


@dataclass
class Step:
    """Merge these subjects, after replacing a declarer's statements about them if there is a draft."""

    author: Author
    subjects: set[Subject]
    draft: Draft | None = None
    schema_source: str | None = None
    """The asset whose schema they all take, if that is why."""
    changes: list[StoredChange] = field(default_factory=list)


class Piece(NamedTuple):
    step: Step
    subjects: list[Subject]
    is_first: bool
    is_last: bool


def chunks(connection: Connection, steps: Sequence[Step]) -> Iterator[list[Piece]]:
    """Each step's subjects in order, and the steps in theirs."""
    sizes = _expected_sizes(connection, steps)
    chunk, seen, total = list[Piece](), set[Subject](), 0
    for step in steps:
        taken, is_first = list[Subject](), True
        for subject in sorted(step.subjects):
            if subject not in seen:
                if total >= CHUNK_SIZE:
                    yield [*chunk, Piece(step, taken, is_first, is_last=False)]
                    chunk, seen, total, taken, is_first = [], set(), 0, [], False
                seen.add(subject)
                total += _LEAST_SIZE + sizes[subject.key]
            taken.append(subject)
        chunk.append(Piece(step, taken, is_first, is_last=True))
    yield chunk


def _expected_sizes(connection: Connection, steps: Sequence[Step]) -> dict[str, int]:
    """Of each subject's entry, by its key: what is stored, what is stated, and the schema that it takes."""
    sizes: dict[str, int] = {}
    sources: dict[str, str] = {}
    for step in steps:
        for subject in step.subjects:
            stated = step.draft.new.get(subject) if step.draft else None
            sizes[subject.key] = max(sizes.get(subject.key, 0), len(stated.body) if stated else 0)
            if source := stated.schema_source if stated else step.schema_source:
                sources[subject.key] = source
    if len(sizes) > 1:
        for key, size in _SIZES[connection.dialect.name].rows(connection, {*sizes, *sources.values()}):
            sizes[key] = sizes.get(key, 0) + (size or 0)
    return sizes | {key: sizes[key] + sizes.get(source, 0) for key, source in sources.items()}
