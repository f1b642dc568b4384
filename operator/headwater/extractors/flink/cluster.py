"""Scans a cluster's jobs through its REST API. A job's plan names tables and operators, and not their storage."""

import html
import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from headwater.extractors.flink.parser import table_uri
from headwater.extractors.sdk.http import HttpClient, ResponseModel
from headwater.extractors.sdk.naming import NameFilter, child, with_lineage
from headwater.extractors.sdk.plan import Extraction, together
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import ordered_union, unique
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.redaction.expressions import mask_query_name
from headwater.model.scans import Unseen

_READS = re.compile(r"TableSourceScan\(table=\[\[([^,\]]+), ([^,\]]+), ([^,\]]+)|LookupJoin\(table=\[([^\]]+)\]")
_WRITES = re.compile(r"\bSink\(table=\[([^\]]+)\]")
# A job that is not SQL has only the names that its author gave. A newer connector's sink is `table[5]: Writer`.
_SOURCE = re.compile(r"^Source: (.+)")
_SINK = re.compile(r"^Sink: (.+)|^([^\[]+)(?:\[\d+\])?: Writer$")
_TREE = re.compile(r"^[\s:+-]+")


class _Job(ResponseModel):
    jid: str
    name: Annotated[str, AfterValidator(mask_query_name)]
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


class _PlanResponse(ResponseModel):
    plan: _Plan


def scan_jobs(uri: str, client: HttpClient, name_filter: NameFilter) -> Extraction:
    """Of the runs that share a name, the newest stands for the job."""
    jobs = sorted(_Overview.model_validate(client.get("/jobs/overview")).jobs, key=lambda job: job.start_time)
    newest = {job.name: job for job in jobs if name_filter(job.name)}
    live = [job for _, job in sorted(newest.items()) if job.state != "CANCELED"]
    return together(_scan_job(child(uri, job.name), job, client) for job in with_progress(live, "Reading jobs"))


def _scan_job(uri: str, job: _Job, client: HttpClient) -> Extraction:
    answer = client.get_unless((HTTPStatus.NOT_FOUND, HTTPStatus.SERVICE_UNAVAILABLE), "/jobs/{}/plan", job.jid)
    nodes = {node.id: node for node in _PlanResponse.model_validate(answer).plan.nodes} if answer else {}
    if not nodes:
        note = f"The job {job.name} has no plan just now; what was known stays."
        return Extraction(Declaration(), [note], unseen=[Unseen(uri=uri, below=True)])
    routes = [(source, sink) for node in nodes.values() for sink in _sinks(node) for source in _upstream(node, nodes)]
    sources, sinks = (ordered_union(map(ends, nodes.values())) for ends in (_sources, _sinks))
    properties: dict[str, JsonValue] = {"flink.state": job.state, "flink.sources": [*sources], "flink.sinks": [*sinks]}
    pipeline = Asset(uri=uri, type="Pipeline", sub_type="Flink job", display_name=job.name, properties=properties)
    edges = [Edge(from_=table_uri(uri, source), to=table_uri(uri, sink)) for source, sink in unique(routes)]
    assets, edges = with_lineage(pipeline, edges)
    routed = {source for source, _ in routes}
    edges += (Edge(from_=table_uri(uri, source), to=uri) for source in sources if source not in routed)
    return Extraction(Declaration(assets=assets, edges=edges))


def _sources(node: _Node) -> Iterator[str]:
    for operator in node.operators:
        if found := _READS.search(operator) or _SOURCE.search(operator):
            yield mask_query_name(".".join(filter(None, found.groups())))


def _sinks(node: _Node) -> Iterator[str]:
    tables = [found[1] for operator in node.operators if (found := _WRITES.search(operator))]
    yield from tables or (found[1] or found[2] for operator in node.operators if (found := _SINK.search(operator)))


def _upstream(node: _Node, nodes: dict[str, _Node]) -> list[str]:
    above = [node]
    for current in above:
        above += (nodes[source.id] for source in current.inputs if source.id in nodes and nodes[source.id] not in above)
    return ordered_union(map(_sources, above))
