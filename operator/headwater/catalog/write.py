"""The catalog's one write: replace a declarer's declaration.

It reads and merges only the subjects that the declarer speaks of, and stores only the rows that differ. As it
compares with the rows themselves, repeating it also repairs a catalog that was edited or restored.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, exists, select

from headwater.catalog import history
from headwater.catalog.declarers import declarer_from
from headwater.catalog.entries import WorkingEntries
from headwater.catalog.sql import load_rows, store_rows
from headwater.catalog.statements import WorkingStatements
from headwater.catalog.tables import ENTRY_TABLES, assets, declarers, edges, statements
from headwater.model.answers import Change
from headwater.model.declaration import Declaration
from headwater.model.declarer import Declarer, DeletionPolicy, GitPlace
from headwater.model.entries import EdgeEntry, Entry
from headwater.model.merge import merge
from headwater.model.statement import Subject, take_apart

REPAIR = "repair"
"""Stands in history for the declarer of a change that nobody declared."""


@dataclass(frozen=True)
class Write:
    declarer: Declarer
    declaration: Declaration | None
    """None repeats the stored declaration, under what `declarer` now says of itself."""
    input_hash: str | None = None
    """Names the inputs of the run that produced the declaration."""
    git: GitPlace = field(default_factory=GitPlace)


@dataclass
class Written:
    declarer: Declarer
    input_hash: str | None = None
    changes: list[Change] = field(default_factory=list)
    entries: dict[Subject, Entry] = field(default_factory=dict)
    """What the catalog now holds on each subject of the declaration."""

    @property
    def conflict(self) -> str | None:
        """Says who holds the claim, if the declarer lost one."""
        for subject, entry in self.entries.items():
            if self.declarer.claims and not isinstance(entry, EdgeEntry) and entry.claimant != self.declarer.identity:
                return f"{subject.key} is claimed by {entry.claimant}"
        return None


def retraction(declarer: Declarer) -> Write:
    return Write(declarer.model_copy(update={"orphaned": False}), Declaration())


def release(declarer: Declarer, policy: DeletionPolicy | None = None) -> Write:
    """The write for an object that was deleted. `policy` overrides the stored one."""
    if (policy or declarer.deletion_policy) == "Orphan":
        return Write(declarer.model_copy(update={"orphaned": True, "deletion_policy": "Orphan"}), None)
    return retraction(declarer)


def replace_declarations(connection: Connection, writes: Sequence[Write]) -> list[Written]:
    """Do the writes in order, in a number of queries that does not depend on how many they are."""
    bodies = [take_apart(write.declaration) if write.declaration else None for write in writes]
    stated = {subject for each in bodies for subject in each or ()}
    batch = _Batch(connection, {write.declarer.key for write in writes}, stated)
    results = []
    for write, new_bodies in zip(writes, bodies, strict=True):
        key = write.declarer.key
        touched = batch.statements.subjects_of(key)
        if new_bodies is not None:
            batch.statements.replace(key, new_bodies)
            touched.update(new_bodies)
        input_hash = batch.put_declarer(write)
        changes = batch.merge(touched, key, write.declarer.workspace, write.git)
        results.append(Written(write.declarer, input_hash, changes))
    batch.save()
    for result in results:
        result.entries = batch.entries_of(result.declarer.key)
    return results


def remove_strays(connection: Connection) -> list[Change]:
    """Remove entries that nobody states or names, which only an edit of the tables by hand can leave behind."""
    strays: set[Subject] = set()
    for kind, table in ENTRY_TABLES.items():
        stated = exists().where(
            statements.c.subject == table.c.key, statements.c.kind == kind, statements.c.declarer == declarers.c.key
        )
        keys = connection.scalars(select(table.c.key).where(table.c.document.is_not(None), ~stated))
        strays.update(Subject(kind, key) for key in keys)
    named = [exists().where(end == assets.c.key) for end in (edges.c.from_uri, edges.c.to_uri)]
    unnamed = connection.scalars(select(assets.c.key).where(assets.c.type.is_(None), ~named[0], ~named[1]))
    strays.update(Subject("asset", key) for key in unnamed)
    batch = _Batch(connection, (), strays)
    changes = batch.merge(strays, REPAIR, None, GitPlace())
    batch.save()
    return changes


class _Batch:
    """Loads all that some writes touch, lets them change it in memory, and saves the difference."""

    def __init__(self, connection: Connection, declarer_keys: Collection[str], subjects: Collection[Subject]) -> None:
        self._connection = connection
        self._now = datetime.now(UTC)
        self.statements = WorkingStatements(connection, declarer_keys, subjects)
        self._entries = WorkingEntries(connection, self.statements.subjects)
        self._saved_rows = load_rows(connection, declarers, {*declarer_keys, *self.statements.declarer_keys()})
        self._rows = dict(self._saved_rows)
        self._declarers = {key: declarer_from(row) for key, row in self._rows.items()}
        self._merged: dict[Subject, Entry | None] = {}
        self._history: list[dict[str, Any]] = []

    def put_declarer(self, write: Write) -> str | None:
        """Store or remove the declarer, after its statements. Returns the input hash that it now carries."""
        declarer, key = write.declarer, write.declarer.key
        stored = self._rows.pop(key, {})
        self._declarers.pop(key, None)
        digest = self.statements.digest_of(key)
        if write.declaration is None:
            # Statements that no longer match their digest are not the result of those inputs.
            input_hash = stored.get("input_hash") if stored.get("digest") == digest else None
            confirmed_at = stored.get("confirmed_at")
        else:
            input_hash = write.input_hash
            confirmed_at = None if declarer.origin == "declared" else self._now
        if input_hash or self.statements.subjects_of(key):
            self._declarers[key] = declarer
            extra = {"key": key, "digest": digest, "input_hash": input_hash, "confirmed_at": confirmed_at}
            self._rows[key] = dict(declarer) | extra
        return input_hash

    def merge(
        self, subjects: Collection[Subject], declarer_key: str, workspace: str | None, git: GitPlace
    ) -> list[Change]:
        changes = []
        for subject in sorted(subjects):
            about = self.statements.about(subject, self._declarers)
            entry = self._merged[subject] = merge(subject, about, self._entries.holders(subject))
            if change := self._entries.put(subject, entry, declarer_key):
                changes.append(change)
                self._history.append(history.row_for(change, workspace, git, self._now))
        return changes

    def entries_of(self, declarer_key: str) -> dict[Subject, Entry]:
        subjects = sorted(self.statements.subjects_of(declarer_key))
        return {subject: entry for subject in subjects if (entry := self._merged.get(subject))}

    def save(self) -> None:
        store_rows(self._connection, declarers, self._saved_rows, self._rows)
        self.statements.save()
        self._entries.save()
        history.append(self._connection, self._history)
