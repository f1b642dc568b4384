"""What the readers of the tools' folders have in common.

Flyway's order: the newest baseline, the versions after it, the repeatable files, and callbacks around them.

The order of files that are simply numbered, or that lie in numbered folders.

Leaves out the SQL files that no tool would run: undo files, and those for other engines.

Tells which tool a folder belongs to, and orders it as that tool does.
"""

import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from headwater.extractors.databases.migrations.script import MigrationError, decode
from headwater.model.databases import EngineName, MigrationFormat, Recipe

MIGRATION = re.compile(r"(?:(?P<kind>[VB])(?P<version>\d+(?:[._]\d+)*)(?:__.*)?|R__.*)\.(?i:sql)")

# A further number counts only if it stands alone: 1_2fa is version 1. One letter may follow, as in 7b_.
_VERSION = re.compile(r"[Vv]?(?P<numbers>\d+(?:[._-]\d+(?![^\W_]))*)(?P<letter>[a-z](?![^\W_]))?")
_DATE = re.compile(r"^20\d\d[01]\d[0-3]\d\d{0,5}(?!\d)")
_MAY_UNDO = re.compile(r"(?<![a-z])(down|undo|rollback|revert)(?![a-z])", re.IGNORECASE)
_ATLAS_CHECKPOINT = b"-- atlas:checkpoint"
_TEMPORAL_LIST = "SchemaUpdateCqlFiles"
_JOURNAL = "meta/_journal.json"

_UNDO = re.compile(r"(^|/)U\d[\d._]*__[^/]*$|(^|[/.])(down|undo|rollback|revert)[./]", re.IGNORECASE)
_UNDO_SUFFIX = re.compile(r"([_-])(down|undo|rollback|revert)(?=\.sql$)", re.IGNORECASE)
_POSTGRES = {"postgres", "postgresql", "pgsql", "pg"}
_MSSQL = {"mssql", "sqlserver"}
_PREFERRED = {
    "postgres": [_POSTGRES],
    "mysql": [{"mysql"}, {"mariadb"}],
    "mariadb": [{"mariadb"}, {"mysql"}],
    "mssql": [_MSSQL],
}
_ENGINES = _POSTGRES | _MSSQL | {"mysql", "mariadb", "sqlite", "sqlite3", "cockroach", "cockroachdb", "h2", "hsqldb"}

_UP_FILE = re.compile(r"\d+_.*\.up\.sql", re.IGNORECASE)
_NUMBERED = re.compile(r"\d+")
_MARKS: dict[MigrationFormat, re.Pattern[bytes]] = {
    "goose": re.compile(rb"--\s*\+goose\s+up\b", re.IGNORECASE),
    "dbmate": re.compile(rb"--\s*migrate:up\b"),
}


@dataclass(frozen=True)
class Layout:
    order: list[str]
    """The files to run."""
    settings: list[str] = field(default_factory=list)
    """Files that were read, though not run."""
    warnings: list[str] = field(default_factory=list)


def by_version(names: Iterable[str], version: Callable[[str], Any]) -> list[str]:
    """For the tools that refuse two files of one version."""
    versions: dict[Any, str] = {}
    for name in names:
        if (first := versions.setdefault(version(name), name)) != name:
            raise MigrationError(f"has the same version as {first}; renumber one", name)
    return [versions[each] for each in sorted(versions)]


def numbers(version: str) -> tuple[int, ...]:
    """
    >>> numbers("1_02.0") == numbers("1.2")
    True
    """
    parts = [int(number) for number in re.findall(r"\d+", version)]
    while parts and not parts[-1]:
        parts.pop()
    return tuple(parts)


def base(name: str) -> str:
    return name.rpartition("/")[2]


def folder(name: str) -> str:
    return name.rpartition("/")[0]


def flyway_layout(names: list[str], files: Mapping[str, bytes], placeholders: Mapping[str, str]) -> Layout:
    wanted = [name for name in names if _should_execute(name, files, placeholders)]
    found = {name: match for name in wanted if (match := MIGRATION.fullmatch(base(name)))}

    def version(name: str) -> tuple[int, ...]:
        return numbers(found[name]["version"])

    def callbacks(*events: str) -> list[str]:
        named = sorted(wanted, key=_description)
        return [name for event in events for name in named if _description(name).partition("  ")[0] == event]

    before, after = callbacks("beforeEachMigrate"), callbacks("afterEachMigrate")

    def each(migrations: list[str]) -> list[str]:
        return [name for migration in migrations for name in (*before, migration, *after)]

    baseline = by_version((name for name in found if found[name]["kind"] == "B"), version)[-1:]
    versioned = by_version((name for name in found if found[name]["kind"] == "V"), version)
    versioned = [name for name in versioned if not baseline or version(name) > version(baseline[0])]
    repeatable = sorted((name for name in found if not found[name]["kind"]), key=_description)
    order = [
        *callbacks("afterConnect", "beforeMigrate"),
        *each(baseline + versioned),
        *callbacks("afterVersioned"),
        *(callbacks("beforeRepeatables") if repeatable else ()),
        *each(repeatable),
        *callbacks("afterMigrateApplied", "afterMigrate"),
    ]
    return Layout(order if found else [], [f"{name}.conf" for name in order])


def settings(name: str, files: Mapping[str, bytes]) -> dict[str, str]:
    """What the file's own .conf says."""
    text = decode(f"{name}.conf", files.get(f"{name}.conf", b""))
    return dict(re.findall(r"^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)[ \t]*$", text, re.MULTILINE))


def _description(name: str) -> str:
    return base(name).rpartition(".")[0].replace("_", " ")


def _should_execute(name: str, files: Mapping[str, bytes], placeholders: Mapping[str, str]) -> bool:
    condition = settings(name, files).get("shouldExecute", "true")
    for key, value in placeholders.items():
        condition = condition.replace(f"${{{key}}}", value)
    if condition.lower() in ("true", "false"):
        return condition.lower() == "true"
    if comparison := re.fullmatch(r"([\w.-]*) *([=!])= *([\w.-]*)", condition):
        return (comparison[1] == comparison[3]) == (comparison[2] == "=")
    message = f"cannot decide shouldExecute={condition}; set its placeholders, or run Flyway itself as a container"
    raise MigrationError(message, f"{name}.conf")


def has_version(name: str) -> bool:
    return bool(_versions(name))


def numbered_layout(names: list[str], files: Mapping[str, bytes], pass_over_others: bool) -> Layout:
    if journals := [name for name in files if f"/{name}".endswith(f"/{_JOURNAL}")]:
        return Layout(_drizzle_order(journals, files), journals)
    repeatable = sorted((name for name in names if base(name).startswith("R__")), key=base)
    versioned = [name for name in names if has_version(name) and name not in repeatable]
    for name in names:
        if not (has_version(name) or name in repeatable or pass_over_others):
            advice = "start its name with a version, as in 001_, or set the format to numbered to pass it over"
            raise MigrationError(f"cannot tell when to run it; {advice}", name)
    order, settings, warnings = [], [], []
    for _, group in itertools.groupby(sorted(versioned, key=_key), _key):
        first, *others = equal = list(group)
        manifest = f"{folder(first)}/manifest.json".lstrip("/")
        is_listed = manifest in files and (others or _TEMPORAL_LIST.encode() in files[manifest])
        if is_listed and not _VERSION.match(base(first)):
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
        (numbers(_DATE.sub(lambda date: date[0].ljust(14, "0"), found["numbers"])), found["letter"] or "")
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
        if _MAY_UNDO.search(f"{base(first)} {base(name)}"):
            raise MigrationError(f"has the same version as {first}; if one undoes the other, name it .down.sql", name)


def _drizzle_order(journals: list[str], files: Mapping[str, bytes]) -> list[str]:
    journal, *others = journals
    if others:
        raise MigrationError(f"belongs to other migrations than {journal}; point at one folder", others[0])
    try:
        tags = [entry["tag"] for entry in json.loads(decode(journal, files[journal]))["entries"]]
    except (json.JSONDecodeError, LookupError, TypeError):
        raise MigrationError("is not a journal as Drizzle writes it", journal) from None
    return _existing([f"{journal.removesuffix(_JOURNAL)}{tag}.sql" for tag in tags], journal, files)


def _temporal_order(manifest: str, files: Mapping[str, bytes]) -> list[str]:
    try:
        listed = list(json.loads(decode(manifest, files[manifest]))[_TEMPORAL_LIST])
    except (json.JSONDecodeError, LookupError, TypeError):
        raise MigrationError("does not give the order of the files beside it; number them", manifest) from None
    return _existing([f"{folder(manifest)}/{name}" for name in listed], manifest, files)


def _existing(names: list[str], index: str, files: Mapping[str, bytes]) -> list[str]:
    if missing := [name for name in names if name not in files]:
        raise MigrationError(f"lists {missing[0]}, which is not there", index)
    return names


_ENGINES |= {"oracle", "db2", "derby", "clickhouse", "cassandra"}


def is_undo(name: str, names: Collection[str]) -> bool:
    """A name like 2_drill_down.sql is an undo file only beside its 2_drill_up.sql or 2_drill.sql."""
    twins = {_UNDO_SUFFIX.sub(ending, name) for ending in (r"\1up", "")} - {name}
    return not base(name).startswith("R__") and (bool(_UNDO.search(name)) or any(twin in names for twin in twins))


def for_engine(names: list[str], engine: EngineName) -> list[str]:
    """Where folders (mysql/1_a.sql) or suffixes (1_a.mysql.up.sql) name engines, the files for this one or for all."""
    in_use = {word for name in names for word in _engines(name)}
    ours = next((words for words in _PREFERRED[engine] if words & in_use), set())
    special = {_general(name) for name in names if _engines(name) & ours}
    return [name for name in names if _engines(name) & ours or not (_engines(name) or _general(name) in special)]


def _engines(name: str) -> set[str]:
    return _ENGINES.intersection([*folder(name).lower().split("/"), *base(name).lower().split(".")[1:]])


def _general(name: str) -> str:
    first, *suffixes = base(name).split(".")
    return ".".join([folder(name), first, *(each for each in suffixes if each not in {*_ENGINES, "autocommit"})])


def detect(names: list[str], files: Mapping[str, bytes]) -> MigrationFormat:
    versioned = [name for name in names if has_version(name)]
    if any(base(name) == "migration_lock.toml" for name in files):
        return "prisma"
    if any(re.search(r"(^|/)(\d-?){8}[^/]*/up\.sql$", name) for name in names):
        return "diesel"
    for tool, mark in _MARKS.items():
        if any(mark.search(files[name]) for name in versioned):
            return tool
    like_flyway = [name for name in names if "__" in base(name) and MIGRATION.fullmatch(base(name))]
    if like_flyway and 2 * len(set(like_flyway) & set(versioned)) >= len(versioned):
        return "flyway"
    if 2 * sum(bool(_UP_FILE.fullmatch(base(name))) for name in versioned) > len(versioned):
        return "golang-migrate"
    return "dump" if len(names) == 1 and not versioned else "numbered"


def arrange(tool: MigrationFormat, names: list[str], files: Mapping[str, bytes], recipe: Recipe) -> Layout:
    match tool:
        case "flyway":
            return flyway_layout(names, files, recipe.placeholders)
        case "golang-migrate":
            return Layout(by_version(_top([name for name in names if _UP_FILE.fullmatch(base(name))]), _number))
        case "goose":
            return Layout(by_version(_top([name for name in names if _NUMBERED.match(base(name))]), _number))
        case "dbmate":
            return Layout(sorted(_top([name for name in names if _NUMBERED.match(base(name))])))
        case "prisma":
            folders = sorted(_folders_with("migration.sql", names))
            return Layout([f"{each}/migration.sql" for each in folders])
        case "diesel":
            folders = sorted(_folders_with("up.sql", names), key=_diesel_version)
            return Layout([f"{each}/up.sql" for each in folders], [f"{each}/metadata.toml" for each in folders])
        case "numbered":
            return numbered_layout(names, files, pass_over_others=bool(recipe.format))
        case "dump":
            if len(names) > 1:
                raise MigrationError(f"a dump is one file, and there is also {names[0]}; point at one", names[1])
            return Layout(names)


def _top(names: list[str]) -> list[str]:
    """These tools read one folder. What lies deeper is fixtures and archives."""
    depth = min((name.count("/") for name in names), default=0)
    top = [name for name in names if name.count("/") == depth]
    folders = sorted({folder(name) for name in top})
    if len(folders) > 1:
        raise MigrationError(f"both {folders[0]} and {folders[1]} hold migrations; point at one folder")
    return top


def _folders_with(file: str, names: list[str]) -> list[str]:
    return _top([folder(name) for name in names if name.endswith(f"/{file}")])


def _number(name: str) -> int:
    return int(_NUMBERED.findall(base(name))[0])


def _diesel_version(name: str) -> tuple[str, str]:
    return base(name).partition("_")[0].replace("-", ""), name
