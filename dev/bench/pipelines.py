"""Made-up jobs, and the OpenLineage events of their runs."""

import random
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

COLUMNS = 20
DATABASE = "postgres://warehouse.acme.io:5432"
_PRODUCER = "https://github.com/OpenLineage/OpenLineage/tree/1.40.0/integration/airflow"
_NOUNS = ("order", "customer", "invoice", "product", "payment", "visit", "shipment", "refund", "store", "campaign")
_TYPES = {"id": "bigint", "name": "text", "total": "numeric(12,2)", "at": "timestamp", "count": "integer"}
_NAMES = [f"{noun}_{ending}" for noun in _NOUNS for ending in _TYPES]

Json = dict[str, Any]


@dataclass(eq=False)
class Table:
    name: str
    columns: list[str]

    @property
    def uri(self) -> str:
        return f"{DATABASE}/{self.name}"


@dataclass(frozen=True)
class Run:
    start: Json
    complete: Json


@dataclass
class Job:
    namespace: str
    name: str
    inputs: list[Table]
    output: Table
    starts_with_facets: bool
    """Some producers say all that they know in both events, and some only name the datasets at the start."""
    sources: dict[str, tuple[Table, str]] = field(default_factory=dict)
    """What each column of the output is made from."""

    @property
    def uri(self) -> str:
        return f"job:{self.namespace}/{self.name}"


class Team:
    """Each job reads two to four tables, raw or written by earlier jobs, and writes one. A few are read by many."""

    def __init__(self, name: str, jobs: int) -> None:
        self._random = random.Random(name)
        self._clock = datetime(2025, 1, 1, tzinfo=UTC)
        self.jobs: list[Job] = []
        tables = [self._table(f"{name}.raw", number) for number in range(jobs // 3)]
        hubs = tables[:5]
        for number in range(jobs):
            inputs = self._random.sample(tables, self._random.randint(2, 4))
            if number % 4 == 0 and (hub := self._random.choice(hubs)) not in inputs:
                inputs[0] = hub
            output = self._table(f"{name}.marts", number)
            job = Job(name, f"dag_{number // 10}.load_{number}", inputs, output, starts_with_facets=number % 2 == 0)
            for column in output.columns:
                self._trace(job, column)
            self.jobs.append(job)
            tables.append(output)

    def add_columns(self, share: float) -> None:
        """To this share of the outputs. The jobs that read them report the new schema too."""
        for job in self._random.sample(self.jobs, round(len(self.jobs) * share)):
            column = self._random.choice([name for name in _NAMES if name not in job.output.columns])
            job.output.columns.append(column)
            self._trace(job, column)

    def run(self, job: Job) -> Run:
        run_id = str(uuid.UUID(int=self._random.getrandbits(128), version=4))
        return Run(self._event(job, run_id, "START"), self._event(job, run_id, "COMPLETE"))

    def _table(self, schema: str, number: int) -> Table:
        return Table(f"{schema}.{self._random.choice(_NOUNS)}s_{number}", self._random.sample(_NAMES, COLUMNS))

    def _trace(self, job: Job, column: str) -> None:
        table = job.inputs[len(job.sources) % len(job.inputs)]
        job.sources[column] = table, self._random.choice(table.columns)

    def _event(self, job: Job, run_id: str, kind: str) -> Json:
        self._clock += timedelta(seconds=1)
        inputs, output = [_named(table) for table in job.inputs], _named(job.output)
        if kind == "COMPLETE" or job.starts_with_facets:
            inputs = [_named(table) | {"facets": {"schema": _schema(table)}} for table in job.inputs]
            output["facets"] = {"schema": _schema(job.output), "columnLineage": _column_lineage(job)}
        facets = {
            "jobType": _facet("JobTypeJob", integration="AIRFLOW", jobType="TASK", processingType="BATCH"),
            "ownership": _facet("OwnershipJob", owners=[{"name": f"{job.namespace}@acme.io"}]),
            "sql": _facet("SQLJob", query=_query(job)),
        }
        nominal = _facet("NominalTimeRun", nominalStartTime=self._clock.isoformat())
        return {
            "eventType": kind,
            "eventTime": self._clock.isoformat(),
            "producer": _PRODUCER,
            "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
            "run": {"runId": run_id, "facets": {"nominalTime": nominal}},
            "job": {"namespace": job.namespace, "name": job.name, "facets": facets},
            "inputs": inputs,
            "outputs": [output],
        }


def _named(table: Table) -> Json:
    return {"namespace": DATABASE, "name": table.name}


def _facet(kind: str, **fields: Any) -> Json:
    return {"_producer": _PRODUCER, "_schemaURL": f"https://openlineage.io/spec/facets/1-0-0/{kind}Facet.json"} | fields


def _schema(table: Table) -> Json:
    fields = [{"name": name, "type": _TYPES[name.rpartition("_")[2]]} for name in table.columns]
    for column in fields[::4]:
        column["description"] = f"The {column['name'].replace('_', ' ')}, as it was last loaded."
    return _facet("SchemaDataset", fields=fields)


def _column_lineage(job: Job) -> Json:
    fields = {}
    for column, (table, source) in job.sources.items():
        how = {"type": "DIRECT", "subtype": "AGGREGATION" if column.endswith("_total") else "IDENTITY"}
        fields[column] = {"inputFields": [_named(table) | {"field": source, "transformations": [how]}]}
    return _facet("ColumnLineageDataset", fields=fields)


def _query(job: Job) -> str:
    values = ", ".join(
        f"t{job.inputs.index(table)}.{source} AS {column}" for column, (table, source) in job.sources.items()
    )
    first, *others = job.inputs
    joins = " ".join(
        f"JOIN {table.name} t{number} ON t{number}.{table.columns[0]} = t0.{first.columns[0]}"
        for number, table in enumerate(others, 1)
    )
    condition = f"t0.{first.columns[1]}::text <> 'test'"
    return f"INSERT INTO {job.output.name} SELECT {values} FROM {first.name} t0 {joins} WHERE {condition}"
