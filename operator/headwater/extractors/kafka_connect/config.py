"""The regular expressions in the settings of Java programs.

A connector's settings.

Gets connectors from a worker, or from files.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter

from headwater.extractors.sdk.files import file_error, read_json, read_text
from headwater.extractors.sdk.http import HttpClient, ResponseModel
from headwater.extractors.sdk.naming import NameFilter
from headwater.extractors.sdk.progress import with_progress
from headwater.extractors.sdk.spec import needs_extra
from headwater.model.base import few
from headwater.model.errors import InvalidInputError
from headwater.model.schema import repeated

_DIFFERENT = re.compile(r"\\Q(?P<quoted>.*?)(?:\\E|$)|\\k<(?P<used>\w+)>|\\.|\(\?<(?P<named>\w+)>")
_IN_REPLACEMENT = re.compile(r"\\(?P<escaped>.)|\$(?P<number>\d)|\$\{(?P<name>\w+)\}")

# A comma inside {1,3} or [a,b], or after a backslash, is part of its expression.
_ITEM = re.compile(r"(?:\\.|\{[^}]*\}|\[[^\]]*\]|[^,])+")
_PLAIN_NAME = re.compile(r"\^?((?:[\w-]|\\?\.|\\\$)+)\$?")
_PROVIDED = re.compile(r"\$\{[^}]*:[^}]*\}")

SUFFIXES = (".json", ".properties", ".yaml", ".yml")


def java_regex(written: str, flags: int = 0) -> re.Pattern[str]:
    def respelled(found: re.Match[str]) -> str:
        if found["quoted"] is not None:
            return re.escape(found["quoted"])
        return f"(?P={found['used']})" if found["used"] else f"(?P<{found['named']}>" if found["named"] else found[0]

    try:
        return re.compile(_DIFFERENT.sub(respelled, written), flags)
    except re.error as error:
        raise InvalidInputError(f"one of its regular expressions is not understood ({error.msg})") from None


def replaced(found: re.Match[str], replacement: str) -> str:
    def value(part: re.Match[str]) -> str:
        return part["escaped"] or found[part["name"] or int(part["number"])] or ""

    try:
        return _IN_REPLACEMENT.sub(value, replacement)
    except IndexError:
        raise InvalidInputError("a replacement names a group that its regular expression lacks") from None


@dataclass(frozen=True)
class Settings:
    values: Mapping[str, str] = field(repr=False)

    def get(self, *keys: str, default: str = "") -> str:
        """The first of these keys that is set; the later ones are older names."""
        key = next((each for each in keys if self.values.get(each, "").strip()), None)
        if key and _PROVIDED.search(self.values[key]):
            raise InvalidInputError(f"its {key} is only filled in when it runs")
        return self.values[key].strip() if key else default

    def need(self, *keys: str) -> str:
        if not (value := self.get(*keys)):
            raise InvalidInputError(f"it has no {keys[0]}")
        return value

    def address(self, key: str) -> str:
        """Its password may well be filled in later."""
        return self.values.get(key, "")

    def listed(self, *keys: str, default: str = "") -> list[str]:
        return [item.strip() for item in _ITEM.findall(self.get(*keys, default=default)) if item.strip()]

    def is_on(self, key: str, *, default: bool = False) -> bool:
        return self.get(key, default=str(default)).lower() == "true"

    def under(self, prefix: str) -> "Settings":
        return Settings({key.removeprefix(prefix): each for key, each in self.values.items() if key.startswith(prefix)})

    def filter(self, subject: str, *, ignores_case: bool = True) -> "Filter":
        """Of SUBJECT.include.list and SUBJECT.exclude.list."""
        include = self.listed(f"{subject}.include.list", f"{subject}.whitelist")
        return Filter(include, self.listed(f"{subject}.exclude.list", f"{subject}.blacklist"), ignores_case)


@dataclass(frozen=True)
class Filter:
    """Regular expressions, each for a whole name."""

    include: list[str]
    exclude: list[str] = field(default_factory=list)
    ignores_case: bool = False

    def __call__(self, name: str) -> bool:
        def matches(patterns: list[str]) -> bool:
            return any(java_regex(each, re.I if self.ignores_case else 0).fullmatch(name) for each in patterns)

        return (not self.include or matches(self.include)) and not matches(self.exclude)

    @property
    def names(self) -> list[str]:
        """What the plain ones name. People write shop.orders, and do not mean any character by the dot."""
        return [found[1].replace("\\", "") for each in self.include if (found := _PLAIN_NAME.fullmatch(each))]

    @property
    def is_plain(self) -> bool:
        return bool(self.include) and len(self.names) == len(self.include)


@dataclass(frozen=True)
class Connector:
    name: str
    settings: Settings
    state: str | None = None
    direction: str | None = None
    """source or sink, where the worker says so."""
    active_topics: tuple[str, ...] = ()
    """Those that it has used, where the worker says so."""

    @property
    def full_class(self) -> str:
        written = self.settings.values.get("connector.class", "").strip()
        return written if re.fullmatch(r"[\w.$]+", written) else "unknown"

    @property
    def short_class(self) -> str:
        """A worker also takes the class without its package, and without the word Connector."""
        return self.full_class.rpartition(".")[2].removesuffix("Connector").lower()


class _Info(ResponseModel):
    config: dict[str, str | None]
    type: str | None = None


class _State(ResponseModel):
    state: str


class _Status(ResponseModel):
    connector: _State
    tasks: list[_State] = []


class _Expanded(ResponseModel):
    info: _Info
    status: _Status | None = None


class _Topics(ResponseModel):
    topics: list[str]


def from_worker(rest: HttpClient, wanted: NameFilter) -> Iterator[Connector]:
    found = TypeAdapter(dict[str, _Expanded]).validate_python(rest.get("/connectors", expand=["info", "status"]))
    for name in with_progress(sorted(filter(wanted, found)), "Reading connectors"):
        info, status = found[name].info, found[name].status
        has_failed = status and any(task.state == "FAILED" for task in status.tasks)
        # A worker may be set not to track them.
        answer = rest.get_unless((HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND), "/connectors/{}/topics", name)
        tracked = TypeAdapter(dict[str, _Topics]).validate_python(answer or {}).values()
        yield Connector(
            name,
            _settings(info.config),
            "FAILED" if has_failed else status.connector.state if status else None,
            info.type,
            tuple(sorted(topic for each in tracked for topic in each.topics)),
        )


def from_files(files: Sequence[Path], wanted: NameFilter) -> tuple[list[Connector], list[str]]:
    """With notes."""
    found = {file: list(_in_file(file)) for file in files}
    others = [str(file) for file in files if not found[file]]
    if len(others) == len(files):
        raise InvalidInputError(f"No connector is in {few(others)}: it has no connector.class.")
    uses = Counter(each.name for connectors in found.values() for each in connectors)
    notes = [f"Passed over, as it holds no connector: {few(others)}."] if others else []
    if shared := sorted(name for name, count in uses.items() if count > 1):
        notes.append(f"Several connectors are called {few(shared)}, so each is named after its file too.")
    connectors = [
        replace(each, name=f"{each.name}@{file.resolve().parent.name}-{file.stem}") if uses[each.name] > 1 else each
        for file in files
        for each in found[file]
        if wanted(each.name)
    ]
    if twice := repeated(each.name for each in connectors):
        raise InvalidInputError(f"The connector {twice[0]} is defined twice.")
    return connectors, notes


def _in_file(file: Path) -> Iterator[Connector]:
    for document in _documents(file):
        if not isinstance(document, dict):
            continue
        name, config = document.get("name"), document.get("config", document)
        if document.get("kind") == "KafkaConnector" and isinstance(spec := document.get("spec"), dict):  # Strimzi's
            name = metadata.get("name") if isinstance(metadata := document.get("metadata"), dict) else None
            stated = spec.get("config")
            config = (stated if isinstance(stated, dict) else {}) | {"connector.class": spec.get("class")}
        if isinstance(config, dict) and config.get("connector.class"):
            yield Connector(str(name or config.get("name") or file.stem).strip(), _settings(config))


def _documents(file: Path) -> list[Any]:
    if file.suffix.lower() == ".properties":
        with needs_extra("kafka-connect"):
            import javaproperties
        try:
            return [javaproperties.loads(read_text(file))]
        except javaproperties.InvalidUEscapeError:
            raise file_error(file, "it has a \\u without four hexadecimal digits; double the backslash") from None
    if file.suffix.lower() not in (".yaml", ".yml"):
        document = read_json(file)
        return document if isinstance(document, list) else [document]
    try:
        return list(yaml.load_all(read_text(file), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)  # The whole message would quote the line, which may be a secret.
        raise file_error(file, "not YAML", mark.line + 1 if mark else 0) from None


def _settings(config: dict[Any, Any]) -> Settings:
    scalars = {key: value for key, value in config.items() if not isinstance(value, dict | list | None)}
    return Settings({str(key): each if isinstance(each, str) else json.dumps(each) for key, each in scalars.items()})
