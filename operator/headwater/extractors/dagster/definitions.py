"""Reads resolved Dagster definitions: the assets, their metadata, and where their code is."""

import datetime
import inspect
import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import dagster
from pydantic import JsonValue

from headwater.extractors.sdk.git import Repository, find_repository
from headwater.model.declaration import Link
from headwater.model.errors import HeadwaterError, InvalidInputError
from headwater.model.redaction import holds_credential, redact
from headwater.model.redaction.records import redact_json

_STUB = "dagster/auto_created_stub_asset"

_T = TypeVar("_T")

_MAX_DEPTH = 8
_MAX_LENGTH = 65536
_READ_ELSEWHERE = (dagster.TableSchema, dagster.TableColumnLineage, dagster.CodeReferencesMetadataValue)
# Dagster and its integrations keep their own bookkeeping here, such as a whole dbt manifest.
_INTERNAL = re.compile(r"\.dagster/|dagster[-_]\w+/|dagster/(asset_execution_type|io_manager_key|auto_)")


@dataclass(frozen=True)
class Node:
    """One asset, as Dagster knows it once the definitions are resolved."""

    spec: dagster.AssetSpec
    metadata: dict[str, Any]
    """The asset's own, over that of its Dagster type."""
    type_description: str | None
    checks: list[dagster.AssetCheckSpec]
    function: Callable[..., Any] | None
    is_external: bool

    @property
    def name(self) -> str:
        return self.spec.key.to_user_string()

    @property
    def is_stub(self) -> bool:
        """Whether Dagster made the asset up, for a key that is only depended on."""
        return _STUB in self.metadata


def resolve_assets(given: object) -> list[Node]:
    graph = _repository(given).asset_graph
    checks = defaultdict(list)
    for definition in graph.assets_defs:
        for check in definition.check_specs:
            checks[check.asset_key].append(check)
    nodes = []
    for node in graph.asset_nodes:
        spec, output_type = node.to_asset_spec(), _output_type(node.assets_def, node.key)
        type_metadata = output_type.metadata if output_type else {}
        nodes.append(
            Node(
                spec=spec,
                metadata={**type_metadata, **spec.metadata},
                type_description=output_type.description if output_type and type_metadata else None,
                checks=sorted(checks[node.key], key=lambda check: check.name),
                function=_function(node.assets_def),
                is_external=node.is_external,
            )
        )
    return sorted(nodes, key=lambda node: node.name)


def _repository(given: Any) -> dagster.RepositoryDefinition:
    # An asset and a job can be called too, but that would run them.
    if inspect.isfunction(given) or type(given).__name__ == "LazyDefinitions":
        given = given()
    assets = (dagster.AssetsDefinition, dagster.AssetSpec, dagster.SourceAsset)
    listed = given if isinstance(given, list) else [given]
    if listed and all(isinstance(item, assets) for item in listed):
        # Dagster wants every resource that they need. None is ever used, and an IO manager can stand for any.
        needed = {key for item in listed for key in getattr(item, "required_resource_keys", ())}
        given = dagster.Definitions(assets=listed, resources=dict.fromkeys(needed, dagster.mem_io_manager))
    if isinstance(given, dagster.Definitions):
        return given.get_repository_def()
    if isinstance(given, dagster.RepositoryDefinition):
        return given
    raise InvalidInputError(
        f"The object is of the type {type(given).__name__}; name a Dagster Definitions, a function that returns one, "
        "a repository or a list of assets."
    )


def _output_type(definition: dagster.AssetsDefinition, key: dagster.AssetKey) -> dagster.DagsterType | None:
    if not definition.is_materializable:
        return None
    name = definition.get_output_name_for_asset_key(key)
    # A graph's output has no type of its own; the op behind it does.
    return definition.node_def.resolve_output_to_origin(name, None)[0].dagster_type


def _function(definition: dagster.AssetsDefinition) -> Callable[..., Any] | None:
    node = definition.node_def if definition.is_executable else None
    compute = getattr(node, "compute_fn", None)
    return getattr(compute, "decorated_fn", None) or getattr(node, "composition_fn", None)


def read_metadata(metadata: Mapping[str, Any]) -> tuple[dict[str, JsonValue], list[Link], dict[str, str]]:
    """Returns properties, links, and the reason for each key that was left out."""
    properties, links, left_out = {}, [], {}
    for key, value in metadata.items():
        if _INTERNAL.match(key) or isinstance(_unwrap(value), _READ_ELSEWHERE):
            continue
        try:
            properties[key] = _as_json(key, value, _MAX_DEPTH)
        except _LeftOutError as why:
            left_out[redact(key)] = str(why)
            continue
        if isinstance(value, dagster.UrlMetadataValue) and value.value:
            links.append(Link(name=key, url=value.value))
    return properties, links, left_out


def find_metadata(metadata: Mapping[str, Any], kind: type[_T], usual_key: str) -> _T | None:
    """The value of this kind, which Dagster shows under any key. The asset's own wins over its type's."""
    values = map(_unwrap, [metadata.get(usual_key), *reversed(list(metadata.values()))])
    return next((value for value in values if isinstance(value, kind)), None)


def metadata_text(value: object) -> str:
    return "" if value is None else str(_unwrap(value))


def _unwrap(value: object) -> object:
    """A metadata value may be wrapped in a MetadataValue, or be any Python object at all."""
    if isinstance(value, dagster.TimestampMetadataValue):
        return datetime.datetime.fromtimestamp(value.value, datetime.UTC)
    return value.value if isinstance(value, dagster.MetadataValue) else value


class _LeftOutError(Exception):
    """A metadata value that is not stored. The message says why."""


def _as_json(key: str, wrapped: object, depth: int) -> JsonValue:
    value = _unwrap(wrapped)
    found: JsonValue
    if not depth:
        raise _LeftOutError("it is too large")
    if value is None or isinstance(value, bool | int):
        found = value
    elif isinstance(value, float):
        found = value if math.isfinite(value) else str(value)
    elif isinstance(value, str | os.PathLike | datetime.date):
        found = value.isoformat() if isinstance(value, datetime.date) else str(value)
    elif isinstance(value, dagster.AssetKey):
        found = value.to_user_string()
    elif isinstance(value, dagster.PythonArtifactMetadataValue):
        found = f"{value.module}.{value.name}"
    elif isinstance(value, Mapping):
        found = {str(name): _as_json(str(name), item, depth - 1) for name, item in value.items()}
    elif type(value) in (list, tuple, set, frozenset):
        items: Any = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        found = [_as_json(key, item, depth - 1) for item in items]
    else:
        raise _LeftOutError("it is no plain value")
    text = json.dumps({key: found}, indent=0)
    if len(text) > _MAX_LENGTH:
        raise _LeftOutError("it is too large")
    if holds_credential(text) or redact_json({key: found}) != {key: found}:
        raise _LeftOutError("it seems to hold a credential")
    return found


class _Reference(NamedTuple):
    label: str | None = None
    url: str | None = None
    file: Path | None = None
    line: int | None = None


class CodeFinder:
    """Finds where assets are defined."""

    def __init__(self) -> None:
        self._repositories: dict[Path, Repository | None] = {}

    def references(self, node: Node) -> tuple[list[Link], list[str]]:
        """Returns links, and file:line for code that is in no checkout."""
        links: dict[str, Link] = {}
        locations = []
        for label, url, file, line in _references(node):
            if file and (repository := self._repository(file)):
                url = repository.link(file, line).url
            elif file:
                locations.append(f"{_package_path(file)}:{line}" if line else _package_path(file))
            name = label or "code"
            name = f"{name} {len(links) + 1}" if name in links else name
            if url and not holds_credential(url):
                links[name] = Link(name=name, url=url)
        return list(links.values()), locations

    def _repository(self, file: Path) -> Repository | None:
        if "site-packages" in file.parts:  # A virtual environment may lie in a checkout, but Git does not have it.
            return None
        if file.parent not in self._repositories:
            try:
                self._repositories[file.parent] = find_repository([file])
            except HeadwaterError:
                self._repositories[file.parent] = None
        return self._repositories[file.parent]


def _references(node: Node) -> Iterator[_Reference]:
    """Those that the asset declares, or else the place of its function."""
    if declared := find_metadata(node.metadata, dagster.CodeReferencesMetadataValue, "dagster/code_references"):
        for reference in declared.code_references:
            if isinstance(reference, dagster.UrlCodeReference):
                yield _Reference(reference.label, url=reference.url)
            else:
                yield _Reference(reference.label, file=Path(reference.file_path), line=reference.line_number)
        return
    function = node.function and inspect.unwrap(node.function)
    code = getattr(function, "__code__", None)
    if code and Path(code.co_filename).is_file() and not str(function.__module__).startswith("dagster."):
        yield _Reference(file=Path(code.co_filename), line=code.co_firstlineno)


def _package_path(file: Path) -> str:
    """The path from the file's top package on, which is the same on every machine."""
    root = next((folder for folder in file.parents if not (folder / "__init__.py").exists()), file.parent)
    return file.relative_to(root).as_posix()
