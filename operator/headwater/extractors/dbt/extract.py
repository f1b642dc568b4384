"""The dbt extractor: reads a project's manifest and catalog files, and reports what it could not trace."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from headwater.extractors.dbt import decodable, placement
from headwater.extractors.dbt.assets import AssetBuilder, LinkTo
from headwater.extractors.dbt.changes import Changes
from headwater.extractors.dbt.earlier import Earlier
from headwater.extractors.dbt.hooks.effects import Hooks
from headwater.extractors.dbt.incremental import with_incremental_sql
from headwater.extractors.dbt.lineage import Lineage
from headwater.extractors.dbt.manifest import Catalog, Manifest, read_artifact
from headwater.extractors.dbt.project import Project, project_name
from headwater.extractors.dbt.references import References
from headwater.extractors.dbt.seeds import with_changed_seeds
from headwater.extractors.dbt.spec import DbtOptions
from headwater.extractors.dbt.warehouse import Warehouse
from headwater.extractors.sdk.files import file_error
from headwater.extractors.sdk.git import find_repository
from headwater.extractors.sdk.inputs import Inputs
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.model.base import abridged, counted
from headwater.model.declaration import Declaration
from headwater.model.errors import HeadwaterError, InvalidInputError, UsageError

_MAX_GAPS = 20


def prepare(options: DbtOptions) -> Plan:
    if options.project_dir and not options.project_dir.is_dir():
        raise UsageError(f"--project-dir: {options.project_dir} is not a folder.")
    manifest, catalog, given = _read_project(options)

    def project_of(manifest: Manifest, catalog: Catalog) -> Project:
        return Project(manifest, catalog, given.name, options.target, given.warehouse, options.materialize_tests)

    def run(context: Context) -> Extraction:
        registered, placed, notes = context.earlier(), manifest, list[str]()
        if context.mode == "check" and not options.schema_map:
            placed, notes = placement.matched(manifest, given, registered)
        project = project_of(placed, catalog)
        placed = with_incremental_sql(placed, project)
        earlier = Earlier(project_of(placed, catalog), placed, registered)
        placed, built = earlier.completed(placed, catalog)
        if context.mode == "check" and (folder := _project_folder(options)):
            built = with_changed_seeds(built, project, earlier, folder)
        project = project_of(placed, built)
        found = _extract(project, Hooks(project, placed), earlier, options, context)
        return replace(found, notes=[*notes, *found.notes])

    folder = _project_folder(options) or options.manifest.parent
    return Plan(f"{given.name}.{options.target}", run, inputs=Inputs([folder.resolve()], is_exclusive=True))


def _read_project(options: DbtOptions) -> tuple[Manifest, Catalog, Project]:
    manifest = read_artifact(options.manifest, Manifest)
    catalog = read_artifact(options.catalog_file, Catalog) if options.catalog_file else Catalog()
    if not (name := options.project or project_name(manifest)):
        raise UsageError("The manifest does not say what the project is called; give --project NAME.")
    warehouse = Warehouse(options.warehouse, manifest)
    if options.materialize_tests and not warehouse.is_decodable:
        raise UsageError("--materialize-tests is only for projects on Decodable.")
    if warehouse.is_decodable and (folder := _project_folder(options)) and not options.catalog_file:
        catalog = Catalog(nodes=decodable.built_seeds(manifest, folder))
    project = Project(manifest, catalog, name, options.target, warehouse, options.materialize_tests)
    if options.schema_map:
        manifest = placement.mapped(manifest, project, options.schema_map)
        project = Project(manifest, catalog, name, options.target, warehouse, options.materialize_tests)
    built = catalog.nodes | catalog.sources
    if options.catalog_file and built and project.nodes.keys().isdisjoint(built):
        raise file_error(options.catalog_file, "it has nothing in common with the manifest; give the same project's")
    server = warehouse.server
    if server.engine and server.name and not any(uri.startswith(f"{server}.") for uri in project.by_relation):
        advice = "as --warehouse, give only the scheme and the host"
        raise UsageError(f"The project has nothing in {server.name}; {advice}.")
    return manifest, catalog, project


def _extract(project: Project, hooks: Hooks, earlier: Earlier, options: DbtOptions, context: Context) -> Extraction:
    next_build = context.mode == "check"
    link_to, notes = (lambda _: None, []) if next_build else _file_linker(options)
    lineage = Lineage(project, earlier, hooks, next_build=next_build)
    builder = AssetBuilder(project, lineage, link_to)
    try:
        declaration = Declaration(assets=list(map(earlier.marked, builder.assets())), edges=list(builder.edges()))
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InvalidInputError(f"{options.manifest}: {cause}") from None
    if next_build:
        broken = list(References(project, lineage, earlier, context.lookup).broken())
        declaration = declaration.model_copy(update={"broken_references": broken})
    declaration = Changes(project, lineage, earlier, is_check=next_build).applied(declaration)
    notes += (gap for node in project.of_type("operation") for gap in hooks.of[node.unique_id].gaps)
    notes += earlier.uncompiled_notes()
    if next_build:  # Its notes are of what may hide a change, and each model has its own gaps.
        return Extraction(declaration, notes)
    notes += earlier.unbuilt_notes()
    if builder.unknown_columns:
        notes.append(f"Documented, but not columns of their relations: {abridged(builder.unknown_columns, 10)}.")
    if project.warehouse.is_decodable:
        notes += _decodable_notes(project)
    return Extraction(declaration, [*_gap_notes(project, lineage), *notes, _summary(project, lineage, options)])


def _project_folder(options: DbtOptions) -> Path | None:
    """dbt writes its files to a folder in the project. A project that lies elsewhere needs `project_dir`."""
    above = (options.manifest.resolve().parent.parent, Path.cwd())
    return options.project_dir or next((folder for folder in above if (folder / "dbt_project.yml").exists()), None)


def _file_linker(options: DbtOptions) -> tuple[LinkTo, list[str]]:
    """How to link to the project's files, and a note if there is no way."""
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


def _gap_notes(project: Project, lineage: Lineage) -> Iterator[str]:
    """Notes on the lineage that could not be traced, grouped by cause."""
    by_gap = defaultdict(list)
    for key, traced in sorted(lineage.of.items()):
        name = project.nodes[key].name
        if traced.gap:
            by_gap[traced.gap].append(name)
        for gap in lineage.hooks.of[key].gaps:
            by_gap[gap[0].lower() + gap[1:-1]].append(name)
        if traced.not_stored and project.built(project.nodes[key]):
            by_gap[f"its SQL gives {abridged(traced.not_stored)}, which the catalog file lacks"].append(name)
    for gap, names in list(by_gap.items())[:_MAX_GAPS]:
        yield f"{abridged(names)}: {gap}."
    if len(by_gap) > _MAX_GAPS:
        yield f"And {len(by_gap) - _MAX_GAPS} more such notes. `show` gives each model's as dbt.untraced."


def _decodable_notes(project: Project) -> Iterator[str]:
    paired = {node.unique_id for node in project.builders}
    if tests := [test for test in project.of_type("test") if test.unique_id not in paired]:
        yield (
            f"No pipeline or stream is registered for {counted(len(tests), 'test')}. If the profile has"
            " materialize_tests: true, which a manifest does not show, give --materialize-tests."
        )
    if seeds := [seed.name for seed in project.of_type("seed") if not project.built(seed)]:
        names = abridged(seeds)
        yield f"{names}: the seed's file was not found, so not all of its fields are known; give --project-dir."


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
