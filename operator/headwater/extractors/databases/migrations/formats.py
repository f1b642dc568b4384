"""The formats of migration tools: which tool a folder belongs to, and the order in which that tool runs its files."""

import re
from collections.abc import Collection, Mapping, Sequence

from headwater.extractors.databases.migrations.dialect import MigrationDialect
from headwater.extractors.databases.migrations.layout import Layout, by_version, file_name, folder_of, in_top_folder
from headwater.extractors.databases.migrations.liquibase import arrange as liquibase
from headwater.extractors.databases.migrations.script import MigrationError
from headwater.extractors.databases.migrations.tools import flyway, numbered, sqitch, supabase
from headwater.extractors.databases.migrations.tools.flyway_settings import FlywaySettings, read_settings, settings_file
from headwater.model.databases import MigrationFormat, Recipe

# golang-migrate takes any extension.
_UP_FILE = re.compile(r"\d+_.*\.up\.(?:\w*sql|ddl)", re.IGNORECASE)
_NUMBERED = re.compile(r"\d+")
_DUMP = re.compile(r"\.(\w*sql|ddl|dump)$", re.IGNORECASE)
_MARKS: dict[MigrationFormat, re.Pattern[bytes]] = {
    "goose": re.compile(rb"--\s*\+goose\s+up\b", re.IGNORECASE),
    "dbmate": re.compile(rb"--\s*migrate:up\b"),
    "sql-migrate": re.compile(rb"--\s*\+migrate\s+up\b", re.IGNORECASE),
}

_UNDO = re.compile(r"(?<![a-z])(down|undo|rollback|revert)(?![a-z])", re.IGNORECASE)
_ATLAS_CHECKPOINT = b"-- atlas:checkpoint"
_TEMPORAL_LIST = "SchemaUpdateCqlFiles"
_JOURNAL = "meta/_journal.json"

_UNDO = re.compile(r"(^|/)U\d[\d._]*__[^/]*$|(^|[/.])(down|undo|rollback|revert)[./]", re.IGNORECASE)
_UNDO_SUFFIX = re.compile(r"([_-])(down|undo|rollback|revert)(?=\.sql$)", re.IGNORECASE)
_ENGINE_LABELS = {
    *("postgres", "postgresql", "pgsql", "pg", "mssql", "sqlserver", "mysql", "mariadb", "sqlite", "sqlite3"),
    *("cockroach", "cockroachdb", "h2", "hsqldb", "oracle", "db2", "derby", "clickhouse", "cassandra"),
}


def candidates(files: Mapping[str, bytes], recipe: Recipe, dialect: MigrationDialect) -> list[str]:
    """The SQL files that go up, for this engine."""
    if len(files) == 1:  # A file that was pointed at may be called anything like SQL.
        return [name for name in files if recipe.format == "dump" or _DUMP.search(name)]
    names = [name for name in files if name.lower().endswith(".sql") or _UP_FILE.fullmatch(file_name(name))]
    return for_engine([name for name in names if not is_undo(name, files)], dialect.labels)


def detect_format(names: list[str], files: Mapping[str, bytes], recipe: Recipe) -> MigrationFormat:
    versioned = [name for name in names if numbered.has_version(name)]
    if sqitch.recognises(files):
        return "sqitch"
    if liquibase.recognises(files):
        return "liquibase"
    if settings_file(files) and flyway.parse_names(files, read_settings(files, recipe.placeholders)):
        return "flyway"
    if any(file_name(name) == "migration_lock.toml" for name in files):
        return "prisma"
    if any(re.search(r"(^|/)(\d-?){8}[^/]*/up\.sql$", name) for name in names):
        return "diesel"
    up_files = [name for name in versioned if _UP_FILE.fullmatch(file_name(name))]
    for tool, mark in _MARKS.items():
        # Without its zero bytes, UTF-16 reads like the others.
        marked = {name for name in _numbered(names) if mark.search(files[name].replace(b"\0", b""))}
        if marked and (marked - {*up_files} or len(marked) == len(up_files)):
            return tool
    like_flyway = [
        name
        for name, parsed in flyway.parse_names(names, FlywaySettings()).items()
        if "__" in file_name(name) and not parsed.is_callback
    ]
    if like_flyway and 2 * len(set(like_flyway) & set(versioned)) >= len(versioned):
        return "flyway"
    if 2 * len(up_files) > len(versioned):
        return "golang-migrate"
    if any(name.endswith(numbered.JOURNAL) for name in files):
        return "numbered"
    if supabase.config_file(files):
        return "supabase"
    if any(file_name(name) == "atlas.sum" for name in files):
        return "atlas"
    return "dump" if len(names) == 1 and not versioned else "numbered"


def arrange(
    tool: MigrationFormat, names: list[str], files: Mapping[str, bytes], recipe: Recipe, dialect: MigrationDialect
) -> Layout:
    match tool:
        case "flyway":
            ours = for_engine([name for name in files if not is_undo(name, files)], dialect.labels)
            return flyway.arrange(ours, files, recipe, dialect)
        case "liquibase":
            return liquibase.arrange(files, recipe, dialect)
        case "sqitch":
            return sqitch.arrange(files, recipe, dialect)
        case "golang-migrate":
            return Layout(
                by_version(in_top_folder(name for name in names if _UP_FILE.fullmatch(file_name(name))), _number)
            )
        case "goose":
            return Layout(by_version(in_top_folder(_numbered(names)), _number))
        case "dbmate":
            return Layout(
                sorted(by_version(in_top_folder(_numbered(names)), lambda name: _NUMBERED.findall(file_name(name))[0]))
            )
        case "sql-migrate":
            top = in_top_folder(_numbered(names))
            others = {name for name in names if top and folder_of(name) == folder_of(top[0])} - {*top}
            return Layout([*sorted(top, key=lambda name: (_number(name), name)), *sorted(others)])
        case "atlas":
            sums = in_top_folder(name for name in files if file_name(name) == "atlas.sum")
            order = sorted(
                name for name in names if folder_of(name) == folder_of((sums or in_top_folder(names) or [""])[0])
            )
            start = numbered.last_checkpoint(order, files)
            return Layout(order[start:], sums, unused=order[:start])
        case "supabase":
            return supabase.arrange(names, files)
        case "prisma":
            folders = sorted(_folders_with("migration.sql", names))
            return Layout([f"{folder}/migration.sql" for folder in folders])
        case "diesel":
            folders = sorted(_folders_with("up.sql", names), key=_diesel_version)
            return Layout([f"{folder}/up.sql" for folder in folders], [f"{folder}/metadata.toml" for folder in folders])
        case "numbered":
            return numbered.arrange(names, files, pass_over_others=bool(recipe.format))
        case "dump":
            if len(names) > 1:
                raise MigrationError(f"a dump is one file, and there is also {names[0]}; point at one", names[1])
            return Layout(names)


def is_undo(name: str, names: Collection[str]) -> bool:
    """A name like 2_drill_down.sql is an undo file only beside its 2_drill_up.sql or 2_drill.sql."""
    twins = {_UNDO_SUFFIX.sub(ending, name) for ending in (r"\1up", "")} - {name}
    goes_up = file_name(name).startswith("R__") or (
        ".up." in file_name(name) and not _UNDO.search(f"{folder_of(name)}/")
    )
    return not goes_up and (bool(_UNDO.search(name)) or any(twin in names for twin in twins))


def for_engine(names: list[str], preferred: Sequence[set[str]]) -> list[str]:
    """Where folders (mysql/1_a.sql) or suffixes (1_a.mysql.up.sql) name engines, the files for this one or for all."""
    in_use = {word for name in names for word in _labels(name)}
    ours = next((words for words in preferred if words & in_use), set())
    special = {_unlabelled(name) for name in names if _labels(name) & ours}
    return [name for name in names if _labels(name) & ours or not (_labels(name) or _unlabelled(name) in special)]


def _labels(name: str) -> set[str]:
    return _ENGINE_LABELS.intersection([*folder_of(name).lower().split("/"), *file_name(name).lower().split(".")[1:]])


def _unlabelled(name: str) -> str:
    """The name without the suffixes that name an engine."""
    first, *suffixes = file_name(name).split(".")
    kept = (suffix for suffix in suffixes if suffix not in {*_ENGINE_LABELS, "autocommit"})
    return ".".join([folder_of(name), first, *kept])


def _numbered(names: Collection[str]) -> list[str]:
    return [name for name in names if _NUMBERED.match(file_name(name))]


def _folders_with(file: str, names: list[str]) -> list[str]:
    return in_top_folder([folder_of(name) for name in names if name.endswith(f"/{file}")])


def _number(name: str) -> int:
    return int(_NUMBERED.findall(file_name(name))[0])


def _diesel_version(name: str) -> tuple[str, str]:
    return file_name(name).partition("_")[0].replace("-", ""), name
