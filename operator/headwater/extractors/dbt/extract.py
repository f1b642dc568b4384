"""The assets and edges of a project.

From dbt's files to a declaration.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from headwater.extractors.dbt import decodable
from headwater.extractors.dbt.decodable import built_seeds
from headwater.extractors.dbt.lineage import Lineage, statement
from headwater.extractors.dbt.manifest import Catalog, Manifest, Node, read_artifact
from headwater.extractors.dbt.project import LinkTo, Project, facts, project_name
from headwater.extractors.dbt.schema import Constraints, described, tests_by_node
from headwater.extractors.dbt.spec import DbtOptions
from headwater.extractors.dbt.warehouse import Warehouse
from headwater.extractors.openlineage.events import label, property_text, prose
from headwater.extractors.sdk.files import file_error
from headwater.extractors.sdk.git import find_repository
from headwater.extractors.sdk.plan import Extraction, Plan
from headwater.model.base import counted, few
from headwater.model.declaration import DBT_SOURCE, FULLY_TRACED, Asset, AssetType, Declaration, Edge
from headwater.model.errors import HeadwaterError, InvalidInputError, UsageError
from headwater.model.merge.schemas import TESTED
from headwater.model.schema import Schema

_EXPOSURES: dict[str, AssetType] = {"dashboard": "Dashboard", "ml": "MlModel"}
_SUB_TYPES = {"view": "View", "materialized_view": "MaterializedView", "dynamic_table": "DynamicTable"}

_MAX_GAPS = 20


_SUB_TYPES |= dict.fromkeys(("table", "base_table", "incremental", "snapshot", "seed"), "Table")


def prepare(options: DbtOptions) -> Plan:
    if options.project_dir and not options.project_dir.is_dir():
        raise UsageError(f"--project-dir: {options.project_dir} is not a folder.")
    project = read_project(options)
    name = f"{project.name}.{options.target}"
    return Plan(name, lambda context: extract(project, options, next_build=context.mode == "check"))


class Assets:
    def __init__(self, project: Project, lineage: Lineage, link_to: LinkTo) -> None:
        self._project, self._lineage, self._link_to = project, lineage, link_to
        self._tests = tests_by_node(project)
        self._is_decodable = project.warehouse.is_decodable
        # A seed is a file, with nothing before it. On Decodable a connection sends it.
        self._pipelines = [node for node in project.builders if node.resource_type != "seed" or self._is_decodable]
        self.undocumentable: list[str] = []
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
                sub_type="dbt exposure" + (f" ({label(node.type)})" if node.type else ""),
                display_name=label(node.label or node.name),
                **facts([node], project, self._link_to),
            )

    def edges(self) -> Iterator[Edge]:
        """Beside the way through each pipeline, a direct edge holds the column mappings and answers for that way."""
        project = self._project
        for node in self._pipelines:
            pipeline, output = project.own_uri(node), project.output_uri(node)
            traced = self._lineage.of.get(node.unique_id)
            direct = traced.edges if traced else []
            yield from direct
            inputs = [project.own_uri(parent) for parent in project.parents(node) if parent.is_ephemeral]
            if not node.is_ephemeral:
                inputs += [edge.from_ for edge in direct]
                yield Edge(from_=pipeline, to=output)
            yield from (Edge(from_=uri, to=pipeline) for uri in inputs)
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
            display_name=label(node.alias) if is_deployed else None,
            definition=prose(node.compiled_code or node.raw_code, 256 * 1024),
            schema_=self._schema([node], traced.columns, False) if traced and node.is_ephemeral else None,
            **self._facts([node]),
        )

    def _relation(self, uri: str, nodes: list[Node]) -> Asset:
        table, fields = self._lineage.table(uri), self._facts(nodes)
        built = next(filter(None, map(self._project.built, nodes)), None)
        if is_source := nodes[0].resource_type == "source":
            fields["properties"][DBT_SOURCE] = True
        if built and not fields["description"]:
            fields["description"] = prose(built.metadata.comment)
        kind = built.metadata.type.lower().replace(" ", "_") if built else ""
        return Asset(
            uri=uri,
            type="Dataset",
            sub_type="Stream" if self._is_decodable else _SUB_TYPES.get(nodes[0].materialized) or _SUB_TYPES.get(kind),
            # A source is somebody else's table, and what its owner registers knows better which columns it has.
            schema_=self._schema(nodes, [*(table.columns or ())], not table.has_more and not is_source),
            **fields,
        )

    def _facts(self, nodes: list[Node]) -> dict[str, Any]:
        fields = facts(nodes, self._project, self._link_to)
        if traced := self._lineage.of.get(nodes[0].unique_id):
            fields["properties"][FULLY_TRACED] = not traced.gap
            fields["properties"] |= {"dbt.untraced": property_text(traced.gap)} if traced.gap else {}
        return fields

    def _schema(self, nodes: list[Node], names: list[str], complete: bool) -> Schema | None:
        project, node = self._project, nodes[0]
        built = next(filter(None, map(project.built, nodes)), None)
        columns, unknown = described(names, nodes, built, project.warehouse)
        self.undocumentable += (f"{node.name}.{name}" for name in unknown)
        if self._is_decodable:
            columns = decodable.with_fields(columns, node)
            if (traced := self._lineage.of.get(node.unique_id)) and len(traced.untraced) < len(traced.columns):
                columns = decodable.with_cast_types(columns, statement(node, project))
        constraints = Constraints(columns, project)
        for each in nodes:
            constraints.add_contract(each)
            for test in self._tests.get(each.unique_id, []):
                constraints.add_test(test)
        if self._is_decodable:
            constraints.add_primary_key(decodable.primary_key(node))
            for watermark in decodable.watermarks(node):
                constraints.add_check(watermark)
        schema = constraints.schema(node, complete=complete)
        return schema.model_copy(update={"facts": TESTED}) if schema != Schema() else None


def _project_folder(options: DbtOptions) -> Path | None:
    """dbt writes its files to a folder in the project. A project that lies elsewhere needs `project_dir`."""
    above = (options.manifest.resolve().parent.parent, Path.cwd())
    return options.project_dir or next((folder for folder in above if (folder / "dbt_project.yml").exists()), None)


def read_project(options: DbtOptions) -> Project:
    manifest = read_artifact(options.manifest, Manifest)
    catalog = read_artifact(options.catalog_file, Catalog) if options.catalog_file else Catalog()
    if not (name := options.project or project_name(manifest)):
        raise UsageError("The manifest does not say what the project is called; give --project NAME.")
    warehouse = Warehouse(options.warehouse, manifest)
    if options.materialize_tests and not warehouse.is_decodable:
        raise UsageError("--materialize-tests is only for projects on Decodable.")
    if warehouse.is_decodable and (folder := _project_folder(options)) and not options.catalog_file:
        catalog = Catalog(nodes=built_seeds(manifest, folder))
    project = Project(manifest, catalog, name, options.target, warehouse, options.materialize_tests)
    built = catalog.nodes | catalog.sources
    if options.catalog_file and built and project.nodes.keys().isdisjoint(built):
        raise file_error(options.catalog_file, "it has nothing in common with the manifest; give the same project's")
    server = warehouse.server
    if server.engine and server.name and not any(uri.startswith(f"{server}.") for uri in project.by_relation):
        raise UsageError(
            f"The project has nothing in {server.name}; as --warehouse, give only the scheme and the host."
        )
    return project


def extract(project: Project, options: DbtOptions, *, next_build: bool = False) -> Extraction:
    """With `next_build`, a column of the catalog file that a model's SQL no longer gives counts as gone."""
    link_to, notes = (lambda _: None, []) if next_build else _linker(options)
    lineage = Lineage(project, next_build=next_build)
    found = Assets(project, lineage, link_to)
    try:
        declaration = Declaration(assets=list(found.assets()), edges=list(found.edges()))
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InvalidInputError(f"{options.manifest}: {cause}") from None
    keeping = sorted(node.name for node in project.builders if node.materialized in ("snapshot", "incremental"))
    if next_build and keeping and not options.catalog_file:
        notes.append(
            f"{few(keeping)} may keep columns that the SQL no longer gives. "
            "Without --catalog-file, those count as dropped."
        )
    if found.undocumentable:
        notes.append(f"Documented, but not columns of their relations: {few(found.undocumentable, 10)}.")
    if project.warehouse.is_decodable:
        notes += _left_out_on_decodable(project)
    return Extraction(declaration, [*_gaps(project, lineage), *notes, _summary(project, lineage, options)])


def _linker(options: DbtOptions) -> tuple[LinkTo, list[str]]:
    folder = _project_folder(options)
    try:
        if not folder and not options.repository:
            raise UsageError("Found no dbt_project.yml; give --project-dir or --repository.")
        repository = find_repository([(folder or Path.cwd()) / "dbt_project.yml"], options.repository)
    except HeadwaterError as error:
        if options.repository:
            raise
        return lambda _: None, [f"There are no links to the models' files. {error}"]
    root = (folder or repository.root).resolve()
    return lambda path: None if path.startswith("/") or ".." in path.split("/") else repository.link(root / path), []


def _gaps(project: Project, lineage: Lineage) -> Iterator[str]:
    by_gap = defaultdict(list)
    for key, traced in sorted(lineage.of.items()):
        name = project.nodes[key].name
        if traced.gap:
            by_gap[traced.gap].append(name)
        if traced.not_stored and project.built(project.nodes[key]):
            by_gap[f"its SQL gives {few(traced.not_stored)}, which the catalog file lacks"].append(name)
    for gap, names in list(by_gap.items())[:_MAX_GAPS]:
        yield f"{few(names)}: {gap}."
    if len(by_gap) > _MAX_GAPS:
        yield f"And {len(by_gap) - _MAX_GAPS} more such notes. `show` gives each model's as dbt.untraced."


def _left_out_on_decodable(project: Project) -> Iterator[str]:
    paired = {node.unique_id for node in project.builders}
    if tests := [test for test in project.of_type("test") if test.unique_id not in paired]:
        yield (
            f"No pipeline or stream is registered for {counted(len(tests), 'test')}. If the profile has"
            " materialize_tests: true, which a manifest does not show, give --materialize-tests."
        )
    if seeds := [seed.name for seed in project.of_type("seed") if not project.built(seed)]:
        yield f"{few(seeds)}: the seed's file was not found, so not all of its fields are known; give --project-dir."


def _summary(project: Project, lineage: Lineage, options: DbtOptions) -> str:
    kinds = [node.resource_type for node in (*project.with_relations, *project.of_type("exposure"))]
    read = [counted(kinds.count(kind), kind) for kind in sorted(set(kinds))]
    total = sum(len(traced.columns) for traced in lineage.of.values())
    traced = total - sum(len(traced.untraced) for traced in lineage.of.values())
    share = f" ({traced * 1000 // total / 10:g}%)" if total else ""
    unknown = sum(not traced.complete for traced in lineage.of.values())
    remedy = "the catalog file lacks them" if options.catalog_file else "--catalog-file gives them"
    remedy = "" if project.warehouse.is_decodable else f"; {remedy}"
    more = f" Not all columns are known of {counted(unknown, 'model')}{remedy}." if unknown else ""
    return f"Read {', '.join(read) or 'no models'}. Traced {traced} of {counted(total, 'column')}{share}.{more}"
