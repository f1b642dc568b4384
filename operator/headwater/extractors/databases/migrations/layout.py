"""What a migration tool makes of a folder, and the ways of ordering files that several tools share."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from headwater.extractors.databases.migrations.script import MigrationError, Step


@dataclass(frozen=True)
class Layout:
    order: list[str] = field(default_factory=list)
    """The files to run, once their directives are followed and their placeholders filled in."""
    settings: list[str] = field(default_factory=list)
    """Files that were read, though not run."""
    warnings: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    """In place of `order`, from a tool that prepares its files itself."""
    setup: list[Step] = field(default_factory=list)
    """What the tool does before the first migration."""
    unused: list[str] = field(default_factory=list)
    """Files that the tool is known not to run, such as those that a baseline replaces."""
    programs: list[str] = field(default_factory=list)
    """Migrations that are code, beyond those whose file names show it."""
    gaps: list[str] = field(default_factory=list)
    """Why any table may differ from what the tool would build."""
    foreign: list[str] = field(default_factory=list)
    """The schemas, or tables as schema.table, that are the tool's or the platform's and not the team's."""


def file_name(name: str) -> str:
    return name.rpartition("/")[2]


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def by_version(names: Iterable[str], version: Callable[[str], Any]) -> list[str]:
    """Sorts for the tools that refuse two files of one version."""
    versions: dict[Any, str] = {}
    for name in names:
        if (first := versions.setdefault(version(name), name)) != name:
            raise MigrationError(f"has the same version as {first}; renumber one", name)
    return [versions[key] for key in sorted(versions)]


def version_numbers(version: str) -> tuple[int, ...]:
    """Without trailing zeros.

    >>> version_numbers("1_02.0") == version_numbers("1.2")
    True
    """
    parts = [int(number) for number in re.findall(r"\d+", version)]
    while parts and not parts[-1]:
        parts.pop()
    return tuple(parts)


def in_top_folder(names: Iterable[str]) -> list[str]:
    """For the tools that read one folder. What lies deeper is fixtures and archives."""
    names = list(names)
    depth = min((name.count("/") for name in names), default=0)
    top = [name for name in names if name.count("/") == depth]
    folders = sorted({folder_of(name) for name in top})
    if len(folders) > 1:
        raise MigrationError(f"both {folders[0]} and {folders[1]} hold migrations; point at one folder")
    return top
