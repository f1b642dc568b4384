"""The graph of a dbt project: its nodes, their URIs, and what ref() and source() mean."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from headwater.extractors.dbt.manifest import BuiltRelation, Catalog, Manifest, Node
from headwater.extractors.dbt.warehouse import Name, Warehouse
from headwater.extractors.sdk.text import safe_text
from headwater.model.base import first_set
from headwater.model.errors import UsageError
from headwater.model.uri import normalise_uri

_WITH_RELATIONS = ("model", "snapshot", "seed", "source")
_PLAIN_PART = re.compile(r"[\w$-]+")
_CALL = re.compile(r"\b(ref|source)\s*\(([^()]*)\)")
_VERSION = re.compile(r"""\bv(?:ersion)?\s*=\s*['"]?([\w.]+)['"]?""")


class Project:
    """The enabled nodes of a manifest, with their names, URIs and parents."""

    def __init__(
        self, manifest: Manifest, catalog: Catalog, name: str, target: str, warehouse: Warehouse, builds_tests: bool
    ) -> None:
        self.name, self.warehouse, self.builds_tests = name, warehouse, builds_tests
        self.root_package = project_name(manifest) or name
        self.group_owners = {group.name: group.owner for group in manifest.groups.values()}
        self._prefix = f"{_quoted(name)}.{_quoted(target)}"
        self._built = catalog.nodes | catalog.sources
        nodes = manifest.nodes | manifest.sources | manifest.exposures | manifest.metrics | manifest.semantic_models
        self.nodes = {key: node for key, node in sorted(nodes.items()) if node.config.get("enabled") is not False}
        self.with_relations = [node for node in self.nodes.values() if self._has_relation(node)]
        self.builders = [
            node for node in self.with_relations if node.resource_type != "source" and not self.is_foreign(node)
        ]
        """The nodes that this project runs."""
        self._names = {node.unique_id: warehouse.name_of(node) for node in self.with_relations}
        self.by_relation: dict[str, list[Node]] = defaultdict(list)
        """Several sources may name one table, and so may a model. What builds it comes first."""
        self._by_name: dict[Name, str] = {}
        for node in sorted(self.with_relations, key=lambda node: node.resource_type == "source"):
            if not node.is_ephemeral:
                uri = warehouse.uri(self.name_of(node))
                self.by_relation[self._by_name.setdefault(warehouse.key(self.name_of(node)), uri)].append(node)
        named = [*self.builders, *self.of_type("exposure")]
        self._name_counts = Counter((node.resource_type == "exposure", node.name, node.version) for node in named)
        self._depth = max(map(len, self._names.values()), default=1)
        plain = [node for node in self.builders if node.resource_type == "model" and not node.config.get("database")]
        databases = {self.name_of(node)[:-2] for node in plain if not node.is_ephemeral}
        self._default_database = databases.pop() if len(databases) == 1 else ()

    def of_type(self, resource_type: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.resource_type == resource_type]

    def is_foreign(self, node: Node) -> bool:
        """Whether it is a public model of another project, of which the manifest has only the name."""
        return node.package_name != self.root_package and not (node.original_file_path or node.raw_code)

    def built(self, *nodes: Node) -> BuiltRelation | None:
        """What the catalog file has of the first of these nodes that it knows."""
        relations = (self._built.get(node.unique_id) for node in nodes if not node.is_ephemeral)
        return next((built for built in relations if built and built.columns), None)

    def name_of(self, node: Node) -> Name:
        return self._names[node.unique_id]

    def own_uri(self, node: Node) -> str:
        """The URI of a pipeline or an exposure. It includes the package only where two have the same name."""
        is_exposure = node.resource_type == "exposure"
        is_shared = self._name_counts[is_exposure, node.name, node.version] > 1
        parts = [node.package_name] if is_shared and node.package_name != self.root_package else []
        parts += [node.name, *([f"v{node.version}"] if node.version else [])]
        return normalise_uri(f"dbt{'-exposure' * is_exposure}:{self._prefix}.{'.'.join(map(_quoted, parts))}")

    def output_uri(self, node: Node) -> str:
        """An ephemeral model has no relation, and stands for its result itself."""
        return self.own_uri(node) if node.is_ephemeral else self._by_name[self.warehouse.key(self.name_of(node))]

    def relation_uri(self, written: Name) -> str | None:
        """The URI of a name in SQL. None if the connection's default schema decides, which the manifest lacks."""
        if self.warehouse.is_decodable:
            written = written[-1:]
        elif len(written) == self._depth - 1 == 2 and self.warehouse.key(written) not in self._by_name:
            written = (*self._default_database, *written)
        if uri := self._by_name.get(self.warehouse.key(written)):
            return uri
        return self.warehouse.uri(written) if len(written) >= self._depth else None

    def parents(self, node: Node, *, past_ephemeral: bool = False) -> list[Node]:
        """The models, seeds, snapshots and sources that it depends on, also by way of metrics."""
        seen: dict[str, Node] = {}
        pending = list(node.depends_on.nodes)
        while pending:
            if (key := pending.pop()) not in seen and (parent := self.nodes.get(key)):
                seen[key] = parent
                if key not in self._names or (past_ephemeral and parent.is_ephemeral):
                    pending += parent.depends_on.nodes
        return [seen[key] for key in sorted(seen) if key in self._names]

    def _has_relation(self, node: Node) -> bool:
        if node.resource_type == "test":
            return self.warehouse.is_decodable and (self.builds_tests or node.config.get("store_failures") is True)
        return node.resource_type in _WITH_RELATIONS


def project_name(manifest: Manifest) -> str | None:
    """The root project's name. Before dbt 1.6 a manifest holds only a hash of it."""
    packages = {node.package_name for node in (manifest.nodes | manifest.sources | manifest.exposures).values()}
    hashed = {hashlib.md5(name.encode(), usedforsecurity=False).hexdigest(): name for name in packages}
    only = packages.pop() if len(packages) == 1 and not manifest.metadata.project_id else None
    return manifest.metadata.project_name or hashed.get(manifest.metadata.project_id) or only


def resolve_call(function: str, arguments: Sequence[str], version: str, among: Iterable[Node]) -> Node | None:
    """The node that a call of ref() or source() means."""
    if function == "source":
        found = [node for node in among if [node.source_name, node.name] == [*arguments]]
    else:
        found = [
            node
            for node in among
            if not node.source_name
            and [*arguments] in ([node.name], [node.package_name, node.name])
            and node.version == (version or node.latest_version)
        ]
    return found[0] if len(found) == 1 else None


def resolve_call_text(text: str, among: Iterable[Node]) -> Node | None:
    """The node that a setting means which holds a call as text, such as a test's `to`."""
    if not (call := _CALL.search(text)):
        return None
    version = _VERSION.search(call[2])
    arguments = re.findall(r"""['"]([^'"]+)['"]""", _VERSION.sub("", call[2]))
    return resolve_call(call[1], arguments, version[1] if version else "", among)


def first_description(texts: Iterable[str]) -> str | None:
    """The first text that is not empty, redacted and no longer than a manifest could have it."""
    return safe_text(first_set(texts))


def _quoted(part: str) -> str:
    """Quotes a part of a URI as the sync API does, so that its links reach the model."""
    if not part.strip() or not part.isprintable():
        raise UsageError("The names of the project, the target and each model must be one line of text.")
    return part if _PLAIN_PART.fullmatch(part) else '"' + part.replace('"', '""') + '"'
