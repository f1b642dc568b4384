"""Makes assets and lineage of Flink SQL, or scans a cluster's jobs."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import JsonValue

from headwater.extractors.flink.cluster import scan_jobs
from headwater.extractors.flink.lineage import Tracer
from headwater.extractors.flink.parser import Insert, Job, Script, table_uri
from headwater.extractors.flink.spec import FlinkOptions
from headwater.extractors.flink.storage import Storage, storage_of
from headwater.extractors.flink.tables import FlinkTable
from headwater.extractors.flink.tokens import Name
from headwater.extractors.sdk.fields import system_uri
from headwater.extractors.sdk.files import FileSearch
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.http import HttpClient
from headwater.extractors.sdk.inputs import Inputs, reading_files, repository_of
from headwater.extractors.sdk.naming import NameFilter, as_possible, child, routes_of, with_lineage
from headwater.extractors.sdk.nested_fields import Nested, flatten
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import abridged, ordered_union, unique
from headwater.model.declaration import ANY_COLUMN, Asset, ColumnMapping, Declaration, Edge, IndirectColumn
from headwater.model.errors import InvalidInputError, UsageError
from headwater.model.schema import Column, Schema, expectation_facts


def prepare(options: FlinkOptions) -> Plan:
    cluster, names = system_uri(options.uri or "flink://default", "flink"), NameFilter(options.include, options.exclude)

    def scan(_: Context) -> Extraction:
        with HttpClient.for_system("Flink", str(options.uri), options.url, options) as client:
            return scan_jobs(cluster, client, names)

    scope = names.pipelines_in if options.include else None
    if not options.files:
        return Plan(cluster, scan, scope=scope)
    search, repository = FileSearch(options.files, (".sql",)), None
    with contextlib.suppress(*() if options.repository else (UsageError,)):  # It serves only for links.
        repository = repository_of(search, options.repository)
    named = repository if repository and options.repository and repository.is_root_known else None
    inputs = Inputs(search.files, search.patterns, named, file_prefix=f"{cluster}?files=")
    name = f"{cluster}?files={repository.address}" if repository else f"{cluster}?files"
    run = reading_files(search, lambda context: _declare_scripts(cluster, inputs, names, repository, context))
    return Plan(name, run, inputs=inputs, scope=scope)


def _declare_scripts(
    uri: str, inputs: Inputs, name_filter: NameFilter, repository: Repository | None, context: Context
) -> Extraction:
    scripts = {file: Script(file) for file in with_progress(inputs.paths, "Reading files")}
    if altering := [file for file, script in scripts.items() if script.alters_others]:
        defined = _shared_tables(scripts.values())
        scripts |= {file: Script(file, defined) for file in altering}
    if not any(script.tables or script.jobs for script in scripts.values()):
        raise InvalidInputError(f"No CREATE TABLE or INSERT is in {abridged([str(file) for file in scripts])}.")
    builder = _Builder(uri, _shared_tables(scripts.values()), context)
    by_name = defaultdict(list)
    for job in (job for script in scripts.values() for job in script.jobs if name_filter(job.name)):
        by_name[job.name].append(job)
    edges = {name: builder.add_job(name, jobs, repository) for name, jobs in sorted(by_name.items())}
    stored = {
        file: [builder.add_table(table, None) for table in script.tables.values() if not table.query]
        for file, script in scripts.items()
        if not name_filter.include
    }

    def part(file: Path) -> Declaration:
        own = [edge for name in unique(job.name for job in scripts[file].jobs) for edge in edges.get(name, ())]
        uris = ordered_union([*((one.from_, one.to) for one in own), *(one.uris for one in stored.get(file, ()))])
        return Declaration(assets=[builder.assets[uri] for uri in uris if uri in builder.assets], edges=own)

    whole = Declaration(assets=list(builder.assets.values()), edges=[edge for job in edges.values() for edge in job])
    notes = ordered_union([*(script.notes for script in scripts.values()), builder.notes])
    return Extraction(whole, notes, {inputs.name_of(file): part(file) for file in scripts})


def _shared_tables(scripts: Iterable[Script]) -> dict[Name, FlinkTable]:
    """A job may use the tables of another file, such as an init script, unless files disagree on one."""
    versions = defaultdict(list)
    for script in scripts:
        for name, table in script.tables.items():
            versions[name].append(table)
    return {name: tables[0] for name, tables in versions.items() if all(table.is_like(tables[0]) for table in tables)}


class _Trace(NamedTuple):
    """What one INSERT reads."""

    target: Name
    tables: Mapping[Name, FlinkTable]
    edges: list[tuple[Name, Edge]]
    gaps: list[str]

    @classmethod
    def of(cls, insert: Insert, shared: Mapping[Name, FlinkTable]) -> Self:
        tables = {**shared, **insert.tables}
        tracer = Tracer(insert, tables)
        return cls(insert.target, tables, tracer.trace(), tracer.gaps)

    @property
    def lacks_tables(self) -> bool:
        return not self.tables.keys() >= {self.target, *(source for source, _ in self.edges)}

    @property
    def has_failed(self) -> bool:
        """Its query was not understood, so it may read more than was found."""
        return bool(self.gaps) and not self.lacks_tables and not any(edge.columns for _, edge in self.edges)


class _Builder:
    """Collects the assets and edges of the scripts' jobs and tables."""

    def __init__(self, uri: str, shared: Mapping[Name, FlinkTable], context: Context) -> None:
        self._uri, self._shared, self._lookup = uri, shared, context.lookup
        self._earlier, self._other_files = cache(context.earlier), context.other_files
        self.assets: dict[str, Asset] = {}
        self.notes: list[str] = []

    def add_job(self, name: str, jobs: list[Job], repository: Repository | None) -> list[Edge]:
        """Returns its edges."""
        uri, sinks, gaps = child(self._uri, name), [], []
        inserts = [insert for job in jobs for insert in job.inserts]
        traces = [_Trace.of(insert, self._shared) for insert in inserts]
        has_lost_tables = any(trace.lacks_tables for trace in traces) and self._had_all_tables(uri)
        if has_lost_tables:
            traces = [_Trace.of(insert, {**self._other_tables, **self._shared}) for insert in inserts]
        routes: list[Edge] = []
        for trace in traces:
            target = self._add_table_named(trace.target, trace.tables, uri)
            sinks.append((trace.target[-1], target))
            for source, edge in trace.edges:
                routes += _storage_edges(self._add_table_named(source, trace.tables, uri), target, edge)
            gaps += trace.gaps
        if any(trace.lacks_tables or trace.has_failed for trace in traces):
            is_new = has_lost_tables or any(trace.has_failed for trace in traces)
            if kept := as_possible((one for one in routes_of(self._earlier(), uri) if is_new or one.possible), routes):
                routes += kept
                gaps.append("not all of it could be read, so the lineage that it had stays, as possible")
        for short_name, sink in sinks:
            self._add_short_name(sink, table_uri(uri, short_name))
        outputs = {stored for _, sink in sinks for stored in sink.uris}
        self.notes += (f"Job {name}: {gap}." for gap in gaps)
        properties: dict[str, JsonValue] = {"flink.untraced": "; ".join(unique(gaps))} if gaps else {}
        links = [repository.link(jobs[0].file, jobs[0].line)] if repository else []
        pipeline = Asset(
            uri=uri, type="Pipeline", sub_type="Flink job", display_name=name, links=links, properties=properties
        )
        assets, edges = with_lineage(pipeline, routes)
        self.assets |= {asset.uri: asset for asset in assets}
        return [*edges, *(Edge(from_=uri, to=output) for output in outputs - {route.to for route in routes})]

    def _had_all_tables(self, job_uri: str) -> bool:
        """Whether the job is registered, and each table that it used then was defined."""
        described = {asset.uri for asset in self._earlier().assets}
        ends = {end for edge in self._earlier().edges for end in (edge.from_, edge.to)}
        return job_uri in described and not any(end.startswith(f"{job_uri}/") for end in ends - described)

    @cached_property
    def _other_tables(self) -> dict[Name, FlinkTable]:
        """Those of the registered files that were left out this time, such as an init script."""
        scripts = []
        for file in self._other_files:
            with contextlib.suppress(InvalidInputError):
                scripts.append(Script(file))
        return _shared_tables(scripts)

    def _add_short_name(self, sink: Storage, name: str) -> None:
        """A plan may name a sink without its catalog and database."""
        asset = self.assets.get(sink.uris[0]) if len(sink.uris) == 1 else None
        if asset and not any(name in (other.uri, *other.symlinks) for other in self.assets.values()):
            self.assets[asset.uri] = asset.model_copy(update={"symlinks": [*asset.symlinks, name]})

    def _add_table_named(self, name: Name, tables: Mapping[Name, FlinkTable], job_uri: str) -> Storage:
        if name in tables:
            return self.add_table(tables[name], job_uri)
        cause = f"No file defines the table {name[-1]}, or several do differently"
        self.notes.append(f"{cause}, so its storage is not known.")
        return Storage([table_uri(job_uri, ".".join(name))])

    def add_table(self, table: FlinkTable, job_uri: str | None) -> Storage:
        """Describes the table's storage, and makes the job's name for the table a symlink to it."""
        try:
            storage = storage_of(table, self._lookup)
        except InvalidInputError as error:
            self.notes.append(f"Table {table.name[-1]}: {error}, so its storage is not known.")
            storage = Storage([])
        own = job_uri and table_uri(job_uri, ".".join(table.name))
        if not storage.uris and own:
            self._describe(Asset(uri=own, type="Dataset", sub_type="Flink table"), table, "")
            return Storage([own])
        # What a pattern matches is left unstated, or it would be known for ever.
        for uri in () if storage.is_by_pattern else storage.uris:
            symlinks = [own] if own and len(storage.uris) == 1 else []
            self._describe(Asset(uri=uri, symlinks=symlinks), table, storage.envelope[0])
        return storage

    def _describe(self, asset: Asset, table: FlinkTable, envelope: str) -> None:
        earlier = self.assets.get(asset.uri, asset)
        before = earlier.schema_ or Schema()
        columns: dict[str, Column] = {column.name: column for column in before.columns}
        for column in flatten(Nested(lambda: table.stored)):
            columns.setdefault(envelope + column.name, column.model_copy(update={"name": envelope + column.name}))
        key = [f"PRIMARY KEY ({', '.join(table.primary_key)}) NOT ENFORCED"] if table.primary_key else []
        checks = ordered_union([before.checks, key, filter(None, [table.watermark])])
        fields = {
            "schema_": Schema(columns=list(columns.values()), checks=checks, facts=expectation_facts()),
            "description": earlier.description or table.comment,
            "symlinks": ordered_union([earlier.symlinks, asset.symlinks]),
        }
        self.assets[asset.uri] = earlier.model_copy(update=fields)


def _storage_edges(source: Storage, target: Storage, edge: Edge) -> Iterator[Edge]:
    """A traced edge as edges between the two storages, with each column inside its envelope."""

    def enveloped(mappings: Sequence[ColumnMapping | IndirectColumn]) -> list[ColumnMapping | IndirectColumn]:
        return [
            mapping.model_copy(update={"from_": before + mapping.from_, "to": mapping.to and after + mapping.to})
            for mapping in mappings
            for before, after in itertools.product(source.envelope, target.envelope)
        ]

    untraced = [name if name == ANY_COLUMN else target.envelope[0] + name for name in edge.untraced_columns]
    indirect = unique(enveloped(edge.indirect_columns))
    fields = {"columns": enveloped(edge.columns), "indirect_columns": indirect, "untraced_columns": untraced}
    for from_, to in itertools.product(source.uris, target.uris):
        yield edge.model_copy(update=fields | {"from_": from_, "to": to})
