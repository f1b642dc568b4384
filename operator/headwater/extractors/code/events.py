"""Events: one asset for all the calls that emit an event of the same name."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal
from urllib.parse import quote

from headwater.extractors.code.options import KEY_STEP
from headwater.extractors.code.project import FileFilter
from headwater.extractors.code.values import ANYTHING, Shape, Value, all_items, merge_records
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.inputs import is_blank
from headwater.extractors.sdk.nested_fields import ITEMS, Field, Nested, flatten
from headwater.extractors.sdk.plan import Context, Extraction
from headwater.model.base import counted, unique
from headwater.model.declaration import Asset, Declaration, Link
from headwater.model.errors import InvalidInputError
from headwater.model.schema import MISSING_AT, SITES, UNKNOWN, Column, Schema

_NULLS = ("None", "null")
_MAX_NAME = 500
_MAX_LISTED = 200


@dataclass(frozen=True)
class Emission:
    """One call that emits an event."""

    file: Path
    line: int
    name: Value
    event: Shape
    reason: str = "its event's name cannot be resolved"
    """What to tell the user if the name is not resolved."""

    @property
    def names(self) -> list[str]:
        return [shape.text for shape in self.name if shape.text and len(shape.text) <= _MAX_NAME]

    @property
    def is_resolved(self) -> bool:
        return 0 < len(self.names) == len([shape for shape in self.name if shape.type not in _NULLS])


class NameKey:
    """The path to an event's name inside a payload, such as `record_event.[*]._type`."""

    def __init__(self, written: str) -> None:
        self.steps: list[str] = KEY_STEP.findall(written)
        self.key = self.steps[-1]

    def events_in(self, payload: Value) -> Iterator[tuple[Value, Shape]]:
        """The name of each object that should hold the key, and that object."""
        for step in self.steps[:-1]:
            payload = tuple(inner for shape in payload for inner in _inside(shape, step))
        return ((_inside(event, self.key), event) for event in payload)


def declare_events(
    uri: str, emissions: Sequence[Emission], repository: Repository, notes: Sequence[str], context: Context
) -> Extraction:
    def site(emission: Emission) -> str:
        return f"{repository.path_of(emission.file)}:{emission.line}"

    ordered = sorted(emissions, key=lambda emission: (repository.path_of(emission.file), emission.line))
    by_name: dict[str, list[Emission]] = defaultdict(list)
    for emission in ordered:
        for name in emission.names:
            by_name[name].append(emission)
    assets = [_asset(uri, name, by_name[name], site, repository) for name in sorted(by_name)]

    sites = {site(emission) for emission in emissions}
    unresolved = {site(emission): emission.reason for emission in ordered if not emission.is_resolved}
    types = [str(column.type) for asset in assets if asset.schema_ for column in asset.schema_.columns]
    typed = sum(UNKNOWN not in type.split(" | ") for type in types)
    summary = (
        f"Found {counted(len(sites), 'call site')} and resolved {len(sites) - len(unresolved)}: "
        f"{counted(len(assets), 'event')}, with a type for {typed} of {counted(len(types), 'field')}."
    )
    # The summary comes first, since a status holds only so many. A check lists only what may hide a change.
    all_notes = [summary] if context.mode == "register" else []
    all_notes += [*notes, *(f"{at}: {why}." for at, why in unresolved.items())]
    return Extraction(Declaration(assets=assets), all_notes)


def refuse_unread(
    earlier: Declaration,
    found: Extraction,
    root: Path,
    repository: Repository,
    broken: Collection[str],
    is_left_out: FileFilter,
) -> None:
    """Raises if a file that sent an event is still the project's, and sends it no more only since it was not read.

    `broken` has the paths, from the project's root, that could not be parsed.
    """

    def senders(declaration: Declaration) -> set[tuple[str, str]]:
        sites = ((link.name, asset) for asset in declaration.assets for link in asset.links)
        return {(site.rpartition(":")[0], asset.display_name or "") for site, asset in sites}

    silent = senders(earlier) - senders(found.declaration)
    left_out = repository.left_out({path for path, _ in silent})
    for path, event in sorted(silent):
        file = repository.root / path
        in_project = PurePosixPath(os.path.relpath(file, root))
        causes = {
            "is not in this checkout": path in left_out,
            "cannot be parsed": str(in_project) in broken,
            "is empty": is_blank(file),
        }
        for cause in filter(causes.get, causes):
            if file.is_relative_to(root) and not is_left_out(in_project):
                raise InvalidInputError(
                    f"{in_project} sent the event {event}, and {cause}; restore, delete or exclude it."
                )


def _inside(shape: Shape, step: str) -> Value:
    if not step.startswith("["):
        if shape.members and step in shape.members:
            return shape.members[step].value
    elif shape.items is not None and (step == "[*]" or not shape.is_ordered):
        return tuple(replace(item, from_caller=item.from_caller or shape.from_caller) for item in all_items([shape]))
    elif shape.items is not None and int(step[1:-1]) < len(shape.items):
        return shape.items[int(step[1:-1])]
    return (replace(ANYTHING[0], from_caller=shape.from_caller),)


def _asset(
    uri: str, name: str, emissions: list[Emission], site: Callable[[Emission], str], repository: Repository
) -> Asset:
    events = [one.event if one.event.members is not None else replace(one.event, is_open=True) for one in emissions]
    event, columns = merge_records(events), []
    for column in flatten(_nested(events)):
        lacking = unique(site(emission) for emission in emissions if _may_lack(emission.event, column.name))
        facts = {MISSING_AT: lacking[:_MAX_LISTED]} if lacking and column.name in (event.members or ()) else {}
        columns.append(column.model_copy(update={"facts": facts}))
    places = {site(emission): repository.link(emission.file, emission.line).url for emission in emissions}
    return Asset(
        uri=f"{uri}:{_escape_name(name)}",
        type="Dataset",
        sub_type="Event",
        display_name=name,
        links=[Link(name=at, url=url) for at, url in places.items()],
        schema_=Schema(complete=not event.is_open, columns=columns, facts={SITES: [*places][:_MAX_LISTED]}),
    )


def _escape_name(name: str) -> str:
    """Escapes only what a URI would lose, or take for something else."""
    return re.sub(r'[\x00-\x1f\x7f-\x9f%"@=]|[\s/*]$', lambda found: quote(found[0], safe=""), name)


def _may_lack(event: Shape, name: str) -> bool:
    members = event.members or {}
    return members[name].required is False if name in members else not event.is_open


def _nested(records: Sequence[Shape], step: str = "") -> Nested:
    return Nested(partial(_fields, merge_records(records)), step=step)


def _fields(record: Shape) -> Iterator[Field]:
    for name, (value, required) in (record.members or {}).items():
        types = _types_of(value)
        may_be_null = any(shape.type in _NULLS for shape in value)
        inside = list(_records_in(value, ""))
        shapes = [record for _, records in inside for record in records]
        nullable = may_be_null or (None if UNKNOWN in types else False)
        type = " | ".join(types) or UNKNOWN
        column = Column(name=name, type=type, nullable=nullable, required=required, cut=_cut_of(shapes))
        yield Field(column, [_nested(records, step) for step, records in inside])


def _cut_of(records: Sequence[Shape]) -> Literal["cycle", "unresolved"] | None:
    if any(record.is_cut for record in records):
        return "cycle"
    return "unresolved" if any(record.is_open for record in records) else None


def _types_of(value: Value) -> list[str]:
    """An empty list adds nothing to one with items, and a dictionary is a dictionary however it came about."""
    has_items = any(shape.items for shape in value)
    types = {shape.type for shape in value if shape.type not in _NULLS and not (has_items and shape.items == ())}
    return sorted(name for name in types if not (name.startswith("dict[") and "dict" in types))


def _records_in(value: Value, step: str) -> Iterator[tuple[str, list[Shape]]]:
    if records := [shape for shape in value if shape.members is not None]:
        yield step, records
    if items := all_items(value):
        yield from _records_in(items, step + ITEMS)
