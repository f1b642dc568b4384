"""The rows of `statements`, which are what each declarer said, while a write changes them in memory."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, select

from headwater.catalog.db.sql import Lookup, store_rows
from headwater.catalog.db.tables import statements
from headwater.model.base import digest
from headwater.model.declarer import Declarer
from headwater.model.statement import BODY_TYPES, Body, ResolvedStatement, Statement, Subject, subject_of

_Row = dict[str, Any]


_SUBJECTS_BY_DECLARER = Lookup(select(statements.c.kind, statements.c.subject), statements.c.declarer)
_STATEMENTS_BY_DECLARER = Lookup(select(statements), statements.c.declarer)
_STATEMENTS_BY_SUBJECT = Lookup(select(statements), statements.c.subject)


@dataclass
class _StoredStatement:
    id: int | None
    body: str
    written: str | None
    """If an alias changed the body: what the declarer wrote, as JSON Lines."""
    arrival: int


class StatementBuffer:
    """Every statement by the given declarers, and every other statement about what they stated or will state."""

    def __init__(self, connection: Connection, declarer_keys: Collection[str], subjects: Collection[Subject]) -> None:
        self._connection = connection
        self.subjects = {*subjects, *(Subject(*row) for row in _SUBJECTS_BY_DECLARER.rows(connection, declarer_keys))}
        self._parsed: dict[tuple[str, str], Body] = {}
        """By kind and text, and filled on demand. The many jobs that read a table mostly say the same of it."""
        self._by_subject: dict[Subject, dict[str, _StoredStatement]] = defaultdict(dict)
        self._by_declarer: dict[str, dict[Subject, _StoredStatement]] = defaultdict(dict)
        for row in _STATEMENTS_BY_SUBJECT.rows(connection, {subject.key for subject in self.subjects}):
            stored = _StoredStatement(row.id, row.body, row.written, row.arrival)
            self._add(row.declarer, Subject(row.kind, row.subject), stored)
        self._loaded = self._rows()

    def replace(
        self, declarer_key: str, new: Mapping[Subject, ResolvedStatement], arrivals: Mapping[Subject, int]
    ) -> None:
        old = self._by_declarer.pop(declarer_key, {})
        for subject in old:
            del self._by_subject[subject][declarer_key]
        for subject, statement in new.items():
            statement_id = old[subject].id if subject in old else None
            written = "\n".join(body.compact_json() for body in statement.written) or None
            text = statement.body.compact_json()
            self._parsed.setdefault((subject.kind, text), statement.body)
            self._add(declarer_key, subject, _StoredStatement(statement_id, text, written, arrivals[subject]))

    def about(self, subject: Subject, declarers: Mapping[str, Declarer]) -> list[Statement[Any]]:
        """The statements to merge. A row that was damaged by hand is skipped, until its declarer writes it again."""
        found = []
        for key, stored in self._by_subject[subject].items():
            if (subject.kind, stored.body) not in self._parsed:
                with contextlib.suppress(ValidationError):
                    self._parsed[subject.kind, stored.body] = BODY_TYPES[subject.kind].model_validate_json(stored.body)
            if (body := self._parsed.get((subject.kind, stored.body))) and key in declarers:
                found.append(Statement(declarers[key], body, stored.arrival))
        return found

    def save(self) -> None:
        store_rows(self._connection, statements, self._loaded, self._rows())

    def declarer_keys(self) -> set[str]:
        return set(self._by_declarer)

    def subjects_of(self, declarer_key: str) -> set[Subject]:
        return set(self._by_declarer[declarer_key])

    def arrivals_of(self, declarer_key: str) -> dict[Subject, int]:
        return {subject: stored.arrival for subject, stored in self._by_declarer[declarer_key].items()}

    def digest_of(self, declarer_key: str) -> str:
        """A hash of the statements as the declarer wrote them, so that no alias changes it."""
        own = self._by_declarer[declarer_key].values()
        return digest(sorted(text for stored in own for text in (stored.written or stored.body).split("\n")))

    def _add(self, declarer_key: str, subject: Subject, stored: _StoredStatement) -> None:
        self._by_subject[subject][declarer_key] = self._by_declarer[declarer_key][subject] = stored

    def _rows(self) -> dict[object, _Row]:
        rows: dict[object, _Row] = {}
        for key, own in self._by_declarer.items():
            for subject, stored in own.items():
                row = {"declarer": key, "kind": subject.kind, "subject": subject.key, **vars(stored)}
                rows[row.pop("id") or (key, subject)] = row
        return rows


def stored_bodies(connection: Connection, declarer_keys: Collection[str]) -> dict[str, dict[Subject, Body]]:
    """Each declarer's statements as it wrote them, before any alias."""
    bodies: dict[str, dict[Subject, Body]] = {key: {} for key in declarer_keys}
    for row in _STATEMENTS_BY_DECLARER.rows(connection, declarer_keys):
        for text in (row.written or row.body).split("\n"):
            with contextlib.suppress(ValidationError):
                body = BODY_TYPES[row.kind].model_validate_json(text)
                bodies[row.declarer][subject_of(body)] = body
    return bodies
