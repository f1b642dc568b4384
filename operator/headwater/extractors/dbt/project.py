"""The nodes of a manifest, with their names and what they lead to.

What people have written about a node: description, owners, tags and the like.
"""

import hashlib
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pydantic import JsonValue

from headwater.extractors.dbt.manifest import Built, Catalog, Manifest, Node, mapping, strings
from headwater.extractors.dbt.warehouse import Name, Warehouse
from headwater.extractors.openlineage.events import label, property_text, prose
from headwater.model.base import first_stated, united
from headwater.model.declaration import Link
from headwater.model.errors import UsageError
from headwater.model.redaction import holds_credential, redact_urls
from headwater.model.uri import normalise_uri

_WITH_RELATIONS = ("model", "snapshot", "seed", "source")
_PLAIN_PART = re.compile(r"[\w$-]+")
_CALL = re.compile(r"\b(ref|source)\s*\(([^()]*)\)")
_VERSION = re.compile(r"""\bv(?:ersion)?\s*=\s*['"]?([\w.]+)['"]?""")

LinkTo = Callable[[str], Link | None]
"""From a file's path in the project."""

_MAX_META = 256


def project_name(manifest: Manifest) -> str | None:
    """Before dbt 1.6 a manifest holds only a hash of it."""
    packages = {node.package_name for node in (manifest.nodes | manifest.sources | manifest.exposures).values()}
    hashed = {hashlib.md5(name.encode(), usedforsecurity=False).hexdigest(): name for name in packages}
    only = packages.pop() if len(packages) == 1 and not manifest.metadata.project_id else None
    return manifest.metadata.project_name or hashed.get(manifest.metadata.project_id) or only


class Project:
    def __init__(
        self, manifest: Manifest, catalog: Catalog, name: str, target: str, warehouse: Warehouse, builds_tests: bool
    ) -> None:
        self.name, self.warehouse, self.builds_tests = name, warehouse, builds_tests
        self.root_package = project_name(manifest) or name
        self.group_owners = {group.name: group.owner for group in manifest.groups.values()}
        self._prefix = f"{_spelled(name)}.{_spelled(target)}"
        self._built = catalog.nodes | catalog.sources
        everything = (
            manifest.nodes | manifest.sources | manifest.exposures | manifest.metrics | manifest.semantic_models
        )
        self.nodes = {key: node for key, node in sorted(everything.items()) if node.config.get("enabled") is not False}
        self.with_relations = [node for node in self.nodes.values() if self._has_relation(node)]
        self.builders = [node for node in self.with_relations if node.resource_type != "source"]
        self.builders = [node for node in self.builders if not self.is_foreign(node)]
        self._names = {node.unique_id: warehouse.name_of(node) for node in self.with_relations}
        self.by_relation: dict[str, list[Node]] = defaultdict(list)
        """Several sources may name one table, and so may a model. What builds it comes first."""
        self._by_name: dict[Name, str] = {}
        for node in sorted(self.with_relations, key=lambda node: node.resource_type == "source"):
            if not node.is_ephemeral:
                uri = warehouse.uri(self.name_of(node))
                self.by_relation[self._by_name.setdefault(warehouse.key(self.name_of(node)), uri)].append(node)
        named = [*self.builders, *self.of_type("exposure")]
        self._namesakes = Counter((node.resource_type == "exposure", node.name, node.version) for node in named)
        self._depth = max(map(len, self._names.values()), default=1)
        self._database = self._default_database()

    def of_type(self, resource_type: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.resource_type == resource_type]

    def is_foreign(self, node: Node) -> bool:
        """A public model of another project, of which the manifest has only the name."""
        return node.package_name != self.root_package and not (node.original_file_path or node.raw_code)

    def built(self, node: Node) -> Built | None:
        built = self._built.get(node.unique_id)
        return built if built and built.columns and not node.is_ephemeral else None

    def name_of(self, node: Node) -> Name:
        return self._names[node.unique_id]

    def own_uri(self, node: Node) -> str:
        """Of a pipeline or an exposure. A package's has the package in its name only if another has the same name."""
        is_exposure = node.resource_type == "exposure"
        is_shared = self._namesakes[is_exposure, node.name, node.version] > 1
        parts = [node.package_name] if is_shared and node.package_name != self.root_package else []
        parts += [node.name, *([f"v{node.version}"] if node.version else [])]
        return normalise_uri(f"dbt{'-exposure' * is_exposure}:{self._prefix}.{'.'.join(map(_spelled, parts))}")

    def output_uri(self, node: Node) -> str:
        """An ephemeral model has no relation, and stands for its result itself."""
        return self.own_uri(node) if node.is_ephemeral else self._by_name[self.warehouse.key(self.name_of(node))]

    def relation_uri(self, written: Name) -> str | None:
        """For a name in SQL. None if the connection's default schema decides, which the manifest does not hold."""
        if self.warehouse.is_decodable:
            written = written[-1:]
        elif len(written) == self._depth - 1 == 2 and self.warehouse.key(written) not in self._by_name:
            written = (*self._database, *written)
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

    def _default_database(self) -> Name:
        plain = [node for node in self.builders if node.resource_type == "model" and not node.config.get("database")]
        databases = {self.name_of(node)[:-2] for node in plain if not node.is_ephemeral}
        return databases.pop() if len(databases) == 1 else ()


def called(function: str, arguments: Sequence[str], version: str, among: Iterable[Node]) -> Node | None:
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


def called_in(text: str, among: Iterable[Node]) -> Node | None:
    """For a setting that holds a call as text, such as a test's `to`."""
    if not (call := _CALL.search(text)):
        return None
    version = _VERSION.search(call[2])
    arguments = re.findall(r"""['"]([^'"]+)['"]""", _VERSION.sub("", call[2]))
    return called(call[1], arguments, version[1] if version else "", among)


def _spelled(part: str) -> str:
    """As the sync API spells it, so that its links reach the model."""
    if not part.strip() or not part.isprintable():
        raise UsageError("The names of the project, the target and each model must be one line of text.")
    return part if _PLAIN_PART.fullmatch(part) else '"' + part.replace('"', '""') + '"'


def facts(nodes: list[Node], project: Project, link_to: LinkTo) -> dict[str, Any]:
    """The fields of an Asset. The first node speaks, and the others fill its gaps."""
    node = nodes[0]
    # An installed package's files are not in the repository.
    is_ours = node.package_name == project.root_package and node.original_file_path
    links = [link_to(node.original_file_path.replace("\\", "/")) if is_ours else None]
    if node.url.lower().startswith(("https://", "http://")) and not holds_credential(node.url) and len(node.url) < 8192:
        links.append(Link(name="link", url=node.url))
    return {
        "description": description(each.description for each in nodes),
        "owners": [label(owner) for owner in first_stated(_owners(each, project) for each in nodes) or []],
        "tags": [label(tag) for tag in united(each.all_tags for each in nodes)],
        "links": [link for link in links if link],
        "properties": _properties(node),
        "deprecated": f"To be removed after {node.deprecation_date[:10]}." if node.deprecation_date else None,
    }


def description(texts: Iterable[str]) -> str | None:
    """The first that says something, as long as a manifest could state it."""
    return redact_urls(first_stated(texts) or "").replace("\0", " ").strip()[:65536] or None


def _owners(node: Node, project: Project) -> list[str]:
    meta = node.source_meta | node.all_meta
    group = project.group_owners.get(node.group or str(node.config.get("group")))
    for given in (node.owner, meta.get("owner"), meta.get("owners"), group):
        people = given if isinstance(given, list) else [given]
        if named := united(strings(mapping(one).get("email") or mapping(one).get("name") or one) for one in people):
            return named
    return []


def _properties(node: Node) -> dict[str, JsonValue]:
    own = {
        "dbt.id": node.unique_id,
        "dbt.path": node.original_file_path.replace("\\", "/"),
        "dbt.materialized": node.materialized,
        "dbt.access": node.access,
        "dbt.group": node.group,
        "dbt.latestVersion": node.latest_version,
        "dbt.loader": node.loader,
        "dbt.maturity": node.maturity,
    }
    meta = sorted((node.source_meta | node.all_meta).items())[:_MAX_META]
    found = {f"dbt.meta.{key}": value for key, value in meta if key not in ("owner", "owners") and value is not None}
    found |= {key: value for key, value in own.items() if value}
    return {property_text(key): _harmless(key, value) for key, value in found.items()}


def _harmless(key: str, value: Any) -> JsonValue:
    """`meta` holds whatever other tools are configured with, so now and then a secret."""
    setting = f"{key[-64:]}: 'x'"
    if prose(setting) != setting.strip():
        return "***"
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return property_text(prose(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)) or "")
