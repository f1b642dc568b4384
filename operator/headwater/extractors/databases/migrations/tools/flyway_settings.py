"""Flyway's settings, from flyway.conf, flyway.toml or Spring Boot's application file.

These files hold passwords, so no message quotes a line of one.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from urllib.parse import unquote

import yaml

from headwater.extractors.databases.migrations.layout import file_name, folder_of
from headwater.extractors.databases.migrations.script import MigrationError, script_text

OWN_FILES = ("flyway.toml", "flyway.conf", "conf/flyway.toml", "conf/flyway.conf", "flyway.properties")
SPRING_FILES = ("application.properties", "application.yml", "application.yaml")
VARIANTS = (
    *(f"flyway[-_.]*.{kind}" for kind in ("conf", "toml", "properties")),
    *(f"application-*.{kind}" for kind in ("properties", "yml", "yaml")),
)
"""Settings that are read only on request."""

_FOLLOWED = """
    callbackLocations callbacks createSchemas defaultSchema encoding executeInTransaction initSql initSqls locations
    placeholderPrefix placeholderReplacement placeholderSeparator placeholderSuffix repeatableSqlMigrationPrefix
    baselineMigrationPrefix schemas skipDefaultCallbacks sqlMigrationPrefix sqlMigrationSeparator sqlMigrationSuffixes
    table target undoSqlMigrationPrefix validateOnMigrate
"""
# How to connect, what to check and what to print. On an empty database, a baseline's version skips nothing.
_WITHOUT_EFFECT = """
    url user password driver driverClassName displayName connectRetries connectRetriesInterval lockRetryCount
    jdbcProperties kerberosConfigFile provisioner provisionMode environment enabled licenseKey email token jarDirs
    baselineOnMigrate baselineVersion baselineDescription cleanDisabled cleanOnValidationError clean installedBy
    group mixed batch stream outOfOrder tablespace detectEncoding configFileEncoding loggers color outputType
    outputProgress outputQueryResults outputLogsInJson reportEnabled reportFilename check
    validateMigrationNaming failOnMissingLocations failOnMissingTarget ignoreMigrationPatterns ignoreMissingMigrations
    ignoreFutureMigrations ignoreIgnoredMigrations ignorePendingMigrations communityDBSupportEnabled edition
    scriptPlaceholderPrefix scriptPlaceholderSuffix powershellExecutable postgresql oracle sqlserver vault gcsm dapr
    checkLocation schemaModelLocation schemaModelSchemas
"""
_KNOWN = {name.lower() for name in (*_FOLLOWED.split(), *_WITHOUT_EFFECT.split(), "placeholders")}
_PLACEHOLDERS = "placeholders."
_PROPERTY = re.compile(r"^[ \t]*([^#!\s=:][^\s=:]*)[ \t]*[=: \t][ \t]*(.*?)[ \t]*$", re.MULTILINE)
_CONTINUED = re.compile(r"\\[ \t]*\n(?![ \t]*(?:flyway\.[\w.]+=|$))[ \t]*", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*[#!].*", re.MULTILINE)
_VARIABLE = re.compile(r"\$\{(?:env\.)?(?P<name>[\w.-]+)(?::(?P<default>[^}]*))?\}")
_CREDENTIAL = re.compile(
    r"(?:pass(?:word|wd|phrase)?|pwd?|secret|token|credentials?|(?:api|access|private|secret)\W?_?key)$"
)
_MAVEN_VARIABLE = re.compile(r"(?<=\s)@([\w.-]+)@")
_FOR_A_PROFILE = {"spring.config.activate.on-profile", "spring.profiles"}
_WITHHELD = "Withheld_1"
_MAX_VALUES = 10_000


@dataclass(frozen=True)
class FlywaySettings:
    file: str = ""
    values: Mapping[str, str] = field(default_factory=dict)
    """By the name without `flyway.`. A list is joined with commas."""
    given: Mapping[str, str] = field(default_factory=dict)
    """The user's placeholders. They also stand in for the environment variables that the file names."""
    notes: list[str] = field(default_factory=list)

    def text(self, name: str, default: str = "") -> str:
        value = self._expand(
            next((value for key, value in self.values.items() if _plain(key) == name.lower()), default)
        )
        if missing := _VARIABLE.search(value):
            variable = missing["name"]
            raise MigrationError(
                f"takes {name} from the variable {variable}; set the placeholder {variable}", self.file
            )
        return value

    def flag(self, name: str, *, default: bool) -> bool:
        value = self.text(name).lower() or str(default).lower()
        if value not in ("true", "false"):
            raise MigrationError(f"{name} must be true or false", self.file)
        return value == "true"

    def items(self, name: str, default: str = "") -> list[str]:
        return [item.strip() for item in self.text(name, default).split(",") if item.strip()]

    @property
    def folder(self) -> str:
        """What relative locations start from."""
        return re.sub(r"(?:^|/)conf$", "", folder_of(self.file))

    @property
    def search_path_in_url(self) -> str:
        found = re.search(r"[?&]currentSchema=([^&]+)", self._expand(self.values.get("url", "")))
        only = FlywaySettings(self.file, {"currentSchema": unquote(found[1]) if found else ""}, self.given)
        return only.text("currentSchema")

    @property
    def placeholders(self) -> dict[str, str]:
        """In lower case. A password shapes no table, and the server might quote it, so it gets a stand-in."""
        own = {
            key.lower().removeprefix(_PLACEHOLDERS): self._expand(value)
            for key, value in self.values.items()
            if key.lower().startswith(_PLACEHOLDERS)
        }
        own |= {name: _WITHHELD for name in own if _CREDENTIAL.search(name)}
        known = {name: value for name, value in own.items() if not _VARIABLE.search(value)}
        return known | {name.lower(): value for name, value in self.given.items()}

    @property
    def gaps(self) -> list[str]:
        unknown = {
            key.partition(".")[0]
            for key, value in self.values.items()
            if _plain(key.partition(".")[0]) not in _KNOWN and value.lower() not in ("", "false")
        }
        return [f"{self.file} sets {name}, which was not followed" for name in sorted(unknown)]

    def _expand(self, value: str) -> str:
        def filled(found: re.Match[str]) -> str:
            return self.given.get(found["name"], found[0] if found["default"] is None else found["default"])

        return _VARIABLE.sub(filled, value)


def settings_file(files: Mapping[str, bytes]) -> str | None:
    """The highest one. Flyway's own come before Spring's, which count only if they speak of Flyway."""
    found = [
        (name.removesuffix(kind).count("/"), rank, name)
        for name in files
        for rank, kind in enumerate((*OWN_FILES, *SPRING_FILES))
        if f"/{name}".endswith(f"/{kind}") and (kind in OWN_FILES or _mentions_flyway(files[name]))
    ]
    return min(found)[2] if found else None


def is_variant(name: str) -> bool:
    return any(fnmatch(file_name(name), pattern) for pattern in VARIANTS) and file_name(name) != "flyway.user.toml"


def read_settings(files: Mapping[str, bytes], given: Mapping[str, str]) -> FlywaySettings:
    variants = [name for name in files if is_variant(name) and _mentions_flyway(files[name])]
    file = settings_file(files)
    values, notes = _read(file, files[file], given.get("flyway:environment")) if file else ({}, [])
    for name in variants:
        own, _ = _read(name, files[name], None)
        if _deciding(values | own) != _deciding(values):
            notes.append(f"{name} has other settings for Flyway, which were not used; are they production's?")
    return FlywaySettings(file or "", values, given, notes)


def properties(name: str, content: bytes) -> dict[str, str]:
    """As Flyway reads them: a backslash is itself, unless it continues a line."""
    return dict(_PROPERTY.findall(_CONTINUED.sub("", _COMMENT.sub("", script_text(name, content)))))


def _mentions_flyway(content: bytes) -> bool:
    return b"flyway" in content.replace(b"\0", b"")  # Also in UTF-16.


def _read(name: str, content: bytes, environment: str | None) -> tuple[dict[str, str], list[str]]:
    values = _parse(name, content) if name.endswith((".toml", ".yml", ".yaml")) else properties(name, content)
    if name.endswith(".toml"):
        return _in_environment(name, values, environment)
    return _of_spring(values) if file_name(name).startswith("application") else _under("flyway.", values), []


def _parse(name: str, content: bytes) -> dict[str, str]:
    text, is_toml = script_text(name, content), name.endswith(".toml")
    try:
        documents = [tomllib.loads(text)] if is_toml else list(yaml.safe_load_all(_MAVEN_VARIABLE.sub(r"${\1}", text)))
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        line = re.search(r"\bline (\d+)", str(error))
        raise MigrationError(
            f"is not valid {'TOML' if is_toml else 'YAML'}", name, int(line[1]) if line else 0
        ) from None
    flat = [dict(_flatten(name, document)) for document in documents]
    return {key: value for values in flat if _FOR_A_PROFILE.isdisjoint(values) for key, value in values.items()}


def _of_spring(values: Mapping[str, str]) -> dict[str, str]:
    """A value may name another setting. By default Flyway connects as the application does."""

    def other(found: re.Match[str]) -> str:
        name = found["name"]
        return found[0] if name not in values else _WITHHELD if _CREDENTIAL.search(name.lower()) else values[name]

    own = {"url": values.get("spring.datasource.url", "")} | _under("spring.flyway.", values)
    return {key: _VARIABLE.sub(other, value) for key, value in own.items()}


def _in_environment(name: str, values: Mapping[str, str], asked: str | None) -> tuple[dict[str, str], list[str]]:
    common, listed = _under("flyway.", values), _under("environments.", values)
    environments = {}
    for environment in sorted({key.partition(".")[0] for key in listed}):
        own = {key.removeprefix("flyway."): value for key, value in _under(f"{environment}.", listed).items()}
        environments[environment] = common | {key: own[key] for key in own if not key.startswith("resolvers.")}
    if asked and asked not in (*environments, "default"):
        raise MigrationError(f"has no environment {asked}; it has {', '.join(environments) or 'none'}", name)
    if not environments:
        return common, []
    advice = "name production's in the placeholder flyway:environment"
    candidates = (asked, common.get("environment"), "default", "production", "prod")
    chosen = next((candidate for candidate in candidates if candidate in environments), None)
    used = environments[chosen or min(environments)]
    if asked or all(_deciding(other) == _deciding(used) for other in environments.values()):
        return used | {"environment": chosen or min(environments)}, []
    if not chosen:
        raise MigrationError(f"its environments {', '.join(environments)} differ; {advice}", name)
    return used | {"environment": chosen}, [f"Used the environment {chosen} of {name}, and others differ; {advice}"]


def _deciding(values: Mapping[str, str]) -> dict[str, str]:
    ignored = _WITHOUT_EFFECT.lower().split()
    return {
        _plain(key): value
        for key, value in values.items()
        if _plain(key.partition(".")[0]) not in ignored and not _CREDENTIAL.search(key.lower())
    }


def _flatten(name: str, document: object) -> Iterator[tuple[str, str]]:
    pending = [("", document)]
    for _ in range(_MAX_VALUES):  # YAML's aliases can make a small file endless.
        if not pending:
            return
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += [(f"{key}.{part}".lstrip("."), inner) for part, inner in value.items()]
        elif isinstance(value, list):
            yield key, (";" if _plain(key).endswith("initsqls") else ",").join(map(_scalar, value))
        elif value is not None:
            yield key, _scalar(value)
    raise MigrationError(f"has over {_MAX_VALUES:,} settings", name)


def _scalar(value: object) -> str:
    return "?" if isinstance(value, dict | list) else str(value).lower() if isinstance(value, bool) else str(value)


def _under(prefix: str, values: Mapping[str, str]) -> dict[str, str]:
    return {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}


def _plain(key: str) -> str:
    """Spring also writes defaultSchema as default-schema."""
    return re.sub(r"[-_]", "", key.lower())
