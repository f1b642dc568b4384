"""The unit of work: it loads the rows that some writes touch, changes them in memory, and saves the difference.

`UnitOfWork.merge` merges the statements about one subject into an entry, and `UnitOfWork.save` writes whichever rows
differ from those it loaded.
"""

import functools
import itertools
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from headwater.catalog import history
from headwater.catalog.aliases import AliasIndex
from headwater.catalog.db.sql import load_rows, store_rows
from headwater.catalog.db.tables import declarers
from headwater.catalog.declarers import declarer_from
from headwater.catalog.source_rules import SourceRules
from headwater.catalog.state.openlineage_runs import forget_runs
from headwater.catalog.write.entries import EntryBuffer
from headwater.catalog.write.propagate import AliasWriter, source_schema
from headwater.catalog.write.statements import StatementBuffer
from headwater.model.declarer import Declarer, GitLocation
from headwater.model.entries import Entry, SourceEntry
from headwater.model.merge.entry import merge
from headwater.model.merge.seniority import place, successor_arrival, without_juniors
from headwater.model.merge.source_rules import Rules, SourceRule
from headwater.model.responses.assets import Change
from headwater.model.statement import ResolvedStatement, Statement, Subject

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
        held = {subject.key for subject in self.statements.subjects if subject.kind in ("asset", "source")}
        self._rules = SourceRules(connection, held)
        self.changed_rules: dict[str, list[SourceRule]] = defaultdict(list)
        """The rules that came or went, by the key of the declarer whose write did that."""
        self._source_schema = functools.cache(functools.partial(source_schema, connection))
        self._merged: dict[Subject, Entry | None] = {}
        self._changes: list[Change] = []
        self._history: list[_Row] = []
        self._arrivals = itertools.count(time.time_ns() // 1000)
        self.returning: dict[str, int] = {}
        """The declarers that the catalog lacked and that came with an arrival of their own, by key."""

    def merge(
        self, subjects: Collection[Subject], declarer_key: str, workspace: str | None, git: GitLocation
    ) -> list[Change]:
        """Merge each subject's statements into its entry. The other arguments are the author that history names."""
        changes = []
        for subject in sorted(subjects):
            about = self.statements.about(subject, self._declarers)
            entry = self._merged[subject] = self._merge(subject, about, declarer_key)
            if isinstance(entry, SourceEntry) and entry.is_refused:
                entry = None
            if subject.kind == "source":
                self._update_rule(subject.key, entry, about, declarer_key)
            self.aliases.update(subject, entry, declarer_key)
            if change := self._entries.put(subject, entry, declarer_key):
                changes.append(change)
                self._history.append(history.row_for(change, workspace, git))
        self._changes += changes
        return changes

    def _merge(self, subject: Subject, about: list[Statement[Any]], declarer_key: str) -> Entry | None:
        ownership = self._entries.ownership(subject)
        if declarer_key in self.returning:
            ownership = without_juniors(ownership, about, declarer_key, self.returning[declarer_key])
        rules: Rules = ()
        if subject.kind in ("asset", "source"):
            rules = (self._rules.over if subject.kind == "asset" else self._rules.above)(subject.key)
        return merge(subject, about, ownership, self._source_schema, rules)

    def _update_rule(self, uri: str, entry: Entry | None, about: list[Statement[Any]], declarer_key: str) -> None:
        source = entry if isinstance(entry, SourceEntry) else None
        arrivals = (
            statement.arrival
            for statement in about
            if source and statement.declarer.workspace == source.workspace and not statement.declarer.orphaned
        )
        self.changed_rules[declarer_key] += self._rules.update(uri, source, min(arrivals, default=None))

    def replace_statements(
        self, declarer: Declarer, new: Mapping[Subject, ResolvedStatement], *, is_repeat: bool, held_since: int | None
    ) -> None:
        """A statement that stays keeps its arrival. `held_since` counts only for a declarer that the catalog lacks."""
        key, stored = declarer.key, self._declarers.get(declarer.key)
        kept = self.statements.arrivals_of(key)
        arrival = next(self._arrivals)
        if is_repeat and (moved := kept.keys() - new.keys()):
            arrival = min(kept[subject] for subject in moved)  # An alias only renames what was there.
        elif not stored and held_since is not None:
            arrival = self.returning[key] = min(arrival, held_since)
        elif stored and stored.annotates and not declarer.annotates:
            kept = {}  # Having annotated an asset is no claim to it.

        def arrival_at(subject: Subject) -> int:
            if subject in kept:
                return kept[subject]
            if key in self.returning or self._entries.ownership(subject).home != declarer.workspace:
                return arrival
            return successor_arrival(declarer, self.statements.about(subject, self._declarers)) or arrival

        self.statements.replace(key, new, {subject: arrival_at(subject) for subject in new})

    def held_since(self, declarer_key: str) -> int | None:
        """What an object must remember to get its place back in an emptied catalog. Merge its subjects first."""
        arrivals = self.statements.arrivals_of(declarer_key)
        contested = (
            (self.statements.about(subject, self._declarers), entry)
            for subject in arrivals
            if (entry := self._merged.get(subject)) and len(entry.declarers) > 1
        )
        return (
            None if not arrivals else max([min(arrivals.values()), *(place(declarer_key, *pair) for pair in contested)])
        )

    def overruling_replica(self, declarer_key: str) -> Declarer | None:
        """The same object in another cluster, if that one counts in its place and says something else."""
        own = self._declarers.get(declarer_key)
        for subject in self.statements.subjects_of(declarer_key) if own else ():
            entry = self._merged.get(subject)
            standings = {declarer.name: declarer.standing for declarer in entry.declarers} if entry else {}
            if own and standings.get(declarer_key) == "replica":
                for key, standing in standings.items():
                    is_leader = standing != "replica" and self._declarers[key].identity == own.identity
                    if is_leader and self._declarer_rows[key]["digest"] != self._declarer_rows[declarer_key]["digest"]:
                        return self._declarers[key]
        return None

    def save(self) -> None:
        store_rows(self._connection, declarers, self._loaded_declarers, self._declarer_rows)
        forget_runs(self._connection, self._loaded_declarers.keys() - self._declarer_rows.keys())
        self.statements.save()
        self._entries.save()
        history.append(self._connection, self._history)
        self.aliases.note_uses(self._changes)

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
