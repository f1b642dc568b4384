"""Stand-ins for Spark's readers and writers, of batches and of streams. None of them opens anything."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any, Self

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from headwater.extractors.code.pyspark.harness.catalog import Catalog, DatasetRef

_FORMATS = ("parquet", "orc", "json", "csv", "text", "xml")
_TABLE_FORMATS = ("iceberg", "bigquery", "hive")
_KAFKA = "key binary, value binary, topic string, partition int, offset bigint, timestamp timestamp, timestampType int"
_TUNING_METHODS = (
    *("mode", "partitionBy", "bucketBy", "sortBy", "clusterBy", "partitionedBy", "using", "tableProperty"),
    *("outputMode", "queryName", "trigger"),
)


class _Options:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._options: dict[str, str] = {}

    def format(self, source: str) -> Self:
        return self.option("format", source)

    def option(self, key: str, value: object) -> Self:
        self._options |= {} if value is None else {key.lower(): str(value)}
        return self

    def options(self, **options: object) -> Self:
        for key, value in options.items():
            self.option(key, value)
        return self

    def _dataset(self, path: object = None) -> DatasetRef | None:
        """None for what is no store, such as the console."""
        options = self.option("path", path)._options
        format = options.get("format", "parquet").lower()
        if format in ("console", "noop", "memory"):
            return None
        if "url" in options and "dbtable" in options and "(" not in options["dbtable"]:
            return DatasetRef("jdbc", options["dbtable"], options["url"])
        if format == "kafka" and (topic := options.get("topic", options.get("subscribe"))) and "," not in topic:
            return DatasetRef("kafka", topic, options.get("kafka.bootstrap.servers", ""))
        if format in _TABLE_FORMATS and "/" not in (name := options.get("table", options.get("path", "/"))):
            return self._catalog.table_named(name)
        if "path" not in options:
            cause = f"it uses the format {format} with no path, single table or topic"
            self._catalog.channel.fail(f"{cause}, which is not supported")
        return DatasetRef("path", options["path"])


class Reader(_Options):
    _schema: StructType | None = None

    def __getattr__(self, name: str) -> Callable[..., DataFrame]:
        if name not in _FORMATS:
            raise AttributeError(name)
        return partial(self._files, name)

    def schema(self, schema: StructType | str | None) -> Self:
        self._schema = StructType.fromDDL(schema) if isinstance(schema, str) else schema or self._schema  # type: ignore[assignment]
        return self

    def load(self, path: Any = None, format: str | None = None, schema: Any = None, **options: object) -> DataFrame:
        self.schema(schema).options(format=format, **options)
        fixed = {"kafka": _KAFKA, "text": "value string"}.get(self._options.get("format", ""))
        self.schema(self._schema or fixed)
        if not isinstance(path, str | list | tuple | None):
            self._catalog.channel.fail("it parses an RDD as if it were a file, which is not supported")
        datasets = [self._dataset(location) for location in (path if isinstance(path, list | tuple) else [path])]
        frames = [self._catalog.read(dataset, self._schema) for dataset in datasets if dataset]
        return reduce(lambda one, other: one.unionByName(other), frames)

    def table(self, name: str) -> DataFrame:
        return self._catalog.spark.table(name)

    def jdbc(self, url: str, table: str, *_: object, **__: object) -> DataFrame:
        return self.options(url=url, dbtable=table).load(format="jdbc")

    def _files(
        self, format: str, *given: Any, path: Any = None, paths: Any = None, schema: Any = None, **_: object
    ) -> DataFrame:
        if format == "parquet":
            return self.load(list(given) or path, format)
        given_schema = given[1] if given[1:] and format in ("json", "csv") else schema
        return self.load(given[0] if given else path or paths, format, given_schema)


class _Query:
    """A stream that has ended at once."""

    isActive = False
    id = name = lastProgress = None

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *_, **__: None


class Writer(_Options):
    def __init__(self, catalog: Catalog, frame: DataFrame, table: str = "") -> None:
        """`table` is that of writeTo."""
        super().__init__(catalog)
        self._frame, self._table = frame, table
        self._for_each_batch: Callable[[DataFrame, int], None] | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in _TUNING_METHODS:
            return lambda *_, **__: self
        if name in _FORMATS:
            return lambda path, *_, **__: self.save(path, name)
        if name in ("create", "replace", "createOrReplace"):
            return lambda: self.saveAsTable(self._table)
        if name in ("append", "overwrite", "overwritePartitions"):
            catalog, frame = self._catalog, self._frame
            return lambda *_: catalog.write(catalog.table_named(self._table), frame, names=frame.columns)
        return self._catalog.channel.fail(f"it writes with {name}, which is not supported")

    def save(self, path: object = None, format: str | None = None, *_: object, **options: object) -> None:
        if dataset := self.options(format=format, **options)._dataset(path):
            self._catalog.write(dataset, self._frame)

    def saveAsTable(self, name: str, *_: object, **__: object) -> None:
        self._catalog.write(self._catalog.table_named(name), self._frame)

    def insertInto(self, tableName: str, *_: object, **__: object) -> None:
        self._catalog.write(self._catalog.table_named(tableName), self._frame, by_position=True)

    def jdbc(self, url: str, table: str, mode: str | None = None, properties: Mapping[str, str] | None = None) -> None:
        self.options(url=url, dbtable=table).save(format="jdbc")

    def foreachBatch(self, func: Callable[[DataFrame, int], None]) -> Self:
        self._for_each_batch = func
        return self

    def start(self, path: object = None, format: str | None = None, *_: object, **options: object) -> _Query:
        if self._for_each_batch:
            self._for_each_batch(self._frame, 0)
        else:
            self.save(path, format, **options)
        return _Query()

    def toTable(self, tableName: str, *_: object, **__: object) -> _Query:
        self.saveAsTable(tableName)
        return _Query()
