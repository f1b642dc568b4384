"""Parses Avro schema files into named types, and resolves the references among them. Errors give the line."""

import dataclasses
import json
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastavro
from fastavro.schema import SchemaParseException, parse_schema
from pydantic import ValidationError

from headwater.extractors.sdk.files import file_error, parse_json, read_text
from headwater.model.base import abridged, located
from headwater.model.compatibility.avro import PRIMITIVES, Complex
from headwater.model.schema import duplicates

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
# Java's parser allows comments, so many schemas begin with a licence.
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_TOKEN = re.compile(rf"{_STRING}|[{{}}\n]")

_MAX_NESTING = 24
"""How deep arrays, maps and unions may nest with no named type between them."""

_REQUIRED_KEY = {"record": "fields", "error": "fields", "enum": "symbols", "fixed": "size"}
_ELEMENT_KEY = {"array": "items", "map": "values"}


class _JsonObject(dict[str, Any]):
    """A JSON object that knows the line on which it begins."""

    line = 0


@dataclass(eq=False)
class Definition:
    """A named type, and where it is defined."""

    file: Path
    line: int
    is_top_level: bool
    type: Complex = dataclasses.field(init=False)
    references: dict[str, int] = dataclasses.field(default_factory=dict)
    """The names of the types that it uses, each with the line of its first use."""


class SchemaFile:
    """The named types of one file. Each is validated alone, so that it may refer to types in any other file."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.definitions: dict[str, Definition] = {}
        self.notes: list[str] = []
        self._pending: deque[tuple[str, _JsonObject, bool]] = deque()
        document, namespace = _read_document(file), ""
        if isinstance(document, _JsonObject) and "protocol" in document and "type" not in document:
            namespace = self._full_name(document, "", "protocol").rpartition(".")[0]
            document = document.get("types", [])
        top = self._flatten(document, namespace, None, 0)
        if isinstance(top, str) and top not in PRIMITIVES and not self._pending:
            raise file_error(file, f"not an Avro schema: {top} is not one of Avro's types")
        while self._pending:
            self._define(*self._pending.popleft())

    def _define(self, name: str, node: _JsonObject, is_top_level: bool) -> None:
        definition = Definition(self.file, node.line, is_top_level)
        flat = {**node, "name": name, "namespace": "", "type": "record" if node["type"] == "error" else node["type"]}
        if not isinstance(node.get(needed := _REQUIRED_KEY[node["type"]]), int if needed == "size" else list):
            raise file_error(self.file, f'the {node["type"]} {name} needs "{needed}"', node.line)
        if flat["type"] == "record":
            flat["fields"] = [self._field(field, name, definition) for field in node["fields"]]
            if twice := duplicates(field["name"] for field in flat["fields"]):
                raise file_error(self.file, f"{name} has two fields called {twice[0]}", node.line)
        definition.type = self._validate(flat, definition)
        if self.definitions.setdefault(name, definition).type != definition.type:
            raise file_error(self.file, f"{name} is defined twice, and differently", node.line)

    def _field(self, node: Any, record: str, owner: Definition) -> dict[str, Any]:
        line = node.line if isinstance(node, _JsonObject) else owner.line
        if not (isinstance(node, dict) and isinstance(node.get("name"), str) and node["name"] and "type" in node):
            raise file_error(self.file, f'each field of {record} needs a "name" and a "type"', line)
        return {**node, "type": self._flatten(node["type"], record.rpartition(".")[0], owner, line)}

    def _flatten(self, node: Any, namespace: str, owner: Definition | None, line: int, depth: int = 0) -> Any:
        """Replaces each named type in the node by its full name, and queues the type to be defined."""
        if depth > _MAX_NESTING:
            raise file_error(self.file, f"arrays, maps and unions nest deeper than {_MAX_NESTING} levels", line)
        if isinstance(node, list):
            members = [self._flatten(member, namespace, owner, line, depth + 1) for member in node]
            kinds = (member["type"] if isinstance(member, dict) else str(member) for member in members)
            if owner and (any(isinstance(member, list) for member in members) or duplicates(kinds)):
                raise file_error(self.file, "a union holds another union, or the same type twice", line)
            return members
        if isinstance(node, str):
            name = node if node in PRIMITIVES or "." in node or not namespace else f"{namespace}.{node}"
        elif not (isinstance(node, _JsonObject) and "type" in node):
            line = node.line if isinstance(node, _JsonObject) else line
            raise file_error(self.file, 'not an Avro type: expected a name, a list, or an object with a "type"', line)
        elif (kind := str(node["type"])) in _REQUIRED_KEY:
            name = self._full_name(node, namespace)
            self._pending.append((name, node, owner is None))
        elif inner := _ELEMENT_KEY.get(kind):
            if inner not in node:
                raise file_error(self.file, f'the {kind} needs "{inner}"', node.line)
            return {"type": kind, inner: self._flatten(node[inner], namespace, owner, node.line, depth + 1)}
        elif kind in PRIMITIVES and node.get("logicalType"):
            return node
        else:
            return self._flatten(node["type"], namespace, owner, node.line, depth + 1)
        if owner and name not in PRIMITIVES:
            owner.references.setdefault(name, line)
        return name

    def _full_name(self, node: _JsonObject, enclosing: str, key: str = "name") -> str:
        name, namespace = node.get(key), node.get("namespace")
        if not (name and isinstance(name, str) and isinstance(namespace, str | None)):
            raise file_error(self.file, f'"{key}" is missing, or it or "namespace" is not text', node.line)
        namespace = enclosing if namespace is None else namespace
        return name if "." in name or not namespace else f"{namespace}.{name}"

    def _validate(self, flat: dict[str, Any], definition: Definition) -> Complex:
        namespace = flat["name"].rpartition(".")[0]
        known: dict[str, Any] = {key: {} for name in definition.references for key in (name, f"{namespace}.{name}")}
        try:
            try:
                parse_schema(flat, dict(known))
            except SchemaParseException as error:
                parse_schema(flat, known, _ignore_default_error=True)  # Older libraries let these pass.
                self.notes.append(located(f"{flat['name']}: {error}.", str(self.file), definition.line))
            fields = [field | _default_and_doc(field) for field in flat["fields"]] if flat["type"] == "record" else []
            own = {"fields": fields, "default": flat.get("default") if flat["type"] == "enum" else None}
            return Complex.model_validate(flat | own | {"doc": _doc(flat)}, extra="ignore")
        except ValidationError as error:
            place = [part for part in error.errors()[-1]["loc"] if part in {*Complex.model_fields, "logicalType"}]
            raise file_error(self.file, f'{flat["name"]}: "{place[-1]}" has a wrong value', definition.line) from None
        except (SchemaParseException, TypeError, ValueError) as error:
            raise file_error(self.file, f"{flat['name']}: {error}", definition.line) from None


class TypeResolver:
    """Resolves references to named types among the definitions of all the files."""

    def __init__(self, files: Iterable[SchemaFile]) -> None:
        self.notes: dict[str, None] = {}
        self.used: set[str] = set()
        """The full names of the types that the records so far refer to."""
        self._by_name: dict[str, list[Definition]] = defaultdict(list)
        self._resolved: dict[tuple[Definition, str], Definition | None] = {}
        self._folders = {}
        for schema_file in files:
            self._folders[schema_file.file] = schema_file.file.parent.resolve()
            for name, definition in schema_file.definitions.items():
                self._by_name[name].append(definition)

    def types_of(self, record: Definition) -> dict[str, Complex]:
        """The record and every type that it refers to, directly or not, by the name that is used for it."""
        found, pending = {record.type.name: record}, deque([record])
        while pending:
            referrer = pending.popleft()
            for name in referrer.references:
                if (referrer, name) not in self._resolved:
                    self._resolved[referrer, name] = self._find(name, referrer)
                if name not in found and (target := self._resolved[referrer, name]):
                    found[name] = target
                    self.used.add(target.type.name)
                    pending.append(target)
        return {name: found[name].type for name in sorted(found)}

    def _find(self, name: str, referrer: Definition) -> Definition | None:
        """Prefers the same file, then the nearest folder, then a top-level definition to a nested copy."""
        namespace, _, short = name.rpartition(".")
        is_local = namespace == referrer.type.name.rpartition(".")[0]  # As in Java, it may then be in no namespace.
        candidates = self._by_name.get(name) or (self._by_name.get(short) if is_local else None)
        if not candidates:
            cause = f"the type {name} is not defined; correct it, or add the file that defines it to --files"
            raise file_error(referrer.file, cause, referrer.references[name])

        def nearness(candidate: Definition) -> tuple[bool, int, bool, bool]:
            folder, own = self._folders[candidate.file], self._folders[referrer.file]
            shared = len(os.path.commonpath([folder, own]))
            return candidate.file == referrer.file, shared, folder == own, candidate.is_top_level

        best = max(map(nearness, candidates))
        nearest = [candidate for candidate in candidates if nearness(candidate) == best]
        if len({candidate.type.compact_json() for candidate in nearest}) == 1:
            return nearest[0]
        files = abridged([str(candidate.file) for candidate in nearest])
        note = f"{name} is left unresolved, as {files} define it differently."
        self.notes[located(note, str(referrer.file), referrer.references[name])] = None
        return None


def _default_and_doc(field: dict[str, Any]) -> dict[str, Any]:
    default = json.dumps(field["default"], ensure_ascii=False) if "default" in field else None
    return {"hasDefault": default is not None, "default": default, "doc": _doc(field)}


def _doc(node: dict[str, Any]) -> str | None:
    return node["doc"].strip() or None if isinstance(node.get("doc"), str) else None


def _read_document(file: Path) -> Any:
    """Parses the file's JSON into JsonObjects. For a data file, that is the schema in its header."""
    if file.suffix.lower() == ".avdl":
        raise file_error(file, "Avro IDL is not read; make schemas of it with `avro-tools idl2schemata`")
    if file.suffix.lower() == ".avro":
        try:
            with file.open("rb") as stream:
                text = fastavro.block_reader(stream).metadata["avro.schema"]
        except Exception as error:  # The library raises whatever the bytes happen to lead it to.
            raise file_error(file, f"not an Avro data file: {error}") from None
        return parse_json(text, file, _JsonObject)
    text = _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), read_text(file))
    lines = iter(_lines_of_objects(text))

    def with_line(pairs: list[tuple[str, Any]]) -> _JsonObject:
        found = _JsonObject(pairs)
        found.line = next(lines, 0)
        return found

    return parse_json(text, file, with_line)


def _lines_of_objects(text: str) -> list[int]:
    """The first line of each object, in the order in which they end, which is when the parser hands them over."""
    line, open_lines, closed_lines = 1, [], []
    for mark in _TOKEN.findall(text):
        if mark == "\n":
            line += 1
        elif mark == "{":
            open_lines.append(line)
        elif mark == "}" and open_lines:
            closed_lines.append(open_lines.pop())
    return closed_lines
