"""Abstract values: what is known of a value in a program without running it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from headwater.model.base import ordered_union
from headwater.model.schema import UNKNOWN


@dataclass(frozen=True)
class Shape:
    """One thing that a value may be."""

    type: str
    text: str | None = None
    """The value of a string, if it is known."""
    members: "Mapping[str, Member] | None" = None
    """The fields of a record or a dictionary."""
    is_open: bool = False
    """It may have more members."""
    items: "Sequence[Value] | None" = None
    """The items of a list."""
    is_ordered: bool = False
    """Its items are exactly those, in that order."""
    is_cut: bool = False
    """It holds itself, or lies too deep, so its members are not listed."""
    from_caller: bool = field(default=False, compare=False)
    """It came from a parameter, so the function's callers may know more."""


Value = tuple[Shape, ...]
"""All the shapes that a value may have."""


class Member(NamedTuple):
    value: Value
    required: bool | None = True
    """None if the only records that lack it are open, and so may have it after all."""


ANYTHING: Value = (Shape(UNKNOWN),)


def union(*values: Value) -> Value:
    found: list[Shape] = []
    for shape in (shape for value in values for shape in value):
        if shape not in found:  # A shape with members cannot be hashed.
            found.append(shape)
    return tuple(found)


def merge_records(records: Sequence[Shape]) -> Shape:
    """One record that stands for any of these. A member that some lack is optional."""
    members = {}
    for name in ordered_union(record.members or () for record in records):
        having = [record.members[name] for record in records if record.members and name in record.members]
        lacking = [record for record in records if name not in (record.members or ())]
        required = {*(member.required for member in having), *(None if record.is_open else False for record in lacking)}
        value = union(*(member.value for member in having))
        members[name] = Member(value, False not in required and (None not in required or None))
    return replace(
        records[0],
        members=members,
        is_open=any(record.is_open for record in records),
        is_cut=any(record.is_cut for record in records),
        from_caller=any(record.from_caller for record in records),
    )


def overlay(below: Shape, above: Shape) -> Shape:
    """The record {**below, **above}. What is not known of `above` is taken to replace none of the members below."""
    members = dict(below.members or {})
    for name, member in (above.members or {}).items():
        earlier = None if member.required else members.get(name)
        members[name] = Member(union(earlier.value, member.value), earlier.required) if earlier else member
    is_open = above.is_open or above.members is None
    from_caller = below.from_caller or (is_open and above.from_caller)
    return replace(below, members=members, is_open=below.is_open or is_open, from_caller=from_caller)


def all_items(shapes: Iterable[Shape]) -> Value:
    return union(*(item for shape in shapes for item in shape.items or ()))
