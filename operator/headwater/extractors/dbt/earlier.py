"""Fills what a manifest or a catalog file lacks from the last registration, for the nodes that have not changed.

A model's compiled SQL is taken over, and not its mappings, so it is traced again through today's parents.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from headwater.extractors.dbt.manifest import BuiltRelation, Catalog, Manifest, Node
from headwater.extractors.dbt.project import Project
from headwater.extractors.dbt.queries import definition_of, is_uncompiled
from headwater.model.base import abridged, digest
from headwater.model.declaration import Asset, Declaration

_CHECKSUM = "dbt.checksum"
"""Two digests: of what the node's SQL is compiled from, and of its descriptions."""
_COLUMNS = "dbt.columnsFrom"
_CATALOG, _SQL = "a catalog file", "its SQL, with the types of an older catalog file"

_CALLED = re.compile(r"(\w+)\s*\(")
_JINJA = re.compile(r"\{[{%]")
_NO_CODE = ("", "--placeholder--")


class Earlier:
    """What the last registration still tells about each node, by unique id."""

    def __init__(self, project: Project, manifest: Manifest, declaration: Declaration) -> None:
        self._project = project
        self._assets = {asset.uri: asset for asset in declaration.assets}
        self._checksums = _checksums(project, manifest)
        self._unchanged = {node.unique_id for node in project.with_relations if self._is_unchanged(node)}
        self.unverified: set[str] = set()
        """Models whose SQL is taken over, though the last registration has no checksum to show that it still holds."""
        self._sql = dict(self._compiled())
        self._built = dict(self._relations())
        self.outdated = self._built.keys() & self._after_a_change()
        """Models whose columns are taken over for their types alone, as what they read has changed."""

    def completed(self, manifest: Manifest, catalog: Catalog) -> tuple[Manifest, Catalog]:
        nodes = {key: manifest.nodes[key].model_copy(update={"compiled_code": sql}) for key, sql in self._sql.items()}
        built = Catalog(nodes=catalog.nodes | catalog.sources | self._built)
        return manifest.model_copy(update={"nodes": manifest.nodes | nodes}), built

    def columns(self, node: Node) -> list[str]:
        """The columns that an unchanged model had."""
        asset = self._assets.get(self._project.output_uri(node)) if node.unique_id in self._unchanged else None
        return (
            [column.name for column in asset.schema_.columns if "." not in column.name]
            if asset and asset.schema_
            else []
        )

    def marked(self, asset: Asset) -> Asset:
        """The asset with the properties that the next registration will need."""
        key, project = str(asset.properties.get("dbt.id")), self._project
        marks = {_CHECKSUM: self._checksums[key]} if key in self._checksums and key not in self.unverified else {}
        nodes = project.by_relation.get(asset.uri, [])
        if project.built(*nodes) or (nodes and key in self._built):
            marks[_COLUMNS] = _SQL if key in self.outdated else _CATALOG
        return asset.model_copy(update={"properties": asset.properties | marks})

    def notes(self) -> Iterator[str]:
        taken = {
            "Not compiled, so traced from the SQL that was last registered": self._sql.keys(),
            "In no catalog file, so described as last registered": self._built.keys(),
        }
        for what, keys in taken.items():
            if names := sorted(self._project.nodes[key].name for key in keys):
                yield f"{what}: {abridged(names)}."

    def _stored(self, node: Node) -> Asset | None:
        """The pipeline, if the node has one."""
        has_sql = node.resource_type not in ("source", "seed")
        return self._assets.get(self._project.own_uri(node) if has_sql else self._project.output_uri(node))

    def _digests(self, node: Node) -> tuple[list[str], list[str]]:
        """The two digests before and now. Either list is empty where they are not known."""
        stored = self._stored(node)
        checksums = str(stored.properties.get(_CHECKSUM, "")) if stored else "", self._checksums.get(node.unique_id, "")
        before, now = (checksum.split("-") if checksum else [] for checksum in checksums)
        return before, now

    def _is_unchanged(self, node: Node) -> bool:
        stored, (before, now) = self._stored(node), self._digests(node)
        if stored is None or node.resource_type == "source":
            return stored is not None
        if node.compiled_code and _is_compiled(stored, node):  # This also sees a changed var().
            return stored.definition == definition_of(node)
        return before[:1] == now[:1] if before else node.resource_type == "seed"

    def _compiled(self) -> Iterator[tuple[str, str]]:
        for node in self._project.builders:
            stored = self._stored(node)
            if node.compiled_code or not (stored and stored.definition and _is_compiled(stored, node)):
                continue
            if node.unique_id in self._unchanged:
                yield node.unique_id, stored.definition
            elif _CHECKSUM not in stored.properties and is_uncompiled(node, self._project):
                self.unverified.add(node.unique_id)
                yield node.unique_id, stored.definition

    def _relations(self) -> Iterator[tuple[str, BuiltRelation]]:
        for uri, nodes in self._project.by_relation.items():
            node, stored = nodes[0], self._assets.get(uri)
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
        found += (
            str(one.properties["dbt.id"]) for one in self._assets.values() if one.properties.get(_COLUMNS) == _SQL
        )
        for key in found:
            found += children.pop(key, ())
        return set(found)


def _is_compiled(pipeline: Asset, node: Node) -> bool:
    """A model that was registered uncompiled has its template as its definition."""
    sql = pipeline.definition or ""
    if node.language != "sql" or sql in _NO_CODE:
        return False
    return not _JINJA.search(re.sub(r"'[^']*'", "", sql))


def _was_built(relation: Asset, node: Node) -> bool:
    """Whether its columns came from a catalog file. Without a mark, a type that nobody documented shows that."""
    if _COLUMNS in relation.properties or _CHECKSUM in relation.properties:
        return _COLUMNS in relation.properties
    columns = relation.schema_.columns if relation.schema_ else []
    documented = {column.name.lower() for column in node.columns.values() if column.data_type}
    return all(column.type for column in columns) and any(one.name.lower() not in documented for one in columns)


def _checksums(project: Project, manifest: Manifest) -> dict[str, str]:
    """Macros are found by name, since a parsed manifest lists other `depends_on.macros` than a compiled one."""
    macros = defaultdict(list)
    for _, macro in sorted(manifest.macros.items()):
        if macro.package_name not in ("dbt", f"dbt_{manifest.metadata.adapter_type}"):
            macros[macro.name.rpartition("__")[2]].append(macro.macro_sql)  # An adapter's version is NAME__macro.

    @cache
    def calls_in(code: str) -> set[str]:
        return macros.keys() & {name.rpartition("__")[2] for name in _CALLED.findall(code)}

    @cache
    def of_macro(name: str) -> str:
        names = [name]
        for caller in names:
            names += sorted(set().union(*map(calls_in, macros[caller])) - set(names))
        return digest(code for one in names for code in macros[one])

    def of_file(node: Node) -> list[str]:
        code = node.raw_code.replace("\r\n", "\n").strip()
        text = str(node.checksum.get("checksum", "")) if code in _NO_CODE else code
        return [text, *map(of_macro, sorted(calls_in(code)))]

    checksums = {}
    for node in project.with_relations:
        if (own := of_file(node))[0] or node.resource_type == "source":
            parents = project.parents(node, past_ephemeral=True)
            own += map(project.output_uri, [node, *parents])
            own += (part for parent in parents if parent.is_ephemeral for part in of_file(parent))
            texts = [
                node.description,
                *(one.name + one.description for one in node.columns.values() if one.description),
            ]
            checksums[node.unique_id] = f"{digest(own)[:16]}-{digest(texts)[:8]}"
    return checksums
