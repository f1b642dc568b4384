"""The stored statements that one write works on, held in memory until it saves them.

The merged entries that one write works on, held in memory until it saves them.

Loads all that some writes touch, lets them change it in memory, and saves the difference.
"""

import contextlib
import functools
import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import JsonValue, ValidationError
from pydantic_core import from_json
from sqlalchemy import Connection, func, select

from headwater.catalog import history
from headwater.catalog.aliases import AliasIndex
from headwater.catalog.db.sql import load_rows, rows_with, store_rows
from headwater.catalog.db.tables import ENTRY_TABLES, assets, declarers, edges, statements
from headwater.catalog.declarers import declarer_from
from headwater.catalog.search.index import index_assets
from headwater.catalog.state.openlineage_runs import forget_runs
from headwater.catalog.write.propagate import AliasWriter, lent_schema
from headwater.model.base import digest
from headwater.model.declarer import Declarer, GitPlace
from headwater.model.entries import AssetEntry, EdgeEntry, Entry, RolesEntry
from headwater.model.merge.diff import differences
from headwater.model.merge.entry import merge
from headwater.model.merge.precedence import Ownership
from headwater.model.responses.assets import Action, Change
from headwater.model.statement import BODY_TYPES, Body, ResolvedStatement, Statement, Subject, subject_of
from headwater.model.uri import is_pattern

_Row = dict[str, Any]
_ASSETS_WITHOUT_DOCUMENTS = select(
    *(column for column in assets.c if column is not assets.c.document),
    assets.c.document.is_not(None).label("is_stated"),
)


@dataclass
class _Held:
    id: int
    text: str
    written: str | None


class StatementBuffer:
    """Every statement by the given declarers, and every other one about what they stated or will state."""

    def __init__(self, connection: Connection, declarer_keys: Collection[str], subjects: Collection[Subject]) -> None:
        self._connection = connection
        own = rows_with(
            connection, select(statements.c.kind, statements.c.subject), statements.c.declarer, declarer_keys
        )
        self.subjects = {*subjects, *(Subject(row.kind, row.subject) for row in own)}
        keys = {subject.key for subject in self.subjects}

        self._bodies: dict[tuple[str, str], Body] = {}
        """By kind and text, parsed when first needed. The many jobs that read a table mostly say the same of it."""
        self._by_subject: dict[Subject, dict[str, _Held]] = defaultdict(dict)
        self._by_declarer: dict[str, dict[Subject, _Held]] = defaultdict(dict)
        for row in rows_with(connection, select(statements), statements.c.subject, keys):
            self._hold(row.declarer, Subject(row.kind, row.subject), _Held(row.id, row.body, row.written))
        self._saved = self._rows()
        self._new_ids = itertools.count((connection.scalar(select(func.max(statements.c.id))) or 0) + 1)

    def declarer_keys(self) -> set[str]:
        return set(self._by_declarer)

    def subjects_of(self, declarer_key: str) -> set[Subject]:
        return set(self._by_declarer[declarer_key])

    def digest_of(self, declarer_key: str) -> str:
        """Of what was written, which no alias changes."""
        stated = self._by_declarer[declarer_key].values()
        return digest(sorted(text for held in stated for text in (held.written or held.text).split("\n")))

    def replace(self, declarer_key: str, bodies: Mapping[Subject, ResolvedStatement]) -> None:
        earlier = self._by_declarer.pop(declarer_key, {})
        for subject in earlier:
            del self._by_subject[subject][declarer_key]
        for subject, placed in bodies.items():
            # An edited statement keeps its id, and with it its place in the order of arrival.
            statement_id = earlier[subject].id if subject in earlier else next(self._new_ids)
            written = "\n".join(body.compact_json() for body in placed.written) or None
            text = placed.body.compact_json()
            self._bodies.setdefault((subject.kind, text), placed.body)
            self._hold(declarer_key, subject, _Held(statement_id, text, written))

    def about(self, subject: Subject, declarers: Mapping[str, Declarer]) -> list[Statement[Any]]:
        """A row that was damaged by hand is passed over, until its declarer writes it again."""
        found = []
        for key, held in self._by_subject[subject].items():
            if (subject.kind, held.text) not in self._bodies:
                with contextlib.suppress(ValidationError):
                    self._bodies[subject.kind, held.text] = BODY_TYPES[subject.kind].model_validate_json(held.text)
            if (body := self._bodies.get((subject.kind, held.text))) and key in declarers:
                found.append(Statement(declarers[key], body, held.id))
        return found

    def save(self) -> None:
        store_rows(self._connection, statements, self._saved, self._rows())

    def _hold(self, declarer_key: str, subject: Subject, held: _Held) -> None:
        self._by_subject[subject][declarer_key] = self._by_declarer[declarer_key][subject] = held

    def _rows(self) -> dict[int, dict[str, Any]]:
        return {
            held.id: {
                "id": held.id,
                "declarer": key,
                "kind": subject.kind,
                "subject": subject.key,
                "body": held.text,
                "written": held.written,
            }
            for key, stated in self._by_declarer.items()
            for subject, held in stated.items()
        }


def stored_bodies(connection: Connection, declarer_keys: Collection[str]) -> dict[str, dict[Subject, Body]]:
    """What each declarer wrote, before any alias."""
    found: dict[str, dict[Subject, Body]] = {key: {} for key in declarer_keys}
    for row in rows_with(connection, select(statements), statements.c.declarer, declarer_keys):
        for text in (row.written or row.body).split("\n"):
            with contextlib.suppress(ValidationError):
                body = BODY_TYPES[row.kind].model_validate_json(text)
                found[row.declarer][subject_of(body)] = body
    return found


class EntryBuffer:
    def __init__(self, connection: Connection, subjects: Collection[Subject]) -> None:
        self._connection = connection
        self._saved = {
            kind: load_rows(connection, table, [subject.key for subject in subjects if subject.kind == kind])
            for kind, table in ENTRY_TABLES.items()
        }
        self._rows = {kind: dict(rows) for kind, rows in self._saved.items()}
        self._maybe_placeholders: set[str] = set()
        self._to_index: dict[str, AssetEntry | None] = {}

    def holders(self, subject: Subject) -> Ownership:
        row = self._rows[subject.kind].get(subject.key, {})
        return Ownership(row.get("workspace"), row.get("claimant"))

    def put(self, subject: Subject, entry: Entry | None, declarer_key: str) -> Change | None:
        """Set or remove an entry, and say what that changes."""
        rows = self._rows[subject.kind]
        old = rows.pop(subject.key, {})
        new = _row_for(subject, entry) if entry else {}
        if new:
            rows[subject.key] = new
        if isinstance(entry, AssetEntry):
            self._to_index[subject.key] = entry

        name, target = subject.key, None
        if subject.kind == "edge" and (edge := new or old):
            name, target = edge["from_uri"], edge["to_uri"]
            self._maybe_placeholders.update(end for end in (name, target) if not is_pattern(end))
        elif subject.kind == "asset" and not new:
            self._maybe_placeholders.add(subject.key)

        before, after = old.get("document"), new.get("document")
        if before == after:
            return None
        action: Action = "updated" if before and after else "created" if after else "deleted"
        changed = list(differences(_fields(before), _fields(after)))
        return Change(
            kind=subject.kind, subject=name, target=target, action=action, declarer=declarer_key, differences=changed
        )

    def save(self) -> None:
        for kind, table in ENTRY_TABLES.items():
            if kind != "asset":
                store_rows(self._connection, table, self._saved[kind], self._rows[kind])
        self._settle_placeholders()
        store_rows(self._connection, assets, self._saved["asset"], self._rows["asset"])
        index_assets(self._connection, self._to_index)

    def _settle_placeholders(self) -> None:
        """An asset that nobody declares has a row for as long as an edge names it."""
        saved, rows = self._saved["asset"], self._rows["asset"]
        unseen = self._maybe_placeholders - saved.keys() - rows.keys()
        declared = set()
        for row in rows_with(self._connection, _ASSETS_WITHOUT_DOCUMENTS, assets.c.key, unseen):
            if row.is_stated:
                declared.add(row.key)
            else:
                saved[row.key] = {column.name: getattr(row, column.name, None) for column in assets.c}
        undeclared = {uri for uri in self._maybe_placeholders - declared if not rows.get(uri, {}).get("document")}
        linked = self._linked(undeclared)
        for uri in undeclared:
            rows.pop(uri, None)
            self._to_index[uri] = AssetEntry(uri=uri) if uri in linked else None
        rows.update((uri, _placeholder(uri)) for uri in linked)

    def _linked(self, uris: Collection[str]) -> set[str]:
        return {
            row[0]
            for end in (edges.c.from_uri, edges.c.to_uri)
            for row in rows_with(self._connection, select(end).distinct(), end, uris)
        }


def _row_for(subject: Subject, entry: Entry) -> _Row:
    row: _Row = {"key": subject.key, "document": entry.compact_json()}
    if isinstance(entry, RolesEntry):
        return row
    if isinstance(entry, EdgeEntry):
        return row | {"from_uri": entry.from_, "to_uri": entry.to}
    row |= {"workspace": entry.workspace, "claimant": entry.claimant, "drifts": bool(entry.drift)}
    row["in_conflict"] = any(each.standing == "conflict" for each in entry.declarers)
    return row | {"type": None if entry.is_placeholder else entry.type} if isinstance(entry, AssetEntry) else row


def _placeholder(uri: str) -> _Row:
    return dict.fromkeys(assets.c.keys()) | {"key": uri, "in_conflict": False, "drifts": False}


def _fields(document: str | None) -> JsonValue:
    """A document that was damaged by hand counts as empty, so that it can be repaired."""
    with contextlib.suppress(ValueError):
        fields: JsonValue = from_json(document or "{}")
        return fields
    return {}


class UnitOfWork:
    def __init__(
        self, connection: Connection, declarer_keys: Collection[str], subjects: Collection[Subject], aliases: AliasIndex
    ) -> None:
        self._connection = connection
        self._now = datetime.now(UTC)
        self.statements = StatementBuffer(connection, declarer_keys, subjects)
        self.aliases = AliasWriter(connection, aliases, self.statements.subjects)
        self._entries = EntryBuffer(connection, self.statements.subjects)
        self._saved_rows = load_rows(connection, declarers, {*declarer_keys, *self.statements.declarer_keys()})
        self._rows = dict(self._saved_rows)
        self._declarers = {key: declarer_from(row) for key, row in self._rows.items()}
        self._lend = functools.cache(functools.partial(lent_schema, connection))
        self._merged: dict[Subject, Entry | None] = {}
        self._history: list[dict[str, Any]] = []

    def put_declarer(self, declarer: Declarer, input_hash: str | None, file: str | None) -> str | None:
        """Store or remove the declarer, after its statements. Returns the input hash that it now carries."""
        confirmed_at = None if declarer.origin == "declared" else self._now
        self._store_declarer(declarer, {"input_hash": input_hash, "confirmed_at": confirmed_at, "file": file})
        return input_hash

    def keep_declarer(self, declarer: Declarer) -> str | None:
        """The same, for one that only repeats its stored declaration."""
        stored = self._rows.get(declarer.key, {})
        # Statements that no longer match their digest are not the result of those inputs.
        is_intact = stored.get("digest") == self.statements.digest_of(declarer.key)
        input_hash = stored.get("input_hash") if is_intact else None
        self._store_declarer(
            declarer, {"input_hash": input_hash, "confirmed_at": stored.get("confirmed_at"), "file": stored.get("file")}
        )
        return input_hash

    def _store_declarer(self, declarer: Declarer, more: dict[str, Any]) -> None:
        key = declarer.key
        self._rows.pop(key, None)
        self._declarers.pop(key, None)
        if more["input_hash"] or self.statements.subjects_of(key):
            self._declarers[key] = declarer
            self._rows[key] = dict(declarer) | {"key": key, "digest": self.statements.digest_of(key)} | more

    def merge(
        self, subjects: Collection[Subject], declarer_key: str, workspace: str | None, git: GitPlace
    ) -> list[Change]:
        changes = []
        for subject in sorted(subjects):
            about = self.statements.about(subject, self._declarers)
            holders = self._entries.holders(subject)
            entry = self._merged[subject] = merge(subject, about, holders, self._lend)
            self.aliases.note(subject, holders, entry, declarer_key)
            if change := self._entries.put(subject, entry, declarer_key):
                changes.append(change)
                self._history.append(history.row_for(change, workspace, git, self._now))
        return changes

    def entries_of(self, declarer_key: str) -> dict[Subject, Entry]:
        return self.entries(self.statements.subjects_of(declarer_key))

    def entries(self, subjects: Collection[Subject]) -> dict[Subject, Entry]:
        """Those of them that were merged here."""
        return {subject: entry for subject in sorted(subjects) if (entry := self._merged.get(subject))}

    def save(self) -> None:
        store_rows(self._connection, declarers, self._saved_rows, self._rows)
        forget_runs(self._connection, self._saved_rows.keys() - self._rows.keys())
        self.statements.save()
        self._entries.save()
        history.append(self._connection, self._history)
