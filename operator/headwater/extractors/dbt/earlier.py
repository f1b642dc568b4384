"""Fills what a manifest or a catalog file lacks from the last registration, for the nodes that have not changed.

A model's compiled SQL is taken over, and not its mappings, so it is traced again through today's parents.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from headwater.extractors.dbt.code import NO_CODE, Code
from headwater.extractors.dbt.incremental import incremental_sql
from headwater.extractors.dbt.manifest import BuiltRelation, Catalog, Manifest, Node
from headwater.extractors.dbt.placement import placements
from headwater.extractors.dbt.project import Project
from headwater.extractors.dbt.queries import definition_of, from_template, is_same_sql, is_uncompiled
from headwater.extractors.sdk.plan import Remark
from headwater.extractors.sql.inputs import UntraceableError
from headwater.model.base import abridged
from headwater.model.compatibility.tables.grants import DBT_PLACEMENT
from headwater.model.declaration import Asset, Declaration

_CHECKSUM = "dbt.checksum"
"""Two digests: of what the node's SQL is compiled from, and of its descriptions."""
_COLUMNS = "dbt.columnsFrom"
_CATALOG, _SQL = "a catalog file", "its SQL, with the types of an older catalog file"

_JINJA = re.compile(r"\{[{%]")


class Earlier:
    """What the last registration still tells about each node, by unique id."""

    def __init__(self, project: Project, manifest: Manifest, declaration: Declaration) -> None:
        self._project, self.declaration = project, declaration
        self._code = Code(project, manifest)
        self._placements = placements(project, manifest)
        self.assets = {asset.uri: asset for asset in declaration.assets}
        self._untraced: dict[str, set[str]] = defaultdict(set)
        for edge in declaration.edges:
            self._untraced[edge.to].update(edge.untraced_columns)
        self._checksums = self._code.checksums()
        self._unchanged = {node.unique_id for node in project.with_relations if self._is_unchanged(node)}
        self.unverified: set[str] = set()
        """Models whose SQL is taken over, though the last registration has no checksum to show that it still holds."""
        self._sql = dict(self._compiled())
        self._built = dict(self._relations())
        self.affected = self._after_a_change()
        self.outdated = self._built.keys() & self.affected
        """Models whose columns are taken over for their types alone, as what they read has changed."""

    def completed(self, manifest: Manifest, catalog: Catalog) -> tuple[Manifest, Catalog]:
        nodes = {key: manifest.nodes[key].model_copy(update={"compiled_code": sql}) for key, sql in self._sql.items()}
        built = Catalog(nodes=catalog.nodes | catalog.sources | self._built)
        return manifest.model_copy(update={"nodes": manifest.nodes | nodes}), built

    def columns(self, node: Node) -> list[str]:
        """The columns that an unchanged model had."""
        asset = self.assets.get(self._project.output_uri(node)) if node.unique_id in self._unchanged else None
        return (
            [column.name for column in asset.schema_.columns if "." not in column.name]
            if asset and asset.schema_
            else []
        )

    def untraced(self, node: Node) -> set[str]:
        """The registered columns that were not known to come from the model's SQL."""
        return self._untraced[self._project.output_uri(node)]

    def sql(self, node: Node) -> str | None:
        """The model's registered SQL, if it is more than a template that only dbt could read."""
        stored = self._stored(node)
        if not (stored and stored.definition):
            return None
        if not _is_compiled(stored, node):
            with contextlib.suppress(UntraceableError):
                return from_template(node.model_copy(update={"raw_code": stored.definition}), self._project)
            return None
        if (
            self._has_same_code(node) or DBT_PLACEMENT not in stored.properties
        ):  # It may be as compiled for a first run.
            return incremental_sql(stored.definition, node, self._project) or stored.definition
        return stored.definition

    def is_edited(self, node: Node) -> bool:
        """Whether it is new, or its SQL differs by more than when and for which target it was compiled."""
        if node.unique_id in self._unchanged or node.unique_id in self.unverified:
            return False
        return not (self._has_same_code(node) and self._code.varies_only_by_run(node))

    def is_in_catalog_file(self, node: Node) -> bool:
        return bool(self._project.built(node))

    def has_warehouse_types(self, node: Node) -> bool:
        """Whether the registered types are from a catalog file, if only an older one."""
        stored = self.assets.get(self._project.output_uri(node))
        return bool(stored and _was_built(stored, node))

    def was_in_catalog_file(self, node: Node) -> bool:
        stored = self.assets.get(self._project.output_uri(node))
        return bool(stored and _was_built(stored, node) and stored.properties.get(_COLUMNS) != _SQL)

    def marked(self, asset: Asset) -> Asset:
        """The asset with the properties that the next registration will need."""
        key, project = str(asset.properties.get("dbt.id")), self._project
        marks = {_CHECKSUM: self._checksums[key]} if key in self._checksums and key not in self.unverified else {}
        marks |= {DBT_PLACEMENT: self._placements[key]} if key in self._placements else {}
        nodes = project.by_relation.get(asset.uri, [])
        if project.built(*nodes) or (nodes and key in self._built):
            marks[_COLUMNS] = _SQL if key in self.outdated else _CATALOG
        elif nodes and nodes[0].compiled_code and nodes[0].language == "sql" and self.has_warehouse_types(nodes[0]):
            marks[_COLUMNS] = _SQL
        return asset.model_copy(update={"properties": asset.properties | marks})

    def uncompiled_notes(self) -> list[str]:
        """CI often compiles only what has changed. Where the code is the same and has no variable, so is the SQL."""
        nodes, what = self._project.nodes, "Not compiled, so traced from the SQL that was last registered"
        keys = {key for key in self._sql if not nodes[key].compiled_code}
        doubtful = {key for key in keys if key in self.unverified or self._code.has_variables(nodes[key])}
        return [*self._notes(what, doubtful), *map(Remark, self._notes(what, keys - doubtful))]

    def unbuilt_notes(self) -> list[str]:
        return self._notes("In no catalog file, so described as last registered", self._built)

    def _notes(self, what: str, keys: Iterable[str]) -> list[str]:
        names = sorted(self._project.nodes[key].name for key in keys)
        return [f"{what}: {abridged(names)}."] if names else []

    def _stored(self, node: Node) -> Asset | None:
        """The pipeline, if the node has one."""
        has_sql = node.resource_type not in ("source", "seed")
        return self.assets.get(self._project.own_uri(node) if has_sql else self._project.output_uri(node))

    def _digests(self, node: Node) -> tuple[list[str], list[str]]:
        """The two digests before and now. Either list is empty where they are not known."""
        stored = self._stored(node)
        checksums = str(stored.properties.get(_CHECKSUM, "")) if stored else "", self._checksums.get(node.unique_id, "")
        before, now = (checksum.split("-") if checksum else [] for checksum in checksums)
        return before, now

    def _has_same_code(self, node: Node) -> bool:
        before, now = self._digests(node)
        return bool(before) and before[:1] == now[:1]

    def _is_unchanged(self, node: Node) -> bool:
        stored, (before, now) = self._stored(node), self._digests(node)
        if stored is None or node.resource_type == "source":
            return stored is not None
        if node.compiled_code and _is_compiled(stored, node):  # This also sees a changed var().
            if stored.definition == (sql := definition_of(node)):
                return True
            if not self._has_same_code(node):
                return is_same_sql(stored.definition, sql, self._project)
            registered = incremental_sql(stored.definition or "", node, self._project)
            is_first_run = {registered is None, incremental_sql(node.compiled_code, node, self._project) is None}
            return len(is_first_run) > 1 or is_same_sql(registered or stored.definition, sql, self._project)
        return (
            before[:1] == now[:1]
            if before
            else node.resource_type == "seed" or stored.definition == definition_of(node)
        )

    def _compiled(self) -> Iterator[tuple[str, str]]:
        for node in self._project.builders:
            stored = self._stored(node)
            if not (stored and stored.definition and _is_compiled(stored, node)):
                continue
            if node.compiled_code and incremental_sql(node.compiled_code, node, self._project) is not None:
                continue
            if node.unique_id in self._unchanged:
                yield node.unique_id, stored.definition
            elif _CHECKSUM not in stored.properties and is_uncompiled(node, self._project):
                self.unverified.add(node.unique_id)
                yield node.unique_id, stored.definition

    def _relations(self) -> Iterator[tuple[str, BuiltRelation]]:
        for uri, nodes in self._project.by_relation.items():
            node, stored = nodes[0], self.assets.get(uri)
            is_known = node.unique_id in self._unchanged or node.unique_id in self.unverified
            if stored and stored.schema_ and is_known and _was_built(stored, node) and not self._project.built(*nodes):
                # A description may be the warehouse's comment, unless it was just taken out of the documentation.
                before, now = self._digests(node)
                has_comments = before[1:] in ([], now[1:])
                columns = {
                    one.name: {
                        "name": one.name,
                        "type": one.type,
                        "index": at,
                        "comment": (has_comments and one.description) or "",
                    }
                    for at, one in enumerate(stored.schema_.columns)
                }
                kind = re.sub(r"\B(?=[A-Z])", " ", stored.sub_type or "")
                metadata = {"type": kind, "comment": stored.description if has_comments else None}
                yield node.unique_id, BuiltRelation.model_validate({"metadata": metadata, "columns": columns})

    def _after_a_change(self) -> set[str]:
        """The nodes that have changed, or had no columns of the warehouse's, and all that they lead to."""
        project, children = self._project, defaultdict(list)
        for node in project.builders:
            for parent in project.parents(node):
                children[parent.unique_id].append(node.unique_id)
        found = [node.unique_id for node in project.builders if node.unique_id not in self._unchanged]
        found += (str(one.properties["dbt.id"]) for one in self.assets.values() if one.properties.get(_COLUMNS) == _SQL)
        for key in found:
            found += children.pop(key, ())
        return set(found)


def _is_compiled(pipeline: Asset, node: Node) -> bool:
    """A model that was registered uncompiled has its template as its definition."""
    sql = pipeline.definition or ""
    if node.language != "sql" or sql in NO_CODE:
        return False
    return not _JINJA.search(re.sub(r"'[^']*'", "", sql))


def _was_built(relation: Asset, node: Node) -> bool:
    """Whether its columns came from a catalog file. Without a mark, a type that nobody documented shows that."""
    if _COLUMNS in relation.properties or _CHECKSUM in relation.properties:
        return _COLUMNS in relation.properties
    columns = relation.schema_.columns if relation.schema_ else []
    documented = {column.name.lower() for column in node.columns.values() if column.data_type}
    return all(column.type for column in columns) and any(one.name.lower() not in documented for one in columns)
