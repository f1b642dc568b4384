"""What a change to the code that emits an event breaks for the event's readers."""

from collections.abc import Iterator

from pydantic import JsonValue

from headwater.model.base import abridged
from headwater.model.column_names import enclosing
from headwater.model.compatibility.base import Finding, without_unseen
from headwater.model.schema import MISSING_AT, SITES, UNKNOWN, Column, Schema


def event_changes(before: Schema, after: Schema) -> Iterator[Finding]:
    everywhere = _at(after.facts.get(SITES))
    old, new = ({column.name: column for column in schema.columns} for schema in without_unseen(before, after))
    listed, cut = {column.name for column in after.columns}, {one.name for one in after.columns if one.cut}
    for name in sorted(cut & old.keys()):
        if lost := [one.name for one in before.columns if name in enclosing(one.name) and one.name not in listed]:
            message = f"Not all its fields can be read now{everywhere}, so {abridged(lost)} may no longer be sent"
            yield Finding("not-compared", name, message, unverified=True)
    for name, column in old.items():
        if name in new:
            yield from _field_changes(column, new[name], everywhere)
        elif all(outer in new for outer in enclosing(name) if outer in old):  # Else that one is reported.
            caveat = "" if after.complete else ", unless it is in a part of the payload that could not be read"
            yield Finding("column-dropped", name, f"Field no longer sent{everywhere}{caveat}", True)
    yield from (Finding("column-added", name, f"Field added as {new[name].type}") for name in new if name not in old)


def _field_changes(before: Column, after: Column, everywhere: str) -> Iterator[Finding]:
    if before.required and after.required is False:
        where = _at(after.facts.get(MISSING_AT)) or everywhere
        yield Finding("required-lifted", before.name, f"Field no longer always sent{where}", True)
    elif before.required and after.required is None:
        yield Finding("required-lifted", before.name, f"Field may not always be sent{everywhere}", unverified=True)
    if before.nullable is False and after.nullable:
        yield Finding("not-null-lifted", before.name, f"Field may now be null{everywhere}", True)
    old, new = (set((column.type or UNKNOWN).split(" | ")) for column in (before, after))
    if old != new:
        # Readers break on a type that they have not met. Of one that is not known, nothing can be said.
        unmet = [name for name in new - old if UNKNOWN not in name]
        breaks = bool(unmet) and not any(UNKNOWN in name for name in old)
        message = f"Type changed from {before.type} to {after.type}{everywhere}"
        is_unverified = not breaks and bool(new - old)
        yield Finding("type-unknown" if is_unverified else "type-changed", before.name, message, breaks, is_unverified)


def _at(sites: JsonValue) -> str:
    return f" at {abridged([str(site) for site in sites], 5)}" if sites and isinstance(sites, list) else ""
