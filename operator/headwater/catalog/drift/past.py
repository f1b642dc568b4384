"""What history tells of a name that leads nowhere: who dropped it, and what took its place."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Connection, select

from headwater.catalog.db.sql import AnyRow, Lookup
from headwater.catalog.db.tables import declarers, history
from headwater.model.declaration import DAGSTER_EXTERNAL, DBT_SOURCE
from headwater.model.declarer import OPENLINEAGE

_MAX_NEIGHBOURS = 1000
"""How far a table's new name may lie from its old one, among the changes of one write."""
_COLUMN = re.compile(r"schema\.columns\[(.+)\](\.\w+)?")
_CHANGES = select(*history.c["id", "at", "subject", "declarer", "differences"]).where(history.c.kind == "asset")
_BY_EXTRACTORS = Lookup(
    _CHANGES.join(declarers, declarers.c.key == history.c.declarer).where(
        history.c.action != "created", declarers.c.origin != "declared", declarers.c.kind != OPENLINEAGE
    ),
    history.c.subject,
)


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


def past_changes(connection: Connection, uris: Collection[str]) -> dict[str, list[PastChange]]:
    """What the extractors that are still in the catalog have changed in each asset, newest first."""
    found = defaultdict(list)
    for row in sorted(_BY_EXTRACTORS.rows(connection, uris), key=lambda row: -row.id):
        found[row.subject].append(_read(row))
    return found


def new_asset_name(connection: Connection, drop: PastChange) -> str | None:
    """The one asset that came in the same write with most of the dropped one's columns."""
    near = history.c.id.between(drop.id - _MAX_NEIGHBOURS, drop.id + _MAX_NEIGHBOURS)
    old, shares = set(_columns(drop.before)), defaultdict(list)
    for change in map(_read, connection.execute(_CHANGES.where(near, history.c.at == drop.at))):
        if _is_complete(change.after) and (new := set(_columns(change.after))):
            shares[len(old & new) / len(old | new)].append(change.subject)
    best = max(shares, default=0)
    return shares[best][0] if best > 1 / 2 and len(shares[best]) == 1 else None


def new_column_name(changes: list[PastChange], column: str) -> str | None:
    """The one column of the same type that came when this one went."""
    for change in changes:
        if gone := change.before.get(f"schema.columns[{column}]"):
            added = [
                name
                for name in set(_columns(change.after))
                if (new := change.after.get(f"schema.columns[{name}]")) and new.get("type") == gone.get("type")
            ]
            return added[0] if len(added) == 1 else None
    return None


def _read(row: AnyRow) -> PastChange:
    differences = from_json(row.differences)
    before, after = ({one["path"]: one[side] for one in differences if side in one} for side in ("before", "after"))
    return PastChange(row.id, row.at, row.subject, row.declarer, before, after)


def _is_complete(values: dict[str, Any]) -> bool:
    return bool(values.get("schema.complete") or values.get("schema", {}).get("complete"))


def _columns(values: dict[str, Any]) -> Iterator[str]:
    whole = values.get("schema.columns") or values.get("schema", {}).get("columns", ())
    yield from (column["name"] for column in whole)
    yield from (found[1] for path in values if (found := _COLUMN.fullmatch(path)))
