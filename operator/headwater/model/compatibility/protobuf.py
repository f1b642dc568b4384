"""Protobuf compatibility: compares two versions of a message field by field, matched by number."""

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import ConfigDict

from headwater.model.base import Record, abridged
from headwater.model.compatibility.base import Finding
from headwater.model.responses.check import ChangeKind
from headwater.model.schema import Column, Schema

_TYPE = re.compile(r"(?P<repeated>repeated )?(?:map<(?P<key>\w+), )?(?P<value>.*?)>?", re.DOTALL)

_ONLY_JSON = "the binary encoding stays the same, but JSON does not"

# Types that are encoded alike, each with the others that hold all its values.
_WIRE_COMPATIBLE: list[dict[str, set[str]]] = [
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


class _Facts(Record):
    """The facts of a column or a schema. From `kind` on, they are about the type of the field's values."""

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
class _Field:
    column: Column
    facts: _Facts
    inside: dict[int, "_Field"] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        self.path, self.name = self.column.name, self.column.name.rpartition(".")[2]
        type = _TYPE.fullmatch(self.column.type or "")
        assert type
        self.key, self.value = type["key"], type["value"]
        self.label = "map" if self.key else "repeated" if type["repeated"] else "single"

    @property
    def is_listed(self) -> bool:
        """Whether it is a message whose fields are all known."""
        return self.facts.kind in ("message", "group") and not self.facts.well_known and not self.column.cut


def protobuf_changes(before: Schema, after: Schema) -> Iterator[Finding]:
    old, new = _as_tree(before), _as_tree(after)
    if old.facts.kind != new.facts.kind:
        return iter([Finding("type-changed", None, f"{'No longer' if old.facts.values else 'Now'} an enum", True)])
    changes = _enum_changes(old, new) if old.facts.kind == "enum" else _message_changes(old, new)
    return (change._replace(column=change.column or None) for change in changes)


def value_type(column: Column) -> str:
    """The type of a field's values, without `repeated` or the map around it."""
    return _Field(column, _Facts()).value


def _as_tree(schema: Schema) -> _Field:
    """Puts a schema's columns back into a tree of numbered fields. The message itself is a field without a name."""
    by_path = {"": _Field(Column(name=""), _Facts.model_validate(schema.facts))}
    for column in schema.columns:
        by_path[column.name] = field = _Field(column, _Facts.model_validate(column.facts))
        if parent := by_path.get(column.name.rpartition(".")[0].rstrip("[]{}")):
            parent.inside[field.facts.number] = field
    return by_path[""]


def _message_changes(old: _Field, new: _Field) -> Iterator[Finding]:
    old_numbers = {field.name: number for number, field in old.inside.items()}
    new_numbers = {field.name: number for number, field in new.inside.items()}
    renumbered = {name for name, number in old_numbers.items() if new_numbers.get(name, number) != number}
    kept = old.inside.keys() & new.inside.keys()
    for number, field in old.inside.items():
        successor = new.inside.get(number)
        if field.name in renumbered:
            message = f"Number changed from {number} to {new_numbers[field.name]}"
            yield Finding("number-changed", field.path, message, True)
        elif not successor:
            yield _dropped(field, new)
        elif successor.name != field.name and (successor.name in renumbered or _is_other_type(field, successor)):
            message = f"Field dropped, and its number {number} reused for {successor.column.type} {successor.name}"
            yield Finding("number-reused", field.path, message, True)
        else:
            yield from _field_changes(field, successor)
            if field.facts.oneof != successor.facts.oneof:
                affected = (_oneof_siblings(field, old) ^ _oneof_siblings(successor, new)) & kept
                yield _moved_oneof(field, successor, [old.inside[sibling].name for sibling in sorted(affected)])
    for number, field in new.inside.items():
        if number not in old.inside and field.name not in renumbered:
            yield _added(field, old)
    yield from _reserved_changes(old, new, set(new.inside))


def _is_other_type(old: _Field, new: _Field) -> bool:
    return bool((found := _type_change(old, new)) and found.breaking)


def _dropped(field: _Field, message: _Field) -> Finding:
    number = field.facts.number
    if field.column.required:
        return Finding("column-dropped", field.path, "Required field dropped", True)
    if message.facts.reserves(number):
        return Finding("column-dropped", field.path, f"Field dropped, and its number {number} reserved")
    return Finding("column-dropped", field.path, f"Field dropped without `reserved {number};`", True)


def _added(field: _Field, earlier: _Field) -> Finding:
    if earlier.facts.reserves(field.facts.number):
        return Finding("number-reused", field.path, f"Field added on {field.facts.number}, which was reserved", True)
    if field.column.required:
        return Finding("required-added", field.path, "Required field added, which earlier messages lack", True)
    return Finding("column-added", field.path, f"Field added as {field.column.type}")


def _field_changes(old: _Field, new: _Field) -> Iterator[Finding]:
    path, before, after = old.path, old.column, new.column
    if old.name != new.name:
        message = f"Renamed to {new.name}: the binary encoding stays the same, but not what reads by name"
        yield Finding("column-renamed", path, message, renamed_to=path.removesuffix(old.name) + new.name)
    elif old.facts.json_name != new.facts.json_name:
        yield Finding("definition-changed", path, f"json_name changed: {_ONLY_JSON}")
    if before.description != after.description:
        yield Finding("comment-changed", path, "Comment changed")
    elif before.tags != after.tags:
        yield Finding("comment-changed", path, "Deprecated" if after.tags else "No longer deprecated")
    if retyped := _type_change(old, new):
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
        yield from _enum_changes(old, new)
    elif old.is_listed and new.is_listed:
        yield from _message_changes(old, new)
    elif old.is_listed and after.cut in ("depth", "size"):
        yield Finding(
            "not-compared", path, "Its fields are no longer listed, so they were not compared", unverified=True
        )


def _default(field: _Field) -> str:
    """The default, spelt so that the same value is the same text, and empty where it is zero or empty."""
    default = field.column.default or ""
    if field.value in ("string", "bytes"):
        return default
    number = str({"false": 0, "true": 1, **field.facts.values}.get(default, default))
    return "" if number == "0" else number


def _oneof_siblings(field: _Field, message: _Field) -> set[int]:
    """The other fields of its oneof, which it clears when it is set."""
    members = {number for number, other in message.inside.items() if other.facts.oneof == field.facts.oneof}
    return members - {field.facts.number} if field.facts.oneof else set()


def _moved_oneof(old: _Field, new: _Field, others: list[str]) -> Finding:
    """`others` are the fields that share a oneof with it in only one of the versions."""
    origin, target = (f"oneof {side.facts.oneof}" if side.facts.oneof else "no oneof" for side in (old, new))
    harm = f": if it is set together with {abridged(others)}, one version keeps only the last" if others else ""
    return Finding("oneof-changed", old.path, f"Moved from {origin} to {target}{harm}", bool(others))


def _enum_changes(old: _Field, new: _Field) -> Iterator[Finding]:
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
        yield Finding("number-changed", old.path, f"Values renumbered: {abridged(moved)}", True)
    if reused := [name for name in fresh if old.facts.reserves(after[name])]:
        message = f"Values added on numbers that were reserved: {abridged(reused)}"
        yield Finding("number-reused", old.path, message, True)
    if unreserved := [name for name in removed if not new.facts.reserves(before[name])]:
        message = f"Values removed, and their numbers are not reserved: {abridged(unreserved)}"
        yield Finding("values-removed", old.path, message, True)
    elif removed:
        yield Finding("values-removed", old.path, f"Values removed, and their numbers reserved: {abridged(removed)}")
    if added := [name for name in fresh if name not in reused]:
        yield Finding("values-added", old.path, f"Values added: {abridged(added)}")
    if renamed := [name for name in gone if name not in removed]:
        yield Finding("definition-changed", old.path, f"Values renamed: {abridged(renamed)}; {_ONLY_JSON}")
    if old.facts.closed != new.facts.closed:
        what = "closed, so unknown values read as unset" if new.facts.closed else "opened to unknown values"
        yield Finding("definition-changed", old.path, f"Enum {what}")
    yield from _reserved_changes(old, new, new_numbers)


def _reserved_changes(old: _Field, new: _Field, used: set[int]) -> Iterator[Finding]:
    """Freeing a reserved number breaks: it could be reused later, when no check would know that it had been used."""
    if freed := _freed(old.facts, sorted([*new.facts.reserved, *((number, number) for number in used)])):
        ranges = [str(first) if first == last else f"{first} to {last}" for first, last in freed]
        yield Finding("reserved-lifted", old.path or None, f"Numbers are no longer reserved: {abridged(ranges)}", True)


def _freed(old: _Facts, taken: list[tuple[int, int]]) -> list[tuple[int, int]]:
    freed = []
    for first, last in old.reserved:
        for start, end in taken:
            if start <= last and end >= first:
                freed.append((first, start - 1))
                first = end + 1
        freed.append((first, last))
    return [(first, last) for first, last in freed if first <= last]


def _type_change(old: _Field, new: _Field) -> Finding | None:
    if (old.column.type, old.facts.kind) == (new.column.type, new.facts.kind):
        return None
    kind, why = _classify(old, new)
    before, after = (
        f"{side.column.type} ({side.facts.kind})" if old.column.type == new.column.type else side.column.type
        for side in (old, new)
    )
    message = f"Type {'widened' if kind == 'type-widened' else 'changed'} from {before} to {after}: {why}"
    return Finding(kind, old.path, message, kind in ("type-narrowed", "type-changed"))


def _classify(old: _Field, new: _Field) -> tuple[ChangeKind, str]:
    """The kind of a type change, and what becomes of the field's values."""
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
        next((family[before] for family in _WIRE_COMPATIBLE if {before, after} <= family.keys()), None)
        for before, after in changed
    ]
    if None in wider:
        return "type-changed", "they are encoded differently"
    if all(after in (types or ()) for (_, after), types in zip(changed, wider, strict=True)):
        return "type-widened", "update its readers before writing values that only the new type holds"
    return "type-narrowed", "they are encoded alike, but some values do not fit"


def _encoded_as(field: _Field) -> str:
    if field.facts.kind == "scalar":
        return field.value
    return "closed enum" if field.facts.closed else field.facts.kind
