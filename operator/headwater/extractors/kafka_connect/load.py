"""Loads connectors from a worker's REST API, or from files."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter

from headwater.extractors.kafka_connect.config import Connector, Settings
from headwater.extractors.sdk.files import file_error, read_json, read_text
from headwater.extractors.sdk.http import HttpClient, ResponseModel
from headwater.extractors.sdk.naming import NameFilter
from headwater.extractors.sdk.plan import Remark
from headwater.extractors.sdk.progress import with_progress
from headwater.extractors.sdk.spec import needs_extra
from headwater.model.base import abridged
from headwater.model.errors import InvalidInputError
from headwater.model.schema import duplicates

SUFFIXES = (".json", ".properties", ".yaml", ".yml")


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


def fetch_connectors(client: HttpClient, name_filter: NameFilter) -> Iterator[Connector]:
    found = TypeAdapter(dict[str, _Expanded]).validate_python(client.get("/connectors", expand=["info", "status"]))
    for name in with_progress(sorted(filter(name_filter, found)), "Reading connectors"):
        info, status = found[name].info, found[name].status
        has_failed = status and any(task.state == "FAILED" for task in status.tasks)
        # A worker may be set not to track them.
        answer = client.get_unless((HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND), "/connectors/{}/topics", name)
        tracked = TypeAdapter(dict[str, _Topics]).validate_python(answer or {}).values()
        state = "FAILED" if has_failed else status.connector.state if status else None
        topics = tuple(sorted(topic for entry in tracked for topic in entry.topics))
        yield Connector(name, _settings(info.config), state, info.type, topics)


def read_connectors(files: Sequence[Path], name_filter: NameFilter) -> tuple[dict[Path, list[Connector]], list[str]]:
    """The connectors in each JSON, YAML or properties file, and notes for the user."""
    found = {file: list(_connectors_in(file)) for file in files}
    others = [str(file) for file in files if not found[file]]
    if len(others) == len(files):
        raise InvalidInputError(f"No connector is in {abridged(others)}: it has no connector.class.")
    uses = Counter(connector.name for connectors in found.values() for connector in connectors)
    notes: list[str] = [Remark(f"Passed over, as it holds no connector: {abridged(others)}.")] if others else []
    if shared := sorted(name for name, count in uses.items() if count > 1):
        notes.append(Remark(f"Several connectors are called {abridged(shared)}, so each is named after its file too."))
    connectors = {
        file: [
            replace(connector, name=f"{connector.name}@{file.resolve().parent.name}-{file.stem}")
            if uses[connector.name] > 1
            else connector
            for connector in found[file]
            if name_filter(connector.name)
        ]
        for file in files
    }
    if twice := duplicates(connector.name for in_file in connectors.values() for connector in in_file):
        raise InvalidInputError(f"The connector {twice[0]} is defined twice.")
    return connectors, notes


def _connectors_in(file: Path) -> Iterator[Connector]:
    for document in _documents(file):
        if not isinstance(document, dict):
            continue
        name, config = document.get("name"), document.get("config", document)
        if document.get("kind") == "KafkaConnector" and isinstance(spec := document.get("spec"), dict):  # Strimzi's
            name = metadata.get("name") if isinstance(metadata := document.get("metadata"), dict) else None
            inline = spec.get("config")
            config = (inline if isinstance(inline, dict) else {}) | {"connector.class": spec.get("class")}
        if isinstance(config, dict) and config.get("connector.class"):
            yield Connector(str(name or config.get("name") or file.stem).strip(), _settings(config))


def _documents(file: Path) -> list[Any]:
    if file.suffix.lower() == ".properties":
        with needs_extra("kafka-connect"):  # Workers and the other formats are read without the extra.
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
    scalars = {str(key): value for key, value in config.items() if not isinstance(value, dict | list | None)}
    return Settings({key: value if isinstance(value, str) else json.dumps(value) for key, value in scalars.items()})
