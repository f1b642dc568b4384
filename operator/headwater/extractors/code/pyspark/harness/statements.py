"""Takes the job's SQL. A query runs on the stand-ins, a write is only reported, and maintenance is skipped."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from headwater.extractors.code.pyspark.harness.catalog import Catalog, DatasetRef
from headwater.extractors.code.pyspark.harness.plans import to_list

T = TypeVar("T")

_CREATES = ("CreateTableAsSelect", "ReplaceTableAsSelect")
_CHANGES = {"MergeIntoTable": "targetTable", "UpdateTable": "table", "DeleteFromTable": "table"}
_STAYS_LOCAL = re.compile(
    r"Set(Command|Variable)|ResetCommand|Show|Describe|Explain|CreateViewCommand|CreateVariable|CacheTableAsSelect"
)
_MAINTENANCE = re.compile(r"(?i)\s*(OPTIMIZE|VACUUM|CALL|GRANT)\b")  # Of table formats. Spark itself cannot parse it.
_FILE_FORMATS = ("parquet", "orc", "json", "csv", "text", "avro", "delta")
_NOT_FOUND = ("TABLE_OR_VIEW_NOT_FOUND", "REQUIRES_SINGLE_PART_NAMESPACE")


class Statements:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        java: Any = catalog.spark
        self._session, self._jvm = java._jsparkSession, java._jvm

    def run(self, sql: str, *arguments: Any, **options: Any) -> DataFrame:
        if _MAINTENANCE.match(sql):
            return self._nothing()
        if options.keys() - {"args"}:
            if not re.match(r"(?i)\s*\(*(SELECT|WITH)\b(?!.*\bINSERT\b)", sql, re.DOTALL):
                self._catalog.channel.fail("it fills {names} into a statement that is no query, which is not supported")
            return self._with_tables(sql, lambda text: self._catalog.real_sql(text, *arguments, **options))
        plan = self._parsed(sql)
        command = plan.child() if plan.nodeName() == "UnresolvedWith" else plan
        kind = command.nodeName()
        if kind in ("InsertIntoStatement", "InsertIntoDir", *_CREATES, "CreateView"):
            self._write(command, self._with_tables(sql, self._query_of))
        elif kind in _CHANGES:
            self._change(getattr(command, _CHANGES[kind])(), command)
        elif kind in ("CreateTable", "ReplaceTable"):
            schema = StructType.fromJson(json.loads(command.tableSchema().json()))
            self._catalog.stand_in(self._named(command.name()), schema if schema.fields else None)
        elif kind in ("SetCatalogAndNamespace", "SetNamespaceCommand"):
            self.use(re.split(r"[\s.]+", sql.strip(" \n;"))[-1].strip("`"))
        elif _STAYS_LOCAL.match(kind) or not self._holds_command(plan):
            return self._with_tables(sql, lambda text: self._catalog.real_sql(text, *arguments, **options))
        elif kind == "Union":
            self._catalog.channel.fail("it has several INSERTs in one statement, which is not supported")
        return self._nothing()

    def use(self, database: str) -> None:
        self._catalog.real_sql(f"CREATE DATABASE IF NOT EXISTS `{database}`")
        self._catalog.real_sql(f"USE `{database}`")

    def _with_tables(self, sql: str, analyse: Callable[[str], T]) -> T:
        """Spark names each table that it misses, and gets a stand-in."""
        tried = set()
        while True:
            try:
                return analyse(sql)
            except AnalysisException as error:
                facts = error.getMessageParameters() or {}
                name = facts.get("relationName") or facts.get("identifier")
                if error.getCondition() not in _NOT_FOUND or not name or name in tried:
                    raise
            tried.add(name)
            parts = re.findall(r"`((?:[^`]|``)*)`", name)
            is_path = len(parts) == 2 and parts[0].lower() in _FILE_FORMATS and "/" in parts[1]
            dataset = DatasetRef("path", parts[1]) if is_path else self._catalog.table_named(name)
            self._catalog.read(dataset)
            if len(parts) > 2 or self._catalog.stand_in(dataset) != dataset.name:
                written = r"\s*\.\s*".join(f"`?{re.escape(part)}`?" for part in parts)
                sql = re.sub(rf"(?i)(?<![\w.]){written}(?!\w)", str(self._catalog.stand_in(dataset)), sql)

    def _parsed(self, sql: str) -> Any:
        return self._session.sessionState().sqlParser().parsePlan(sql)

    def _query_of(self, sql: str) -> DataFrame:
        plan = self._parsed(sql)
        command = plan.child() if plan.nodeName() == "UnresolvedWith" else plan
        query = command.child() if command.nodeName() == "InsertIntoDir" else command.query()
        return self._frame(query if command is plan else plan.withNewChildInternal(query))

    def _write(self, command: Any, frame: DataFrame) -> None:
        kind, catalog = command.nodeName(), self._catalog
        if kind == "InsertIntoDir":
            catalog.write(DatasetRef("path", command.storage().locationUri().get().toString()), frame)
        elif kind != "InsertIntoStatement":
            catalog.write(self._named(command.child() if kind == "CreateView" else command.name()), frame)
        else:
            dataset, partitions = self._named(command.table()), command.partitionSpec()
            names = to_list(command.userSpecifiedCols()) or (frame.columns if command.byName() else None)
            fixed = {name.lower() for name in to_list(partitions.keys().toSeq()) if partitions.apply(name).isDefined()}
            if fixed and not names:
                names = [name for name in catalog.read(dataset).columns if name.lower() not in fixed]
            catalog.write(dataset, frame, names=names, by_position=not names)

    def _change(self, target: Any, command: Any) -> None:
        """Spark analyses these only on a table format's own tables, so their columns are not traced."""
        inputs = []
        if command.nodeName() == "MergeIntoTable":
            source = self._with_tables("", lambda _: self._frame(command.sourceTable()))
            inputs = list(self._catalog.trace(source).inputs)
        self._catalog.report(self._named(target), None, inputs=inputs, flows=[], indirect=[], untraced=[])

    def _frame(self, query: Any) -> DataFrame:
        analysed = self._jvm.org.apache.spark.sql.classic.Dataset.ofRows(self._session, query)
        return DataFrame(analysed, self._catalog.spark)

    def _named(self, plan: Any) -> DatasetRef:
        while plan.nodeName() == "SubqueryAlias":
            plan = plan.child()
        parts = plan.multipartIdentifier() if plan.nodeName() == "UnresolvedRelation" else plan.nameParts()
        return self._catalog.table_named(".".join(f"`{part}`" for part in to_list(parts)))

    def _holds_command(self, plan: Any) -> bool:
        java_class = self._jvm.java.lang.Class.forName
        kinds = ("Command", "ParsedStatement")
        classes = [java_class(f"org.apache.spark.sql.catalyst.plans.logical.{kind}") for kind in kinds]
        return any(one.isInstance(node) for one in classes for node in [plan, *to_list(plan.children())])

    def _nothing(self) -> DataFrame:
        return self._catalog.spark.range(0).drop("id")
