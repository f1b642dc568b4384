"""Stands an empty local table in for each table, path or topic that the job reads, and reports what it writes."""

import json
import os
import re
import socket
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from headwater.extractors.code.pyspark.harness.plans import Traced, Tracer

_STAND_INS = "headwater_stand_ins"


class Channel:
    """The socket to the process that started the job: one JSON question, and one answer."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._stream = socket.socket(fileno=descriptor).makefile("rw", encoding="utf-8")
        self._turn = threading.Lock()

    def ask(self, kind: str, about: Any) -> Any:
        with self._turn:
            print(json.dumps([kind, about]), file=self._stream, flush=True)
            return json.loads(self._stream.readline())

    def fail(self, message: str) -> NoReturn:
        """Reports the failure and exits. It raises no exception, since a job may catch that and go on."""
        self.ask("failed", message)
        os._exit(1)


class DatasetRef(NamedTuple):
    kind: str
    """table, path, jdbc or kafka."""
    name: str
    address: str = ""


class Catalog:
    def __init__(self, spark: SparkSession, channel: Channel) -> None:
        self.spark, self.channel = spark, channel
        self.real_sql, self._real_table = spark.sql, spark.table
        self._datasets: dict[str, DatasetRef] = {}
        """By the full name of the local table."""
        self.left_spark = False
        """Rows have gone through Python, where no plan shows their way."""

    def table_named(self, name: str) -> DatasetRef:
        parts = [part.strip("`") for part in re.findall(r"`[^`]+`|[^.]+", name.strip())]
        parts = parts[1:] if len(parts) == 3 and parts[0].lower() in ("spark_catalog", "hive_metastore") else parts
        database = [self.spark.catalog.currentDatabase()] if len(parts) == 1 else []
        return DatasetRef("table", ".".join([*database, *parts]).lower())

    def read(self, dataset: DatasetRef, schema: StructType | None = None) -> DataFrame:
        if not (local := self.stand_in(dataset, schema)):
            self.channel.fail(f"it reads {dataset.name}, whose schema is not known")
        return self._real_table(local)

    def stand_in(self, dataset: DatasetRef, schema: StructType | None = None, *, replaces: bool = False) -> str | None:
        """The name of the local table, or None if no schema is known."""
        local = next((name for name, known in reversed(self._datasets.items()) if known == dataset), None)
        if local and (schema is None or not (replaces or dataset.kind == "path")):
            return local
        if schema is None and (schema := self._known_schema(dataset)) is None:
            return None
        has_own_name = dataset.kind == "table" and re.fullmatch(r"\w+\.\w+", dataset.name)
        local = dataset.name if has_own_name else f"{_STAND_INS}.t{len(self._datasets)}"
        self.real_sql(f"CREATE DATABASE IF NOT EXISTS `{local.partition('.')[0]}`")
        self.real_sql(f"DROP TABLE IF EXISTS {local}")
        java: Any = self.spark
        stored = java._jsparkSession.parseDataType(schema.json().replace('"void"', '"string"'))
        java._jsparkSession.catalog().createTable(local, "parquet", stored, java._jvm.java.util.HashMap())
        self._datasets[local] = dataset
        return local

    def write(
        self, dataset: DatasetRef, frame: DataFrame, *, names: Sequence[str] | None = None, by_position: bool = False
    ) -> None:
        """`names` are those of the columns that it fills. `by_position` writes into a table that is there already."""
        schema, existing = frame.schema, self.stand_in(dataset) if by_position or names else None
        if by_position and not existing:
            self.channel.fail(f"it inserts by position into {dataset.name}, whose schema is not known")
        schema = self._real_table(existing).schema if existing else schema
        traced = self.trace(frame)
        columns = list(zip(names or schema.names, traced.columns, strict=False))
        self.report(
            dataset,
            schema,
            inputs=list(self._datasets.values() if self.left_spark and traced.has_rows_from_python else traced.inputs),
            flows=[[*origin, name, sql] for name, inputs in columns for origin, sql in inputs.flows.items()],
            indirect=[[*origin, kind] for origin, kind in traced.indirect.items()],
            untraced=[
                name for name, inputs in columns if inputs.is_untraced or (self.left_spark and inputs.is_from_python)
            ],
        )
        if not existing:
            self.stand_in(dataset, schema, replaces=True)  # The job may read it again.

    def trace(self, frame: Any) -> Traced:
        return Tracer(self._datasets).trace(frame._jdf.queryExecution().analyzed())

    def report(self, dataset: DatasetRef, schema: StructType | None, **lineage: Any) -> None:
        self.channel.ask("output", {"dataset": dataset, "struct": schema and schema.json(), **lineage})

    def _known_schema(self, dataset: DatasetRef) -> StructType | None:
        if (columns := self.channel.ask("schema", dataset)) is None:
            return None
        fields = []
        for name, type in columns:
            try:
                fields += StructType.fromDDL(f"`{name.replace('`', '``')}` {type}").fields  # type: ignore[attr-defined]
            except Exception:
                self.channel.fail(f"the column {name} of {dataset.name} has the type {type}, which Spark does not know")
        return StructType(fields)
