"""Follows a changelog's includes and properties, and gives the changesets that run, in their order."""

import posixpath
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from headwater.extractors.databases.migrations.liquibase.formatted_sql import HEADER, parse_sql
from headwater.extractors.databases.migrations.liquibase.settings import Settings, names_in, read_properties
from headwater.extractors.databases.migrations.liquibase.tree import PROPERTY, Node, parse_xml, parse_yaml
from headwater.extractors.databases.migrations.script import MigrationError, script_text

PARSERS = {".sql": parse_sql, ".xml": parse_xml, ".yaml": parse_yaml, ".yml": parse_yaml, ".json": parse_yaml}
QUOTING = ("LEGACY", "QUOTE_ALL_OBJECTS", "QUOTE_ONLY_RESERVED_WORDS")

_MAX_DEPTH = 50
_MAX_INCLUDES = 50_000
_MAX_EXPANSION = 64 * 2**20
_RUN_ORDER = ("FIRST", "", "LAST")


@dataclass(frozen=True)
class Scope:
    """What a changelog hands down to its changesets, and to the changelogs that it includes."""

    files: tuple[str, ...] = ()
    properties: ChainMap[str, str] = field(default_factory=ChainMap)
    """Those that are not global."""
    labels: tuple[str, ...] = ()
    is_chosen: bool = True
    quoting: str = QUOTING[0]
    logical_path: str = ""


@dataclass(frozen=True)
class Changeset:
    node: Node
    scope: Scope
    id: str
    author: str


class Changelog:
    def __init__(self, files: Mapping[str, bytes], settings: Settings, built_in: Mapping[str, str]) -> None:
        self.files, self.settings = files, settings
        self.properties = {**built_in, **settings.parameters}
        self.changesets: list[Changeset] = []
        self.preconditions: list[Node] = []
        """Those of whole changelogs. Liquibase checks them before it runs anything."""
        self.used: set[str] = set()
        self.filters: dict[str, set[str]] = {"contextFilter": set(), "labelFilter": set()}
        self.warnings: list[str] = []
        self._folders = {name[:at] for name in files for at, character in enumerate(name) if character == "/"} | {""}
        self._includes = self._expanded = 0

    def read(self, roots: list[str]) -> None:
        for name in roots:
            self._read(name, Scope())
        self.changesets.sort(key=lambda each: _RUN_ORDER.index(each.node.choice("runOrder", "", "FIRST", "LAST")))
        seen = set()
        for each in self.changesets:
            if (key := (each.node.file, each.author, each.id)) in seen:
                raise each.node.error(f"the changeset {each.author}:{each.id} would run twice")
            seen.add(key)

    def parse(self, name: str) -> Node:
        if not (parser := PARSERS.get(suffix(name))):
            raise Node("", name, 0).unsupported("this kind of changelog")
        return parser(name, script_text(name, self.files[name]))

    def expand(self, text: str, scope: Scope, inside: tuple[str, ...] = ()) -> str:
        """A property that has no value stays as it is written."""

        def value_of(found: re.Match[str]) -> str:
            name = found[1].strip().lower()
            if (value := self.properties.get(name, scope.properties.get(name))) is None:
                return found[0]
            self._expanded += len(value) + 64
            if name in inside or len(inside) > _MAX_DEPTH or self._expanded > _MAX_EXPANSION:
                raise MigrationError(f"the property {name} holds itself, or expands too far", scope.files[-1])
            return self.expand(value, scope, (*inside, name))

        expanded = PROPERTY.sub(value_of, text)
        return PROPERTY.sub(value_of, expanded) if re.search(r"\$\{[^{}]*\$\{", text) else expanded  # ${a_${b}}

    def find(self, node: Node, attribute: str, *, is_folder: bool = False) -> str | None:
        """The file or folder that a node names.

        Liquibase starts from its search path, which may lie within the folder that was given, or above it. A folder
        with no sub-folders, as a ConfigMap is, may have lost the paths of its files.
        """
        written = re.sub(r"^classpath\*?:", "", node.require(attribute)).replace("\\", "/")
        here, is_flat = posixpath.dirname(node.file), len(self._folders) == 1
        if is_relative := node.flag("relativeToChangelogFile"):
            paths = [posixpath.join(here, written.lstrip("/"))]
        else:
            searched = names_in(re.sub("[:;]", ",", self.settings.values.get("searchpath", "classpath")))
            above = sorted(folder for folder in self._folders if f"{here}/".startswith(f"{folder}/"))
            paths = [posixpath.join(folder, written.lstrip("/")) for folder in (*searched, "", *above)]
        paths = ["" if path == "." else path for path in map(posixpath.normpath, paths)]
        parts = posixpath.normpath(written).split("/")
        if (is_flat or not is_relative) and ".." not in parts:
            paths += ["/".join(parts[start:]) for start in range(1, len(parts) + (is_flat and is_folder))]
        return next((path for path in paths if path in (self._folders if is_folder else self.files)), None)

    def require(self, node: Node, attribute: str) -> str:
        if (name := self.find(node, attribute)) is None:
            raise _not_found(node, attribute)
        self.used.add(name)
        return name

    def included_by(self, node: Node) -> list[str]:
        if node.name == "include":
            return self._file_of(node)
        folder = self.find(node, "path", is_folder=True)
        prefix = f"{folder}/".lstrip("/")
        depths = range(node.number("minDepth", 0), node.number("maxDepth", _MAX_INCLUDES) + 1)
        ending = node.get("endsWithFilter").lower()
        inside = [] if folder is None else sorted(name for name in self.files if name.startswith(prefix))
        inside = [name for name in inside if name[len(prefix) :].count("/") + 1 in depths]
        inside = [name for name in inside if name.lower().endswith(ending)]
        is_required = node.flag("errorIfMissingOrEmpty", True)
        if not inside and (is_required or _leads_out(node, "path")):
            raise _not_found(node, "path")
        return [name for name in inside if suffix(name) in (*PARSERS, ".groovy") and name != node.file]

    def _file_of(self, node: Node) -> list[str]:
        is_required = node.flag("errorIfMissing", True) or _leads_out(node, "file")
        return [self.require(node, "file")] if is_required or self.find(node, "file") else []

    def _read(self, name: str, above: Scope) -> None:
        self._includes += 1
        if name in above.files or len(above.files) > _MAX_DEPTH or self._includes > _MAX_INCLUDES:
            raise MigrationError(f"includes {name} in a loop, or has too many includes", above.files[-1])
        self.used.add(name)
        root = self.parse(name)
        if any(HEADER.search(sql.text or "") for node in root.children for sql in node.children if sql.name == "sql"):
            self.warnings.append(f'{name}: "--liquibase formatted sql" counts only as the first line of a file')
        scope = replace(above, files=(*above.files, name), properties=above.properties.new_child())
        quoting, logical_path = root.choice("objectQuotingStrategy", *QUOTING), root.get("logicalFilePath")
        scope = replace(scope, quoting=quoting, logical_path=logical_path)
        scope = self._narrowed(scope, root) if root.get("contextFilter", "context") else scope
        root.all("changeLogId")
        for node in self._nodes(root, scope):
            match node.name:
                case "property":
                    self._define(node, scope)
                case "preConditions":
                    self.preconditions.append(node)
                case "changeSet":
                    self._add(node, scope)
                case "include" | "includeAll":
                    inner = replace(self._narrowed(scope, node), logical_path="")
                    names = self.included_by(node)
                    node.finish(("logicalFilePath", "created", "errorIfMissingOrEmpty"))
                    for included in names:
                        self._read(included, inner)
                case _:
                    raise node.unsupported(node.name)

    def _nodes(self, root: Node, scope: Scope) -> Iterator[Node]:
        """Each is expanded when its turn comes, with the properties that were set above it."""
        for node in root.rest():
            yield node.mapped(lambda text: self.expand(text, scope))

    def _narrowed(self, scope: Scope, node: Node) -> Scope:
        context, labels = self._marks(node)
        is_chosen = not node.flag("ignore") and (not context or self.settings.is_in_context(node))
        return replace(scope, labels=(*scope.labels, *labels), is_chosen=scope.is_chosen and is_chosen)

    def _marks(self, node: Node) -> tuple[str, list[str]]:
        """Its context and its labels, which are also kept for the note on filters."""
        context, labels = node.get("contextFilter", "context"), names_in(node.get("labels"))
        self.filters["contextFilter"] |= {context} - {""}
        self.filters["labelFilter"] |= set(labels)
        return context, labels

    def _define(self, node: Node, scope: Scope) -> None:
        """A global property keeps its first value, and any other its last."""
        self._marks(node)
        if not self.settings.chooses(node):
            return
        if node.get("file"):
            entries = [entry for name in self._file_of(node) for entry in read_properties(name, self.files[name])]
        else:
            entries = [replace(node.child("value") or node, name=node.require("name"))]
        for entry in entries:
            if node.flag("global", True):
                self.properties.setdefault(entry.name.lower(), entry.text or "")
            else:
                scope.properties[entry.name.lower()] = entry.text or ""
        node.finish(("global", "relativeToChangelogFile", "errorIfMissing"))

    def _add(self, node: Node, scope: Scope) -> None:
        for inner in node.walk():  # Also those of rollbacks, and of changesets that do not run.
            attribute = "file" if inner.name.startswith("load") else "path"
            if (path := next((child.text for child in inner.children if child.name == attribute), None)) and (
                "${" not in path
            ):
                self.used.add(self.find(inner.mapped(str), attribute) or "")
        if not self.settings.is_for_engine(node):
            return
        scope = self._narrowed(scope, node)
        if scope.is_chosen and self.settings.is_in_context(node) and self.settings.has_labels(scope.labels):
            identity = (getattr(node.child(name), "text", "") for name in ("id", "author"))
            self.changesets.append(Changeset(node, scope, *identity))


def suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def _leads_out(node: Node, attribute: str) -> bool:
    start = posixpath.dirname(node.file) if node.flag("relativeToChangelogFile") else ""
    return posixpath.normpath(posixpath.join(start, node.get(attribute))).startswith("..")


def _not_found(node: Node, attribute: str) -> MigrationError:
    return node.error(f"{node.get(attribute)} is not among the migrations; give a folder that holds it too")
