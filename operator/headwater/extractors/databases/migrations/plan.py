"""The migration plan: which files of a folder to run, in which order, and what to create before them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from headwater.extractors.databases.migrations import formats, preprocess
from headwater.extractors.databases.migrations.bootstrap import bootstrap_steps, history_table_steps
from headwater.extractors.databases.migrations.dialect import MigrationDialect, load_dialect
from headwater.extractors.databases.migrations.script import MigrationError, Step, script_text
from headwater.extractors.databases.migrations.target_database import find_target_database
from headwater.model.base import digest, unique
from headwater.model.databases import EngineName, MigrationFormat, Recipe

MAX_FILES = 20_000
MAX_MEBIBYTES = 64

_PROGRAM = re.compile(r"\.(java|kt|scala|groovy|class|go|py|rb|[cm]?[jt]s|rs|php|cs|exs|sh|ps1|fizz)$", re.IGNORECASE)
# Flyway's repeatable migrations and callbacks, and names such as m0001_a.rs and Version20240101.php.
_LIKE_A_MIGRATION = re.compile(r"^R__|^(before|after)[A-Z]|\d{3}")
_SQL = re.compile(r"\.(\w*sql|ddl)(\.\w+)?$", re.IGNORECASE)
_MAX_NAMED = 20

_DUMP = re.compile(r"\.(\w*sql|ddl|dump)$", re.IGNORECASE)
_PACKED = re.compile(r"\.(gz|bz2|xz|zst|zip|tar|tgz|jar)$", re.IGNORECASE)
_DIESEL_NO_TRANSACTION = re.compile(rb"^\W*run_in_transaction\s*=\s*false", re.MULTILINE)


@dataclass(frozen=True)
class MigrationPlan:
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


def plan_migrations(files: Mapping[str, bytes] | None, recipe: Recipe, engine: EngineName) -> MigrationPlan:
    """Without files, the plan is the bootstrap alone."""
    dialect = load_dialect(engine)
    bootstrap = bootstrap_steps(recipe.bootstrap, dialect)
    if (switch := find_target_database(bootstrap)).name or switch.assumed:
        raise MigrationError("switches to another database; remove that", "bootstrap.sql")
    if files is None:
        return MigrationPlan(bootstrap, [])
    files = {name: files[name] for name in _visible(files)}
    sql_files = [name for name in files if name.lower().endswith(".sql") and not formats.is_undo(name, files)]
    names = formats.for_engine(sql_files, dialect.labels)
    if len(files) == 1:  # A file that was pointed at may be called anything like SQL.
        names = [name for name in files if recipe.format == "dump" or _DUMP.search(name)]
    if not names:
        raise MigrationError(f"there is no .sql file for {engine} among the migrations{_advice(files)}")
    tool = recipe.format or formats.detect_format(names, files)
    layout = formats.arrange(tool, names, files, recipe)
    if not layout.order:
        raise MigrationError(f"no file is named as the format {tool} expects; set another format")

    loaded = {name: _load_step(name, files, tool, recipe, dialect) for name in unique(layout.order)}
    target = find_target_database([loaded[name][0] for name in layout.order])
    written = [*bootstrap, *target.steps]
    prerequisites, created_notes = dialect.prerequisites(written)
    steps = [*bootstrap, *prerequisites, *history_table_steps(written, tool, dialect), *target.steps]
    passed_over = sorted(files.keys() - {*layout.order, *layout.settings})
    notes = [
        *layout.warnings,
        *created_notes,
        *(warning for _, warnings in loaded.values() for warning in warnings),
        *_passed_over_notes(passed_over, files, dialect),
    ]
    return MigrationPlan(steps, passed_over, tool, target.name, target.needed, target.assumed, notes)


def read_folder(path: Path, within: Path | None = None) -> dict[str, bytes]:
    """The files by their relative path. Hidden ones are left out, and with them a mounted volume's own links.

    With `within`, no link may lead out of that folder.
    """
    found: dict[str, Path] = {}
    size = 0
    for count, (name, entry) in enumerate(_walk(path, "" if path.is_dir() else path.name, (), within)):
        if count > MAX_FILES:
            raise MigrationError(f"there are over {MAX_FILES:,} files; point at the migrations' own folder")
        if entry.is_file():
            found[name] = entry
            size += entry.stat().st_size
        if size > MAX_MEBIBYTES * 2**20:
            raise MigrationError(f"the files hold over {MAX_MEBIBYTES} MiB; leave the data out of a dump")
    return {name: file.read_bytes() for name, file in found.items()}


def files_digest(files: Mapping[str, bytes]) -> str:
    return digest(f"{name} {hashlib.sha256(files[name]).hexdigest()}" for name in _visible(files))


def _visible(files: Mapping[str, bytes]) -> list[str]:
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


def _load_step(
    name: str, files: Mapping[str, bytes], tool: MigrationFormat, recipe: Recipe, dialect: MigrationDialect
) -> tuple[Step, list[str]]:
    """The file as its tool would send it, and warnings."""
    settings = formats.flyway_settings(name, files)
    step = preprocess.up_part(Step(name, script_text(name, files[name], settings.get("encoding")), dialect))
    if tool == "flyway" and settings.get("placeholderReplacement") != "false":
        step, warnings = preprocess.fill_flyway(step, recipe.placeholders)
    else:
        step, warnings = preprocess.fill_variables(step, {} if tool == "flyway" else recipe.placeholders)
    step = preprocess.fill_template(step, recipe.placeholders)
    diesel_settings = files.get(f"{formats.folder_of(name)}/metadata.toml", b"")
    if settings.get("executeInTransaction") == "false" or _DIESEL_NO_TRANSACTION.search(diesel_settings):
        step = replace(step, transaction=False)
    if tool == "dump" and not step.sql.strip():
        raise MigrationError("is empty; did the dump fail?", name)
    return dialect.confine(dialect.make_portable(step, is_dump=tool == "dump")), warnings


def _advice(files: Mapping[str, bytes]) -> str:
    """What to do about a folder that has no SQL."""
    if packed := next(filter(_PACKED.search, files), None):
        return f"; unpack {packed} first"
    if any(map(_PROGRAM.search, files)):
        return "; run programs with their own tool, as a container or before a command without --migrations"
    return ""


def _passed_over_notes(passed_over: list[str], names: Collection[str], dialect: MigrationDialect) -> list[str]:
    """Says which files are not run, starting with those that might have changed the schema."""
    ours = set(formats.for_engine(list(names), dialect.labels))
    # By folder, so that a misnamed migration does not get lost among fixtures.
    risky: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    harmless: dict[str, list[str]] = {"undo files": [], "files for other engines": [], "other files": []}
    for name in passed_over:
        folder = formats.folder_of(name)
        if formats.is_undo(name, names):
            harmless["undo files"].append(name)
        elif name not in ours:
            harmless["files for other engines"].append(name)
        elif _PROGRAM.search(name) and (formats.has_version(name) or _LIKE_A_MIGRATION.search(formats.file_name(name))):
            risky["programs", "any change that a program makes to the schema is missing", folder].append(name)
        elif _SQL.search(name):
            risky["SQL files", "not among the migrations that this format runs", folder].append(name)
        else:
            harmless["other files"].append(name)
    by_name = sorted(risky.items(), key=lambda item: item[1])
    notes = [f"{_passed_over(kind, group)}: {why}" for (kind, why, _), group in by_name]
    return notes + [_passed_over(kind, group) for kind, group in harmless.items() if group]


def _passed_over(kind: str, names: list[str]) -> str:
    if len(names) > _MAX_NAMED:
        return f"Passed over {len(names)} {kind}, from {names[0]} to {names[-1]}"
    return f"Passed over {', '.join(names)}"
