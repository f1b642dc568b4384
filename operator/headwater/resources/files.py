"""Loads manifests from files, folders and standard input, and collects every problem with its file and line."""

import difflib
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from headwater.model.base import Record
from headwater.model.errors import UsageError
from headwater.resources import GROUP
from headwater.resources.documents import Document, YamlError, read_documents
from headwater.resources.kinds import KINDS
from headwater.resources.manifest import InvalidObjectError, Manifest, parse_manifest
from headwater.resources.problems import FieldPath, FieldProblem
from headwater.resources.source import SourceSpec

MAX_FILE_BYTES = 64 * 1024 * 1024
_SUFFIXES = (".yaml", ".yml", ".json")


class Problem(Record):
    file: str
    line: int
    field: str = ""
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, [f"{self.file}:{self.line}", self.field, self.message]))


@dataclass
class ManifestSet:
    """The manifests and the problems that were found in some files."""

    default_namespace: str
    manifests: list[Manifest] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    skipped: int = 0
    """How many objects were of other API groups."""
    warnings: list[str] = field(default_factory=list)
    """What was not checked: another API group's object with one of our kinds' names, or an unknown extractor."""
    config_maps: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)
    """Those among the skipped, by namespace and name. A DatabaseProxy may have its migrations in one."""
    _defined_at: dict[str, str] = field(default_factory=dict)

    def read(self, file: str, stream: BinaryIO) -> None:
        content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            message = f"the file is larger than {MAX_FILE_BYTES >> 20} MiB; split it"
            self.problems.append(Problem(file=file, line=1, message=message))
            return
        problems = []
        for document in read_documents(content):
            if isinstance(document, YamlError):
                problems.append(Problem(file=file, line=document.line, message=str(document)))
            elif document.value is not None:
                problems += self._load(file, document, (), document.value)
        self.problems += sorted(problems, key=lambda problem: problem.line)

    def _load(self, file: str, document: Document, path: FieldPath, value: Any) -> Iterator[Problem]:
        if _is_list(value):
            for index, item in enumerate(value["items"]):
                yield from self._load(file, document, (*path, "items", index), item)
            return
        try:
            self._add(value, f"{file}:{document.line_of(path)}")
        except InvalidObjectError as error:
            for problem in error.problems:
                line = document.line_of((*path, *problem.path))
                yield Problem(file=file, line=line, field=problem.field, message=problem.message)

    def _add(self, value: Any, location: str) -> None:
        if not isinstance(value, dict) or not (value.get("apiVersion") or value.get("kind")):
            raise InvalidObjectError([FieldProblem((), "not a Kubernetes object; give it apiVersion and kind")])
        if not _is_ours(value):
            self.skipped += 1
            if value.get("kind") == "ConfigMap" and isinstance(metadata := value.get("metadata"), dict):
                namespace = metadata.get("namespace") or self.default_namespace
                self.config_maps[str(namespace), str(metadata.get("name"))] = value
            if str(value.get("kind")) in KINDS:
                self.warnings.append(f"{location}: skipped a {value['kind']} of {value['apiVersion']}, not of {GROUP}")
            return
        manifest = parse_manifest(value, self.default_namespace)
        if earlier := self._defined_at.get(str(manifest)):
            message = f"{manifest} is also defined at {earlier}, and only one would count; rename one"
            raise InvalidObjectError([FieldProblem(("metadata", "name"), message)])
        self._defined_at[str(manifest)] = location
        if isinstance(spec := manifest.spec, SourceSpec) and spec.discovery and not spec.extractor:
            self.warnings.append(
                f"{location}: {spec.discovery_type} is not installed here, so its options were not checked"
            )
        self.manifests.append(manifest)


def read_manifests(paths: Iterable[str], default_namespace: str = "default") -> ManifestSet:
    reading = ManifestSet(default_namespace)
    for path in paths:
        if path == "-":
            reading.read("<stdin>", sys.stdin.buffer)
            continue
        try:
            for file in _files_in(Path(path)):
                with file.open("rb") as stream:
                    reading.read(str(file), stream)
        except OSError as error:
            raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return reading


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _SUFFIXES
        and not file.is_dir()
        and file.stem != "kustomization"  # Kustomize's file need not have a kind.
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )


def _is_list(value: Any) -> bool:
    return isinstance(value, dict) and str(value.get("kind")).endswith("List") and isinstance(value.get("items"), list)


def _is_ours(value: dict[str, Any]) -> bool:
    """A typo in apiVersion must be an error, and not make the object pass as another group's."""
    group, slash, _ = str(value.get("apiVersion") or "").lower().partition("/")
    if group == GROUP:
        return True
    is_typo = bool(difflib.get_close_matches(group, [GROUP], cutoff=0.75))
    return str(value.get("kind")) in KINDS and (is_typo or not slash)
