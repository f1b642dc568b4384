"""Parses a schema's JSON or YAML, and knows which keywords count in which draft and what values they take."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import jsonschema
import referencing
import yaml
from referencing.jsonschema import DRAFT4, DRAFT6, DRAFT7, DRAFT201909, DRAFT202012

from headwater.extractors.sdk.files import file_error, parse_json
from headwater.model.errors import InvalidInputError
from headwater.model.limits import MAX_DIGITS, is_storable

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
_NAMES = {"type": "array", "items": {"type": "string"}}
_ONE_OR_MORE_TYPES = {"anyOf": [{"enum": _TYPES}, {"type": "array", "items": {"enum": _TYPES}}]}
_SCHEMA_BY_NAME = {"type": "object", "additionalProperties": _A_SCHEMA}
_NAMES_OR_SCHEMA_BY_NAME = {"type": "object", "additionalProperties": {"anyOf": [_NAMES, _A_SCHEMA]}}

# Looser than the drafts' own metaschemas, which many files in use fail over a repeated enum value or an example.
_KEYWORD_TYPES: list[tuple[str, str, Mapping[str, Any]]] = [
    ("type", f"one of {', '.join(_TYPES)} (as text), or a list of them", _ONE_OR_MORE_TYPES),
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
    ("properties patternProperties dependentSchemas", "a schema for each name", _SCHEMA_BY_NAME),
    ("$defs definitions", "a schema for each name", {"type": "object"}),
    ("dependentRequired", "a list of names for each name", {"type": "object", "additionalProperties": _NAMES}),
    ("dependencies", "names or a schema for each name", _NAMES_OR_SCHEMA_BY_NAME),
]
_VALIDATORS = {
    keyword: (expected, jsonschema.Draft7Validator(schema))
    for keywords, expected, schema in _KEYWORD_TYPES
    for keyword in keywords.split()
}

_DIALECT = re.compile(r"https?://json-schema\.org/draft[-/]([\d-]+)/")


@dataclass(frozen=True, eq=False)
class Document:
    name: str
    """A path with slashes, or whatever else a relative $ref calls it."""
    text: str
    contents: Any

    def error_at(self, within: object, keyword: str, cause: str) -> InvalidInputError:
        """An error at the line of a keyword. `within` is the very mapping, among the contents, that has it."""
        try:
            line = _line(yaml.compose(self.text.replace("\t", " "), _Loader), self.contents, within, keyword)
        except yaml.YAMLError:
            line = None
        return InvalidInputError(f"{self.name}:{line or 1}: {cause}")


def parse(name: str, text: str) -> Document:
    is_yaml = name.lower().endswith((".yaml", ".yml"))
    is_json = name.lower().endswith(".json") or (text.lstrip().startswith("{") and not is_yaml)
    contents = parse_json(text, Path(name)) if is_json else _parse_yaml(text, Path(name))
    if cause := _why_not_json(contents):
        raise file_error(Path(name), cause, 1)
    return Document(name, text, _storable(contents) if _ODD_ESCAPE.search(text) else contents)


class _Loader(yaml.SafeLoader):
    """The pure Python loader, since deep nesting crashes the one in C."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {self.construct_scalar(key): self.construct_object(value, deep) for key, value in node.value}


for _name, _pattern in _PLAIN_SCALARS.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_name}", re.compile(f"(?:{_pattern})\\Z"), None)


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


def _why_not_json(contents: Any) -> str:
    """Why the contents cannot be read as JSON, or nothing.

    YAML's aliases can make a short text huge or endless, and its tags can make values that JSON lacks.
    """
    level, count = [contents], 0
    for _ in range(_MAX_NESTING):
        count += sum(len(item) for item in level if isinstance(item, dict | list))
        if count > _MAX_VALUES:
            return f"it holds more than {_MAX_VALUES:,} values"
        if odd := [item for item in level if not isinstance(item, dict | list | str | int | float | None)]:
            return f"JSON has no values of the type {type(odd[0]).__name__}"
        if any(isinstance(item, int) and not is_storable(item) for item in level):
            return f"a number has more than {MAX_DIGITS:,} digits"
        containers = (item for item in level if isinstance(item, dict | list))
        level = [value for item in containers for value in (item.values() if isinstance(item, dict) else item)]
    return f"values nest deeper than {_MAX_NESTING} levels" if level else ""


def _storable(value: Any) -> Any:
    """Escapes NUL and halves of surrogate pairs, which patterns name and no database holds."""
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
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
    """The keywords that can refuse a value."""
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


def draft_of(document: Document, schema: dict[str, Any], enclosing: Draft) -> Draft:
    """The draft that `$schema` names, or else that of the enclosing schema."""
    dialect = _DIALECT.match(str(schema.get("$schema")))
    if dialect and dialect[1] < "04":
        raise document.error_at(schema, "$schema", f"draft {dialect[1]} is not read; drafts 4 to 2020-12 are")
    return _DRAFTS.get(dialect[1], enclosing) if dialect else enclosing


def specification_for(schema: dict[str, Any], draft: Draft) -> referencing.Specification[Any]:
    """The rules for ids and anchors. Where no draft is given, the way that the schema names itself decides."""
    if draft.specification and isinstance(schema.get("id", ""), str):
        return draft.specification
    if isinstance(schema.get("id"), str) and "$id" not in schema:
        return DRAFT4
    return DRAFT7 if schema.get("$id", "").startswith("#") else DRAFT202012


def check_keywords(document: Document, schema: dict[str, Any]) -> None:
    """Raises an error if a keyword's value has the wrong type."""
    for keyword in filter(_VALIDATORS.__contains__, schema):
        expected, validator = _VALIDATORS[keyword]
        if not validator.is_valid(schema[keyword]):
            raise document.error_at(schema, keyword, f"`{keyword}` must be {expected}")


def is_schema(contents: Any) -> bool:
    """Tells a schema from the examples and settings that often share its folder."""
    if not isinstance(contents, dict):
        return isinstance(contents, bool)
    if "$schema" in contents and re.search(r"json-schema\.org", str(contents["$schema"])):
        return True
    if contents.keys() <= {"$id", "$comment", "title", "description", "type", "const", "required", "not"}:
        return True
    distinctive = "type properties patternProperties additionalProperties prefixItems enum $ref allOf anyOf oneOf $defs"
    present = contents.keys() & {*distinctive.split(), "definitions"}
    is_valid = any(_VALIDATORS[keyword][1].is_valid(contents[keyword]) for keyword in present)
    return is_valid or isinstance(contents.get("items"), dict)
