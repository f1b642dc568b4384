"""Compares the routines, triggers and rules that use the tables of two versions of a database.

One without a digest is compared as a part of its table. A baseline that has none at all shows no change.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from headwater.model.base import abridged, unique
from headwater.model.column_types import type_change
from headwater.model.declaration import Asset, BrokenReference, Dependent
from headwater.model.responses.check import SchemaChange
from headwater.model.uri import parse_uri

CALLS = "calls"
"""The property of a view that lists the routines which it calls, directly or not."""

_NAME_IN_LABEL = re.compile(r"(?:function|procedure|aggregate) ([^(]+)")

Assets = Mapping[str, Asset]


class RoutineRules:
    """`broken` are the references that the reader of the new version found broken."""

    def __init__(self, before: Assets, after: Assets, broken: Sequence[BrokenReference]) -> None:
        self._before, self._after, self._broken = before, after, broken
        self._old, self._new = _by_name(before), _by_name(after)
        self._places, self._remaining = _places(before), _places(after)
        self._gone = self._places.keys() - self._remaining.keys()

    def changes(self) -> Iterator[SchemaChange]:
        """At most one change for each table. A routine's is listed under the first of those that it used.

        A view that calls a changed routine may give other values, though its own query is the same.
        """
        before, after, old, new = self._before, self._after, self._old, self._new
        callers = _callers_of_missing(self._gone, self._broken)
        doubtful = _callers_of_replaced(old, new, self._gone)
        found: dict[str, list[SchemaChange]] = defaultdict(list)
        for label, uri in sorted(self._places.items()):
            was, now = old.get(label), new.get(label)
            change = SchemaChange(kind="routine-changed", asset=uri, message="", dependents=[label])
            # Another schema's routine may have lost a namesake.
            if still := [one for one in callers.get(label, ()) if one not in old or label in old[one].calls]:
                message = f"{label} is gone, but {abridged(still)} still {'calls' if len(still) == 1 else 'call'} it"
                update = {"message": message, "breaking": True, "consumed": True, "dependents": still}
            elif still := doubtful.get(label, []):
                message = f"{label} has other types or another schema now, which {abridged(still)} may not expect"
                update = {"message": message, "unverified": True, "consumed": True, "dependents": still}
            elif was and was.digest and not now and uri in after:
                update = {"message": f"{label} is gone, or no longer uses it", "unverified": True}
            elif was and now and was.digest and was.digest != now.digest:
                update = {"message": f"{label} changed" + (", or what it calls" if now.calls else "")}
            else:
                continue
            found[uri].append(change.model_copy(update=update))
        yield from map(_joined, found.values())
        for uri in sorted(before.keys() & after.keys()):
            called = set(_calls(before[uri])) & set(_calls(after[uri])) & old.keys() & new.keys()
            changed = sorted(label for label in called if old[label].digest != new[label].digest)
            if changed and before[uri].definition == after[uri].definition:
                message = f"It calls {abridged(changed)}, which changed"
                yield SchemaChange(kind="expression-changed", asset=uri, message=message)

    def left_behind(self) -> Iterator[BrokenReference]:
        """The new version's broken references without its old faults, and those that only the two versions show."""
        yield from (one for one in self._broken if not (one.fault or one.routine))
        yield from _lost_by_unchanged(self._before, self._after, self._new)
        yield from _lost_by_untraced(self._before, self._after, self._broken)
        yield from self._new_faults()

    def _new_faults(self) -> Iterator[BrokenReference]:
        """One that is due to no table is put on the first that its routine uses. What is dropped is told apart."""
        before, after, broken, earlier = self._before, self._after, self._broken, self._old
        old = {fault for asset in before.values() for one in asset.dependents for fault in one.faults}
        old |= {one.fault for one in broken if one.fault and one.asset in before and one.asset not in after}
        places = self._places | self._remaining
        lost = {
            (name, _short_name(label)) for name, one in earlier.items() for label in one.calls if label in self._gone
        }
        unchanged = {name for name, one in self._new.items() if name in earlier and one.digest == earlier[name].digest}
        homes: dict[str, str] = {}
        for one in broken:
            if not one.fault or one.fault in old or (one.dependent, _short_name(one.routine or "")) in lost:
                continue
            if one.asset in after:
                yield one
            elif one.dependent in places:
                home = homes.setdefault(one.fault, places[one.dependent])
                # What an unchanged routine now lacks was there before, such as a partition or an extension's function.
                possible = one.possible and one.dependent not in unchanged
                yield one.model_copy(update={"asset": home, "routine": None, "possible": possible})


def calling_views(after: Assets) -> dict[str, list[str]]:
    """The views that run each routine, and so fail with it."""
    readers = defaultdict(list)
    for uri, asset in after.items():
        for label in _calls(asset):
            readers[label].append(uri)
    return readers


def _lost_by_unchanged(before: Assets, after: Assets, current: Mapping[str, Dependent]) -> Iterator[BrokenReference]:
    """A name may now mean a variable or another table's column, and a value may now land in another column."""
    for uri, table in before.items():
        if not table.dependents:
            continue
        later = after.get(uri)
        old, new = _columns(table), _columns(later)
        uses = {one.name: one for one in later.dependents} if later else {}
        for was in table.dependents if old != new else ():
            if not was.digest or was.name not in current or current[was.name].digest != was.digest:
                continue
            for name in [name for name in was.columns if name in old and name not in new] if later else [None]:
                yield BrokenReference(asset=uri, column=name, dependent=was.name, possible=was.possible)
            now = uses.get(was.name, Dependent(name=was.name))
            if later and was.by_position != now.by_position and not _is_renamed(old, new):
                yield BrokenReference(asset=uri, dependent=was.name)
            # A trigger's function may have named the column for the sake of its other tables.
            if not (now.possible or now.faults or was.name.startswith("trigger ")):
                for name in sorted({*now.columns} - {*was.columns} - {*old}):
                    fault = f"{was.name} names {name}, which now means this column"
                    yield BrokenReference(asset=uri, column=name, dependent=was.name, fault=fault)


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


def _places(assets: Assets) -> dict[str, str]:
    """The first asset that tells of each routine."""
    return {label: uri for uri in sorted(assets, reverse=True) for label in _known(assets[uri])}


def _short_name(label: str) -> str:
    return label.partition("(")[0].replace(" ", ".", 1).rpartition(".")[2].lower()


def _callers_of_replaced(
    old: Mapping[str, Dependent], new: Mapping[str, Dependent], gone: set[str]
) -> dict[str, list[str]]:
    """Who now calls a namesake of each that is gone, which may not take the same arguments or be on its path."""
    found = defaultdict(list)
    for name in sorted(old.keys() & new.keys()):
        was, now = old[name], new[name]
        for label in gone.intersection(was.calls):
            heirs = [one for one in now.calls if _short_name(one) == _short_name(label)]
            in_place = [one for one in heirs if one.partition("(")[0] == label.partition("(")[0]]
            is_moved = heirs and not in_place and was.digest == now.digest
            if is_moved or (in_place and not any(_takes_as_much(label, one) for one in in_place)):
                found[label].append(name)
    return found


def _takes_as_much(label: str, other: str) -> bool:
    """
    >>> [_takes_as_much("function f(integer)", f"function f({types})") for types in ("bigint, text", "uuid")]
    [True, False]
    """
    ours, theirs = (filter(None, one.partition("(")[2][:-1].split(", ")) for one in (label, other))
    return all(type_change(a, b, "postgres") in (None, "widened") for a, b in zip(ours, theirs, strict=False))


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
        if reference.routine and reference.dependent and not reference.fault:
            by_name[reference.routine.lower()].append(reference.dependent)
    names = {label: found[1].lower() for label in gone if (found := _NAME_IN_LABEL.match(label))}
    return {label: unique([*by_name[name], *by_name[name.rpartition(".")[2]]]) for label, name in names.items()}


def _joined(changes: list[SchemaChange]) -> SchemaChange:
    changes = sorted(changes, key=lambda change: (not change.breaking, not change.unverified))
    message = abridged([change.message for change in changes], 5, "; ")
    dependents = unique(name for change in changes for name in change.dependents)
    return changes[0].model_copy(update={"message": message[0].upper() + message[1:], "dependents": dependents})
