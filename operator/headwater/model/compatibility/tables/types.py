"""Compares a column's types by what they can hold, through arrays, domains, ranges and composite types."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from headwater.model.base import abridged, unique
from headwater.model.column_types import type_change
from headwater.model.compatibility.base import Finding
from headwater.model.compatibility.tables.facts import TableFacts, UserType, column_facts
from headwater.model.responses.check import ChangeKind
from headwater.model.schema import Column

_KINDS: dict[str, ChangeKind] = {"widened": "type-widened", "narrowed": "type-narrowed", "changed": "type-changed"}
_BREAKING = ("type-narrowed", "type-changed", "values-removed", "not-null-lifted")
_BOUND = re.compile(r"((?:\w+\()?VALUE(?:::[\w ]+)?\)?) ([<>])(=?) '?(-?\d+(?:\.\d+)?)'?(?:::[\w ]+)*")
_ONE_OF = re.compile(r"(VALUE(?:::[\w ]+)?) = ANY \(ARRAY\[((?:'(?:[^']|'')*'|[^]'])*)\](?:::[\w ]+\[\])?\)")
_MEMBER = re.compile(r"(?:'(?:[^']|'')*'|[^,' ])+(?: \w+)*")

# How much of Unicode a character set of MySQL holds. Any other holds ASCII and a little more.
_REPERTOIRES = {"ascii": 0, "utf8mb3": 2, "ucs2": 2} | dict.fromkeys(("utf8mb4", "utf16", "utf16le", "utf32"), 3)


class _Difference(NamedTuple):
    kind: ChangeKind
    message: str
    unverified: bool = False


class _Resolved(NamedTuple):
    """A type with its domains taken off, and what those add."""

    name: str
    not_null: bool = False
    checks: tuple[str, ...] = ()
    collation: str | None = None


class TypeRules:
    """The types of two versions of one table."""

    def __init__(self, scheme: str, before: TableFacts | None, after: TableFacts | None) -> None:
        self._scheme = scheme
        self._old: dict[str, UserType] = {one.name: one for one in before.types} if before and after else {}
        self._new: dict[str, UserType] = {one.name: one for one in after.types} if before and after else {}
        self._compared: dict[tuple[str, str], list[_Difference]] = {}

    def changes(self, name: str, before: str, after: str) -> Iterator[Finding]:
        """One finding of each kind, since the kind and the column are a change's id."""
        found = self._between(before, after, is_column=True)
        if not found and type_change(before, after, self._scheme):
            found = [_Difference("definition-changed", f"Type {before} is now {after}, which holds the same values")]
        for kind in unique(difference.kind for difference in found):
            alike = [difference for difference in found if difference.kind == kind]
            message = abridged(unique(difference.message for difference in alike), separator="; ")
            yield Finding(kind, name, message, kind in _BREAKING, any(difference.unverified for difference in alike))

    def nullable(self, before: Column, after: Column) -> tuple[bool | None, bool | None]:
        """A domain under the column's own domain may be what says NOT NULL."""
        return (
            before.nullable and not _resolve(before.type or "", self._old).not_null,
            after.nullable and not _resolve(after.type or "", self._new).not_null,
        )

    def _between(self, before: str, after: str, *, is_column: bool = False) -> list[_Difference]:
        old, new = _resolve(before, self._old), _resolve(after, self._new)
        if (old.name, new.name) not in self._compared:
            self._compared[old.name, new.name] = []  # No server allows a type that holds itself, but facts might.
            self._compared[old.name, new.name] = unique(self._of_bases(old.name, new.name))
        domain = f"Domain {after if after in self._new else before}"
        found = [*self._compared[old.name, new.name], *_check_changes(domain, old.checks, new.checks)]
        if not is_column and old.not_null != new.not_null:  # The column's own facts tell these.
            lifted = _Difference("not-null-lifted", f"{domain} now allows nulls")
            found.append(lifted if old.not_null else _Difference("not-null-added", f"{domain} is now NOT NULL"))
        if not is_column and old.collation != new.collation:
            found.append(_Difference("collation-changed", f"{domain} has another collation"))
        return found

    def _of_bases(self, before: str, after: str) -> Iterator[_Difference]:
        old, new = self._old.get(before), self._new.get(after)
        elements = before.removesuffix("[]"), after.removesuffix("[]")
        if before.endswith("[]") and after.endswith("[]") and (elements[0] in self._old or elements[1] in self._new):
            yield from self._between(*elements)
        elif old and new and old.kind == new.kind:
            if old.kind == "enum":
                yield from _enum_changes(old, new)
            elif old.kind == "range":
                yield from self._between(old.base, new.base)
            else:
                yield from self._field_changes(old, new)
        elif old and new:
            yield _Difference("type-changed", f"Type changed from the {old.kind} {before} to the {new.kind} {after}")
        elif how := type_change(before, after, self._scheme):
            yield _Difference(_KINDS[how], f"Type {how} from {before} to {after}")

    def _field_changes(self, before: UserType, after: UserType) -> Iterator[_Difference]:
        old, new = ({field.name: field for field in side.fields} for side in (before, after))
        if gone := [name for name in old if name not in new]:
            yield _Difference("type-changed", f"Type {after.name} no longer has the field {abridged(gone)}")
        elif [name for name in new if name in old] != list(old):
            yield _Difference("type-changed", f"Type {after.name} has its fields in another order")
        if added := [name for name in new if name not in old]:
            yield _Difference("type-widened", f"Type {after.name} gained the field {abridged(added)}")
        for name in (name for name in old if name in new):
            for inner in self._between(old[name].type, new[name].type):
                yield inner._replace(message=f"{inner.message}, in the field {name}")
            if old[name].collation != new[name].collation:
                yield _Difference("collation-changed", f"The field {name} of {after.name} has another collation")


def _resolve(name: str, types: dict[str, UserType]) -> _Resolved:
    resolved, seen = _Resolved(name), set()
    while (domain := types.get(resolved.name)) and domain.kind == "domain" and domain.name not in seen:
        seen.add(domain.name)
        not_null, collation = resolved.not_null or domain.not_null, resolved.collation or domain.collation
        resolved = _Resolved(domain.base, not_null, (*resolved.checks, *domain.checks), collation)
    return resolved


def _enum_changes(before: UserType, after: UserType) -> Iterator[_Difference]:
    old, new = set(before.values), set(after.values)
    removed = abridged([f"'{value}'" for value in before.values if value not in new], 5)
    added = abridged([f"'{value}'" for value in after.values if value not in old], 5)
    if removed:
        yield _Difference("values-removed", f"Enum {after.name} lost {removed}" + (added and f" and gained {added}"))
    elif added:
        yield _Difference("values-added", f"Enum {after.name} gained {added}")
    if [value for value in before.values if value in new] != [value for value in after.values if value in old]:
        yield _Difference("order-changed", f"Enum {after.name} sorts in another order")


def _check_changes(domain: str, before: Sequence[str], after: Sequence[str]) -> Iterator[_Difference]:
    old, new = ([part for check in checks for part in _conjuncts(check)] for checks in (before, after))
    added = [check for check in new if not any(_implies(earlier, check) for earlier in old)]
    removed = [check for check in old if not any(_implies(later, check) for later in new)]
    if added and removed and not all(_BOUND.fullmatch(one) or _ONE_OF.fullmatch(one) for one in (*added, *removed)):
        message = f"{domain} checks {abridged(added)} in place of {abridged(removed)}"
        yield _Difference("checks-changed", message, unverified=True)
    elif added:
        yield _Difference("type-narrowed", f"{domain} narrowed: it now checks {abridged(added)}")
    elif removed:
        yield _Difference("type-widened", f"{domain} widened: it no longer checks {abridged(removed)}")


def _conjuncts(check: str) -> list[str]:
    """The server prints BETWEEN as two bounds."""
    parts = check.split(" AND ")
    return parts if all(map(_BOUND.fullmatch, parts)) else [check]


def _implies(one: str, other: str) -> bool:
    """Whether all that passes one check is seen to pass the other. Only bounds and lists of values are understood.

    >>> _implies("VALUE > 5", "VALUE >= 0"), _implies("VALUE = ANY (ARRAY[1, 2])", "VALUE = ANY (ARRAY[1, 3])")
    (True, False)
    """
    if (
        (ours := _BOUND.fullmatch(one))
        and (theirs := _BOUND.fullmatch(other))
        and ours.group(1, 2) == theirs.group(1, 2)
    ):
        margin = (Decimal(ours[4]) - Decimal(theirs[4])) * (1 if ours[2] == ">" else -1)
        return margin > 0 or (margin == 0 and ours[3] <= theirs[3])
    if (ours := _ONE_OF.fullmatch(one)) and (theirs := _ONE_OF.fullmatch(other)) and ours[1] == theirs[1]:
        return set(_MEMBER.findall(ours[2])) <= set(_MEMBER.findall(theirs[2]))
    return one == other


def collation_changes(
    before: Column, after: Column, defaults: tuple[str | None, str | None] | None
) -> Iterator[Finding]:
    """`defaults` are those of the two servers, if the migrations may have run on servers that are set up otherwise."""
    old, new = column_facts(before), column_facts(after)
    if old.collation == new.collation or (old.collation, new.collation) == defaults:
        return
    if bool(old.character_set) != bool(new.character_set):  # As with a view's column, which has none of its own.
        return
    if old.character_set and new.character_set and old.character_set != new.character_set:
        held, holds = (_REPERTOIRES.get(name, 1) for name in (old.character_set, new.character_set))
        change = f"from {old.character_set} to {new.character_set}"
        if holds < held or holds == held == 1:
            yield Finding("type-narrowed", before.name, f"Character set narrowed {change}", breaking=True)
        else:
            yield Finding("collation-changed", before.name, f"Character set changed {change}")
    else:
        change = f"from {old.collation or 'the default'} to {new.collation or 'the default'}"
        yield Finding("collation-changed", before.name, f"Collation changed {change}")
