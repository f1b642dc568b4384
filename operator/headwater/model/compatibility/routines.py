"""Compares the routines, triggers and rules that use the tables of two versions of a database.

One without a digest is compared as a part of its table. A baseline that has none at all shows no change.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from headwater.model.base import abridged, unique
from headwater.model.declaration import Asset, BrokenReference, Dependent
from headwater.model.responses.check import SchemaChange

CALLS = "calls"
"""The property of a view that lists the routines which it calls, directly or not."""

_NAME_IN_LABEL = re.compile(r"(?:function|procedure|aggregate) ([^(]+)")

Assets = Mapping[str, Asset]


def routine_changes(before: Assets, after: Assets, broken: Sequence[BrokenReference]) -> Iterator[SchemaChange]:
    """At most one change for each table. A routine's is listed under the first of those that it used."""
    old, new = _by_name(before), _by_name(after)
    places = {label: uri for uri in sorted(before, reverse=True) for label in _known(before[uri])}
    remaining = {label for asset in after.values() for label in _known(asset)}
    callers = _callers_of_missing(places.keys() - remaining, broken)
    found: dict[str, list[SchemaChange]] = defaultdict(list)
    for label, uri in sorted(places.items()):
        was, now = old.get(label), new.get(label)
        change = SchemaChange(kind="routine-changed", asset=uri, message="", dependents=[label])
        if still := callers.get(label):
            message = f"{label} is gone, but {abridged(still)} still {'calls' if len(still) == 1 else 'call'} it"
            update = {"message": message, "breaking": True, "consumed": True, "dependents": still}
        elif was and was.digest and not now and uri in after:
            update = {"message": f"{label} is gone, or no longer uses it", "unverified": True}
        elif was and now and was.digest and was.digest != now.digest:
            update = {"message": f"{label} changed" + (", or what it calls" if now.calls else "")}
        else:
            continue
        found[uri].append(change.model_copy(update=update))
    yield from map(_joined, found.values())


def left_behind(before: Assets, after: Assets) -> Iterator[BrokenReference]:
    """What a routine that has not changed has lost. The new version alone does not always show it.

    A name may now mean a variable or another table's column, and a value in some position may land in another column.
    """
    current = _by_name(after)
    for uri, table in before.items():
        later = after.get(uri)
        for was in table.dependents:
            if not was.digest or was.name not in current or current[was.name].digest != was.digest:
                continue
            lost = BrokenReference(asset=uri, dependent=was.name, possible=was.possible)
            if later is None:
                yield lost
                continue
            had, has = _columns(table), _columns(later)
            yield from (lost.model_copy(update={"column": name}) for name in was.columns if name in had - has)
            now = next((one.by_position for one in later.dependents if one.name == was.name), [])
            if had != has and not _is_renamed(was.by_position, now, table, later):
                yield lost.model_copy(update={"possible": False})


def _is_renamed(was: list[str], now: list[str], table: Asset, later: Asset) -> bool:
    """Whether the same columns are taken by position, if need be under new names."""
    old, new = ([column.name for column in one.schema_.columns] if one.schema_ else [] for one in (table, later))
    is_in_place = len(old) == len(new) and all(
        a == b or (a not in new and b not in old) for a, b in zip(old, new, strict=True)
    )
    return was == now or is_in_place


def _columns(asset: Asset) -> set[str]:
    return {column.name for column in asset.schema_.columns} if asset.schema_ else set()


def _by_name(assets: Assets) -> dict[str, Dependent]:
    return {one.name: one for asset in assets.values() for one in asset.dependents}


def _known(asset: Asset) -> Iterator[str]:
    """The routines that the asset tells of."""
    for dependent in asset.dependents:
        yield from (dependent.name, *dependent.calls)
    calls = asset.properties.get(CALLS)
    yield from map(str, calls if isinstance(calls, list) else ())


def _callers_of_missing(gone: set[str], broken: Sequence[BrokenReference]) -> dict[str, list[str]]:
    by_name = defaultdict(list)
    for reference in broken:
        if reference.routine and reference.dependent:
            by_name[reference.routine.lower()].append(reference.dependent)
    names = {label: found[1].lower() for label in gone if (found := _NAME_IN_LABEL.match(label))}
    return {label: unique([*by_name[name], *by_name[name.rpartition(".")[2]]]) for label, name in names.items()}


def _joined(changes: list[SchemaChange]) -> SchemaChange:
    changes = sorted(changes, key=lambda change: (not change.breaking, not change.unverified))
    message = abridged([change.message for change in changes], 5, "; ")
    dependents = unique(name for change in changes for name in change.dependents)
    return changes[0].model_copy(update={"message": message[0].upper() + message[1:], "dependents": dependents})
