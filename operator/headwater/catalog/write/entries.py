"""The merged entries as rows of `assets`, `edges` and the like, while a write changes them in memory."""

import contextlib
from collections.abc import Collection
from typing import Any

from pydantic import JsonValue
from pydantic_core import from_json
from sqlalchemy import Connection, select

from headwater.catalog.db.sql import Lookup, load_rows, store_rows
from headwater.catalog.db.tables import EDGE_ENDS, ENTRY_TABLES, assets
from headwater.catalog.search.index import index_assets
from headwater.model.entries import AssetEntry, EdgeEntry, Entry, RolesEntry
from headwater.model.merge.diff import differences
from headwater.model.merge.precedence import Ownership
from headwater.model.responses.assets import Action, Change
from headwater.model.statement import Subject
from headwater.model.uri import is_pattern

_Row = dict[str, Any]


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
