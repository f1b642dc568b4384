"""Flyway: which files `flyway migrate` runs on an empty database, in which order, and in which sessions."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from headwater.extractors.databases.migrations import preprocess
from headwater.extractors.databases.migrations.dialect import MigrationDialect
from headwater.extractors.databases.migrations.directives import follow_directives
from headwater.extractors.databases.migrations.layout import Layout, by_version, file_name, version_numbers
from headwater.extractors.databases.migrations.script import MigrationError, Step, first_schema, script_text
from headwater.extractors.databases.migrations.tools.flyway_settings import (
    OWN_FILES,
    FlywaySettings,
    properties,
    read_settings,
)
from headwater.model.base import unique
from headwater.model.databases import Recipe
from headwater.model.redaction import redact

_VERSION = r"\d+(?:[._]\d+)*"
_PER_STATEMENT = ("beforeEachMigrateStatement", "afterEachMigrateStatement")
_EVENT = r"(?:before|after)[A-Z][A-Za-z]+|createSchema"
_SCRIPT_SETTINGS = ("executeInTransaction", "encoding", "placeholderReplacement", "shouldExecute")
_CLASS_SUFFIXES = (".java", ".kt", ".scala", ".groovy")
_ONLY_SETTINGS = re.compile(r"(?:\s*(?:SET|RESET)\s[^;]*+;?)*+\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Name:
    kind: str
    """V, B, U or R, whatever prefixes stand for those, or a callback's event."""
    version: tuple[int, ...]
    description: str

    @property
    def is_callback(self) -> bool:
        return len(self.kind) > 1


def parse_names(names: Collection[str], settings: FlywaySettings) -> dict[str, Name]:
    """Those that are named as migrations or callbacks."""
    kinds = {
        settings.text("undoSqlMigrationPrefix", "U"): "U",
        settings.text("baselineMigrationPrefix", "B"): "B",
        settings.text("sqlMigrationPrefix", "V"): "V",
    }
    repeatable = re.escape(settings.text("repeatableSqlMigrationPrefix", "R"))
    separator = re.escape(settings.text("sqlMigrationSeparator", "__"))
    suffixes = "|".join(map(re.escape, settings.items("sqlMigrationSuffixes", ".sql")))
    # The version ends at the first separator, which may be a single underscore.
    version = rf"\d+(?:(?!{separator})[._]\d+)*"
    pattern = re.compile(
        rf"(?:(?P<prefix>{'|'.join(map(re.escape, kinds))})(?P<version>{version})|(?P<event>{_EVENT})|{repeatable})"
        rf"(?:{separator}(?P<description>.*))?(?i:{suffixes})"
    )
    return {
        name: Name(
            kinds[found["prefix"]] if found["version"] else found["event"] or "R",
            version_numbers(found["version"] or ""),
            (found["description"] or "").replace("_", " "),
        )
        for name in names
        if (found := pattern.fullmatch(file_name(name)))
    }


def location_path(location: str) -> str:
    """Without its kind. `{vendor}` is Spring's, and the engine's own folder is chosen later."""
    path = re.sub(r"^(?:filesystem|classpath\*?):", "", location).replace("\\", "/")
    return posixpath.normpath(path.partition("{vendor}")[0] or ".")


def in_location(location: str, files: Collection[str], folder: str = "", *, is_moved: bool = False) -> list[str]:
    """A relative location starts from `folder`.

    Of a path in a container, or one that `is_moved` to another working directory, the longest end that is here counts.
    """
    path = location_path(location)
    if not location.startswith("filesystem:"):
        patterns = [f"(?:.*/)?{_folder_pattern(path.strip('/'))}"]
    else:
        parts = path.split("/")
        starts = range(len(parts) if is_moved or path.startswith("/") else 1)
        patterns = [_folder_pattern(posixpath.join(folder, *parts[start:])) for start in starts if parts[start]]
    matching = ([name for name in files if re.match(pattern, name)] for pattern in patterns)
    return next(filter(None, matching), [])


def arrange(names: list[str], files: Mapping[str, bytes], recipe: Recipe, dialect: MigrationDialect) -> Layout:
    """`names` are the files to consider unless the settings say which."""
    settings = read_settings(files, recipe.placeholders)
    located, gaps = _located(settings.items("locations"), files, settings)
    if located and "{vendor}" not in settings.text("locations"):
        found = parse_names(located, settings)
    else:
        found = parse_names(sorted({*(located or names)} & {*names}), settings)
    if not settings.text("locations") and settings.file.endswith(OWN_FILES):
        found = parse_names(in_location("filesystem:sql", found, settings.folder), settings) or found
    if callback_locations := settings.items("callbackLocations"):
        callbacks, more_gaps = _located(callback_locations, files, settings)
        found = {name: parsed for name, parsed in found.items() if not parsed.is_callback}
        found |= {
            name: parsed for name, parsed in parse_names(callbacks or files, settings).items() if parsed.is_callback
        }
        gaps += more_gaps
    run = _Run(files, settings, dialect, found)
    steps = run.steps()
    ran = {step.file for step in steps}
    gaps += [
        f"{step.file} ran once for each migration, and not for each statement"
        for step in steps
        if step.file in found and found[step.file].kind in _PER_STATEMENT and not _ONLY_SETTINGS.fullmatch(step.code)
    ]
    # Classes are found by their package, which lies in another tree than the SQL.
    elsewhere = {name for name in files.keys() - {*(located or files)} if not name.endswith(_CLASS_SUFFIXES)}
    return Layout(
        steps=steps,
        setup=run.setup(),
        settings=[settings.file, *(f"{name}.conf" for name in found)],
        warnings=[*settings.notes, *unique(run.warnings)],
        unused=sorted({*found, *elsewhere} - ran),
        programs=[f"the callback {name} in {settings.file}" for name in settings.items("callbacks")],
        gaps=[*settings.gaps, *unique(gaps)],
    )


def _located(locations: list[str], files: Collection[str], settings: FlywaySettings) -> tuple[list[str], list[str]]:
    """The files in the locations, and gaps. There are none where the settings lie among the migrations themselves."""
    is_moved = not any(in_location(location, files, settings.folder) for location in locations)
    found = {location: in_location(location, files, settings.folder, is_moved=is_moved) for location in locations}
    missing = [location for location, names in found.items() if not names and len(locations) > 1]
    gaps = [f"{settings.file} names the location {redact(location)}, whose files are not here" for location in missing]
    return [name for names in found.values() for name in names], gaps


def _folder_pattern(path: str) -> str:
    wildcards = {"**": ".*", "*": "[^/]*", "?": "[^/]"}
    folder = posixpath.normpath(path)
    pattern = re.sub(r"\*\*|.", lambda found: wildcards.get(found[0], re.escape(found[0])), folder)
    return "" if folder == "." else f"{pattern}/"


class _Run:
    def __init__(
        self, files: Mapping[str, bytes], settings: FlywaySettings, dialect: MigrationDialect, found: dict[str, Name]
    ) -> None:
        self._files, self._settings, self._dialect = files, settings, dialect
        self.warnings: list[str] = []
        self._schemas = settings.items("schemas")
        self._creates_schemas = settings.flag("createSchemas", default=True)
        self._initial = Step("Flyway's initSql", settings.text("initSql") or settings.text("initSqls"), dialect)
        given = settings.given.get("flyway:defaultSchema")
        self._schema = (
            given or settings.text("defaultSchema") or next(iter(self._schemas), "") or self._current_schema()
        )
        self._values = self._placeholders()
        self._found = {name: parsed for name, parsed in found.items() if self._should_execute(name)}
        self._session = dialect.use_schema(self._schema) if self._schema else ""

    def setup(self) -> list[Step]:
        """Even if Flyway is told to create no schema, it needs the default one to be there."""
        schemas = unique(filter(None, [self._schema, *(self._schemas if self._creates_schemas else ())]))
        sql = "\n".join(map(self._dialect.create_schema, schemas)).strip()
        return [Step("Flyway's schemas", sql, self._dialect)] if sql else []

    def steps(self) -> list[Step]:
        """The newest baseline, the versions after it, the repeatable files, and callbacks around them."""
        versioned, repeatable = self._versioned(), self._named("R")
        if not (versioned or repeatable):
            return []
        validates = self._settings.flag("validateOnMigrate", default=True)
        before = self._callbacks("beforeEachMigrate", _PER_STATEMENT[0])
        after = self._callbacks(_PER_STATEMENT[1], "afterEachMigrate")

        def migrations(names: list[str]) -> Iterator[Step]:
            for name in names:
                session = [*before, self._load(name), *after]
                yield from (replace(step, joins=index > 0) for index, step in enumerate(session))

        steps = [
            *self._callbacks("afterConnect"),
            *(self._callbacks("beforeValidate", "afterValidate") if validates else ()),
            *(self._callbacks("createSchema", "beforeCreateSchema") if self._creates_schemas else ()),
            *self._callbacks("beforeMigrate"),
            *migrations(versioned),
            *self._callbacks("afterVersioned"),
            *(self._callbacks("beforeRepeatables") if repeatable else ()),
            *migrations(repeatable),
            *self._callbacks("afterMigrateApplied", "afterMigrate", "afterMigrateOperationFinish"),
        ]
        steps = [replace(step, session=self._session) for step in steps]
        if not self._initial.sql:
            return steps
        initial = replace(self._initial, sql=f"{self._initial.sql}\n;{self._session}", session=self._session)
        return [part for step in steps for part in ([step] if step.joins else [initial, replace(step, joins=True)])]

    def _current_schema(self) -> str:
        """That of a new connection, if the settings choose one."""
        paths = [found.value for found in self._dialect.lasting_settings(self._initial) if found.name == "search_path"]
        return first_schema((paths and paths[-1]) or self._settings.search_path_in_url)

    def _versioned(self) -> list[str]:
        def version(name: str) -> tuple[int, ...]:
            return self._found[name].version

        baselines, versioned = (by_version(sorted(self._named(kind)), version) for kind in "BV")
        target = self._settings.text("target").lower().rstrip("?")
        if re.fullmatch(_VERSION, target):
            last = version_numbers(target)
            self.warnings += [
                f"{name} did not run, as {self._settings.file} sets the target {target}"
                for name in [name for name in versioned if version(name) > last][:1]
            ]
            baselines, versioned = (
                [name for name in names if version(name) <= last] for names in (baselines, versioned)
            )
        elif target not in ("", "latest"):
            raise MigrationError(
                "its target must be a version or latest; others depend on what has run", self._settings.file
            )
        return baselines[-1:] + [name for name in versioned if not baselines or version(name) > version(baselines[-1])]

    def _named(self, kind: str) -> list[str]:
        names = [name for name, parsed in self._found.items() if parsed.kind == kind]
        return sorted(names, key=lambda name: self._found[name].description)

    def _callbacks(self, *events: str) -> list[Step]:
        if self._settings.flag("skipDefaultCallbacks", default=False):
            return []
        return [self._load(name) for event in events for name in self._named(event)]

    def _placeholders(self) -> dict[str, str]:
        schema = self._dialect.platform.default_schema
        built_in = {
            "defaultschema": (self._schema or schema) if schema else preprocess.DATABASE,
            "database": preprocess.DATABASE,
            "user": preprocess.USER,
            "table": self._settings.text("table", "flyway_schema_history"),
            "environment": self._settings.text("environment", "default"),
            "workingdirectory": ".",
            # The time of the run would make each run look like a change.
            "timestamp": "2000-01-01 00:00:00",
        }
        return {self._built_in(name): value for name, value in built_in.items()} | self._settings.placeholders

    def _built_in(self, name: str) -> str:
        return f"flyway{self._settings.text('placeholderSeparator', ':')}{name}"

    def _own_settings(self, name: str) -> FlywaySettings:
        """From the .conf file beside a script."""
        conf = f"{name}.conf"
        values = properties(conf, self._files.get(conf, b""))
        if values.keys() - {*_SCRIPT_SETTINGS}:
            raise MigrationError(f"may set only {', '.join(_SCRIPT_SETTINGS)}", conf)
        return FlywaySettings(conf, values)

    def _marks(self) -> tuple[str, str]:
        return self._settings.text("placeholderPrefix", "${"), self._settings.text("placeholderSuffix", "}")

    def _should_execute(self, name: str) -> bool:
        written = self._own_settings(name).values.get("shouldExecute", "true")
        pattern = preprocess.placeholder_pattern(*self._marks())
        condition = pattern.sub(lambda found: self._values.get(found["name"].lower(), found[0]), written)

        def holds(term: str) -> bool:
            if term.lower() in ("true", "false"):
                return term.lower() == "true"
            if comparison := re.fullmatch(r"([\w.-]*) *([=!])= *([\w.-]*)", term):
                return (comparison[1] == comparison[3]) == (comparison[2] == "=")
            advice = "set its placeholders, or run Flyway itself as a container"
            raise MigrationError(f"cannot decide shouldExecute={written}; {advice}", f"{name}.conf")

        terms = [[holds(term.strip()) for term in either.split("&&")] for either in condition.split("||")]
        return any(map(all, terms))

    def _load(self, name: str) -> Step:
        own, settings = self._own_settings(name), self._settings

        def flag(setting: str) -> bool:
            return own.flag(setting, default=settings.flag(setting, default=True))

        encoding = own.text("encoding") or settings.text("encoding")
        text = script_text(name, self._files[name], None if encoding.upper() == "UTF-8" else encoding or None)
        step = follow_directives(Step(name, text, self._dialect, flag("executeInTransaction")), "flyway")
        if flag("placeholderReplacement"):
            values = {self._built_in("filename"): file_name(name)} | self._values
            step, warnings = preprocess.fill_placeholders(step, values, *self._marks())
            self.warnings += warnings
        return preprocess.fill_template(step, settings.given)
