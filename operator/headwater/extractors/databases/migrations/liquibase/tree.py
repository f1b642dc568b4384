"""A changelog as a tree, from XML, YAML or JSON. It knows what was read of it, so that nothing is missed unseen."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from xml.parsers import expat

import yaml

from headwater.extractors.databases.migrations.preprocess import DATABASE
from headwater.extractors.databases.migrations.script import MigrationError

WAY_OUT = "run Liquibase itself against the proxy: as a container, or before a command without --migrations"
PROPERTY = re.compile(rf"(?!{re.escape(DATABASE)})\$\{{([^${{}}]*)\}}")

_MAX_DEPTH = 64
_MAX_ALIASED = 100_000
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_LISTS = ("changes", "columns")


@dataclass
class Node:
    """As in Liquibase itself, an attribute is a child that has only text."""

    name: str
    file: str
    line: int
    text: str | None = None
    children: list["Node"] = field(default_factory=list)
    text_line: int = 0
    is_read: bool = False

    def all(self, *names: str) -> list["Node"]:
        found = [child for child in self.children if child.name in names]
        for child in found:
            child.is_read = True
        return found

    def child(self, *names: str) -> "Node | None":
        """The first of these that has a value."""
        return next((child for child in self.all(*names) if child.text is not None), None)

    def get(self, *names: str) -> str:
        """A setting, or nothing. A property without a value would silently change what it means."""
        child = self.child(*names)
        if child and (unknown := PROPERTY.search(child.text or "")):
            raise child.error(needs_value(unknown[1]))
        return (child.text or "").strip() if child else ""

    def require(self, name: str) -> str:
        if value := self.get(name):
            return value
        raise self.error(f"{self.name} needs {name}")

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.get(name)
        if value and value.lower() not in _BOOLEANS:
            raise self.error(f"{name} must be true or false, not {value}")
        return _BOOLEANS[value.lower()] if value else default

    def number(self, name: str, default: int) -> int:
        if not re.fullmatch(r"\d{0,18}", value := self.get(name)):
            raise self.error(f"{name} must be a whole number, not {value}")
        return int(value or default)

    def choice(self, name: str, *choices: str) -> str:
        """The first choice is the default."""
        if (value := self.get(name).upper() or choices[0]) not in choices:
            raise self.error(f"{name} must be one of {', '.join(filter(None, choices))}, not {value}")
        return value

    def rest(self) -> list["Node"]:
        return self.all(*{child.name for child in self.children if not child.is_read})

    def finish(self, harmless: Collection[str] = ()) -> None:
        """Refuses whatever was not read, at any depth."""
        for child in self.children:
            if child.name not in harmless:
                if not child.is_read:
                    raise child.unsupported(f"{child.name} in {self.name}")
                child.finish(harmless)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def mapped(self, change: Callable[[str], str]) -> "Node":
        children = [child.mapped(change) for child in self.children]
        return replace(self, text=self.text and change(self.text), children=children)

    def error(self, message: str) -> MigrationError:
        return MigrationError(message, self.file, self.line)

    def unsupported(self, what: str) -> MigrationError:
        return self.error(f"{what} is not supported; {WAY_OUT}")


def needs_value(name: str) -> str:
    return f"needs a value for ${{{name}}}; set the placeholder {name}"


def parse_xml(file: str, text: str) -> Node:
    parser = expat.ParserCreate()
    stack = [Node("", file, 1)]
    texts: list[list[str]] = [[]]

    def start(tag: str, attributes: dict[str, str]) -> None:
        line = parser.CurrentLineNumber
        own = {name: value for name, value in attributes.items() if not name.startswith(("xmlns", "xsi:"))}
        children = [Node(name, file, line, value) for name, value in own.items()]
        node = Node(tag.rpartition(":")[2], file, line, children=children)
        if len(stack) > _MAX_DEPTH:
            raise node.error(f"is nested over {_MAX_DEPTH} deep")
        stack[-1].children.append(node)
        stack.append(node)
        texts.append([])

    def characters(data: str) -> None:
        stack[-1].text_line = stack[-1].text_line or parser.CurrentLineNumber
        texts[-1].append(data)

    def end(_: str) -> None:
        node, content = stack.pop(), "".join(texts.pop())
        node.text = content if content.strip() else None

    def refuse_entity(*_: object) -> None:
        raise Node("", file, parser.CurrentLineNumber).unsupported("an XML entity")

    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, characters
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise MigrationError(f"is not valid XML: {expat.ErrorString(error.code)}", file, error.lineno) from None
    return _changelog(stack[0])


def parse_yaml(file: str, text: str) -> Node:
    """JSON is YAML too."""
    root = Node("", file, 1)
    left = len(text) + _MAX_ALIASED

    def fill(node: Node, value: yaml.Node, depth: int) -> None:
        nonlocal left
        if (left := left - 1) < 0 or depth > _MAX_DEPTH:
            raise node.error("has aliases that expand too far; use fewer")
        if isinstance(value, yaml.MappingNode):
            for key, item in value.value:
                child = Node(str(key.value), file, key.start_mark.line + 1)
                is_inline = child.name in (*_LISTS, "<<") and not isinstance(item, yaml.ScalarNode)
                fill(node if is_inline else child, item, depth + 1)
                node.children += [] if is_inline else [child]
        elif isinstance(value, yaml.SequenceNode):
            for item in value.value:
                fill(node, item, depth + 1)
        elif not value.tag.endswith(":null"):
            if node.text is not None:
                raise node.unsupported(f"a list of values in {node.name}")
            node.text = _scalar(value.tag.rpartition(":")[2], value.value)
            node.text_line = value.start_mark.line + 1 + (getattr(value, "style", "") in ("|", ">"))

    try:
        depth = 0
        for event in yaml.parse(text, yaml.CSafeLoader):  # Deep nesting would crash the composer.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise root.error(f"is nested over {_MAX_DEPTH} deep")
        if document := yaml.compose(text, yaml.CSafeLoader):
            fill(root, document, 0)
    except yaml.YAMLError as error:
        mark, kind = getattr(error, "problem_mark", None), "JSON" if file.lower().endswith(".json") else "YAML"
        problem = getattr(error, "problem", None) or "it has a control character"
        raise MigrationError(f"is not valid {kind}: {problem}", file, mark.line + 1 if mark else 0) from None
    return _changelog(root) if root.children else root


def _scalar(kind: str, written: str) -> str:
    """As Liquibase has it, after YAML has made a value of it."""
    if kind == "bool":
        return str(written.lower() in ("true", "yes", "on")).lower()
    return re.sub(r"^(-?\d+\.\d+?)0+$", r"\1", written) if kind == "float" else written


def _changelog(document: Node) -> Node:
    found = document.all("databaseChangeLog")
    if len(found) != 1:
        raise document.error("is not a changelog: it must hold one databaseChangeLog")
    if stray := [node for node in document.rest() if node.name in ("changeSet", "include", "includeAll")]:
        raise stray[0].error(f"{stray[0].name} stands outside databaseChangeLog; indent it")
    return found[0]
