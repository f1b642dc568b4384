"""YAML documents, read and written as kubectl does it, within limits, and with the line of each field."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from headwater.model.limits import NOT_A_NUMBER, is_storable, too_deep
from headwater.resources.problems import FieldPath

MAX_DEPTH = 64
MAX_ALIASED_SIZE = 4 * 1024 * 1024

_TAG = "tag:yaml.org,2002:"
_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_FALSE = "n|N|no|No|NO|false|False|FALSE|off|Off|OFF"
# Unlike PyYAML, kubectl keeps dates and 12:30 as text, and reads y, n, 1e3 and 0o17 as values.
_PLAIN_SCALARS = {
    "null": "~|null|Null|NULL|",
    "bool": f"{_TRUE}|{_FALSE}",
    "int": "[-+]?(0[bB][01_]+|0[oO]?[0-7_]+|0[xX][0-9a-fA-F_]+|0|[1-9][0-9_]*)",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": "<<",
}
_PLAIN_SCALAR = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PLAIN_SCALARS.items()))
_JSON_ESCAPE = re.compile(rb"(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\.", re.IGNORECASE)


class YamlError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class _Dumper(yaml.SafeDumper):
    """Quotes what either PyYAML or kubectl would take for something other than text, such as a column named y."""

    def ignore_aliases(self, data: object) -> bool:
        return True


for _name, _pattern in _PLAIN_SCALARS.items():
    _Dumper.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})\\Z"), None)


@dataclass(slots=True)
class _Collection:
    start_mark: Any
    is_mapping: bool
    items: "list[_Node]"
    """For a mapping, its keys and values in turn."""

    def pairs(self) -> "Iterator[tuple[_Node, _Node]]":
        return zip(self.items[::2], self.items[1::2], strict=True)


_Node = _Collection | yaml.ScalarEvent


@dataclass(frozen=True)
class Document:
    value: Any
    node: _Node

    def line_of(self, path: FieldPath) -> int:
        """The line of the field. If it is missing, that of the nearest field around it."""
        node = marked = self.node
        for step in path:
            if not isinstance(node, _Collection):
                break
            if node.is_mapping:
                named = (pair for pair in node.pairs() if getattr(pair[0], "value", None) == step)
                found = next(named, None)
            else:
                found = (node.items[step],) * 2 if isinstance(step, int) else None
            if found is None:
                break
            marked, node = found
        return _line(marked)


def read_documents(content: bytes) -> Iterator[Document | YamlError]:
    """A syntax error ends the file. Any other error is yielded, and the documents after it are still read."""
    if content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        content = _JSON_ESCAPE.sub(_as_yaml_escape, content)
    try:
        for node in _compose(content):
            try:
                yield Document(_construct(node), node)
            except YamlError as error:
                yield error
    except YamlError as error:
        yield error
    except yaml.YAMLError as error:
        yield _syntax_error(error, content)


def write_documents(values: Iterable[Any]) -> str:
    return yaml.dump_all(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def _as_yaml_escape(found: re.Match[bytes]) -> bytes:
    """The one thing in JSON that is not YAML: an emoji written as a pair of \\u escapes."""
    return b"\\U%08X" % ord(json.loads(b'"%b"' % found[1])) if found[1] else found[0]


def _compose(content: bytes) -> Iterator[_Node]:
    """Compose each document within the limits. PyYAML's own composer has none, and deep nesting crashes it."""
    size = aliased = 0
    anchors: dict[str | None, tuple[_Node, int]] = {}
    parents: list[tuple[list[_Node], str | None, int]] = []
    items: list[_Node] = []
    for event in yaml.parse(content, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            items.append(event)
            size += len(event.value) + 8
            if event.anchor:
                anchors[event.anchor] = event, len(event.value) + 8
        elif isinstance(event, yaml.CollectionStartEvent):
            collection = _Collection(event.start_mark, isinstance(event, yaml.MappingStartEvent), [])
            items.append(collection)
            parents.append((items, event.anchor, size))
            items, size = collection.items, size + 8
            anchors[event.anchor] = collection, MAX_ALIASED_SIZE + 1  # Until it ends, an alias to it is endless.
            if len(parents) > MAX_DEPTH:
                raise _too_deep(event)
        elif isinstance(event, yaml.CollectionEndEvent):
            items, anchor, size_before = parents.pop()
            if anchors[anchor][0] is items[-1]:  # Unless something inside it took the name.
                anchors[anchor] = items[-1], size - size_before
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                message = f"not valid YAML: found undefined alias *{event.anchor}; if it is text, put it in quotes"
                raise _error_at(event, message)
            node, node_size = anchors[event.anchor]
            items.append(node)
            size, aliased = size + node_size, aliased + node_size
            if aliased > MAX_ALIASED_SIZE:
                raise _error_at(event, f"aliases expand to more than {MAX_ALIASED_SIZE >> 20} MiB; use fewer")
        elif isinstance(event, yaml.DocumentEndEvent):
            anchors.clear()
            yield items.pop()


def _construct(node: _Node, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:  # Aliases can nest deeper than the text does.
        raise _too_deep(node)
    if isinstance(node, _Collection):
        if node.is_mapping:
            return _construct_mapping(node, depth + 1)
        return [_construct(item, depth + 1) for item in node.items]
    try:
        return _construct_scalar(tag, node.value) if (tag := _tag(node)) else node.value
    except ValueError:
        raise _error_at(node, NOT_A_NUMBER) from None


def _tag(scalar: yaml.ScalarEvent) -> str | None:
    """The scalar's explicit tag, or the implicit one if it has no quotes."""
    if scalar.implicit[0]:
        found = _PLAIN_SCALAR.fullmatch(scalar.value)
        return found.lastgroup if found else None
    return scalar.tag and scalar.tag.removeprefix(_TAG)


def _construct_mapping(node: _Collection, depth: int) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    own_keys = set()
    for key_node, value_node in node.pairs():
        key, value = _construct(key_node, depth), _construct(value_node, depth)
        if key == "<<" and isinstance(key_node, yaml.ScalarEvent) and _tag(key_node) == "merge":
            bases = value if isinstance(value, list) else [value]
            if not all(isinstance(base, dict) for base in bases):
                raise _error_at(key_node, "<< needs a mapping or a list of mappings")
            for base in reversed(bases):
                fields.update(base)
            continue
        if key is None or isinstance(key_node, _Collection):
            raise _error_at(key_node, "a key must be text; put it in quotes, and fill in any {{ template }} first")
        name = key if isinstance(key, str) else str(key).lower()
        if name in own_keys:
            raise _error_at(key_node, f"{name} is given twice, and only one would count; remove the other")
        own_keys.add(name)
        fields[name] = value
    return fields


def _construct_scalar(tag: str, text: str) -> Any:
    match tag:
        case "null":
            return None
        case "bool":
            return text in _TRUE.split("|")
        case "int":
            whole = int(re.sub(r"^([-+]?)0(?=[0-7])", r"\g<1>0o", text.replace("_", "")), 0)
            if not -(2**63) <= whole < 2**64 and text.lstrip("+-")[1].isalpha():
                return text  # To kubectl, a hash such as 0xde0b295669a9fd93d5 is text.
            if not is_storable(whole):
                raise ValueError
            return whole
        case "float":
            number = float(text.replace("_", ""))
            return text if abs(number) == float("inf") else int(number) if number.is_integer() else number
        case _:
            return text


def _line(node: _Node | yaml.Event) -> int:
    return node.start_mark.line + 1 if node.start_mark else 1


def _error_at(node: _Node | yaml.Event, message: str) -> YamlError:
    return YamlError(_line(node), message)


def _too_deep(node: _Node | yaml.Event) -> YamlError:
    return _error_at(node, too_deep(MAX_DEPTH))


def _syntax_error(error: yaml.YAMLError, content: bytes) -> YamlError:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        problem = " ".join(filter(None, [error.problem, error.context]))
        fix = "check quotes and indentation, and that blanks are plain spaces, not tabs or no-break spaces"
        return YamlError(error.problem_mark.line + 1, f"not valid YAML: {problem}; {fix}")
    line = content.count(b"\n", 0, getattr(error, "position", 0)) + 1
    return YamlError(line, f"not readable text: {getattr(error, 'reason', error)}; save the file as UTF-8")
