"""The database that a script creates or switches to, which is then the one to migrate and to read.

The runner makes that database if it is missing, and runs every file in it. The script's own CREATE DATABASE and DROP
DATABASE are left out: they would fail on the proxy's database, undo the bootstrap, or ask for production's locale
and paths.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from headwater.extractors.databases.migrations.preprocess import DATABASE
from headwater.extractors.databases.migrations.script import NAME, Span, Step, blank
from headwater.model.base import unique

_IF = r"(?:IF\s+(?:NOT\s+)?EXISTS\s+)?"
_KIND = r"(?:UNLOGGED\s+|MATERIALIZED\s+)?(?:TABLE|VIEW)"
CREATE_TABLE = rf"\bCREATE\s+(?:OR\s+REPLACE\s+)?{_KIND}\s+{_IF}(?!#|ON\b|TO\b)(?P<name>{NAME}(?=\.))?"
USE = rf"(?:^|(?<=;))[ \t]*(?P<all>USE(?:\s+|(?=[`\[]))(?!(?:INDEX|KEY|HINT|PLAN)\b)(?P<name>{NAME}))"
_SEVERAL = "and only one is read; keep each database's SQL in files of its own, and register each"


@dataclass(frozen=True)
class TargetDatabase:
    steps: list[Step]
    """The steps without their statements about databases."""
    name: str | None
    """Where the tables are, if not in the database that the runner was given."""
    needed: list[str]
    """The databases to create first."""
    assumed: str | None
    """Tables are made both in this one and in the one that the script starts in, so those must be the same."""


@dataclass(frozen=True)
class DatabaseEvent:
    kind: Literal["create", "drop", "switch", "table"]
    span: Span
    name: str | None
    """The database, or None for the current one."""
    replacement: str = ""
    """What runs in place of the statement."""


def find_target_database(steps: list[Step]) -> TargetDatabase:
    if not steps:
        return TargetDatabase([], None, [], None)
    dialect = steps[0].dialect
    system, ignores_case = dialect.system_databases, dialect.names.case == "ignored"
    scripts = [(step, sorted(dialect.database_events(step), key=lambda event: event.span)) for step in steps]
    created = [event.name for _, events in scripts for event in events if event.kind == "create" and event.name]
    used: dict[str | None, str | None] = {}  # The first spelling of each. None is the one that the script starts in.
    current = None
    for step, events in scripts:
        for event in events:
            if event.kind == "switch":
                current = event.name
            if event.kind == "table" or (event.kind == "switch" and str(current).lower() not in system):
                name = event.name or current
                used.setdefault(name.lower() if name and ignores_case else name, name)
            named = list(filter(None, used.values()))
            if len(named) > 1 or (len(used) > 1 and (named[0] in created or named[0].lower() in system)):
                both = " and ".join(name or "the one that it starts in" for name in used.values())
                raise step.error(f"uses several databases, {both}, {_SEVERAL}", event.span[0])
    target = next(iter(used.values())) if len(used) == 1 else None
    in_system = target is not None and target.lower() in system
    removed = ("create", "drop", "switch") if in_system or dialect.switch_reconnects else ("create", "drop")
    edited = [_without(step, [event for event in events if event.kind in removed]) for step, events in scripts]
    needed = [name for name in unique([*created, target]) if name and name.lower() not in system]
    assumed = next(filter(None, used.values())) if len(used) > 1 else None
    return TargetDatabase(edited, None if in_system else target, needed, assumed)


def table_events(step: Step, *, qualifier_is_database: bool = False) -> Iterator[DatabaseEvent]:
    for found in step.find(CREATE_TABLE):
        yield DatabaseEvent("table", found.span(), _name(step, found) if qualifier_is_database else None)


def use_events(step: Step) -> Iterator[DatabaseEvent]:
    return (DatabaseEvent("switch", found.span("all"), _name(step, found)) for found in step.find(USE))


def create_drop_events(
    step: Step, keyword: str = "DATABASE", rest: str = "[^;]*"
) -> Iterator[tuple[DatabaseEvent, re.Match[str]]]:
    """Each CREATE or DROP of a database, with its match. `rest` is the pattern of what follows the name."""
    start = rf"\b(?P<verb>CREATE|DROP)\s+(?:OR\s+REPLACE\s+)?{keyword}\s+(?!(?:SCOPED|AUDIT|ENCRYPTION|TO)\s){_IF}"
    for found in step.find(rf"{start}(?P<name>{NAME})(?P<rest>{rest})"):
        creates = found["verb"].upper() == "CREATE"
        yield DatabaseEvent("create" if creates else "drop", found.span(), _name(step, found)), found


def _name(step: Step, found: re.Match[str]) -> str | None:
    return None if not found["name"] or (written := step.name_at(found.span("name"))) == DATABASE else written


def _without(step: Step, events: list[DatabaseEvent]) -> Step:
    return step.edited((event.span, event.replacement or blank(step.sql[slice(*event.span)])) for event in events)
