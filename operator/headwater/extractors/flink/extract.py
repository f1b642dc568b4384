"""Makes assets and lineage of Flink SQL.

Reads the jobs of a cluster. A plan names tables and operators, and not the topics behind them.
"""

import contextlib
import html
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from http import HTTPStatus
from pathlib import Path

from pydantic import Field, JsonValue

from headwater.extractors.flink.lineage import Storage, Tracer, storage_of
from headwater.extractors.flink.parser import FlinkTable, Job, Name, Script, table_uri
from headwater.extractors.flink.spec import FlinkOptions
from headwater.extractors.sdk.fields import system_uri
from headwater.extractors.sdk.files import find_files
from headwater.extractors.sdk.git import Repository, find_repository
from headwater.extractors.sdk.http import HttpClient, ResponseModel
from headwater.extractors.sdk.naming import NameFilter, child, with_lineage
from headwater.extractors.sdk.nested_fields import Nested, flatten
from headwater.extractors.sdk.plan import Context, Extraction, Plan, together
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import few, united
from headwater.model.declaration import ANY_COLUMN, Asset, Declaration, Edge
from headwater.model.errors import InvalidInputError, UsageError
from headwater.model.redaction import redact_urls
from headwater.model.scans import SchemaLookup, Unseen
from headwater.model.schema import Column, Schema, expectation_facts

_READS = re.compile(r"TableSourceScan\(table=\[\[([^,\]]+), ([^,\]]+), ([^,\]]+)|LookupJoin\(table=\[([^\]]+)\]")
_WRITES = re.compile(r"\bSink\(table=\[([^\]]+)\]")
# A job that is not SQL has only the names that its author gave. A newer connector's sink is `table[5]: Writer`.
_SOURCE = re.compile(r"^Source: (.+)")
_SINK = re.compile(r"^Sink: (.+)|^([^\[]+)(?:\[\d+\])?: Writer$")
_TREE = re.compile(r"^[\s:+-]+")


def prepare(options: FlinkOptions) -> Plan:
    cluster, names = system_uri(options.uri or "flink://default", "flink"), NameFilter(options.include, options.exclude)

    def scan(_: Context) -> Extraction:
        with HttpClient.for_system("Flink", str(options.uri), options.url, options.timeout) as client:
            return scan_jobs(cluster, client, names)

    if not (files := find_files(options.files, (".sql",))):
        return Plan(cluster, scan)
    repository = None
    with contextlib.suppress(*() if options.repository else (UsageError,)):  # It serves only for links.
        repository = find_repository(files, options.repository)
    name = f"{cluster}?files={repository.address}" if repository else f"{cluster}?files"
    return Plan(name, lambda context: declare_scripts(cluster, files, names, repository, context.lookup))


def declare_scripts(
    uri: str, files: Sequence[Path], wanted: NameFilter, repository: Repository | None, look_up: SchemaLookup
) -> Extraction:
    scripts = [Script(file) for file in with_progress(files, "Reading files")]
    if not any(script.tables or script.jobs for script in scripts):
        raise InvalidInputError(f"No CREATE TABLE or INSERT is in {few([str(file) for file in files])}.")
    declaring = _Declaring(uri, _shared_tables(scripts), look_up)
    by_name = defaultdict(list)
    for job in (job for script in scripts for job in script.jobs if wanted(job.name)):
        by_name[job.name].append(job)
    for name, jobs in sorted(by_name.items()):
        declaring.add_job(name, jobs, repository)
    for table in (
        table for script in scripts for table in script.tables.values() if not (table.query or wanted.include)
    ):
        declaring.place(table, None)
    notes = united([*(script.notes for script in scripts), declaring.notes])
    return Extraction(Declaration(assets=list(declaring.assets.values()), edges=declaring.edges), notes)


def _shared_tables(scripts: Sequence[Script]) -> dict[Name, FlinkTable]:
    """A job may use the tables of another file, such as an init script, unless files disagree on one."""
    versions = defaultdict(list)
    for script in scripts:
        for name, table in script.tables.items():
            versions[name].append(table)
    return {name: tables[0] for name, tables in versions.items() if all(each.is_like(tables[0]) for each in tables)}


class _Declaring:
    def __init__(self, uri: str, shared: Mapping[Name, FlinkTable], look_up: SchemaLookup) -> None:
        self._uri, self._shared, self._look_up = uri, shared, look_up
        self.assets: dict[str, Asset] = {}
        self.edges: list[Edge] = []
        self.notes: list[str] = []

    def add_job(self, name: str, jobs: list[Job], repository: Repository | None) -> None:
        uri, sinks, gaps = child(self._uri, name), [], []
        routes: list[Edge] = []
        for insert in (insert for job in jobs for insert in job.inserts):
            tables = {**self._shared, **insert.tables}
            tracer = Tracer(insert, tables)
            target = self._place_named(insert.target, tables, uri)
            sinks.append((insert.target[-1], target))
            for source, edge in tracer.trace():
                routes += _between(self._place_named(source, tables, uri), target, edge)
            gaps += tracer.gaps
        for short_name, sink in sinks:
            self._add_short_name(sink, table_uri(uri, short_name))
        outputs = {each for _, sink in sinks for each in sink.uris}
        self.notes += (f"Job {name}: {gap}." for gap in gaps)
        properties: dict[str, JsonValue] = {"flink.untraced": "; ".join(united([gaps]))} if gaps else {}
        links = [repository.link(jobs[0].file, jobs[0].line)] if repository else []
        pipeline = Asset(
            uri=uri, type="Pipeline", sub_type="Flink job", display_name=name, links=links, properties=properties
        )
        assets, edges = with_lineage(pipeline, routes)
        self.assets |= {each.uri: each for each in assets}
        self.edges += [*edges, *(Edge(from_=uri, to=each) for each in outputs - {route.to for route in routes})]

    def _add_short_name(self, sink: Storage, name: str) -> None:
        """A plan may name a sink without its catalog and database."""
        asset = self.assets.get(sink.uris[0]) if len(sink.uris) == 1 else None
        if asset and asset.uri != name and not any(name in (each.uri, *each.symlinks) for each in self.assets.values()):
            self.assets[asset.uri] = asset.model_copy(update={"symlinks": [*asset.symlinks, name]})

    def _place_named(self, name: Name, tables: Mapping[Name, FlinkTable], job_uri: str) -> Storage:
        if name in tables:
            return self.place(tables[name], job_uri)
        self.notes.append(
            f"No file defines the table {name[-1]}, or several do differently, so its storage is not known."
        )
        return Storage([table_uri(job_uri, ".".join(name))])

    def place(self, table: FlinkTable, job_uri: str | None) -> Storage:
        """States what the table says of its storage, and that the job's name for it leads there."""
        try:
            storage = storage_of(table, self._look_up)
        except InvalidInputError as error:
            self.notes.append(f"Table {table.name[-1]}: {error}, so its storage is not known.")
            storage = Storage([])
        own = job_uri and table_uri(job_uri, ".".join(table.name))
        if not storage.uris and own:
            self._state(Asset(uri=own, type="Dataset", sub_type="Flink table"), table, "")
            return Storage([own])
        # What a pattern matches is left unstated, or it would be known for ever.
        for uri in () if storage.is_by_pattern else storage.uris:
            self._state(
                Asset(uri=uri, symlinks=[own] if own and len(storage.uris) == 1 else []), table, storage.envelope[0]
            )
        return storage

    def _state(self, asset: Asset, table: FlinkTable, envelope: str) -> None:
        earlier = self.assets.get(asset.uri, asset)
        before = earlier.schema_ or Schema()
        columns: dict[str, Column] = {each.name: each for each in before.columns}
        for column in flatten(Nested(lambda: table.stored)):
            columns.setdefault(envelope + column.name, column.model_copy(update={"name": envelope + column.name}))
        key = [f"PRIMARY KEY ({', '.join(table.primary_key)}) NOT ENFORCED"] if table.primary_key else []
        checks = united([before.checks, key, filter(None, [table.watermark])])
        fields = {
            "schema_": Schema(columns=list(columns.values()), checks=checks, facts=expectation_facts()),
            "description": earlier.description or (table.comment and redact_urls(table.comment)),
            "symlinks": united([earlier.symlinks, asset.symlinks]),
        }
        self.assets[asset.uri] = earlier.model_copy(update=fields)


def _between(source: Storage, target: Storage, edge: Edge) -> Iterator[Edge]:
    def pairs(column: str, to: str | None) -> Iterator[dict[str, str | None]]:
        for before, after in itertools.product(source.envelope, target.envelope):
            yield {"from_": before + column, "to": to and after + to}

    fields = {
        "columns": [each.model_copy(update=ends) for each in edge.columns for ends in pairs(each.from_, each.to)],
        "indirect_columns": united(
            [[each.model_copy(update=ends) for each in edge.indirect_columns for ends in pairs(each.from_, each.to)]]
        ),
        "untraced_columns": [
            each if each == ANY_COLUMN else target.envelope[0] + each for each in edge.untraced_columns
        ],
    }
    for from_, to in itertools.product(source.uris, target.uris):
        yield edge.model_copy(update=fields | {"from_": from_, "to": to})


class _Job(ResponseModel):
    jid: str
    name: str
    state: str
    start_time: int = Field(0, alias="start-time")


class _Overview(ResponseModel):
    jobs: list[_Job]


class _Input(ResponseModel):
    id: str


class _Node(ResponseModel):
    id: str
    description: str = ""
    inputs: list[_Input] = []

    @property
    def operators(self) -> list[str]:
        return [_TREE.sub("", html.unescape(line)).strip() for line in self.description.split("<br/>")]


class _Plan(ResponseModel):
    nodes: list[_Node] = []


class _Planned(ResponseModel):
    plan: _Plan


def scan_jobs(uri: str, rest: HttpClient, wanted: NameFilter) -> Extraction:
    """Of the runs that share a name, the newest stands for the job."""
    jobs = sorted(_Overview.model_validate(rest.get("/jobs/overview")).jobs, key=lambda each: each.start_time)
    newest = {job.name: job for job in jobs if wanted(job.name)}
    live = [job for _, job in sorted(newest.items()) if job.state != "CANCELED"]
    return together(_scan(child(uri, job.name), job, rest) for job in with_progress(live, "Reading jobs"))


def _scan(uri: str, job: _Job, rest: HttpClient) -> Extraction:
    answer = rest.get_unless((HTTPStatus.NOT_FOUND, HTTPStatus.SERVICE_UNAVAILABLE), "/jobs/{}/plan", job.jid)
    nodes = {node.id: node for node in _Planned.model_validate(answer).plan.nodes} if answer else {}
    if not nodes:
        note = f"The job {job.name} has no plan just now; what was known stays."
        return Extraction(Declaration(), [note], unseen=[Unseen(uri=uri, below=True)])
    routes = [(source, sink) for node in nodes.values() for sink in _sinks(node) for source in _reaching(node, nodes)]
    sources, sinks = (united(map(ends, nodes.values())) for ends in (_sources, _sinks))
    properties: dict[str, JsonValue] = {"flink.state": job.state, "flink.sources": [*sources], "flink.sinks": [*sinks]}
    pipeline = Asset(uri=uri, type="Pipeline", sub_type="Flink job", display_name=job.name, properties=properties)
    edges = [Edge(from_=table_uri(uri, source), to=table_uri(uri, sink)) for source, sink in united([routes])]
    assets, edges = with_lineage(pipeline, edges)
    routed = {source for source, _ in routes}
    edges += (Edge(from_=table_uri(uri, source), to=uri) for source in sources if source not in routed)
    return Extraction(Declaration(assets=assets, edges=edges))


def _sources(node: _Node) -> Iterator[str]:
    for operator in node.operators:
        if found := _READS.search(operator) or _SOURCE.search(operator):
            yield ".".join(filter(None, found.groups()))


def _sinks(node: _Node) -> Iterator[str]:
    tables = [found[1] for operator in node.operators if (found := _WRITES.search(operator))]
    yield from tables or (found[1] or found[2] for operator in node.operators if (found := _SINK.search(operator)))


def _reaching(node: _Node, nodes: dict[str, _Node]) -> list[str]:
    above = [node]
    for each in above:
        above += (nodes[one.id] for one in each.inputs if one.id in nodes and nodes[one.id] not in above)
    return united(map(_sources, above))
