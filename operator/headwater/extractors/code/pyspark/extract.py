"""Makes assets and lineage of what a PySpark job writes."""

import contextlib
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headwater.extractors.code.project import find_project, path_in_project, project_uri
from headwater.extractors.code.pyspark.runner import run_job
from headwater.extractors.code.pyspark.schemas import CsvSchemas, HiveSchemas, SchemaSource
from headwater.extractors.code.pyspark.spec import CREDENTIALS, PySparkOptions
from headwater.extractors.s3.patterns import parse_key
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.inputs import Inputs
from headwater.extractors.sdk.naming import JdbcDatabase, server_uri, with_lineage
from headwater.extractors.sdk.plan import Context, Extraction, Plan, Remark
from headwater.extractors.spark_schema.extract import schema_of_struct
from headwater.model.base import abridged, counted, digest
from headwater.model.declaration import Asset, ColumnMapping, Declaration, Edge, IndirectColumn
from headwater.model.errors import InvalidInputError, UsageError
from headwater.model.uri import Uri, normalise_uri, parse_uri

_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d[-/]?\d\d[-/]?\d\d(?:[T _-]?[\d:.+]+Z?)?")
_SERVER = re.compile(r"\w+:(//[^/]*/?|/)")


def prepare(options: PySparkOptions) -> Plan:
    root, repository = find_project(options.project_root, options.repository)
    script, *arguments = shlex.split(options.spark_job_entrypoint)
    if not (job := root / path_in_project(root, Path(script))).is_file():
        raise UsageError(f"--spark-job-entrypoint: the project has no file {script}.")
    server = parse_uri(options.connection_string) if options.connection_string else None
    warehouse = parse_uri(options.warehouse) if options.warehouse else server
    naming = _Naming(project_uri("pyspark", root, repository), warehouse)

    def run(_: Context) -> Extraction:
        with contextlib.ExitStack() as stack:
            schemas: SchemaSource
            if server:
                schemas = stack.enter_context(contextlib.closing(HiveSchemas(server, CREDENTIALS.read(options))))
            else:
                file = options.csv_schema_file or Path()
                schemas = CsvSchemas(file if file.exists() else root / file)
            outputs = run_job(root, [str(job), *arguments], schemas, options.timeout, options.environment())
            return _declare(job, outputs, naming, repository)

    # Other arguments may make it another job, but another day does not. They may hold a secret, hence the digest.
    detail = f"arguments={digest(_DATE.sub('', argument) for argument in arguments)[:8]}" if arguments else ""
    inputs = Inputs([job], (), repository, detail, is_exclusive=True, names_assets=True)
    return Plan(f"{repository.address}:{repository.path_of(job)}", run, inputs=inputs)


@dataclass(frozen=True)
class _Naming:
    """Makes URIs of the tables, paths and topics that the harness reports."""

    project: str
    """The URI after which everything is named that has no address of its own."""
    warehouse: Uri | None

    def uri(self, kind: str, name: str, address: str) -> str:
        if kind == "jdbc":
            return JdbcDatabase(address, "JDBC address").table(name, is_quoted=False)
        if kind == "kafka":
            return normalise_uri(f"{server_uri('kafka', address, 'kafka.bootstrap.servers')}/{name}")
        if kind == "table":
            return self._table(name.split("."))
        start = _SERVER.match(name)
        server = start[0] if start else ""
        path = name.removeprefix(server).partition("*")[0].rstrip("/")
        pattern = parse_key(f"{path}/").pattern.rstrip("/")  # A day's folder is the same asset as any other day's.
        return normalise_uri(server + pattern if server else f"{self.project}:{pattern.removeprefix('./')}")

    def _table(self, parts: list[str]) -> str:
        if not (self.warehouse and (engine := self.warehouse.engine)):
            start = f"{self.warehouse}/" if self.warehouse else f"{self.project}:"
            return normalise_uri(start + ".".join(parts))
        above = self.warehouse.parts
        if parts[0] == "default" and len(above) == len(engine.levels) - 1:
            parts = parts[1:]
        parts = [*above[: max(len(engine.levels) - len(parts), 0)], *parts][-len(engine.levels) :]
        return str(Uri(self.warehouse.scheme, self.warehouse.authority).child(*parts))


def _declare(job: Path, outputs: Sequence[Any], naming: _Naming, repository: Repository) -> Extraction:
    if not outputs:
        advice = "It runs on empty tables, so it must not skip its writes for that."
        raise InvalidInputError(f"The job wrote nothing. {advice}")
    link = repository.link(job)
    assets: dict[str, Asset] = {}
    routes: list[Edge] = []
    untraced: list[str] = []
    for output in outputs:
        uri = naming.uri(*output["dataset"])
        if output["struct"]:
            assets[uri] = Asset(uri=uri, type="Dataset", links=[link], schema_=schema_of_struct(output["struct"]))
        routes += (_route(dataset, uri, output, naming) for dataset in output["inputs"])
        untraced += (f"{uri}.{column}" for column in output["untraced"])
    name = repository.path_of(job)
    job_uri = f"pyspark://{repository.address}/{name}"
    pipeline = Asset(uri=job_uri, type="Pipeline", sub_type="Spark job", display_name=name, links=[link])
    pipelines, edges = with_lineage(pipeline, [route for route in routes if route.from_ != route.to])
    written = {naming.uri(*output["dataset"]) for output in outputs}
    edges += (Edge(from_=pipeline.uri, to=uri) for uri in sorted(written - {edge.to for edge in edges}))
    read = {route.from_ for route in routes}
    notes: list[str] = [Remark(f"The job wrote {counted(len(written), 'output')} from {counted(len(read), 'input')}.")]
    notes += [f"Not traced, as their values pass through Python: {abridged(untraced)}."] if untraced else []
    return Extraction(Declaration(assets=[*pipelines, *assets.values()], edges=edges), notes)


def _route(dataset: list[str], target: str, output: Any, naming: _Naming) -> Edge:
    flows = [flow[1:] for flow in output["flows"] if flow[0] == dataset]
    indirect = [use[1:] for use in output["indirect"] if use[0] == dataset]
    return Edge(
        from_=naming.uri(*dataset),
        to=target,
        columns=[ColumnMapping(from_=column, to=to, transformation=sql) for column, to, sql in flows],
        indirect_columns=[IndirectColumn(from_=column, transformation=kind) for column, kind in indirect],
        untraced_columns=output["untraced"],
    )
