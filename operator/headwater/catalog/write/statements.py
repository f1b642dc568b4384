"""The rows of `statements`, which are what each declarer said, while a write changes them in memory."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, bindparam, func, select

from headwater.catalog.db.sql import AnyRow, Lookup, store_rows
from headwater.catalog.db.tables import declarers, statements
from headwater.catalog.write.listing import WaitingList, places
from headwater.model.declarer import Declarer
from headwater.model.statement import BODY_TYPES, Body, Statement, Subject, SubjectKind, subject_of

_Row = dict[str, Any]

ROWS_AT_A_TIME = 200

_BY_ID = Lookup(select(statements), statements.c.id)
_BY_SUBJECT = Lookup(select(statements).where(~statements.c.unlisted), statements.c.subject)
_WAITING = select(statements).where(statements.c.likeness == bindparam("likeness"), statements.c.unlisted)
_NEXT_IN_LINE = [_WAITING.order_by(order).limit(bindparam("limit")) for order in ("declarer", "arrival")]
_IDS_BY_DECLARER = Lookup(select(statements.c.id), statements.c.declarer)
_SUBJECTS_BY_DECLARER = Lookup(
    select(*statements.c["declarer", "id", "kind", "subject"], statements.c.written.is_not(None)), statements.c.declarer
)
_COUNTS = Lookup(
    select(statements.c.kind, statements.c.subject, func.count())
    .join(declarers, declarers.c.key == statements.c.declarer)
    .where(~statements.c.unlisted)
    .group_by(statements.c.kind, statements.c.subject),
    statements.c.subject,
)


@dataclass
class StoredStatement:
    id: int | None
    body: str
    written: str | None
    """If an alias changed the body: what the declarer wrote, as JSON Lines."""
    arrival: int
    likeness: str | None = None
    unlisted: bool = False


class StatementBuffer:
    """The statements of one chunk: the writers' own, and the listed ones about the subjects that must be merged."""

    def __init__(self, connection: Connection, ids: Collection[int]) -> None:
        self._connection = connection
        self._parsed: dict[tuple[str, str], Body | None] = {}
        """By kind and text, and filled on demand. The many jobs that read a table mostly say the same of it."""
        self._by_subject: dict[Subject, dict[str, StoredStatement]] = defaultdict(dict)
        self._unlisted: dict[Subject, dict[str, StoredStatement]] = defaultdict(dict)
        self._waiting: dict[str | None, WaitingList] = defaultdict(WaitingList)
        """By likeness."""
        self._loaded: dict[object, _Row] = {}
        self._add(_BY_ID.rows(connection, ids))

    def load(self, subjects: Collection[Subject], leaving: Collection[StoredStatement]) -> set[str]:
        """Load what these subjects' merges need while some statements go or change. Returns the declarers' keys."""
        rows = list(_BY_SUBJECT.rows(self._connection, {subject.key for subject in subjects}))
        counts = Counter(stored.likeness for stored in leaving)
        for likeness in {stored.likeness for stored in leaving if stored.likeness and not stored.unlisted}:
            for query in _NEXT_IN_LINE:  # One more, since two move up for a job that was the first and the oldest.
                rows += self._connection.execute(query, {"likeness": likeness, "limit": counts[likeness] + 1})
        self._add(rows)
        return {row.declarer for row in rows}

    def counts(self, subjects: Collection[Subject]) -> dict[Subject, int]:
        """How many statements are stored about each."""
        rows = _COUNTS.rows(self._connection, {subject.key for subject in subjects})
        return {Subject(kind, key): count for kind, key, count in rows}

    def get(self, subject: Subject, declarer_key: str) -> StoredStatement | None:
        return self._by_subject[subject].get(declarer_key) or self._unlisted[subject].get(declarer_key)

    def recall(self, subject: Subject, declarer_key: str, *, is_leaving: bool) -> dict[str, str]:
        """Bring an unlisted job into the next merge, or those that move up if a listed one leaves.

        If any came, returns the likeness of each job that is in that merge now.
        """
        if not ((own := self.get(subject, declarer_key)) and own.likeness):
            return {}
        waiting, about = self._waiting[own.likeness], self._by_subject[subject]
        keys = {declarer_key} if own.unlisted else waiting.next_in_line() if is_leaving else set()
        for key in keys:
            about[key] = self._unlisted[subject].pop(key)
            waiting.remove(key, about[key].arrival)
        return {key: stored.likeness for key, stored in about.items() if stored.likeness} if keys else {}

    def list_jobs(self, subject: Subject, merged: Iterable[tuple[Statement[Any], str]]) -> set[str]:
        """Decide which jobs of a merge stay listed. Returns the others."""
        about, unlisted = self._by_subject[subject], set()
        for key, place in places(subject, merged):
            about[key].likeness, about[key].unlisted = place
            if place.unlisted:
                self._keep(subject, key, about.pop(key))
                unlisted.add(key)
        return unlisted

    def put(self, subject: Subject, declarer_key: str, stored: StoredStatement, parsed: Body | None) -> None:
        self._by_subject[subject][declarer_key] = stored
        if parsed:
            self._parsed.setdefault((subject.kind, stored.body), parsed)

    def remove(self, subject: Subject, declarer_key: str) -> None:
        self._by_subject[subject].pop(declarer_key, None)

    def about(self, subject: Subject, known: Mapping[str, Declarer]) -> list[tuple[Statement[Any], str]]:
        """The statements to merge, with their texts. A damaged row is skipped, until its declarer writes it again."""
        found = []
        for key, stored in self._by_subject[subject].items():
            if (subject.kind, stored.body) not in self._parsed:
                self._parsed[subject.kind, stored.body] = parse_body(subject.kind, stored.body)
            if (body := self._parsed[subject.kind, stored.body]) and key in known:
                found.append((Statement(known[key], body, stored.arrival), stored.body))
        return found

    def save(self) -> None:
        rows: dict[object, _Row] = {}
        for subject, about in (*self._by_subject.items(), *self._unlisted.items()):
            for key, stored in about.items():
                rows[stored.id or (key, subject)] = _row(subject, key, stored)
        store_rows(self._connection, statements, self._loaded, rows)

    def _add(self, rows: Iterable[AnyRow]) -> None:
        for row in rows:
            if row.id not in self._loaded:
                subject = Subject(row.kind, row.subject)
                stored = StoredStatement(row.id, row.body, row.written, row.arrival, row.likeness, row.unlisted)
                self._keep(subject, row.declarer, stored)
                self._loaded[row.id] = _row(subject, row.declarer, stored)

    def _keep(self, subject: Subject, declarer_key: str, stored: StoredStatement) -> None:
        (self._unlisted if stored.unlisted else self._by_subject)[subject][declarer_key] = stored
        if stored.unlisted:
            self._waiting[stored.likeness].add(declarer_key, stored.arrival)


def _row(subject: Subject, declarer_key: str, stored: StoredStatement) -> _Row:
    row = {"declarer": declarer_key, "kind": subject.kind, "subject": subject.key, **vars(stored)}
    del row["id"]
    return row


def parse_body(kind: SubjectKind, text: str) -> Body | None:
    """None if it was damaged by hand."""
    with contextlib.suppress(ValidationError):
        return BODY_TYPES[kind].model_validate_json(text)
    return None


def written_bodies(rows: Iterable[AnyRow]) -> dict[Subject, Body]:
    """Statements as their declarer wrote them, before any alias."""
    bodies = (parse_body(row.kind, text) for row in rows for text in (row.written or row.body).split("\n"))
    return {subject_of(body): body for body in bodies if body}


def in_batches(connection: Connection, ids: Sequence[int]) -> Iterator[Sequence[AnyRow]]:
    for start in range(0, len(ids), ROWS_AT_A_TIME):
        yield _BY_ID.rows(connection, ids[start : start + ROWS_AT_A_TIME])


def statement_rows(connection: Connection, declarer_keys: Collection[str]) -> Iterator[AnyRow]:
    ids = sorted(number for (number,) in _IDS_BY_DECLARER.rows(connection, declarer_keys))
    return (row for rows in in_batches(connection, ids) for row in rows)


def stored_bodies(connection: Connection, declarer_keys: Collection[str]) -> dict[str, dict[Subject, Body]]:
    """Each declarer's statements as it wrote them."""
    bodies: dict[str, dict[Subject, Body]] = {key: {} for key in declarer_keys}
    for row in statement_rows(connection, declarer_keys):
        bodies[row.declarer] |= written_bodies([row])
    return bodies


def stored_subjects(connection: Connection, declarer_keys: Collection[str]) -> dict[str, set[Subject]]:
    """The keys of `stored_bodies`. Only what an alias has changed is parsed for that."""
    subjects: dict[str, set[Subject]] = {key: set() for key in declarer_keys}
    moved = []
    for key, number, kind, subject, is_moved in _SUBJECTS_BY_DECLARER.rows(connection, declarer_keys):
        if is_moved:
            moved.append(number)
        else:
            subjects[key].add(Subject(kind, subject))
    for rows in in_batches(connection, moved):
        for row in rows:
            subjects[row.declarer].update(written_bodies([row]))
    return subjects
