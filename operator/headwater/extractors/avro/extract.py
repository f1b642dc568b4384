"""Reads the JSON of an Avro file, and keeps the line of each object.

Takes one file apart into its named types, so that each can be read before those that it refers to.

Finds the definition that a name means, among those of all the files.

Makes an asset of each top-level record.
"""

import dataclasses
import json
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import fastavro
from fastavro.schema import SchemaParseException, parse_schema
from pydantic import ValidationError

from headwater.extractors.avro.spec import AvroOptions
from headwater.extractors.sdk.files import file_error, parse_json, plan_files, read_text
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.nested_fields import Field, Nested, fitted, flatten
from headwater.extractors.sdk.plan import Extraction, Plan, by_file
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import few, located
from headwater.model.compatibility.avro import PRIMITIVES, AvroFacts, AvroField, Complex, Types, branches, leaves, spell
from headwater.model.declaration import Asset
from headwater.model.errors import InvalidInputError
from headwater.model.schema import Column, Schema, repeated
from headwater.model.uri import normalise_uri

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
# Java's parser allows comments, so many schemas begin with a licence.
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_MARK = re.compile(rf"{_STRING}|[{{}}\n]")

MAX_NESTING = 24
"""Of arrays, maps and unions directly in one another."""

_NEEDS = {"record": "fields", "error": "fields", "enum": "symbols", "fixed": "size"}
_INNER = {"array": "items", "map": "values"}


def prepare(options: AvroOptions) -> Plan:
    return plan_files(options, (".avsc", ".avpr"), extract_avro)


class JsonObject(dict[str, Any]):
    line = 0


def read_document(file: Path) -> Any:
    if file.suffix.lower() == ".avdl":
        raise file_error(file, "Avro IDL is not read; make schemas of it with `avro-tools idl2schemata`")
    if file.suffix.lower() == ".avro":
        return _parse(_header(file), file, has_lines=False)
    text = _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), read_text(file))
    return _parse(text, file, has_lines=True)


def _header(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            return fastavro.block_reader(stream).metadata["avro.schema"]
    except Exception as error:  # The library raises whatever the bytes happen to lead it to.
        raise file_error(file, f"not an Avro data file: {error}") from None


def _parse(text: str, file: Path, *, has_lines: bool) -> Any:
    lines = iter(_lines_of_objects(text) if has_lines else ())

    def with_line(pairs: list[tuple[str, Any]]) -> JsonObject:
        found = JsonObject(pairs)
        found.line = next(lines, 0)
        return found

    return parse_json(text, file, with_line)


def _lines_of_objects(text: str) -> list[int]:
    """Where each begins, in the order in which they end, as that is when the parser hands them over."""
    line, begun, ended = 1, [], []
    for mark in _MARK.findall(text):
        if mark == "\n":
            line += 1
        elif mark == "{":
            begun.append(line)
        elif mark == "}" and begun:
            ended.append(begun.pop())
    return ended


@dataclass(eq=False)
class Definition:
    file: Path
    line: int
    is_top_level: bool
    type: Complex = dataclasses.field(init=False)
    references: dict[str, int] = dataclasses.field(default_factory=dict)
    """The line on which it first uses each name."""


class SchemaFile:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.definitions: dict[str, Definition] = {}
        self.notes: list[str] = []
        self._waiting: deque[tuple[str, JsonObject, bool]] = deque()
        document, namespace = read_document(file), ""
        if isinstance(document, JsonObject) and "protocol" in document and "type" not in document:
            document, namespace = (
                document.get("types", []),
                self._full_name(document, "", "protocol").rpartition(".")[0],
            )
        top = self._flat(document, namespace, None, 0)
        if isinstance(top, str) and top not in PRIMITIVES and not self._waiting:
            raise file_error(file, f"not an Avro schema: {top} is not one of Avro's types")
        while self._waiting:
            self._define(*self._waiting.popleft())

    def _define(self, name: str, node: JsonObject, is_top_level: bool) -> None:
        definition = Definition(self.file, node.line, is_top_level)
        flat = {**node, "name": name, "namespace": "", "type": "record" if node["type"] == "error" else node["type"]}
        if not isinstance(node.get(needed := _NEEDS[node["type"]]), int if needed == "size" else list):
            raise file_error(self.file, f'the {node["type"]} {name} needs "{needed}"', node.line)
        if flat["type"] == "record":
            flat["fields"] = [self._field(each, name, definition) for each in node["fields"]]
            if twice := repeated(each["name"] for each in flat["fields"]):
                raise file_error(self.file, f"{name} has two fields called {twice[0]}", node.line)
        definition.type = self._checked(flat, definition)
        if self.definitions.setdefault(name, definition).type != definition.type:
            raise file_error(self.file, f"{name} is defined twice, and differently", node.line)

    def _field(self, node: Any, record: str, owner: Definition) -> dict[str, Any]:
        if not (isinstance(node, JsonObject) and isinstance(node.get("name"), str) and node["name"] and "type" in node):
            line = node.line if isinstance(node, JsonObject) else owner.line
            raise file_error(self.file, f'each field of {record} needs a "name" and a "type"', line)
        return {**node, "type": self._flat(node["type"], record.rpartition(".")[0], owner, node.line)}

    def _flat(self, node: Any, namespace: str, owner: Definition | None, line: int, depth: int = 0) -> Any:
        """With full names in place of named types, which wait for their own turn."""
        if depth > MAX_NESTING:
            raise file_error(self.file, f"arrays, maps and unions nest deeper than {MAX_NESTING} levels", line)
        if isinstance(node, list):
            members = [self._flat(each, namespace, owner, line, depth + 1) for each in node]
            kinds = (each["type"] if isinstance(each, dict) else str(each) for each in members)
            if owner and (any(isinstance(each, list) for each in members) or repeated(kinds)):
                raise file_error(self.file, "a union holds another union, or the same type twice", line)
            return members
        if isinstance(node, str):
            name = node if node in PRIMITIVES or "." in node or not namespace else f"{namespace}.{node}"
        elif not (isinstance(node, JsonObject) and "type" in node):
            line = node.line if isinstance(node, JsonObject) else line
            raise file_error(self.file, 'not an Avro type: expected a name, a list, or an object with a "type"', line)
        elif (kind := str(node["type"])) in _NEEDS:
            name = self._full_name(node, namespace)
            self._waiting.append((name, node, owner is None))
        elif inner := _INNER.get(kind):
            if inner not in node:
                raise file_error(self.file, f'the {kind} needs "{inner}"', node.line)
            return {"type": kind, inner: self._flat(node[inner], namespace, owner, node.line, depth + 1)}
        elif kind in PRIMITIVES and node.get("logicalType"):
            return node
        else:
            return self._flat(node["type"], namespace, owner, node.line, depth + 1)
        if owner and name not in PRIMITIVES:
            owner.references.setdefault(name, line)
        return name

    def _full_name(self, node: JsonObject, enclosing: str, key: str = "name") -> str:
        name, namespace = node.get(key), node.get("namespace")
        if not (name and isinstance(name, str) and isinstance(namespace, str | None)):
            raise file_error(self.file, f'"{key}" is missing, or it or "namespace" is not text', node.line)
        namespace = enclosing if namespace is None else namespace
        return name if "." in name or not namespace else f"{namespace}.{name}"

    def _checked(self, flat: dict[str, Any], definition: Definition) -> Complex:
        namespace = flat["name"].rpartition(".")[0]
        known: dict[str, Any] = {each: {} for name in definition.references for each in (name, f"{namespace}.{name}")}
        try:
            try:
                parse_schema(flat, dict(known))
            except SchemaParseException as error:
                parse_schema(flat, known, _ignore_default_error=True)  # Older libraries let these pass.
                self.notes.append(located(f"{flat['name']}: {error}.", str(self.file), definition.line))
            fields = [each | _about(each) for each in flat["fields"]] if flat["type"] == "record" else []
            own = {"fields": fields, "default": flat.get("default") if flat["type"] == "enum" else None}
            return Complex.model_validate(flat | own | {"doc": _doc(flat)}, extra="ignore")
        except ValidationError as error:
            place = [
                part for part in error.errors()[-1]["loc"] if part in Complex.model_fields or part == "logicalType"
            ]
            raise file_error(self.file, f'{flat["name"]}: "{place[-1]}" has a wrong value', definition.line) from None
        except (SchemaParseException, TypeError, ValueError) as error:
            raise file_error(self.file, f"{flat['name']}: {error}", definition.line) from None


def _about(field: dict[str, Any]) -> dict[str, Any]:
    default = json.dumps(field["default"], ensure_ascii=False) if "default" in field else None
    return {"hasDefault": default is not None, "default": default, "doc": _doc(field)}


def _doc(node: dict[str, Any]) -> str | None:
    return node["doc"].strip() or None if isinstance(node.get("doc"), str) else None


class Names:
    def __init__(self, files: Iterable[SchemaFile]) -> None:
        self.notes: dict[str, None] = {}
        self._by_name: dict[str, list[Definition]] = defaultdict(list)
        self._meant: dict[tuple[Definition, str], Definition | None] = {}
        self._folders = {}
        for each in files:
            self._folders[each.file] = each.file.parent.resolve()
            for name, definition in each.definitions.items():
                self._by_name[name].append(definition)

    def types_of(self, record: Definition) -> dict[str, Complex]:
        """The record and all that it leads to, each by the name that leads there."""
        found, waiting = {record.type.name: record}, deque([record])
        while waiting:
            user = waiting.popleft()
            for name in user.references:
                if (user, name) not in self._meant:
                    self._meant[user, name] = self._find(name, user)
                if name not in found and (meant := self._meant[user, name]):
                    found[name] = meant
                    waiting.append(meant)
        return {name: found[name].type for name in sorted(found)}

    def _find(self, name: str, user: Definition) -> Definition | None:
        """In its own file, else in the nearest folder. There, a top-level one comes before a nested copy."""
        namespace, _, short = name.rpartition(".")
        is_local = namespace == user.type.name.rpartition(".")[0]  # As in Java, it may then be in no namespace.
        candidates = self._by_name.get(name) or (self._by_name.get(short) if is_local else None)
        if not candidates:
            cause = f"the type {name} is not defined; correct it, or add the file that defines it to --files"
            raise file_error(user.file, cause, user.references[name])

        def nearness(each: Definition) -> tuple[bool, int, bool, bool]:
            folder = self._folders[each.file]
            shared = len(os.path.commonpath([folder, self._folders[user.file]]))
            return each.file == user.file, shared, folder == self._folders[user.file], each.is_top_level

        best = max(map(nearness, candidates))
        nearest = [each for each in candidates if nearness(each) == best]
        if len({each.type.compact_json() for each in nearest}) == 1:
            return nearest[0]
        doubt = f"{name} is left unresolved, as {few([str(each.file) for each in nearest])} define it differently."
        self.notes[located(doubt, str(user.file), user.references[name])] = None
        return None


def extract_avro(files: Sequence[Path], repository: Repository) -> Extraction:
    read = [SchemaFile(file) for file in with_progress(sorted(files, key=repository.path_of), "Reading files")]
    names = Names(read)
    assets = {
        repository.path_of(each.file): [
            _asset(definition, names.types_of(definition), repository)
            for definition in each.definitions.values()
            if definition.is_top_level and definition.type.type == "record"
        ]
        for each in with_progress(read, "Listing the fields of files")
    }
    notes = [*(note for each in read for note in each.notes), *names.notes]
    if without := [path for path, found in assets.items() if not found]:
        notes.append(f"No top-level record, and so no asset, in {few(without)}.")
    return by_file(assets, notes)


def _asset(definition: Definition, types: dict[str, Complex], repository: Repository) -> Asset:
    record = definition.type
    try:
        uri = normalise_uri(repository.uri("avro", definition.file, record.name))
    except InvalidInputError as error:
        raise file_error(definition.file, str(error), definition.line) from None
    facts = AvroFacts(record=record.name, types=types).compact_dict()
    return Asset(
        uri=uri,
        type="Dataset",
        sub_type="Avro record",
        display_name=record.name,
        description=record.doc and fitted(record.doc),
        links=[repository.link(definition.file, definition.line)],
        properties={"aliases": [*record.aliases]} if record.aliases else {},
        schema_=Schema(complete=True, columns=flatten(_nested(record, types)), facts=facts),
    )


def _nested(record: Complex, types: Types, step: str = "") -> Nested:
    return Nested(partial(_fields, record, types), record.name, step)


def _fields(record: Complex, types: Types) -> Iterator[Field]:
    for field in record.fields:
        inside = list(leaves(field.type, types))
        nested = [_nested(leaf, types, step) for step, leaf in inside if leaf.type == "record"]
        yield Field(_column(field, [leaf for _, leaf in inside], types), nested)


def _column(field: AvroField, inside: list[Complex], types: Types) -> Column:
    values = [each for each in inside if each.type != "null"]
    symbols = [symbol for each in values for symbol in each.symbols]
    only_symbols = all(each.type == "enum" for each in values)
    return Column(
        name=field.name,
        type=spell(field.type, types, with_null=False),
        nullable=any(each.type == "null" for each in branches(field.type, types)),
        default=field.default,
        description=field.doc or (values[0].doc if len(values) == 1 else None),
        checks=[f"{'one of' if only_symbols else 'if a symbol, one of'} {', '.join(symbols)}"] if symbols else [],
        cut="unresolved" if any(each.type == "unresolved" for each in inside) else None,
    )
