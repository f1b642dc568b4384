"""Compares the routines, triggers and rules that use the tables of two versions of a database.

One without a digest is compared as a part of its table. A baseline that has none at all shows no change.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from headwater.model.base import abridged, unique
from headwater.model.declaration import Asset, BrokenReference, Dependent
from headwater.model.responses.check import SchemaChange
from headwater.model.uri import parse_uri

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


def left_behind(before: Assets, after: Assets, broken: Sequence[BrokenReference]) -> Iterator[BrokenReference]:
    """What routines have lost where the new version alone does not show it, and the views that fail with them."""
    readers = defaultdict(list)
    for uri, asset in after.items():
        for label in _calls(asset):
            readers[label].append(uri)
    for reference in (*_lost_by_unchanged(before, after), *_lost_by_untraced(before, after, broken)):
        yield reference
        yield from (reference.model_copy(update={"reader": uri}) for uri in readers.get(str(reference.dependent), ()))


def _lost_by_unchanged(before: Assets, after: Assets) -> Iterator[BrokenReference]:
    """A name may now mean a variable or another table's column, and a value may now land in another column."""
    current = _by_name(after)
    for uri, table in before.items():
        later = after.get(uri)
        old, new = _columns(table), _columns(later)
        positions = {one.name: one.by_position for one in later.dependents} if later else {}
        for was in table.dependents if old != new else ():
            if not was.digest or was.name not in current or current[was.name].digest != was.digest:
                continue
            for name in [name for name in was.columns if name in old and name not in new] if later else [None]:
                yield BrokenReference(asset=uri, column=name, dependent=was.name, possible=was.possible)
            if later and was.by_position != positions.get(was.name, []) and not _is_renamed(old, new):
                yield BrokenReference(asset=uri, dependent=was.name)


def _lost_by_untraced(before: Assets, after: Assets, broken: Sequence[BrokenReference]) -> Iterator[BrokenReference]:
    """Any word of SQL that could not be traced may be a dropped table, or a dropped column of one that it names."""
    words = {str(reference.dependent): set(reference.words) for reference in broken if reference.words}
    for uri, table in before.items() if words else ():
        if later := after.get(uri):
            gone, users = set(_columns(table)) - set(_columns(later)), [one.name for one in later.dependents]
        else:
            gone, users = {parse_uri(uri).parts[-1]}, list(words)
        for name, user in product(sorted(gone), users):
            if name.lower() in words.get(user, ()):
                yield BrokenReference(asset=uri, column=name if later else None, dependent=user, possible=True)


def _is_renamed(old: list[str], new: list[str]) -> bool:
    """Whether each column has kept its place."""
    return len(old) == len(new) and all(
        a == b or (a not in new and b not in old) for a, b in zip(old, new, strict=True)
    )


def _columns(asset: Asset | None) -> list[str]:
    return [column.name for column in asset.schema_.columns] if asset and asset.schema_ else []


def _by_name(assets: Assets) -> dict[str, Dependent]:
    return {one.name: one for asset in assets.values() for one in asset.dependents}


def _known(asset: Asset) -> Iterator[str]:
    """The routines that the asset tells of."""
    for dependent in asset.dependents:
        yield from (dependent.name, *dependent.calls)
    yield from _calls(asset)


def _calls(view: Asset) -> list[str]:
    listed = view.properties.get(CALLS)
    return [str(label) for label in listed] if isinstance(listed, list) else []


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
