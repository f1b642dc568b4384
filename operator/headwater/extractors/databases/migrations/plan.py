"""Reads a folder of migrations.

Says which files were not run, with those first that might have changed the schema.

Decides what to run of a folder of migrations, and in which order.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from headwater.extractors.databases.migrations import formats, preprocess
from headwater.extractors.databases.migrations import formats as flyway
from headwater.extractors.databases.migrations.bootstrap import (
    bookkeeping_steps,
    bootstrap_steps,
    missing_roles,
    missing_schemas,
)
from headwater.extractors.databases.migrations.formats import base, folder, for_engine, has_version, is_undo
from headwater.extractors.databases.migrations.preprocess import find_own_database, up_part
from headwater.extractors.databases.migrations.script import MigrationError, Step, contained, decode
from headwater.model.base import digest
from headwater.model.databases import EngineName, MigrationFormat, Recipe

MOST_FILES = 20_000
MOST_MEBIBYTES = 64

_PROGRAM = re.compile(r"\.(java|kt|scala|groovy|class|go|py|rb|[cm]?[jt]s|rs|php|cs|exs|sh|ps1|fizz)$", re.IGNORECASE)
# Flyway's repeatable migrations and callbacks, and names such as m0001_a.rs and Version20240101.php.
_LIKE_A_MIGRATION = re.compile(r"^R__|^(before|after)[A-Z]|\d{3}")
_SQL = re.compile(r"\.(\w*sql|ddl)(\.\w+)?$", re.IGNORECASE)
_MOST_BY_NAME = 20

_DUMP = re.compile(r"\.(\w*sql|ddl|dump)$", re.IGNORECASE)
_PACKED = re.compile(r"\.(gz|bz2|xz|zst|zip|tar|tgz|jar)$", re.IGNORECASE)
_DIESEL_NO_TRANSACTION = re.compile(rb"^\W*run_in_transaction\s*=\s*false", re.MULTILINE)


def read_folder(path: Path, within: Path | None = None) -> dict[str, bytes]:
    """The files by their relative path. Hidden ones are left out, and with them a mounted volume's own links.

    With `within`, no link may lead out of that folder.
    """
    found: dict[str, Path] = {}
    size = 0
    for count, (name, entry) in enumerate(_walk(path, "" if path.is_dir() else path.name, (), within)):
        if count > MOST_FILES:
            raise MigrationError(f"there are over {MOST_FILES:,} files; point at the migrations' own folder")
        if entry.is_file():
            found[name] = entry
            size += entry.stat().st_size
        if size > MOST_MEBIBYTES * 2**20:
            raise MigrationError(f"the files hold over {MOST_MEBIBYTES} MiB; leave the data out of a dump")
    return {name: file.read_bytes() for name, file in found.items()}


def files_digest(files: Mapping[str, bytes]) -> str:
    return digest(f"{name} {hashlib.sha256(files[name]).hexdigest()}" for name in visible(files))


def visible(files: Mapping[str, bytes]) -> list[str]:
    return [name for name in sorted(files) if not any(part.startswith(".") for part in name.split("/"))]


def _walk(path: Path, name: str, above: tuple[Path, ...], within: Path | None) -> Iterator[tuple[str, Path]]:
    if path.is_symlink() and not path.exists():
        raise MigrationError("is a link that leads nowhere", name)
    real = path.resolve(strict=True)
    if within and not real.is_relative_to(within.resolve()):
        raise MigrationError("is a link that leads out of the repository", name)
    if real in above:
        raise MigrationError("is a link to a folder that holds it", name)
    if not (real.is_file() or real.is_dir()):
        raise MigrationError("is neither a file nor a folder", name)
    yield name, real
    if real.is_dir():
        for entry in sorted(real.iterdir()):
            if not entry.name.startswith("."):
                yield from _walk(entry, f"{name}/{entry.name}".lstrip("/"), (*above, real), within)


def is_program(name: str) -> bool:
    return bool(_PROGRAM.search(name))


def passed_over_notes(passed_over: list[str], names: Collection[str], engine: EngineName) -> list[str]:
    ours = set(for_engine(list(names), engine))
    # By folder, so that a misnamed migration does not get lost among fixtures.
    risky: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    harmless: dict[str, list[str]] = {"undo files": [], "files for other engines": [], "other files": []}
    for name in passed_over:
        if is_undo(name, names):
            harmless["undo files"].append(name)
        elif name not in ours:
            harmless["files for other engines"].append(name)
        elif is_program(name) and (has_version(name) or _LIKE_A_MIGRATION.search(base(name))):
            risky["programs", "any change that a program makes to the schema is missing", folder(name)].append(name)
        elif _SQL.search(name):
            risky["SQL files", "not among the migrations that this format runs", folder(name)].append(name)
        else:
            harmless["other files"].append(name)
    return [
        *(f"{_line(kind, group)}: {why}" for (kind, why, _), group in sorted(risky.items(), key=lambda g: g[1])),
        *(_line(kind, group) for kind, group in harmless.items() if group),
    ]


def _line(kind: str, names: list[str]) -> str:
    if len(names) > _MOST_BY_NAME:
        return f"Passed over {len(names)} {kind}, from {names[0]} to {names[-1]}"
    return f"Passed over {', '.join(names)}"


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    passed_over: list[str]
    format: MigrationFormat | None = None
    database: str | None = None
    """The database that the script itself switches to. Every step runs in it, and it is the one to read."""
    needed_databases: list[str] = field(default_factory=list)
    assumed_database: str | None = None
    """What the script takes the database that it starts in to be called."""
    notes: list[str] = field(default_factory=list)
    """For the user, the most important first."""


def plan_migrations(files: Mapping[str, bytes] | None, recipe: Recipe, engine: EngineName) -> Plan:
    """Without files, the plan is the bootstrap alone."""
    bootstrap = [contained(step) for step in bootstrap_steps(recipe.bootstrap, engine)]
    if (switch := find_own_database(bootstrap)).name or switch.assumed:
        raise MigrationError("switches to another database; remove that", "bootstrap.sql")
    if files is None:
        return Plan(bootstrap, [])
    files = {name: files[name] for name in visible(files)}
    sql_files = [name for name in files if name.lower().endswith(".sql") and not is_undo(name, files)]
    names = for_engine(sql_files, engine)
    if len(files) == 1:  # A file that was pointed at may be called anything like SQL.
        names = [name for name in files if recipe.format == "dump" or _DUMP.search(name)]
    if not names:
        raise MigrationError(f"there is no .sql file for {engine} among the migrations{_instead(files)}")
    tool = recipe.format or formats.detect(names, files)
    layout = formats.arrange(tool, names, files, recipe)
    if not layout.order:
        raise MigrationError(f"no file is named as the format {tool} expects; set another format")

    read = {name: _read(name, files, tool, recipe, engine) for name in dict.fromkeys(layout.order)}
    own = find_own_database([read[name][0] for name in layout.order])
    given = [*bootstrap, *own.steps]
    schemas, schema_notes = missing_schemas(given)
    steps = [*bootstrap, *missing_roles(given, engine), *schemas, *bookkeeping_steps(given, tool, engine), *own.steps]
    passed_over = sorted(files.keys() - {*layout.order, *layout.settings})
    warnings = [*layout.warnings, *schema_notes, *(warning for _, each in read.values() for warning in each)]
    notes = warnings + passed_over_notes(passed_over, files, engine)
    return Plan(steps, passed_over, tool, own.name, own.needed, own.assumed, notes)


def _instead(files: Mapping[str, bytes]) -> str:
    if packed := next(filter(_PACKED.search, files), None):
        return f"; unpack {packed} first"
    if any(map(is_program, files)):
        return "; run programs with their own tool, as a container or before a command without --migrations"
    return ""


def _read(
    name: str, files: Mapping[str, bytes], tool: MigrationFormat, recipe: Recipe, engine: EngineName
) -> tuple[Step, list[str]]:
    """The file's step, and warnings."""
    settings = flyway.settings(name, files)
    step = up_part(Step(name, decode(name, files[name], settings.get("encoding")), engine))
    if tool == "flyway" and settings.get("placeholderReplacement") != "false":
        step, warnings = preprocess.fill_flyway(step, recipe.placeholders)
    else:
        step, warnings = preprocess.fill_others(step, {} if tool == "flyway" else recipe.placeholders)
    step = preprocess.fill_template(step, recipe.placeholders)
    if (
        settings.get("executeInTransaction") == "false"
        or _DIESEL_NO_TRANSACTION.search(files.get(f"{folder(name)}/metadata.toml", b""))
        or (tool == "dump" and preprocess.is_pg_dump(step))
    ):
        step = replace(step, transaction=False)
    if tool == "dump" and not step.sql.strip():
        raise MigrationError("is empty; did the dump fail?", name)
    step = preprocess.portable(step)
    return contained(preprocess.without_clean(step) if tool == "dump" else step), warnings
