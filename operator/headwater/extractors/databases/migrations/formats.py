"""The formats of migration tools: which tool a folder belongs to, and the order in which that tool runs its files."""

import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from headwater.extractors.databases.migrations.script import MigrationError, script_text
from headwater.model.databases import MigrationFormat, Recipe

_UP_FILE = re.compile(r"\d+_.*\.up\.sql", re.IGNORECASE)
_NUMBERED = re.compile(r"\d+")
_MARKS: dict[MigrationFormat, re.Pattern[bytes]] = {
    "goose": re.compile(rb"--\s*\+goose\s+up\b", re.IGNORECASE),
    "dbmate": re.compile(rb"--\s*migrate:up\b"),
}
_FLYWAY_MIGRATION = re.compile(r"(?:(?P<kind>[VB])(?P<version>\d+(?:[._]\d+)*)(?:__.*)?|R__.*)\.(?i:sql)")

# A further number counts only if it stands alone: 1_2fa is version 1. One letter may follow, as in 7b_.
_VERSION = re.compile(r"[Vv]?(?P<numbers>\d+(?:[._-]\d+(?![^\W_]))*)(?P<letter>[a-z](?![^\W_]))?")
_DATE = re.compile(r"^20\d\d[01]\d[0-3]\d\d{0,5}(?!\d)")
_MAY_UNDO = re.compile(r"(?<![a-z])(down|undo|rollback|revert)(?![a-z])", re.IGNORECASE)
_ATLAS_CHECKPOINT = b"-- atlas:checkpoint"
_TEMPORAL_LIST = "SchemaUpdateCqlFiles"
_JOURNAL = "meta/_journal.json"

_UNDO = re.compile(r"(^|/)U\d[\d._]*__[^/]*$|(^|[/.])(down|undo|rollback|revert)[./]", re.IGNORECASE)
_UNDO_SUFFIX = re.compile(r"([_-])(down|undo|rollback|revert)(?=\.sql$)", re.IGNORECASE)
_ENGINE_LABELS = {
    *("postgres", "postgresql", "pgsql", "pg", "mssql", "sqlserver", "mysql", "mariadb", "sqlite", "sqlite3"),
    *("cockroach", "cockroachdb", "h2", "hsqldb", "oracle", "db2", "derby", "clickhouse", "cassandra"),
}


@dataclass(frozen=True)
class Layout:
    order: list[str]
    """The files to run."""
    settings: list[str] = field(default_factory=list)
    """Files that were read, though not run."""
    warnings: list[str] = field(default_factory=list)


def detect_format(names: list[str], files: Mapping[str, bytes]) -> MigrationFormat:
    versioned = [name for name in names if has_version(name)]
    if any(file_name(name) == "migration_lock.toml" for name in files):
        return "prisma"
    if any(re.search(r"(^|/)(\d-?){8}[^/]*/up\.sql$", name) for name in names):
        return "diesel"
    for tool, mark in _MARKS.items():
        if any(mark.search(files[name]) for name in versioned):
            return tool
    like_flyway = [name for name in names if "__" in file_name(name) and _FLYWAY_MIGRATION.fullmatch(file_name(name))]
    if like_flyway and 2 * len(set(like_flyway) & set(versioned)) >= len(versioned):
        return "flyway"
    if 2 * sum(bool(_UP_FILE.fullmatch(file_name(name))) for name in versioned) > len(versioned):
        return "golang-migrate"
    return "dump" if len(names) == 1 and not versioned else "numbered"


def arrange(tool: MigrationFormat, names: list[str], files: Mapping[str, bytes], recipe: Recipe) -> Layout:
    match tool:
        case "flyway":
            return _flyway_layout(names, files, recipe.placeholders)
        case "golang-migrate":
            return Layout(_by_version(_top([name for name in names if _UP_FILE.fullmatch(file_name(name))]), _number))
        case "goose":
            return Layout(_by_version(_top([name for name in names if _NUMBERED.match(file_name(name))]), _number))
        case "dbmate":
            return Layout(sorted(_top([name for name in names if _NUMBERED.match(file_name(name))])))
        case "prisma":
            folders = sorted(_folders_with("migration.sql", names))
            return Layout([f"{folder}/migration.sql" for folder in folders])
        case "diesel":
            folders = sorted(_folders_with("up.sql", names), key=_diesel_version)
            return Layout([f"{folder}/up.sql" for folder in folders], [f"{folder}/metadata.toml" for folder in folders])
        case "numbered":
            return _numbered_layout(names, files, pass_over_others=bool(recipe.format))
        case "dump":
            if len(names) > 1:
                raise MigrationError(f"a dump is one file, and there is also {names[0]}; point at one", names[1])
            return Layout(names)


def is_undo(name: str, names: Collection[str]) -> bool:
    """A name like 2_drill_down.sql is an undo file only beside its 2_drill_up.sql or 2_drill.sql."""
    twins = {_UNDO_SUFFIX.sub(ending, name) for ending in (r"\1up", "")} - {name}
    return not file_name(name).startswith("R__") and (bool(_UNDO.search(name)) or any(twin in names for twin in twins))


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


def has_version(name: str) -> bool:
    return bool(_versions(name))


def file_name(name: str) -> str:
    return name.rpartition("/")[2]


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def flyway_settings(name: str, files: Mapping[str, bytes]) -> dict[str, str]:
    """The settings in the .conf file beside a migration."""
    text = script_text(f"{name}.conf", files.get(f"{name}.conf", b""))
    return dict(re.findall(r"^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)[ \t]*$", text, re.MULTILINE))


def _flyway_layout(names: list[str], files: Mapping[str, bytes], placeholders: Mapping[str, str]) -> Layout:
    """The newest baseline, the versions after it, the repeatable files, and callbacks around them."""
    enabled = [name for name in names if _should_execute(name, files, placeholders)]
    found = {name: match for name in enabled if (match := _FLYWAY_MIGRATION.fullmatch(file_name(name)))}

    def version(name: str) -> tuple[int, ...]:
        return _version_numbers(found[name]["version"])

    def callbacks(*events: str) -> list[str]:
        named = sorted(enabled, key=_description)
        return [name for event in events for name in named if _description(name).partition("  ")[0] == event]

    before, after = callbacks("beforeEachMigrate"), callbacks("afterEachMigrate")

    def with_callbacks(migrations: list[str]) -> list[str]:
        return [name for migration in migrations for name in (*before, migration, *after)]

    baseline = _by_version((name for name in found if found[name]["kind"] == "B"), version)[-1:]
    versioned = _by_version((name for name in found if found[name]["kind"] == "V"), version)
    versioned = [name for name in versioned if not baseline or version(name) > version(baseline[0])]
    repeatable = sorted((name for name in found if not found[name]["kind"]), key=_description)
    order = [
        *callbacks("afterConnect", "beforeMigrate"),
        *with_callbacks(baseline + versioned),
        *callbacks("afterVersioned"),
        *(callbacks("beforeRepeatables") if repeatable else ()),
        *with_callbacks(repeatable),
        *callbacks("afterMigrateApplied", "afterMigrate"),
    ]
    return Layout(order if found else [], [f"{name}.conf" for name in order])


def _description(name: str) -> str:
    return file_name(name).rpartition(".")[0].replace("_", " ")


def _should_execute(name: str, files: Mapping[str, bytes], placeholders: Mapping[str, str]) -> bool:
    condition = flyway_settings(name, files).get("shouldExecute", "true")
    for key, value in placeholders.items():
        condition = condition.replace(f"${{{key}}}", value)
    if condition.lower() in ("true", "false"):
        return condition.lower() == "true"
    if comparison := re.fullmatch(r"([\w.-]*) *([=!])= *([\w.-]*)", condition):
        return (comparison[1] == comparison[3]) == (comparison[2] == "=")
    message = f"cannot decide shouldExecute={condition}; set its placeholders, or run Flyway itself as a container"
    raise MigrationError(message, f"{name}.conf")


def _numbered_layout(names: list[str], files: Mapping[str, bytes], pass_over_others: bool) -> Layout:
    """The order of files that are simply numbered, or that lie in numbered folders."""
    if journals := [name for name in files if f"/{name}".endswith(f"/{_JOURNAL}")]:
        return Layout(_drizzle_order(journals, files), journals)
    repeatable = sorted((name for name in names if file_name(name).startswith("R__")), key=file_name)
    versioned = [name for name in names if has_version(name) and name not in repeatable]
    for name in names:
        if not (has_version(name) or name in repeatable or pass_over_others):
            advice = "start its name with a version, as in 001_, or set the format to numbered to pass it over"
            raise MigrationError(f"cannot tell when to run it; {advice}", name)
    order, settings, warnings = [], [], []
    for _, group in itertools.groupby(sorted(versioned, key=_key), _key):
        first, *others = equal = list(group)
        manifest = f"{folder_of(first)}/manifest.json".lstrip("/")
        is_listed = manifest in files and (others or _TEMPORAL_LIST.encode() in files[manifest])
        if is_listed and not _VERSION.match(file_name(first)):
            equal = _temporal_order(manifest, files)
            settings.append(manifest)
        elif others:
            _refuse_unless_names_decide(first, others)
            warnings.append(f"{' and '.join(equal)} have the same version, and ran in the order of their names")
        order += equal
    start = max((index for index, name in enumerate(order) if files[name].startswith(_ATLAS_CHECKPOINT)), default=0)
    return Layout(order[start:] + repeatable, settings, warnings)


def _versions(name: str) -> list[re.Match[str]]:
    return [found for part in name.split("/") if (found := _VERSION.match(part))]


def _key(name: str) -> list[tuple[tuple[int, ...], str]]:
    """A day without a time of day sorts among the timestamps, not before them all."""
    return [
        (_version_numbers(_DATE.sub(lambda date: date[0].ljust(14, "0"), found["numbers"])), found["letter"] or "")
        for found in _versions(name)
    ]


def _refuse_unless_names_decide(first: str, others: list[str]) -> None:
    """Every tool that allows 07_a beside 07_b goes by name. On 7_a and 07_b, or on two folders, they differ."""

    def start(name: str) -> str:
        *_, last = (found for found in re.finditer(rf"(?:^|/){_VERSION.pattern}", name))
        return name[: last.end()]

    for name in others:
        if start(name) != start(first):
            raise MigrationError(f"has the same version as {first}; renumber one", name)
        if _MAY_UNDO.search(f"{file_name(first)} {file_name(name)}"):
            raise MigrationError(f"has the same version as {first}; if one undoes the other, name it .down.sql", name)


def _drizzle_order(journals: list[str], files: Mapping[str, bytes]) -> list[str]:
    journal, *others = journals
    if others:
        raise MigrationError(f"belongs to other migrations than {journal}; point at one folder", others[0])
    try:
        tags = [entry["tag"] for entry in json.loads(script_text(journal, files[journal]))["entries"]]
    except (json.JSONDecodeError, LookupError, TypeError):
        raise MigrationError("is not a journal as Drizzle writes it", journal) from None
    return _existing([f"{journal.removesuffix(_JOURNAL)}{tag}.sql" for tag in tags], journal, files)


def _temporal_order(manifest: str, files: Mapping[str, bytes]) -> list[str]:
    try:
        listed = list(json.loads(script_text(manifest, files[manifest]))[_TEMPORAL_LIST])
    except (json.JSONDecodeError, LookupError, TypeError):
        raise MigrationError("does not give the order of the files beside it; number them", manifest) from None
    return _existing([f"{folder_of(manifest)}/{name}" for name in listed], manifest, files)


def _existing(names: list[str], index: str, files: Mapping[str, bytes]) -> list[str]:
    if missing := [name for name in names if name not in files]:
        raise MigrationError(f"lists {missing[0]}, which is not there", index)
    return names


def _by_version(names: Iterable[str], version: Callable[[str], Any]) -> list[str]:
    """Sorts for the tools that refuse two files of one version."""
    versions: dict[Any, str] = {}
    for name in names:
        if (first := versions.setdefault(version(name), name)) != name:
            raise MigrationError(f"has the same version as {first}; renumber one", name)
    return [versions[key] for key in sorted(versions)]


def _version_numbers(version: str) -> tuple[int, ...]:
    """Without trailing zeros.

    >>> _version_numbers("1_02.0") == _version_numbers("1.2")
    True
    """
    parts = [int(number) for number in re.findall(r"\d+", version)]
    while parts and not parts[-1]:
        parts.pop()
    return tuple(parts)


def _top(names: list[str]) -> list[str]:
    """These tools read one folder. What lies deeper is fixtures and archives."""
    depth = min((name.count("/") for name in names), default=0)
    top = [name for name in names if name.count("/") == depth]
    folders = sorted({folder_of(name) for name in top})
    if len(folders) > 1:
        raise MigrationError(f"both {folders[0]} and {folders[1]} hold migrations; point at one folder")
    return top


def _folders_with(file: str, names: list[str]) -> list[str]:
    return _top([folder_of(name) for name in names if name.endswith(f"/{file}")])


def _number(name: str) -> int:
    return int(_NUMBERED.findall(file_name(name))[0])


def _diesel_version(name: str) -> tuple[str, str]:
    return file_name(name).partition("_")[0].replace("-", ""), name
