"""What history tells of a name that leads nowhere: who dropped it, and what took its place."""

import functools
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import Connection, exists, select, text

from headwater.catalog.db.sql import AnyRow, Lookup
from headwater.catalog.db.tables import REMOVALS, declarers, history
from headwater.model.declaration import DAGSTER_EXTERNAL, DBT_SOURCE
from headwater.model.entries import Drift

_COLUMN = re.compile(r"schema\.columns\[(.+)\](\.\w+)?")
_CHANGES = select(*history.c["id", "at", "subject", "declarer", "differences"])
_IS_BY_AN_EXTRACTOR = exists().where(declarers.c.key == history.c.declarer, declarers.c.origin != "declared")
_REMOVALS = Lookup(_CHANGES.where(text(REMOVALS), _IS_BY_AN_EXTRACTOR), history.c.subject)


@dataclass(frozen=True)
class PastChange:
    id: int
    at: datetime
    subject: str
    declarer: str
    before: dict[str, Any]
    """The values that changed, by path."""
    after: dict[str, Any]

    @property
    def is_drop(self) -> bool:
        """Whether its declarer gave up an asset that it had described, and not only mentioned."""
        left = self.before.get("declarers") or [self.before.get(f"declarers[{self.declarer}]") or {}]
        properties = {*self.before.get("properties", ()), *(path.removeprefix("properties.") for path in self.before)}
        return (
            any(one.get("name") == self.declarer for one in left)
            and (_is_complete(self.before) or "subType" in self.before)
            and properties.isdisjoint([DBT_SOURCE, DAGSTER_EXTERNAL])
        )

    @functools.cached_property
    def added_columns(self) -> dict[str | None, list[str]]:
        """By their type."""
        added = defaultdict(list)
        for name in set(_columns(self.after)):
            if column := self.after.get(f"schema.columns[{name}]"):
                added[column.get("type")].append(name)
        return added


def past_removals(connection: Connection, uris: Collection[str]) -> dict[str, list[PastChange]]:
    """The changes by which extractors that are still in the catalog took something from each asset, newest first."""
    found = defaultdict(list)
    for row in sorted(_REMOVALS.rows(connection, uris), key=lambda row: -row.id):
        found[row.subject].append(_read(row))
    return found


def last_drop(removals: list[PastChange]) -> PastChange | None:
    return next((change for change in removals if change.is_drop), None)


def column_removals(removals: list[PastChange]) -> dict[str, PastChange]:
    """The last change in which each column went."""
    found = ((_COLUMN.fullmatch(path), change) for change in reversed(removals) for path in change.before)
    return {path[1]: change for path, change in found if path and not path[2]}


def new_column_name(change: PastChange, column: str) -> str | None:
    """The one column of the same type that came when this one went."""
    added = change.added_columns.get(change.before[f"schema.columns[{column}]"].get("type"), ())
    return added[0] if len(added) == 1 else None


class Newcomer(NamedTuple):
    id: int
    uri: str


class Newcomers:
    """The assets that got a complete schema in one write, one of which may be a dropped one under a new name."""

    def __init__(self, connection: Connection, at: datetime) -> None:
        self._by_columns: dict[frozenset[str], list[Newcomer]] = defaultdict(list)
        query = _CHANGES.where(history.c.kind == "asset", history.c.at == at, history.c.action != "deleted")
        with connection.execute(query, execution_options={"yield_per": 100}) as rows:
            for change in map(_read, rows):
                if _is_complete(change.after):
                    columns = frozenset(map(sys.intern, _columns(change.after)))
                    self._by_columns[columns].append(Newcomer(change.id, change.subject))
        self._having: dict[str, list[frozenset[str]]] = defaultdict(list)
        for columns in self._by_columns:
            for column in columns:
                self._having[column].append(columns)

    def successor_of(self, drop: PastChange) -> Newcomer | None:
        """The one that has most of the dropped asset's columns."""
        old, shares = set(_columns(drop.before)), defaultdict[float, list[Newcomer]](list)
        # What has over half of the columns has one of the rarer half.
        rarer = sorted(old, key=lambda column: len(self._having[column]))[: (len(old) + 1) // 2]
        for new in {columns for column in rarer for columns in self._having[column]}:
            shares[len(old & new) / len(old | new)] += self._by_columns[new][:2]
        best = max(shares, default=0)
        return shares[best][0] if best > 1 / 2 and len(shares[best]) == 1 else None


def evidence_ids(connection: Connection, drift: Mapping[str, Sequence[Drift]]) -> set[int]:
    """The rows of history that the drift of these assets rests on."""
    newcomers = functools.cache(functools.partial(Newcomers, connection))
    ids: set[int] = set()
    for uri, removals in past_removals(connection, drift).items():
        named = {one.column.lower() for one in drift[uri] if one.column}
        ids.update(change.id for column, change in column_removals(removals).items() if column.lower() in named)
        if any(not one.column for one in drift[uri]) and (drop := last_drop(removals)):
            ids.update(change.id for change in (drop, newcomers(drop.at).successor_of(drop)) if change)
    return ids


def _read(row: AnyRow) -> PastChange:
    try:
        differences = from_json(row.differences)
    except ValueError:  # Nested too deep to read, which must not stop a write.
        differences = []
    before, after = ({one["path"]: one[side] for one in differences if side in one} for side in ("before", "after"))
    return PastChange(row.id, row.at, row.subject, row.declarer, before, after)


def _is_complete(values: dict[str, Any]) -> bool:
    return bool(values.get("schema.complete") or values.get("schema", {}).get("complete"))


def _columns(values: dict[str, Any]) -> Iterator[str]:
    whole = values.get("schema.columns") or values.get("schema", {}).get("columns", ())
    yield from (column["name"] for column in whole)
    yield from (found[1] for path in values if (found := _COLUMN.fullmatch(path)))
