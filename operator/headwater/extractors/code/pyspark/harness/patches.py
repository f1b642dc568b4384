"""Patches PySpark: the job gets a local session whatever it asks for, and stand-ins wherever it would read or write."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyspark import RDD, SparkContext
from pyspark.sql import SparkSession
from pyspark.sql.catalog import Catalog as SparkCatalog
from pyspark.sql.classic.dataframe import DataFrame
from pyspark.sql.conf import RuntimeConfig
from pyspark.sql.streaming.query import StreamingQueryManager

from headwater.extractors.code.pyspark.harness.catalog import Catalog
from headwater.extractors.code.pyspark.harness.io import Reader, Writer
from headwater.extractors.code.pyspark.harness.statements import Statements

# These change what a query means. Any other setting of the job's could point Spark at something real.
_SEMANTIC_SETTINGS = ("spark.sql.caseSensitive", "spark.sql.ansi.", "spark.sql.legacy.", "spark.sql.session.timeZone")
_SHIPPED = {"spark.files": "addFile", "spark.submit.pyFiles": "addPyFile"}
_READS_FILES = (
    *("textFile", "wholeTextFiles", "binaryFiles", "binaryRecords", "pickleFile", "sequenceFile"),
    *("hadoopFile", "newAPIHadoopFile", "hadoopRDD", "newAPIHadoopRDD"),
)


def local_session(scratch: Path) -> SparkSession:
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.local.dir": str(scratch / "local"),
        "spark.ui.enabled": "false",
        "spark.sql.warehouse.dir": (scratch / "warehouse").as_uri(),
        "spark.sql.catalogImplementation": "in-memory",
        "spark.sql.runSQLOnFiles": "false",
        "spark.sql.shuffle.partitions": "1",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()  # type: ignore[arg-type]


def intercept(catalog: Catalog) -> None:
    spark, statements, real_set = catalog.spark, Statements(catalog), catalog.spark.conf.set

    def session(builder: Any) -> SparkSession:
        for key, value in builder._options.items():
            if key.startswith(_SEMANTIC_SETTINGS):
                real_set(key, value)
            for file in value.split(",") if key in _SHIPPED else ():
                getattr(spark.sparkContext, _SHIPPED[key])(file)
        return spark

    def table(_: Any, tableName: str) -> Any:
        java: Any = spark
        is_view = java._jsparkSession.sessionState().catalog().getTempView(tableName).isDefined()
        if is_view or tableName.lower().startswith("global_temp."):
            return catalog.real_sql(f"SELECT * FROM {tableName}")
        return catalog.read(catalog.table_named(tableName))

    def refuse(name: str) -> Callable[..., None]:
        return lambda *_, **__: catalog.channel.fail(f"it calls {name}, whose input or output cannot be intercepted")

    def ignore(*_: Any, **__: Any) -> None:
        return None

    def set_setting(_: Any, key: str, value: Any) -> None:
        if key.startswith(_SEMANTIC_SETTINGS) or not key.startswith(("spark.", "fs.")):  # A job may keep its own there.
            real_set(key, value)

    _replace(SparkSession.Builder, getOrCreate=session, create=session, remote=lambda self, _: self)
    _replace(SparkContext, __new__=lambda *_, **__: spark.sparkContext, __init__=ignore, stop=ignore)
    _replace(SparkContext, setCheckpointDir=ignore, addArchive=ignore, **{name: refuse(name) for name in _READS_FILES})
    _replace(SparkContext, **{name: _for_local_files(getattr(SparkContext, name)) for name in _SHIPPED.values()})
    _replace(RDD, **{name: refuse(name) for name in dir(RDD) if name.startswith("saveAs")})
    _replace(RuntimeConfig, set=set_setting)
    _replace(StreamingQueryManager, awaitAnyTermination=ignore)
    _replace(
        SparkSession,
        read=property(lambda _: Reader(catalog)),
        readStream=property(lambda _: Reader(catalog)),
        table=table,
        sql=lambda _, sqlQuery, *arguments, **options: statements.run(sqlQuery, *arguments, **options),
        newSession=lambda self: self,
        stop=ignore,
    )
    _replace(
        SparkCatalog,
        setCurrentDatabase=lambda _, dbName: statements.use(dbName),
        tableExists=lambda _, tableName, dbName=None: bool(
            catalog.stand_in(catalog.table_named(".".join(filter(None, [dbName, tableName]))))
        ),
        **dict.fromkeys(("refreshTable", "refreshByPath", "recoverPartitions", "cacheTable", "uncacheTable"), ignore),
        **{name: refuse(name) for name in ("createTable", "createExternalTable")},
    )
    _replace(
        DataFrame,
        write=property(lambda frame: Writer(catalog, frame)),
        writeStream=property(lambda frame: Writer(catalog, frame)),
        writeTo=lambda frame, table: Writer(catalog, frame, table),
        mergeInto=refuse("mergeInto"),
        # These would cut the plan, or run the job's own writes.
        **dict.fromkeys(("checkpoint", "localCheckpoint"), lambda frame, *_, **__: frame),
        **{name: refuse(name) for name in ("foreach", "foreachPartition")},
    )
    for name in ("rdd", "collect", "toPandas", "toArrow", "toLocalIterator"):
        _track_rows_leaving(catalog, name)


def _for_local_files(add: Callable[[SparkContext, str], None]) -> Callable[..., None]:
    """A job may find its settings or modules among these. Spark would fetch any that has an address."""
    return lambda context, path, *_, **__: add(context, str(Path(path).resolve())) if Path(path).is_file() else None


def _track_rows_leaving(catalog: Catalog, name: str) -> None:
    real = inspect.getattr_static(DataFrame, name)

    def tracked(frame: DataFrame) -> Any:
        catalog.left_spark = True
        return real.__get__(frame, DataFrame)

    _replace(DataFrame, **{name: property(tracked)})


def _replace(owner: type, **members: object) -> None:
    for name, member in members.items():
        setattr(owner, name, member)
