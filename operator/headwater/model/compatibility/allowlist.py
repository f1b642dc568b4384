"""The allowlist: gives each change an id, and tells which changes an `--allow` means."""

import contextlib
from fnmatch import fnmatchcase

from headwater.model.column_names import ignores_case
from headwater.model.errors import InvalidInputError
from headwater.model.responses.check import SchemaChange
from headwater.model.uri import full_name, normalise_uri, parse_uri


def change_id(change: SchemaChange, *, within_database: bool) -> str:
    """An id such as column-dropped:public.orders.email."""
    uri = parse_uri(change.asset)
    name = change.asset.removeprefix(uri.stems()[1]) if within_database else change.asset
    return f"{change.kind}:{name}" + (f".{change.column}" if change.column else "")


def allows(written: str, change: SchemaChange) -> bool:
    """Whether an `--allow` covers a change. A table's name covers its columns, and KIND: narrows it to that kind."""
    pattern = written.strip().removeprefix(f"{change.kind}:")
    names = _names(change)
    if ignores_case(parse_uri(change.asset)) and change.column:
        names |= {name.removesuffix(change.column) + change.column.lower() for name in names}
    return any(
        name == reading or fnmatchcase(name, reading) for reading in _readings(pattern, change) for name in names
    )


def _names(change: SchemaChange) -> set[str]:
    uri = parse_uri(change.asset)
    tables = {change.asset, uri.name}
    if name := full_name(uri):
        tables.update({name, name.rpartition(".")[2]})
    if uri.engine:
        tables.update(change.asset.removeprefix(stem) for stem in uri.stems())
        tables.update(".".join(uri.parts[start:]) for start in range(len(uri.parts)))
    return tables | {f"{table}.{change.column}" for table in tables if change.column}


def _readings(pattern: str, change: SchemaChange) -> set[str]:
    """The pattern as written, as the engine folds it, and as a URI with or without a column at its end."""
    uri = parse_uri(change.asset)
    readings = {pattern, uri.engine.fold(pattern) if uri.engine else pattern}
    head, dot, last = pattern.rpartition(".")
    if ignores_case(uri) and change.column and last.lower() == change.column.lower():
        readings.add(head + dot + last.lower())
    for asset, rest in ((pattern, ""), (head, dot + last)):
        with contextlib.suppress(InvalidInputError):
            readings.add(normalise_uri(asset) + rest)
    return readings
