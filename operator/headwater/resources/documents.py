"""Reads and writes YAML as kubectl does, within limits, and remembers the line of each field."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import yaml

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
_JSON_ESCAPE = re.compile(rb"(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\.", re.IGNORECASE)


class UnreadableError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


class _Dumper(yaml.SafeDumper):
    """Quotes what either PyYAML or kubectl would take for something other than text, such as a column named y."""

    def ignore_aliases(self, data: object) -> bool:
        return True


for _name, _pattern in _PLAIN_SCALARS.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})\\Z"), None)


@dataclass(frozen=True)
class Document:
    value: Any
    node: yaml.Node

    def line_of(self, path: FieldPath) -> int:
        """The line of the field, or of the nearest one around it that is there."""
        node, line = self.node, self.node.start_mark.line
        for step in path:
            if isinstance(node, yaml.MappingNode):
                marked = next(((key, value) for key, value in node.value if key.value == step), None)
            else:
                marked = (
                    (node.value[step],) * 2 if isinstance(step, int) and isinstance(node, yaml.SequenceNode) else None
                )
            if marked is None:
                break
            line, node = marked[0].start_mark.line, marked[1]
        return int(line) + 1


def read_documents(content: bytes) -> Iterator[Document | UnreadableError]:
    """A fault in the syntax ends the file. One within a document does not hide the documents after it."""
    if content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        content = _JSON_ESCAPE.sub(_as_yaml_escape, content)
    complete, fault = _count_documents(content)
    nodes = yaml.compose_all(content, _Loader)
    for _ in range(complete):
        try:
            node = next(nodes)
            yield Document(_value(node), node)
        except UnreadableError as error:
            yield error
        except yaml.YAMLError as error:
            yield _unreadable(error, content)
            return
    if fault:
        yield fault


def write_documents(values: Iterable[Any]) -> str:
    return yaml.dump_all(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def _as_yaml_escape(found: re.Match[bytes]) -> bytes:
    """The one thing in JSON that is not YAML: an emoji written as a pair of \\u escapes."""
    return b"\\U%08X" % ord(json.loads(b'"%b"' % found[1])) if found[1] else found[0]


def _count_documents(content: bytes) -> tuple[int, UnreadableError | None]:
    """How many documents are within the limits. Nothing is built here, so aliases and depth cost nothing."""
    documents = size = aliased = 0
    anchors: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    try:
        for event in yaml.parse(content, _Loader):
            if isinstance(event, yaml.ScalarEvent):
                anchors[event.anchor] = len(event.value) + 8
                size += anchors[event.anchor]
            elif isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, size))
                size += 8
                anchors[event.anchor] = MAX_ALIASED_SIZE + 1  # Until it ends, an alias to it is endless.
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, size_before = opened.pop()
                anchors[anchor] = size - size_before
            elif isinstance(event, yaml.AliasEvent):
                size += anchors.get(event.anchor, 0)
                aliased += anchors.get(event.anchor, 0)
            elif isinstance(event, yaml.DocumentEndEvent):
                documents += 1
            if len(opened) > MAX_DEPTH:
                return documents, _too_deep(event)
            if aliased > MAX_ALIASED_SIZE:
                return documents, _at(event, f"aliases expand to more than {MAX_ALIASED_SIZE >> 20} MiB; use fewer")
    except yaml.YAMLError as error:
        return documents, _unreadable(error, content)
    return documents, None


def _value(node: yaml.Node, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:  # Aliases can nest deeper than the text does.
        raise _too_deep(node)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, depth + 1) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, depth + 1)
    try:
        return _scalar(node.tag.removeprefix(_TAG), node.value)
    except ValueError:
        raise _at(node, "JSON has no such number; put it in quotes") from None


def _mapping(node: yaml.MappingNode, depth: int) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    own = set()
    for key_node, value_node in node.value:
        key, value = _value(key_node, depth), _value(value_node, depth)
        if key_node.tag == _TAG + "merge":
            bases = value if isinstance(value, list) else [value]
            if not all(isinstance(base, dict) for base in bases):
                raise _at(key_node, "<< needs a mapping or a list of mappings")
            for base in reversed(bases):
                fields.update(base)
            continue
        if key is None or isinstance(key, dict | list):
            raise _at(key_node, "a key must be text; put it in quotes, and fill in any {{ template }} first")
        name = key if isinstance(key, str) else str(key).lower()
        if name in own:
            raise _at(key_node, f"{name} is given twice, and only one would count; remove the other")
        own.add(name)
        fields[name] = value
    return fields


def _scalar(tag: str, text: str) -> Any:
    match tag:
        case "null":
            return None
        case "bool":
            return text in _TRUE.split("|")
        case "int":
            return int(re.sub(r"^([-+]?)0(?=[0-7])", r"\g<1>0o", text.replace("_", "")), 0)
        case "float":
            number = float(text.replace("_", ""))
            return text if abs(number) == float("inf") else int(number) if number.is_integer() else number
        case _:
            return text


def _at(place: yaml.Node | yaml.Event, message: str) -> UnreadableError:
    return UnreadableError(place.start_mark.line + 1 if place.start_mark else 1, message)


def _too_deep(place: yaml.Node | yaml.Event) -> UnreadableError:
    return _at(place, f"values nest deeper than {MAX_DEPTH} levels; flatten them")


def _unreadable(error: yaml.YAMLError, content: bytes) -> UnreadableError:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        problem = " ".join(filter(None, [error.problem, error.context]))
        fix = "check quotes and indentation, and that blanks are plain spaces, not tabs or no-break spaces"
        return UnreadableError(error.problem_mark.line + 1, f"not valid YAML: {problem}; {fix}")
    line = content.count(b"\n", 0, getattr(error, "position", 0)) + 1
    return UnreadableError(line, f"not readable text: {getattr(error, 'reason', error)}; save the file as UTF-8")
