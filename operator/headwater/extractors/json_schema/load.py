"""Turns the text of a schema, in JSON or YAML, into a document that can say where a fault is.

Which keywords count in which draft, and what form their values must have.

Follows $ref among documents, by $id and by relative name. Nothing is ever fetched.
"""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

import jsonschema
import referencing
import yaml
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT4, DRAFT6, DRAFT7, DRAFT201909, DRAFT202012, DynamicAnchor

from headwater.extractors.sdk.files import file_error, parse_json
from headwater.model.errors import InvalidInputError

_MAX_VALUES = 2_000_000
_MAX_NESTING = 200
_ODD_ESCAPE = re.compile(r"\\(?:ud[89a-f]|[ux]?0)", re.IGNORECASE)

# YAML 1.2, as JSON Schema tools read it. PyYAML's own rules would make values of `no`, `on` and dates.
_PLAIN_SCALARS = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]*|0x[0-9a-fA-F]+)",
    "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}

_TYPES = ["array", "boolean", "integer", "null", "number", "object", "string"]
_A_SCHEMA = {"type": ["object", "boolean"]}
_A_TYPE = {"enum": _TYPES}
_NAMES = {"type": "array", "items": {"type": "string"}}

# Looser than the drafts' own metaschemas, which many files in use fail over a repeated enum value or an example.
_FORMS: list[tuple[str, str, Mapping[str, Any]]] = [
    (
        "type",
        f"one of {', '.join(_TYPES)} (as text), or a list of them",
        {"anyOf": [_A_TYPE, {**_NAMES, "items": _A_TYPE}]},
    ),
    ("$ref $dynamicRef $recursiveRef $id $anchor $dynamicAnchor pattern format", "text", {"type": "string"}),
    ("required", "a list of names, beside `properties`", _NAMES),
    ("enum", "a list", {"type": "array"}),
    ("uniqueItems", "true or false", {"type": "boolean"}),
    ("multipleOf", "a number above 0", {"type": "number", "exclusiveMinimum": 0}),
    ("minimum maximum minLength maxLength minItems maxItems", "a number", {"type": "number"}),
    ("minProperties maxProperties minContains maxContains", "a number", {"type": "number"}),
    ("exclusiveMinimum exclusiveMaximum", "a number", {"type": ["number", "boolean"]}),
    ("additionalProperties unevaluatedProperties additionalItems unevaluatedItems", "a schema", _A_SCHEMA),
    ("not if then else contains propertyNames contentSchema", "a schema", _A_SCHEMA),
    ("items", "a schema or a list of schemas", {"type": ["object", "boolean", "array"], "items": _A_SCHEMA}),
    ("allOf anyOf oneOf prefixItems", "a list of schemas", {"type": "array", "items": _A_SCHEMA}),
    (
        "properties patternProperties dependentSchemas",
        "a schema for each name",
        {"type": "object", "additionalProperties": _A_SCHEMA},
    ),
    ("$defs definitions", "a schema for each name", {"type": "object"}),
    ("dependentRequired", "a list of names for each name", {"type": "object", "additionalProperties": _NAMES}),
    (
        "dependencies",
        "names or a schema for each name",
        {"type": "object", "additionalProperties": {"anyOf": [_NAMES, _A_SCHEMA]}},
    ),
]
_FORM_OF = {
    keyword: (wanted, jsonschema.Draft7Validator(form)) for words, wanted, form in _FORMS for keyword in words.split()
}

_DIALECT = re.compile(r"https?://json-schema\.org/draft[-/]([\d-]+)/")

_ONE = ("additionalProperties", "unevaluatedProperties", "additionalItems", "unevaluatedItems", "items")
_LISTED = ("not", "if", "then", "else", "contains", "propertyNames", "allOf", "anyOf", "oneOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_RECURSIVE = ""
"""Draft 2019-09's $recursiveAnchor is a dynamic anchor with no name."""


class _Loader(yaml.SafeLoader):
    """Not the one in C, which deep nesting crashes."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {self.construct_scalar(key): self.construct_object(value, deep) for key, value in node.value}


for _name, _pattern in _PLAIN_SCALARS.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_name}", re.compile(f"(?:{_pattern})\\Z"), None)


@dataclass(frozen=True, eq=False)
class Document:
    name: str
    """A path with slashes, or whatever else a relative $ref calls it."""
    text: str
    contents: Any

    def fault(self, within: object, keyword: str, cause: str) -> InvalidInputError:
        """`within` is the very mapping, among the contents, that has the keyword."""
        try:
            line = _line(yaml.compose(self.text.replace("\t", " "), _Loader), self.contents, within, keyword)
        except yaml.YAMLError:
            line = None
        return InvalidInputError(f"{self.name}:{line or 1}: {cause}")


def parse(name: str, text: str) -> Document:
    is_json = name.lower().endswith(".json") or (
        text.lstrip().startswith("{") and not name.lower().endswith((".yaml", ".yml"))
    )
    contents = parse_json(text, Path(name)) if is_json else _parse_yaml(text, Path(name))
    if cause := _beyond_json(contents):
        raise file_error(Path(name), cause, 1)
    return Document(name, text, _storable(contents) if _ODD_ESCAPE.search(text) else contents)


def _parse_yaml(text: str, file: Path) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        cause = f"not valid YAML: {' '.join(filter(None, [error.context, error.problem]))}"
        raise file_error(file, cause, error.problem_mark.line + 1 if error.problem_mark else 1) from None
    except (yaml.YAMLError, ValueError) as error:
        raise file_error(file, f"cannot be read: {str(error).splitlines()[0]}", 1) from None
    except RecursionError:
        raise file_error(file, f"values nest deeper than {_MAX_NESTING} levels", 1) from None


def _beyond_json(contents: Any) -> str:
    """YAML's aliases can make a short text huge or endless, and its tags can make values that JSON lacks."""
    level, count = [contents], 0
    for _ in range(_MAX_NESTING):
        count += sum(len(each) for each in level if isinstance(each, dict | list))
        if count > _MAX_VALUES:
            return f"it holds more than {_MAX_VALUES:,} values"
        if odd := [each for each in level if not isinstance(each, dict | list | str | int | float | None)]:
            return f"JSON has no values of the type {type(odd[0]).__name__}"
        containers = (each for each in level if isinstance(each, dict | list))
        level = [value for each in containers for value in (each.values() if isinstance(each, dict) else each)]
    return f"values nest deeper than {_MAX_NESTING} levels" if level else ""


def _storable(value: Any) -> Any:
    """Patterns name NUL and halves of surrogate pairs, which no database holds. They stay as escapes."""
    if isinstance(value, dict):
        return {_storable(key): _storable(each) for key, each in value.items()}
    if isinstance(value, str):
        return value.replace("\0", "\\u0000").encode(errors="backslashreplace").decode()
    return list(map(_storable, value)) if isinstance(value, list) else value


def _line(node: Any, value: Any, within: object, keyword: str) -> int | None:
    if isinstance(value, dict) and isinstance(node, yaml.MappingNode):
        if value is within:
            return int(next((key for key, _ in node.value if key.value == keyword), node).start_mark.line) + 1
        pairs = [(child, value.get(key.value)) for key, child in node.value]
    else:
        pairs = list(zip(node.value, value, strict=False)) if isinstance(value, list) else []
    return next(filter(None, (_line(child, inner, within, keyword) for child, inner in pairs)), None)


class Draft(NamedTuple):
    name: str | None
    specification: referencing.Specification[Any] | None
    keywords: frozenset[str]
    """Those that can refuse a value."""
    ref_hides_siblings: bool = False


def _draft(name: str, specification: referencing.Specification[Any], validator: Any, *, is_old: bool) -> Draft:
    # The validators read these as part of another keyword. `nullable` is OpenAPI's, and Ajv honours it in any draft.
    companions = {"then", "else", "exclusiveMinimum", "exclusiveMaximum", "nullable"}
    counts = set() if is_old else {"minContains", "maxContains"}
    return Draft(name, specification, frozenset({*validator.VALIDATORS, *companions, *counts}), is_old)


_DRAFTS = {
    "04": _draft("draft-04", DRAFT4, jsonschema.Draft4Validator, is_old=True),
    "06": _draft("draft-06", DRAFT6, jsonschema.Draft6Validator, is_old=True),
    "07": _draft("draft-07", DRAFT7, jsonschema.Draft7Validator, is_old=True),
    "2019-09": _draft("2019-09", DRAFT201909, jsonschema.Draft201909Validator, is_old=False),
    "2020-12": _draft("2020-12", DRAFT202012, jsonschema.Draft202012Validator, is_old=False),
}
UNSTATED = Draft(None, None, frozenset().union(*(draft.keywords for draft in _DRAFTS.values())))


def draft_of(document: Document, schema: dict[str, Any], around: Draft) -> Draft:
    stated = _DIALECT.match(str(schema.get("$schema")))
    if stated and stated[1] < "04":
        raise document.fault(schema, "$schema", f"draft {stated[1]} is not read; drafts 4 to 2020-12 are")
    return _DRAFTS.get(stated[1], around) if stated else around


def specification_for(schema: dict[str, Any], draft: Draft) -> referencing.Specification[Any]:
    """Where no draft is stated, the way that the schema names itself tells."""
    if draft.specification and isinstance(schema.get("id", ""), str):
        return draft.specification
    if isinstance(schema.get("id"), str) and "$id" not in schema:
        return DRAFT4
    return DRAFT7 if schema.get("$id", "").startswith("#") else DRAFT202012


def check_form(document: Document, schema: dict[str, Any]) -> None:
    for keyword in filter(_FORM_OF.__contains__, schema):
        wanted, form = _FORM_OF[keyword]
        if not form.is_valid(schema[keyword]):
            raise document.fault(schema, keyword, f"`{keyword}` must be {wanted}")


def is_schema(contents: Any) -> bool:
    """A folder of schemas often holds examples and settings too."""
    if not isinstance(contents, dict):
        return isinstance(contents, bool)
    if "$schema" in contents and re.search(r"json-schema\.org", str(contents["$schema"])):
        return True
    if contents.keys() <= {"$id", "$comment", "title", "description", "type", "const", "required", "not"}:
        return True
    telling = "type properties patternProperties additionalProperties prefixItems enum $ref allOf anyOf oneOf $defs"
    stated = contents.keys() & {*telling.split(), "definitions"}
    return isinstance(contents.get("items"), dict) or any(_FORM_OF[each][1].is_valid(contents[each]) for each in stated)


@dataclass(eq=False)
class Scope:
    """A document, or a part of one that has an $id of its own."""

    document: Document
    uri: str
    contents: Any
    anchors: dict[str, Any] = field(default_factory=dict)
    dynamic_anchors: set[str] = field(default_factory=set)


@dataclass(frozen=True, eq=False)
class SchemaLocation:
    """Where a subschema stands, and what it says there."""

    contents: dict[str, Any]
    scope: Scope
    draft: Draft

    @functools.cached_property
    def keywords(self) -> dict[str, Any]:
        if self.draft.ref_hides_siblings and "$ref" in self.contents:
            return {"$ref": self.contents["$ref"]}
        return {keyword: value for keyword, value in self.contents.items() if keyword in self.draft.keywords}


class Library:
    def __init__(self, documents: Iterable[Document], beside: Callable[[str], Document | None] | None = None) -> None:
        """`beside` gives a document that was not given, by its name, if it may be read."""
        self._beside = beside
        self._places: dict[int, SchemaLocation] = {}
        self._by_name: dict[str, Scope | None] = {}
        self._by_id: dict[str, list[Scope]] = defaultdict(list)
        for document in documents:
            self._add(document)
        self._given = set(self._by_name)

    def root(self, name: str) -> Scope:
        scope = self._by_name[name]
        assert scope
        return scope

    def place(self, contents: dict[str, Any]) -> SchemaLocation:
        return self._places[id(contents)]

    def follow(self, ref: str, scope: Scope, entered: Iterable[Scope] = ()) -> dict[str, Any] | bool | None:
        """None if it leads nowhere. For a dynamic reference, `entered` are the scopes on the way, outermost first."""
        address, _, fragment = ref.partition("#")
        try:
            target = self._scope_at(address, scope) if address else scope
        except ValueError:  # Not a URI.
            return None
        if not target:
            return None
        if fragment in target.dynamic_anchors:
            target = next((each for each in entered if fragment in each.dynamic_anchors), target)
        if fragment and not fragment.startswith("/"):
            return target.anchors.get(fragment)
        try:
            found = Resource.opaque(target.contents).pointer(fragment, Registry().resolver()).contents
        except (Unresolvable, ValueError, TypeError):
            return None
        if isinstance(found, dict):  # It may stand under a keyword that no draft knows, as OpenAPI's components do.
            around = self._places.get(id(target.contents))
            self._index(found, target, around.draft if around else UNSTATED)
        return found if isinstance(found, dict | bool) else None

    def _scope_at(self, address: str, start: Scope) -> Scope | None:
        name = start.document.name
        # Of those that were not given, which are loaded depends on the order of reading, so their $ids do not count.
        known = [
            each
            for each in self._by_id.get(urljoin(start.uri, address), ())
            if each.document.name in self._given or each.document is start.document
        ]
        if nearest := _nearest(known, name):
            return nearest
        # An $id moves the base away from the folder, yet authors mean the file beside this one.
        address = re.sub(r"^file:(//)?(?!/)", "", address)  # No URI, but some tools take it as a relative path.
        if urlsplit(address).scheme or urlsplit(address).netloc:
            return self._by_name.get(address) if address in self._given else None
        wanted = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(urlsplit(address).path)))
        if wanted not in self._by_name:
            self._by_name[wanted] = None
            if self._beside and (document := self._beside(wanted)):
                self._add(document)
        return self._by_name[wanted]

    def _add(self, document: Document) -> None:
        scope = self._by_name[document.name] = Scope(document, f"file:///{quote(document.name)}", document.contents)
        if isinstance(document.contents, dict):
            self._index(document.contents, scope, UNSTATED)

    def _index(self, schema: dict[str, Any], scope: Scope, around: Draft) -> None:
        if id(schema) in self._places:
            return
        check_form(scope.document, schema)
        draft = draft_of(scope.document, schema, around)
        resource = specification_for(schema, draft).create_resource(schema)
        is_root = schema is scope.contents
        # Old drafts ignore an $id beside a $ref, but at the top of a file it is surely meant.
        stated = resource.id() or (schema.get("$id", "") if is_root else "")
        if address := stated.partition("#")[0]:
            scope = scope if is_root else Scope(scope.document, scope.uri, schema)
            try:
                scope.uri = urljoin(scope.uri, address)
            except ValueError:
                raise scope.document.fault(schema, "$id", "`$id` must be a URI") from None
            self._by_id[scope.uri].append(scope)
        for anchor in resource.anchors():
            scope.anchors[anchor.name] = schema
            if isinstance(anchor, DynamicAnchor):
                scope.dynamic_anchors.add(anchor.name)
        if schema.get("$recursiveAnchor") is True and schema is scope.contents:
            scope.dynamic_anchors.add(_RECURSIVE)
        self._places[id(schema)] = SchemaLocation(schema, scope, draft)
        for inner in _subschemas(schema):
            if isinstance(inner, dict):
                self._index(inner, scope, draft)


def _subschemas(schema: dict[str, Any]) -> Iterator[Any]:
    """Those of every draft, since a file in draft 7 may well keep its definitions in $defs."""
    for keyword, value in schema.items():
        if keyword in _NAMED:
            yield from value.values()
        elif keyword in _ONE or keyword in _LISTED:
            yield from value if isinstance(value, list) else [value]


def _nearest(scopes: list[Scope], name: str) -> Scope | None:
    """Copies of a schema, as in v1/ and v2/, often share an $id. If none is nearest, none is chosen."""

    def nearness(scope: Scope) -> tuple[int, int]:
        parts = scope.document.name.split("/")
        return len(posixpath.commonprefix([parts, name.split("/")])), -len(parts)

    ranked = sorted(scopes, key=nearness, reverse=True)
    is_tied = len(ranked) > 1 and nearness(ranked[0]) == nearness(ranked[1])
    return ranked[0] if ranked and (not is_tied or ranked[0].contents == ranked[1].contents) else None
