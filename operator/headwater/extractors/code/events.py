"""What is known of a value in a program without running it.

Makes one asset of all the calls that emit an event of the same name.

The path to an event's name inside a payload, such as `record_event.[*]._type`.

Finds the source files that are a project's own.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

from pydantic import JsonValue

from headwater.extractors.code.options import KEY_STEP
from headwater.extractors.sdk.git import Repository, find_repository
from headwater.extractors.sdk.nested_fields import ITEMS, Field, Nested, flatten
from headwater.extractors.sdk.plan import Extraction
from headwater.model.base import counted, united
from headwater.model.declaration import Asset, Declaration, Link
from headwater.model.errors import UsageError
from headwater.model.schema import MISSING_AT, SITES, UNKNOWN, Column, Schema

_NULLS = ("None", "null")
_MAX_NAME = 500
_MAX_LISTED = 200


_NOT_THE_PROJECTS = ("node_modules", "site-packages", "__pycache__")


@dataclass(frozen=True)
class Shape:
    """One thing that a value may be."""

    type: str
    text: str | None = None
    """A string's very value."""
    members: "Mapping[str, Member] | None" = None
    """Of a record or a dictionary."""
    is_open: bool = False
    """It may have more members."""
    items: "Sequence[Value] | None" = None
    """Of a list."""
    is_ordered: bool = False
    """Its items are exactly those, in that order."""
    is_cut: bool = False
    """It holds itself, or lies too deep, so its members are not listed."""
    from_caller: bool = field(default=False, compare=False)
    """It was a parameter's, so the function's callers may know more."""


Value = tuple[Shape, ...]


class Member(NamedTuple):
    value: Value
    required: bool | None = True
    """None where it is missing only from something that is open."""


ANYTHING: Value = (Shape(UNKNOWN),)


def either(*values: Value) -> Value:
    found: list[Shape] = []
    for shape in (shape for value in values for shape in value):
        found += [] if shape in found else [shape]
    return tuple(found)


def as_one(records: Sequence[Shape]) -> Shape:
    """One record that stands for any of these. A member that some lack is optional."""
    members = {}
    for name in united(each.members or () for each in records):
        having = [each.members[name] for each in records if each.members and name in each.members]
        lacking = [each for each in records if name not in (each.members or ())]
        needs = {*(each.required for each in having), *(None if each.is_open else False for each in lacking)}
        members[name] = Member(
            either(*(each.value for each in having)), False not in needs and (None not in needs or None)
        )
    return replace(
        records[0],
        members=members,
        is_open=any(each.is_open for each in records),
        is_cut=any(each.is_cut for each in records),
        from_caller=any(each.from_caller for each in records),
    )


def laid_over(below: Shape, above: Shape) -> Shape:
    """As {**below, **above}. What is not known of `above` is taken to replace none of the members below."""
    members = dict(below.members or {})
    for name, member in (above.members or {}).items():
        earlier = None if member.required else members.get(name)
        members[name] = Member(either(earlier.value, member.value), earlier.required) if earlier else member
    is_open = above.is_open or above.members is None
    return replace(
        below,
        members=members,
        is_open=below.is_open or is_open,
        from_caller=below.from_caller or (is_open and above.from_caller),
    )


def all_items(shapes: Iterable[Shape]) -> Value:
    return either(*(item for shape in shapes for item in shape.items or ()))


@dataclass(frozen=True)
class Emission:
    file: Path
    line: int
    name: Value
    event: Shape
    doubt: str = "its event's name cannot be resolved"

    @property
    def names(self) -> list[str]:
        return [each.text for each in self.name if each.text and len(each.text) <= _MAX_NAME]

    @property
    def is_resolved(self) -> bool:
        return 0 < len(self.names) == len([each for each in self.name if each.type not in _NULLS])


def find_project(root: Path, repository_url: str | None) -> tuple[Path, Repository]:
    if not root.is_dir():
        raise UsageError(f"--project-root: {root} is not a folder.")
    return root.resolve(), find_repository([root.resolve() / "any"], repository_url)


def path_in_project(root: Path, file: Path) -> PurePosixPath:
    """The file may be named from the project's root, or from the working directory."""
    is_from_here = not (root / file).exists() and file.exists() and file.resolve().is_relative_to(root)
    return PurePosixPath(Path(os.path.relpath(file.resolve() if is_from_here else root / file, root)).as_posix())


def project_uri(scheme: str, root: Path, repository: Repository) -> str:
    path = root.resolve().relative_to(repository.root).parts
    return "/".join([f"{scheme}://{repository.address}", *path])


def declare_events(uri: str, emissions: Sequence[Emission], repository: Repository, notes: Sequence[str]) -> Extraction:
    def site(each: Emission) -> str:
        return f"{repository.path_of(each.file)}:{each.line}"

    ordered = sorted(emissions, key=lambda each: (repository.path_of(each.file), each.line))
    by_name: dict[str, list[Emission]] = defaultdict(list)
    for emission in ordered:
        for name in emission.names:
            by_name[name].append(emission)
    assets = [_asset(uri, name, by_name[name], site, repository) for name in sorted(by_name)]

    sites = {site(each) for each in emissions}
    doubts = {site(each): each.doubt for each in ordered if not each.is_resolved}
    types = [str(column.type) for asset in assets if asset.schema_ for column in asset.schema_.columns]
    typed = sum(UNKNOWN not in each.split(" | ") for each in types)
    summary = (
        f"Found {counted(len(sites), 'call site')} and resolved {len(sites) - len(doubts)}: "
        f"{counted(len(assets), 'event')}, with a type for {typed} of {counted(len(types), 'field')}."
    )
    # The summary comes first, since a status holds only so many.
    return Extraction(Declaration(assets=assets), [summary, *notes, *(f"{at}: {why}." for at, why in doubts.items())])


def _asset(
    uri: str, name: str, emissions: list[Emission], site: Callable[[Emission], str], repository: Repository
) -> Asset:
    events = [each.event if each.event.members is not None else replace(each.event, is_open=True) for each in emissions]
    event, columns = as_one(events), []
    for column in flatten(_nested(events)):
        lacking = united([(site(each) for each in emissions if _may_lack(each.event, column.name))])
        facts: dict[str, JsonValue] = (
            {MISSING_AT: [*lacking[:_MAX_LISTED]]} if lacking and column.name in (event.members or ()) else {}
        )
        columns.append(column.model_copy(update={"facts": facts}))
    places = {site(each): repository.link(each.file, each.line).url for each in emissions}
    return Asset(
        uri=f"{uri}:{_in_uri(name)}",
        type="Dataset",
        sub_type="Event",
        display_name=name,
        links=[Link(name=at, url=url) for at, url in places.items()],
        schema_=Schema(complete=not event.is_open, columns=columns, facts={SITES: [*places][:_MAX_LISTED]}),
    )


def _in_uri(name: str) -> str:
    """As it is, but for what a URI would lose or take for something else."""
    return re.sub(r'[\x00-\x1f\x7f-\x9f%"@=]|[\s/*]$', lambda found: quote(found[0], safe=""), name)


def _may_lack(event: Shape, name: str) -> bool:
    members = event.members or {}
    return members[name].required is False if name in members else not event.is_open


def _nested(records: Sequence[Shape], step: str = "") -> Nested:
    return Nested(partial(_fields, as_one(records)), step=step)


def _fields(record: Shape) -> Iterator[Field]:
    for name, (value, required) in (record.members or {}).items():
        types = _types_of(value)
        may_be_null = any(each.type in _NULLS for each in value)
        inside = list(_records_in(value, ""))
        shapes = [each for _, records in inside for each in records]
        column = Column(
            name=name,
            type=" | ".join(types) or UNKNOWN,
            nullable=may_be_null or (None if UNKNOWN in types else False),
            required=required,
            cut="cycle"
            if any(each.is_cut for each in shapes)
            else "unresolved"
            if any(each.is_open for each in shapes)
            else None,
        )
        yield Field(column, [_nested(records, step) for step, records in inside])


def _types_of(value: Value) -> list[str]:
    """An empty list adds nothing to one with items, and a dictionary is a dictionary however it came about."""
    has_items = any(each.items for each in value)
    types = {each.type for each in value if each.type not in _NULLS and not (has_items and each.items == ())}
    return sorted(each for each in types if not (each.startswith("dict[") and "dict" in types))


def _records_in(value: Value, step: str) -> Iterator[tuple[str, list[Shape]]]:
    if records := [each for each in value if each.members is not None]:
        yield step, records
    if items := all_items(value):
        yield from _records_in(items, step + ITEMS)


class NameKey:
    def __init__(self, written: str) -> None:
        self.steps: list[str] = KEY_STEP.findall(written)
        self.key = self.steps[-1]

    def events_in(self, payload: Value) -> Iterator[tuple[Value, Shape]]:
        """The name of each object that should hold the key, and that object."""
        for step in self.steps[:-1]:
            payload = tuple(inner for shape in payload for inner in _inside(shape, step))
        return ((_inside(event, self.key), event) for event in payload)


def _inside(shape: Shape, step: str) -> Value:
    if not step.startswith("["):
        if shape.members and step in shape.members:
            return shape.members[step].value
    elif shape.items is not None and (step == "[*]" or not shape.is_ordered):
        return tuple(replace(each, from_caller=each.from_caller or shape.from_caller) for each in all_items([shape]))
    elif shape.items is not None and int(step[1:-1]) < len(shape.items):
        return shape.items[int(step[1:-1])]
    return (replace(ANYTHING[0], from_caller=shape.from_caller),)


def project_files(root: Path, suffixes: tuple[str, ...]) -> Iterator[PurePosixPath]:
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(
            name
            for name in folders
            if not (name.startswith(".") or name in _NOT_THE_PROJECTS or Path(folder, name, "pyvenv.cfg").exists())
        )
        files = (Path(folder, name) for name in sorted(names) if name.endswith(suffixes))
        yield from (PurePosixPath(file.relative_to(root).as_posix()) for file in files if file.is_file())


def is_excluded(path: PurePosixPath, globs: Sequence[str]) -> bool:
    """As in a .gitignore, a glob may name a folder, and one without a slash matches at any depth."""
    places = [str(each) for each in (path, *path.parents)]
    patterns = [glob.removeprefix("./").rstrip("/") for glob in globs]
    patterns += [each.removeprefix("**/") for each in patterns] + [f"*/{each}" for each in patterns if "/" not in each]
    return any(fnmatchcase(place, pattern) for place in places if place != "." for pattern in patterns)
