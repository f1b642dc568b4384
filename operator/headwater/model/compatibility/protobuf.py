"""Puts a message's columns back into a tree of numbered fields.

The numbers of an enum's values, and those that an enum or a message reserves.

What becomes of a field's values when its type changes.

Compares two versions of a message, field by field.
"""

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import ConfigDict

from headwater.model.base import Record, few
from headwater.model.compatibility.base import Finding
from headwater.model.responses.check import ChangeKind
from headwater.model.schema import Column, Schema

_TYPE = re.compile(r"(?P<repeated>repeated )?(?:map<(?P<key>\w+), )?(?P<value>.*?)>?", re.DOTALL)

ONLY_JSON = "the binary encoding stays the same, but JSON does not"

# Types that are encoded alike, each with the others that hold all its values.
_FAMILIES: list[dict[str, set[str]]] = [
    {
        "bool": {"int32", "uint32", "int64", "uint64"},
        "int32": {"int64", "enum"},
        "uint32": {"int64", "uint64"},
        "int64": set(),
        "uint64": set(),
        "enum": {"int32", "int64"},
        "closed enum": {"int32", "int64"},
    },
    {"sint32": {"sint64"}, "sint64": set()},
    {"fixed32": set(), "sfixed32": set()},
    {"fixed64": set(), "sfixed64": set()},
    {"string": {"bytes"}, "bytes": set()},
]


class Facts(Record):
    """From `kind` on, they are about the type of the field's values."""

    model_config = ConfigDict(extra="ignore")

    number: int = 0
    oneof: str | None = None
    json_name: str | None = None
    kind: Literal["scalar", "enum", "message", "group"] = "scalar"
    well_known: bool = False
    values: dict[str, int] = {}
    closed: bool = False
    reserved: list[tuple[int, int]] = []

    def reserves(self, number: int) -> bool:
        return any(first <= number <= last for first, last in self.reserved)


@dataclass
class Field:
    column: Column
    facts: Facts
    inside: dict[int, "Field"] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self.path, self.name = self.column.name, self.column.name.rpartition(".")[2]
        type = _TYPE.fullmatch(self.column.type or "")
        assert type
        self.key, self.value = type["key"], type["value"]
        self.label = "map" if self.key else "repeated" if type["repeated"] else "single"

    @property
    def is_listed(self) -> bool:
        """It is a message, and all its fields are known."""
        return self.facts.kind in ("message", "group") and not self.facts.well_known and not self.column.cut


def as_tree(schema: Schema) -> Field:
    """The message itself is a field without a name."""
    by_path = {"": Field(Column(name=""), Facts.model_validate(schema.facts))}
    for column in schema.columns:
        by_path[column.name] = each = Field(column, Facts.model_validate(column.facts))
        if parent := by_path.get(column.name.rpartition(".")[0].rstrip("[]{}")):
            parent.inside[each.facts.number] = each
    return by_path[""]


def of_enum(old: Field, new: Field) -> Iterator[Finding]:
    before, after = old.facts.values, new.facts.values
    old_numbers, new_numbers = set(before.values()), set(after.values())
    gone = sorted(before.keys() - after.keys())
    fresh = [name for name in sorted(after) if name not in before and after[name] not in old_numbers]
    removed = [name for name in gone if before[name] not in new_numbers]

    if moved := [
        f"{name} from {number} to {after[name]}"
        for name, number in sorted(before.items())
        if after.get(name, number) != number
    ]:
        yield Finding("number-changed", old.path, f"Values renumbered: {few(moved)}", True)
    if reused := [name for name in fresh if old.facts.reserves(after[name])]:
        yield Finding("number-reused", old.path, f"Values added on numbers that were reserved: {few(reused)}", True)
    if unreserved := [name for name in removed if not new.facts.reserves(before[name])]:
        message = f"Values removed, and their numbers are not reserved: {few(unreserved)}"
        yield Finding("values-removed", old.path, message, True)
    elif removed:
        yield Finding("values-removed", old.path, f"Values removed, and their numbers reserved: {few(removed)}")
    if added := [name for name in fresh if name not in reused]:
        yield Finding("values-added", old.path, f"Values added: {few(added)}")
    if renamed := [name for name in gone if name not in removed]:
        yield Finding("definition-changed", old.path, f"Values renamed: {few(renamed)}; {ONLY_JSON}")
    if old.facts.closed != new.facts.closed:
        message = (
            "Enum closed, so unknown values read as unset" if new.facts.closed else "Enum opened to unknown values"
        )
        yield Finding("definition-changed", old.path, message)
    yield from of_reserved(old, new, new_numbers)


def of_reserved(old: Field, new: Field, used: set[int]) -> Iterator[Finding]:
    """A number that is freed now could be reused later, when no check would know that it had been used."""
    if freed := _freed(old.facts, sorted([*new.facts.reserved, *((number, number) for number in used)])):
        ranges = [str(first) if first == last else f"{first} to {last}" for first, last in freed]
        yield Finding("reserved-lifted", old.path or None, f"Numbers are no longer reserved: {few(ranges)}", True)


def _freed(old: Facts, taken: list[tuple[int, int]]) -> list[tuple[int, int]]:
    freed = []
    for first, last in old.reserved:
        for start, end in taken:
            if start <= last and end >= first:
                freed.append((first, start - 1))
                first = end + 1
        freed.append((first, last))
    return [(first, last) for first, last in freed if first <= last]


def type_finding(old: Field, new: Field) -> Finding | None:
    if (old.column.type, old.facts.kind) == (new.column.type, new.facts.kind):
        return None
    kind, why = _judge(old, new)
    before, after = (
        f"{each.column.type} ({each.facts.kind})" if old.column.type == new.column.type else each.column.type
        for each in (old, new)
    )
    message = f"Type {'widened' if kind == 'type-widened' else 'changed'} from {before} to {after}: {why}"
    return Finding(kind, old.path, message, kind in ("type-narrowed", "type-changed"))


def _judge(old: Field, new: Field) -> tuple[ChangeKind, str]:
    if old.label != new.label:
        return "type-changed", "a reader of one form loses values of the other"
    if old.facts.kind == new.facts.kind != "scalar":
        if old.value != new.value and old.facts.kind != "enum" and not (old.is_listed and new.is_listed):
            return "type-changed", "their fields were not compared"
        pairs = [(old.key, new.key)]
    else:
        pairs = [(old.key, new.key), (_encoded_as(old), _encoded_as(new))]
    changed = [(before, after) for before, after in pairs if before and after and before != after]
    if not changed:
        return "definition-changed", "a type's name is not encoded"
    if {"bytes", "message"} in map(set, changed):
        return "type-changed", "they are encoded alike, but bytes have no fields and need not be a message"
    wider = [
        next((each[before] for each in _FAMILIES if {before, after} <= each.keys()), None) for before, after in changed
    ]
    if None in wider:
        return "type-changed", "they are encoded differently"
    if all(after in (types or ()) for (_, after), types in zip(changed, wider, strict=True)):
        return "type-widened", "update its readers before writing values that only the new type holds"
    return "type-narrowed", "they are encoded alike, but some values do not fit"


def _encoded_as(field: Field) -> str:
    if field.facts.kind == "scalar":
        return field.value
    return "closed enum" if field.facts.closed else field.facts.kind


def protobuf_changes(before: Schema, after: Schema) -> Iterator[Finding]:
    return _of_message(as_tree(before), as_tree(after))


def _of_message(old: Field, new: Field) -> Iterator[Finding]:
    old_numbers, new_numbers = (
        {each.name: number for number, each in message.inside.items()} for message in (old, new)
    )
    renumbered = {name for name, number in old_numbers.items() if new_numbers.get(name, number) != number}
    kept = old.inside.keys() & new.inside.keys()
    for number, field in old.inside.items():
        heir = new.inside.get(number)
        if field.name in renumbered:
            yield Finding(
                "number-changed", field.path, f"Number changed from {number} to {new_numbers[field.name]}", True
            )
        elif not heir:
            yield _dropped(field, new)
        elif heir.name != field.name and (heir.name in renumbered or _is_other_type(field, heir)):
            message = f"Field dropped, and its number {number} reused for {heir.column.type} {heir.name}"
            yield Finding("number-reused", field.path, message, True)
        else:
            yield from _of_field(field, heir)
            yield from _of_oneof(field, heir, _rivals(field, old) & kept, _rivals(heir, new) & kept, old)
    for number, field in new.inside.items():
        if number not in old.inside and field.name not in renumbered:
            yield _added(field, old)
    yield from of_reserved(old, new, set(new.inside))


def _is_other_type(old: Field, new: Field) -> bool:
    return bool((found := type_finding(old, new)) and found.breaking)


def _dropped(field: Field, message: Field) -> Finding:
    number = field.facts.number
    if field.column.required:
        return Finding("column-dropped", field.path, "Required field dropped", True)
    if message.facts.reserves(number):
        return Finding("column-dropped", field.path, f"Field dropped, and its number {number} reserved")
    return Finding("column-dropped", field.path, f"Field dropped without `reserved {number};`", True)


def _added(field: Field, earlier: Field) -> Finding:
    if earlier.facts.reserves(field.facts.number):
        return Finding("number-reused", field.path, f"Field added on {field.facts.number}, which was reserved", True)
    if field.column.required:
        return Finding("required-added", field.path, "Required field added, which earlier messages lack", True)
    return Finding("column-added", field.path, f"Field added as {field.column.type}")


def _of_field(old: Field, new: Field) -> Iterator[Finding]:
    path, before, after = old.path, old.column, new.column
    if old.name != new.name:
        yield Finding(
            "column-renamed",
            path,
            f"Renamed to {new.name}: the binary encoding stays the same, but not what reads by name",
        )
    elif old.facts.json_name != new.facts.json_name:
        yield Finding("definition-changed", path, f"json_name changed: {ONLY_JSON}")
    if before.description != after.description:
        yield Finding("comment-changed", path, "Comment changed")
    elif before.tags != after.tags:
        yield Finding("comment-changed", path, "Deprecated" if after.tags else "No longer deprecated")
    if retyped := type_finding(old, new):
        yield retyped
        if retyped.breaking:
            return
    if after.required and not before.required:
        yield Finding("required-added", path, "Now required, so earlier messages without it are refused", True)
    elif before.required and not after.required:
        yield Finding("required-lifted", path, "No longer required, but earlier readers still require it", True)
    elif before.nullable and not after.nullable:
        yield Finding("not-null-added", path, "Unset can no longer be told from zero or empty")
    elif after.nullable and not before.nullable:
        yield Finding("not-null-lifted", path, "Unset can now be told from zero or empty")
    if _default(old) != _default(new):
        message = f"Default changed from {before.default or 'none'} to {after.default or 'none'}"
        yield Finding("default-changed", path, f"{message}: readers disagree about an unset field", True)
    if old.facts.kind == new.facts.kind == "enum":
        yield from of_enum(old, new)
    elif old.is_listed and new.is_listed:
        yield from _of_message(old, new)


def _default(field: Field) -> str:
    """Spelt so that the same value is the same text, and nothing where it is zero or empty."""
    default = field.column.default or ""
    if field.value in ("string", "bytes"):
        return default
    number = str({"false": 0, "true": 1, **field.facts.values}.get(default, default))
    return "" if number == "0" else number


def _rivals(field: Field, message: Field) -> set[int]:
    """The fields that it clears when it is set."""
    oneof = field.facts.oneof
    return {
        number for number, each in message.inside.items() if oneof and each.facts.oneof == oneof and each is not field
    }


def _of_oneof(old: Field, new: Field, before: set[int], after: set[int], message: Field) -> Iterator[Finding]:
    if old.facts.oneof == new.facts.oneof:
        return
    origin, target = (f"oneof {each.facts.oneof}" if each.facts.oneof else "no oneof" for each in (old, new))
    others = [message.inside[number].name for number in sorted(before ^ after)]
    harm = f": if it is set together with {few(others)}, one version keeps only the last" if others else ""
    yield Finding("oneof-changed", old.path, f"Moved from {origin} to {target}{harm}", bool(others))
