"""Turns a project's nodes into assets and edges, with their descriptions, owners, tags and properties."""

import json
import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from pydantic import JsonValue

from headwater.extractors.dbt import decodable
from headwater.extractors.dbt.grants import configured_grants, united
from headwater.extractors.dbt.lineage import Lineage
from headwater.extractors.dbt.manifest import Node, as_dict, as_strings
from headwater.extractors.dbt.project import Project, first_description
from headwater.extractors.dbt.queries import definition_of, query_of
from headwater.extractors.dbt.schema import Constraints, describe_columns, tests_by_node
from headwater.extractors.sdk.text import safe_name, safe_property, safe_text
from headwater.model.base import first_set, ordered_union
from headwater.model.declaration import DBT_SOURCE, FULLY_TRACED, Asset, AssetType, Edge, Link
from headwater.model.grants import Grant
from headwater.model.merge.schemas import TESTED_FACTS
from headwater.model.redaction import holds_credential
from headwater.model.redaction.records import redact_json
from headwater.model.schema import Schema

_EXPOSURES: dict[str, AssetType] = {"dashboard": "Dashboard", "ml": "MlModel"}
_SUB_TYPES = {
    "view": "View",
    "materialized_view": "MaterializedView",
    "dynamic_table": "DynamicTable",
    **dict.fromkeys(("table", "base_table", "incremental", "snapshot", "seed"), "Table"),
}

LinkTo = Callable[[str], Link | None]
"""Makes a link from a file's path in the project."""

# Together they stay under what a DataAsset may have.
_MAX_META = 256
_MAX_COLUMN_META = 700


class AssetBuilder:
    def __init__(self, project: Project, lineage: Lineage, link_to: LinkTo) -> None:
        self._project, self._lineage, self._link_to = project, lineage, link_to
        self._tests = tests_by_node(project)
        self._is_decodable = project.warehouse.is_decodable
        # A seed is a file, with nothing before it. On Decodable a connection sends it.
        self._pipelines = [node for node in project.builders if node.resource_type != "seed" or self._is_decodable]
        self.unknown_columns: list[str] = []
        """Documented columns that do not exist."""

    def assets(self) -> Iterator[Asset]:
        project = self._project
        for node in self._pipelines:
            yield self._pipeline(node)
        for uri, nodes in project.by_relation.items():
            if ours := [node for node in nodes if not project.is_foreign(node)]:
                yield self._relation(uri, ours)
        for node in project.of_type("exposure"):
            yield Asset(
                uri=project.own_uri(node),
                type=_EXPOSURES.get(node.type, "Generic"),
                sub_type="dbt exposure" + (f" ({safe_name(node.type)})" if node.type else ""),
                display_name=safe_name(node.label or node.name),
                **self._fields([node]),
            )

    def edges(self) -> Iterator[Edge]:
        """Beside the path through each pipeline, a direct edge holds the column mappings for that path."""
        project = self._project
        for node in self._pipelines:
            pipeline, output = project.own_uri(node), project.output_uri(node)
            traced = self._lineage.of.get(node.unique_id)
            direct = traced.edges if traced else []
            yield from direct
            inputs = [project.own_uri(parent) for parent in project.parents(node) if parent.is_ephemeral]
            if not node.is_ephemeral:
                inputs += [edge.from_ for edge in direct if edge.from_ != output]
                yield Edge(from_=pipeline, to=output)
            yield from (Edge(from_=uri, to=pipeline) for uri in inputs)
        yield from self._lineage.hook_edges
        for node in project.of_type("exposure"):
            inputs = sorted({project.output_uri(parent) for parent in project.parents(node)})
            yield from (Edge(from_=uri, to=project.own_uri(node)) for uri in inputs)

    def _pipeline(self, node: Node) -> Asset:
        sub_type = f"dbt {node.resource_type}"
        if is_deployed := self._is_decodable and not node.is_ephemeral:
            sub_type = "Decodable connection" if node.resource_type == "seed" else "Decodable pipeline"
        traced = self._lineage.of.get(node.unique_id)
        return Asset(
            uri=self._project.own_uri(node),
            type="Pipeline",
            sub_type=sub_type,
            display_name=safe_name(node.alias) if is_deployed else None,
            definition=definition_of(node),
            schema_=self._schema([node], traced.columns, False) if traced and node.is_ephemeral else None,
            **self._fields([node], has_gaps=node.is_ephemeral),  # Its table has them.
        )

    def _relation(self, uri: str, nodes: list[Node]) -> Asset:
        table, fields = self._lineage.table(uri), self._fields(nodes)
        built = self._project.built(*nodes)
        if is_source := nodes[0].resource_type == "source":
            fields["properties"][DBT_SOURCE] = True
        if built and not fields["description"]:
            fields["description"] = safe_text(built.metadata.comment)
        kind = built.metadata.type.lower().replace(" ", "_") if built else ""
        return Asset(
            uri=uri,
            type="Dataset",
            sub_type="Stream" if self._is_decodable else _SUB_TYPES.get(nodes[0].materialized) or _SUB_TYPES.get(kind),
            # A source is somebody else's table, and what its owner registers knows better which columns it has.
            schema_=self._schema(nodes, [*(table.columns or ())], not table.has_more and not is_source),
            grants=None if is_source else self._grants(uri, nodes[0]),
            **fields,
        )

    def _grants(self, uri: str, node: Node) -> list[Grant] | None:
        configured, _ = configured_grants(node, self._project.warehouse)
        grants = united([*configured, *self._lineage.hooks.grants[uri]])
        return grants if grants or node.config.get("grants") else None

    def _fields(self, nodes: list[Node], *, has_gaps: bool = True) -> dict[str, Any]:
        """The fields that every kind of asset has. The first node wins, and the others fill its gaps."""
        project, node = self._project, nodes[0]
        # An installed package's files are not in the repository.
        is_ours = node.package_name == project.root_package and node.original_file_path
        links = [self._link_to(node.original_file_path.replace("\\", "/")) if is_ours else None]
        is_web_page = node.url.lower().startswith(("https://", "http://"))
        if is_web_page and not holds_credential(node.url) and len(node.url) < 8192:
            links.append(Link(name="link", url=node.url))
        properties = _properties(node)
        if traced := self._lineage.of.get(node.unique_id):
            properties[FULLY_TRACED] = not traced.gap
            properties |= {"dbt.untraced": safe_property(traced.gap)} if traced.gap else {}
        gaps = [*self._lineage.gaps(node), *configured_grants(node, project.warehouse)[1]] if has_gaps else []
        return {
            "description": first_description(member.description for member in nodes),
            "owners": [safe_name(owner) for owner in first_set(_owners(member, project) for member in nodes) or []],
            "tags": [safe_name(tag) for tag in ordered_union(member.all_tags for member in nodes)],
            "gaps": [safe_property(gap) for gap in gaps],
            "links": [link for link in links if link],
            "properties": properties,
            "deprecated": f"To be removed after {node.deprecation_date[:10]}." if node.deprecation_date else None,
        }

    def _schema(self, nodes: list[Node], names: list[str], complete: bool) -> Schema | None:
        project, node = self._project, nodes[0]
        columns, unknown = describe_columns(names, nodes, project.built(*nodes), project.warehouse)
        self.unknown_columns += (f"{node.name}.{name}" for name in unknown)
        if self._is_decodable:
            columns = decodable.with_fields(columns, node)
            if (traced := self._lineage.of.get(node.unique_id)) and len(traced.untraced) < len(traced.columns):
                columns = decodable.with_cast_types(columns, query_of(node, project))
        constraints = Constraints(columns, project)
        for member in nodes:
            constraints.add_contract(member)
            for test in self._tests.get(member.unique_id, []):
                constraints.add_test(test)
        if self._is_decodable:
            constraints.add_primary_key(decodable.primary_key(node))
            for watermark in decodable.watermarks(node):
                constraints.add_check(None, watermark)
        schema = constraints.schema(node, complete=complete)
        return schema.model_copy(update={"facts": TESTED_FACTS}) if schema != Schema() else None


def _owners(node: Node, project: Project) -> list[str]:
    meta = node.source_meta | node.all_meta
    group = project.group_owners.get(node.group or str(node.config.get("group")))
    for given in (node.owner, meta.get("owner"), meta.get("owners"), group):
        people = given if isinstance(given, list) else [given]
        names = (as_dict(person).get("email") or as_dict(person).get("name") or person for person in people)
        if named := ordered_union(map(as_strings, names)):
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
    of_columns = (
        (f"dbt.columns.{column.name}.meta.{key}", value)
        for column in node.columns.values()
        for key, value in sorted(column.all_meta.items())
        if value is not None
    )
    found |= islice(of_columns, _MAX_COLUMN_META)
    found |= {key: value for key, value in own.items() if value}
    return {safe_property(key): _property(key, value) for key, value in found.items()}


def _property(key: str, value: Any) -> JsonValue:
    """A number, or else text. It is masked first, while its keys can still be told from its values."""
    value = redact_json(value, key)
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return safe_property((value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).strip())
