"""The unit of work: it loads the rows that some writes touch, changes them in memory, and saves the difference.

`StatementBuffer` holds the rows of `statements`, which are what each declarer said. `UnitOfWork.merge` merges the
statements about one subject into an entry. `EntryBuffer` holds that as the subject's row in `assets`, `edges`,
`sources`, `workspaces` or `role_sets`, and `UnitOfWork.save` writes whichever rows differ from those it loaded.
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
from sqlalchemy import Connection, select

from headwater.catalog import history
from headwater.catalog.aliases import AliasIndex
from headwater.catalog.db.sql import Lookup, last_id, load_rows, store_rows
from headwater.catalog.db.tables import EDGE_ENDS, ENTRY_TABLES, assets, declarers, statements
from headwater.catalog.declarers import declarer_from
from headwater.catalog.search.index import index_assets
from headwater.catalog.state.openlineage_runs import forget_runs
from headwater.catalog.write.propagate import AliasWriter, source_schema
from headwater.model.base import digest
from headwater.model.declarer import Declarer, GitLocation
from headwater.model.entries import AssetEntry, EdgeEntry, Entry, RolesEntry
from headwater.model.merge.diff import differences
from headwater.model.merge.entry import merge
from headwater.model.merge.precedence import Ownership
from headwater.model.responses.assets import Action, Change
from headwater.model.statement import BODY_TYPES, Body, ResolvedStatement, Statement, Subject, subject_of
from headwater.model.uri import is_pattern

_Row = dict[str, Any]


class UnitOfWork:
    """Covers the given subjects, and all that the given declarers have stated so far."""

    def __init__(
        self, connection: Connection, declarer_keys: Collection[str], subjects: Collection[Subject], aliases: AliasIndex
    ) -> None:
        self._connection = connection
        self._now = datetime.now(UTC)
        self.statements = StatementBuffer(connection, declarer_keys, subjects)
        self.aliases = AliasWriter(connection, aliases, self.statements.subjects)
        self._entries = EntryBuffer(connection, self.statements.subjects)
        self._loaded_declarers = load_rows(connection, declarers, {*declarer_keys, *self.statements.declarer_keys()})
        self._declarer_rows = dict(self._loaded_declarers)
        self._declarers = {key: declarer_from(row) for key, row in self._declarer_rows.items()}
        self._source_schema = functools.cache(functools.partial(source_schema, connection))
        self._merged: dict[Subject, Entry | None] = {}
        self._history: list[_Row] = []

    def merge(
        self, subjects: Collection[Subject], declarer_key: str, workspace: str | None, git: GitLocation
    ) -> list[Change]:
        """Merge each subject's statements into its entry. The other arguments are the author that history names."""
        changes = []
        for subject in sorted(subjects):
            about = self.statements.about(subject, self._declarers)
            ownership = self._entries.ownership(subject)
            entry = self._merged[subject] = merge(subject, about, ownership, self._source_schema)
            self.aliases.update(subject, ownership, entry, declarer_key)
            if change := self._entries.put(subject, entry, declarer_key):
                changes.append(change)
                self._history.append(history.row_for(change, workspace, git, self._now))
        return changes

    def save(self) -> None:
        store_rows(self._connection, declarers, self._loaded_declarers, self._declarer_rows)
        forget_runs(self._connection, self._loaded_declarers.keys() - self._declarer_rows.keys())
        self.statements.save()
        self._entries.save()
        history.append(self._connection, self._history)

    def merged_entries(self, subjects: Collection[Subject]) -> dict[Subject, Entry]:
        """The entries of those subjects that this unit has merged."""
        return {subject: entry for subject in sorted(subjects) if (entry := self._merged.get(subject))}

    def put_declarer(self, declarer: Declarer, input_hash: str | None, file: str | None) -> None:
        """Update the row of a declarer that has made a new declaration. Replace its statements first."""
        self._set_declarer(declarer, input_hash, file, None if declarer.origin == "declared" else self._now)

    def keep_declarer(self, declarer: Declarer) -> str | None:
        """Update the row of a declarer that repeats its stored declaration. Returns the input hash that it keeps."""
        stored = self._declarer_rows.get(declarer.key, {})
        # Statements that no longer match their digest are not the result of those inputs.
        is_intact = stored.get("digest") == self.statements.digest_of(declarer.key)
        input_hash = stored.get("input_hash") if is_intact else None
        self._set_declarer(declarer, input_hash, stored.get("file"), stored.get("confirmed_at"))
        return input_hash

    def _set_declarer(
        self, declarer: Declarer, input_hash: str | None, file: str | None, confirmed_at: datetime | None
    ) -> None:
        """A declarer has a row for as long as it has a statement or an input hash."""
        key = declarer.key
        self._declarer_rows.pop(key, None)
        self._declarers.pop(key, None)
        if input_hash or self.statements.subjects_of(key):
            self._declarers[key] = declarer
            run = {"input_hash": input_hash, "file": file, "confirmed_at": confirmed_at}
            self._declarer_rows[key] = dict(declarer) | run | {"key": key, "digest": self.statements.digest_of(key)}


_SUBJECTS_BY_DECLARER = Lookup(select(statements.c.kind, statements.c.subject), statements.c.declarer)
_STATEMENTS_BY_DECLARER = Lookup(select(statements), statements.c.declarer)
_STATEMENTS_BY_SUBJECT = Lookup(select(statements), statements.c.subject)


@dataclass
class _StoredStatement:
    id: int
    body: str
    written: str | None
    """If an alias changed the body: what the declarer wrote, as JSON Lines."""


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
            self._add(row.declarer, Subject(row.kind, row.subject), _StoredStatement(row.id, row.body, row.written))
        self._loaded = self._rows()
        self._new_ids = itertools.count(last_id(connection, statements) + 1)

    def replace(self, declarer_key: str, new: Mapping[Subject, ResolvedStatement]) -> None:
        old = self._by_declarer.pop(declarer_key, {})
        for subject in old:
            del self._by_subject[subject][declarer_key]
        for subject, statement in new.items():
            # An edited statement keeps its id, and with it its place in the order of arrival.
            statement_id = old[subject].id if subject in old else next(self._new_ids)
            written = "\n".join(body.compact_json() for body in statement.written) or None
            text = statement.body.compact_json()
            self._parsed.setdefault((subject.kind, text), statement.body)
            self._add(declarer_key, subject, _StoredStatement(statement_id, text, written))

    def about(self, subject: Subject, declarers: Mapping[str, Declarer]) -> list[Statement[Any]]:
        """The statements to merge. A row that was damaged by hand is skipped, until its declarer writes it again."""
        found = []
        for key, stored in self._by_subject[subject].items():
            if (subject.kind, stored.body) not in self._parsed:
                with contextlib.suppress(ValidationError):
                    self._parsed[subject.kind, stored.body] = BODY_TYPES[subject.kind].model_validate_json(stored.body)
            if (body := self._parsed.get((subject.kind, stored.body))) and key in declarers:
                found.append(Statement(declarers[key], body, stored.id))
        return found

    def save(self) -> None:
        store_rows(self._connection, statements, self._loaded, self._rows())

    def declarer_keys(self) -> set[str]:
        return set(self._by_declarer)

    def subjects_of(self, declarer_key: str) -> set[Subject]:
        return set(self._by_declarer[declarer_key])

    def digest_of(self, declarer_key: str) -> str:
        """A hash of the statements as the declarer wrote them, so that no alias changes it."""
        own = self._by_declarer[declarer_key].values()
        return digest(sorted(text for stored in own for text in (stored.written or stored.body).split("\n")))

    def _add(self, declarer_key: str, subject: Subject, stored: _StoredStatement) -> None:
        self._by_subject[subject][declarer_key] = self._by_declarer[declarer_key][subject] = stored

    def _rows(self) -> dict[int, _Row]:
        return {
            stored.id: {"declarer": key, "kind": subject.kind, "subject": subject.key, **vars(stored)}
            for key, own in self._by_declarer.items()
            for subject, stored in own.items()
        }


def stored_bodies(connection: Connection, declarer_keys: Collection[str]) -> dict[str, dict[Subject, Body]]:
    """Each declarer's statements as it wrote them, before any alias."""
    bodies: dict[str, dict[Subject, Body]] = {key: {} for key in declarer_keys}
    for row in _STATEMENTS_BY_DECLARER.rows(connection, declarer_keys):
        for text in (row.written or row.body).split("\n"):
            with contextlib.suppress(ValidationError):
                body = BODY_TYPES[row.kind].model_validate_json(text)
                bodies[row.declarer][subject_of(body)] = body
    return bodies


_ASSETS_WITHOUT_DOCUMENTS = Lookup(
    select(
        *(column for column in assets.c if column is not assets.c.document),
        assets.c.document.is_not(None).label("has_document"),
    ),
    assets.c.key,
)
_LINKED_URIS = [Lookup(select(end).distinct(), end) for end in EDGE_ENDS]


class EntryBuffer:
    """The rows of the merged entries, and of the placeholders at the ends of their edges."""

    def __init__(self, connection: Connection, subjects: Collection[Subject]) -> None:
        self._connection = connection
        self._loaded = {
            kind: load_rows(connection, table, [subject.key for subject in subjects if subject.kind == kind])
            for kind, table in ENTRY_TABLES.items()
        }
        self._rows = {kind: dict(rows) for kind, rows in self._loaded.items()}
        self._maybe_placeholders: set[str] = set()
        self._to_index: dict[str, AssetEntry | None] = {}

    def ownership(self, subject: Subject) -> Ownership:
        row = self._rows[subject.kind].get(subject.key, {})
        return Ownership(row.get("workspace"), row.get("claimant"))

    def put(self, subject: Subject, entry: Entry | None, declarer_key: str) -> Change | None:
        """Set or remove an entry, and return the change for history, if it is one."""
        rows = self._rows[subject.kind]
        old = rows.pop(subject.key, {})
        new = _entry_row(subject, entry) if entry else {}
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
        changed = list(differences(_parse_document(before), _parse_document(after)))
        return Change(
            kind=subject.kind, subject=name, target=target, action=action, declarer=declarer_key, differences=changed
        )

    def save(self) -> None:
        # The edges go first, since they decide which placeholders there are.
        for kind, table in ENTRY_TABLES.items():
            if kind != "asset":
                store_rows(self._connection, table, self._loaded[kind], self._rows[kind])
        self._update_placeholders()
        store_rows(self._connection, assets, self._loaded["asset"], self._rows["asset"])
        index_assets(self._connection, self._to_index)

    def _update_placeholders(self) -> None:
        """An asset that nobody declares has a row for as long as an edge names it."""
        loaded, rows = self._loaded["asset"], self._rows["asset"]
        not_loaded = self._maybe_placeholders - loaded.keys() - rows.keys()
        declared = set()
        for row in _ASSETS_WITHOUT_DOCUMENTS.rows(self._connection, not_loaded):
            if row.has_document:
                declared.add(row.key)
            else:
                loaded[row.key] = {column.name: getattr(row, column.name, None) for column in assets.c}
        undeclared = {uri for uri in self._maybe_placeholders - declared if not rows.get(uri, {}).get("document")}
        linked = {uri for lookup in _LINKED_URIS for (uri,) in lookup.rows(self._connection, undeclared)}
        for uri in undeclared:
            rows.pop(uri, None)
            self._to_index[uri] = AssetEntry(uri=uri) if uri in linked else None
        placeholder = dict.fromkeys(assets.c.keys()) | {"in_conflict": False, "drifts": False}
        rows.update((uri, placeholder | {"key": uri}) for uri in linked)


def _entry_row(subject: Subject, entry: Entry) -> _Row:
    """The entry as one JSON document, beside the few columns by which queries find it."""
    row: _Row = {"key": subject.key, "document": entry.compact_json()}
    if isinstance(entry, RolesEntry):
        return row
    if isinstance(entry, EdgeEntry):
        return row | {"from_uri": entry.from_, "to_uri": entry.to}
    row |= {"workspace": entry.workspace, "claimant": entry.claimant, "drifts": bool(entry.drift)}
    row["in_conflict"] = any(declarer.standing == "conflict" for declarer in entry.declarers)
    if isinstance(entry, AssetEntry):
        row["type"] = None if entry.is_placeholder else entry.type
    return row


def _parse_document(document: str | None) -> JsonValue:
    """A document that was damaged by hand counts as empty, so that it can be repaired."""
    with contextlib.suppress(ValueError):
        fields: JsonValue = from_json(document or "{}")
        return fields
    return {}
