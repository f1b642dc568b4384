"""Stands an empty local table in for each table, path or topic that the job reads, and reports what it writes."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from headwater.extractors.code.pyspark.harness.channel import Channel
from headwater.extractors.code.pyspark.harness.plans import Traced, Tracer

_STAND_INS = "headwater_stand_ins"


class DatasetRef(NamedTuple):
    kind: str
    """table, path, jdbc or kafka."""
    name: str
    address: str = ""


class Catalog:
    def __init__(self, spark: SparkSession, channel: Channel) -> None:
        self.spark, self.channel = spark, channel
        self.real_sql, self._real_table = spark.sql, spark.table
        self._places: dict[str, DatasetRef] = {}
        """By the full name of the local table."""
        self.left_spark = False
        """Rows have gone through Python, where no plan shows their way."""

    def table_named(self, name: str) -> DatasetRef:
        parts = [each.strip("`") for each in re.findall(r"`[^`]+`|[^.]+", name.strip())]
        parts = parts[1:] if len(parts) == 3 and parts[0].lower() in ("spark_catalog", "hive_metastore") else parts
        database = [self.spark.catalog.currentDatabase()] if len(parts) == 1 else []
        return DatasetRef("table", ".".join([*database, *parts]).lower())

    def read(self, place: DatasetRef, schema: StructType | None = None) -> DataFrame:
        if not (local := self.stand_in(place, schema)):
            self.channel.fail(f"it reads {place.name}, whose schema is not known")
        return self._real_table(local)

    def stand_in(self, place: DatasetRef, schema: StructType | None = None, *, replaces: bool = False) -> str | None:
        """The name of the local table, or None if no schema is known."""
        local = next((name for name, each in reversed(self._places.items()) if each == place), None)
        if local and (schema is None or not (replaces or place.kind == "path")):
            return local
        if schema is None and (schema := self._known_schema(place)) is None:
            return None
        has_own_name = place.kind == "table" and re.fullmatch(r"\w+\.\w+", place.name)
        local = place.name if has_own_name else f"{_STAND_INS}.t{len(self._places)}"
        self.real_sql(f"CREATE DATABASE IF NOT EXISTS `{local.partition('.')[0]}`")
        self.real_sql(f"DROP TABLE IF EXISTS {local}")
        java: Any = self.spark
        stored = java._jsparkSession.parseDataType(schema.json().replace('"void"', '"string"'))
        java._jsparkSession.catalog().createTable(local, "parquet", stored, java._jvm.java.util.HashMap())
        self._places[local] = place
        return local

    def write(
        self, place: DatasetRef, frame: DataFrame, *, names: Sequence[str] | None = None, by_position: bool = False
    ) -> None:
        """`names` are those of the columns that it fills. `by_position` writes into a table that is there already."""
        schema, existing = frame.schema, self.stand_in(place) if by_position or names else None
        if by_position and not existing:
            self.channel.fail(f"it inserts by position into {place.name}, whose schema is not known")
        schema = self._real_table(existing).schema if existing else schema
        traced = self._trace(frame)
        columns = list(zip(names or schema.names, traced.columns, strict=False))
        self.report(
            place,
            schema,
            inputs=list(self._places.values() if self.left_spark and traced.has_rows_from_python else traced.inputs),
            flows=[
                [source, column, name, how] for name, each in columns for (source, column), how in each.flows.items()
            ],
            decides=[[source, column, how] for (source, column), how in traced.decides.items()],
            untraced=[name for name, each in columns if each.is_untraced or (self.left_spark and each.is_from_python)],
        )
        if not existing:
            self.stand_in(place, schema, replaces=True)  # The job may read it again.

    def inputs_of(self, frame: DataFrame) -> list[Hashable]:
        return list(self._trace(frame).inputs)

    def _trace(self, frame: Any) -> Traced:
        return Tracer(self._places).trace(frame._jdf.queryExecution().analyzed())

    def report(self, place: DatasetRef, schema: StructType | None, **lineage: Any) -> None:
        self.channel.ask("output", {"place": place, "struct": schema and schema.json(), **lineage})

    def _known_schema(self, place: DatasetRef) -> StructType | None:
        if (columns := self.channel.ask("schema", place)) is None:
            return None
        fields = []
        for name, type in columns:
            try:
                fields += StructType.fromDDL(f"`{name.replace('`', '``')}` {type}").fields  # type: ignore[attr-defined]
            except Exception:
                self.channel.fail(f"the column {name} of {place.name} has the type {type}, which Spark does not know")
        return StructType(fields)
