"""Preconditions. The server decides them, by a step that fails when they do not hold."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from headwater.extractors.databases.migrations.liquibase.database import Database
from headwater.extractors.databases.migrations.liquibase.settings import Settings, names_in
from headwater.extractors.databases.migrations.liquibase.tree import PROPERTY, Node, needs_value
from headwater.extractors.databases.migrations.script import Step, quoted

_DOES_NOT_HOLD = "precondition does not hold"
_ACTIONS = ("HALT", "WARN", "CONTINUE", "MARK_RAN")
_CONSTRAINTS = "information_schema.table_constraints WHERE table_schema = {schema} AND constraint_type = "
_TABLES = "information_schema.tables WHERE table_schema = {schema} AND table_type "
# Where each kind of object is listed, and the column for each attribute that names it.
_LISTINGS = {
    "tableExists": (_TABLES + "<> 'VIEW'", {"tableName": "table_name"}),
    "viewExists": (_TABLES + "= 'VIEW'", {"viewName": "table_name"}),
    "columnExists": (
        "information_schema.columns WHERE table_schema = {schema}",
        {"tableName": "table_name", "columnName": "column_name"},
    ),
    "primaryKeyExists": (
        _CONSTRAINTS + "'PRIMARY KEY'",
        {"tableName": "table_name", "primaryKeyName": "constraint_name"},
    ),
    "foreignKeyConstraintExists": (
        _CONSTRAINTS + "'FOREIGN KEY'",
        {"foreignKeyTableName": "table_name", "foreignKeyName": "constraint_name"},
    ),
    "uniqueConstraintExists": (
        _CONSTRAINTS + "'UNIQUE'",
        {"tableName": "table_name", "constraintName": "constraint_name"},
    ),
    "sequenceExists": (
        "information_schema.sequences WHERE sequence_schema = {schema}",
        {"sequenceName": "sequence_name"},
    ),
    "indexExists": (
        "({indexes}) i WHERE table_schema = {schema}",
        {"tableName": "table_name", "indexName": "index_name"},
    ),
}
_INDEXES = {
    "postgres": "SELECT nspname AS table_schema, t.relname AS table_name, i.relname AS index_name, (SELECT string_agg("
    "attname || repeat(' desc', indoption[place - 1] & 1), ',' ORDER BY place) FROM unnest(indkey) WITH ORDINALITY "
    "k (number, place) JOIN pg_attribute ON attrelid = t.oid AND attnum = number) AS column_names FROM pg_index "
    "JOIN pg_class t ON t.oid = indrelid JOIN pg_class i ON i.oid = indexrelid "
    "JOIN pg_namespace n ON n.oid = t.relnamespace",
    "mysql": "SELECT table_schema, table_name, index_name, group_concat(column_name, IF(collation = 'D', ' desc', '') "
    "ORDER BY seq_in_index) AS column_names FROM information_schema.statistics GROUP BY 1, 2, 3",
    "mssql": "SELECT object_schema_name(object_id) AS table_schema, object_name(object_id) AS table_name, "
    "name AS index_name FROM sys.indexes",
}
_CURRENT_SCHEMA = {"postgres": "current_schema()", "mysql": "database()", "mssql": "schema_name()"}
_AS_TEXT = {"postgres": "format('%s', ({}))", "mysql": "coalesce(CAST(({}) AS CHAR), '')", "mssql": "concat(({}), '')"}
_ASSERTIONS = {
    "postgres": "DO {block}",
    # Outside a routine, MySQL has no statement that raises an error on a condition.
    "mysql": "SET @headwater = ({condition}); SET sql_mode = IF(@headwater, @@sql_mode, '{message}')",
    "mssql": "IF NOT ({condition}) THROW 50000, '{message}', 1",
}


@dataclass(frozen=True)
class Preconditions:
    database: Database
    settings: Settings
    expand: Callable[[str], str]
    has_run: Callable[[Node], bool]
    history_table: str

    def guard(self, node: Node, skips: int | None) -> list[Step]:
        """The step that checks them, which can leave out the next `skips`. A whole changelog's can only halt."""
        on_fail, on_error = node.choice("onFail", *_ACTIONS), node.choice("onError", *_ACTIONS)
        node.all("onFailMessage", "onErrorMessage", "onSqlOutput", "onUpdateSQL", "onUpdateSql")
        if on_fail == "WARN" or not (conditions := [self._condition(child) for child in node.rest()]):
            return []
        node.finish()
        if on_error not in ("HALT", "WARN") and any(map(_may_stop_early, node.walk())):
            raise node.unsupported(f"onError {on_error}, with a query that `or` or `not` may leave out,")
        condition = " AND ".join(conditions)
        block = quoted(f"BEGIN IF NOT ({condition}) THEN RAISE '{_DOES_NOT_HOLD}'; END IF; END")
        sql = _ASSERTIONS[self._engine].format(block=block, condition=condition, message=_DOES_NOT_HOLD)
        tolerated = ""
        if skips is not None and on_fail != "HALT":
            tolerated = _DOES_NOT_HOLD if on_error in ("HALT", "WARN") else "."
        dialect = self.database.dialect
        return [Step(node.file, f"{sql};", dialect, first_line=node.line, tolerated=tolerated, skips=skips or 0)]

    @property
    def _engine(self) -> str:
        return self.database.dialect.engine.replace("mariadb", "mysql")

    def _condition(self, node: Node) -> str:
        if node.name in _LISTINGS:
            return self._exists(node)
        match node.name:
            case "and" | "or" | "not":
                parts = [self._condition(child) for child in node.rest()] or [
                    "1 = 1" if node.name == "and" else "1 = 0"
                ]
                return f"{'NOT ' * (node.name == 'not')}({(' AND ' if node.name == 'and' else ' OR ').join(parts)})"
            case "sqlCheck":
                return self._sql_check(node)
            case "rowCount" | "tableIsEmpty":
                return f"(SELECT count(*) FROM {self.database.table(node)}) = {node.number('expectedRows', 0)}"
            case "dbms":
                holds = bool(node.require("type")) and self.settings.is_for_engine(node, "type")
            case "runningAs":  # The proxy's user stands for whoever migrates production.
                holds = bool(node.all("username"))
            case "expectedQuotingStrategy":
                holds = node.require("strategy") == self.database.quoting
            case "changeSetExecuted":
                holds = self.has_run(node)
            case "changeLogPropertyDefined":
                written = f"${{{node.require('property')}}}"
                value, expected = self.expand(written), node.get("value")
                holds = value != written and expected in ("", value)
            case _:
                raise node.unsupported(f"the precondition {node.name}")
        return f"1 = {holds:d}"

    def _exists(self, node: Node) -> str:
        database, (listing, columns) = self.database, _LISTINGS[node.name]
        if node.name == "sequenceExists" and self._engine == "mysql":
            listing, columns = _TABLES + "= 'SEQUENCE'", {"sequenceName": "table_name"}
        tests = {column: self._equals(column, node.get(name)) for name, column in columns.items() if node.get(name)}
        if node.name == "columnExists" and database.is_postgres:
            tests["table_name"] = f"lower(table_name) = {database.text(node.require('tableName').lower())}"
        if node.name == "indexExists" and self._engine != "mssql" and (listed := names_in(node.get("columnNames"))):
            tests.setdefault("index_name", self._equals("column_names", ",".join(listed)))
        if node.name == "uniqueConstraintExists" and self._engine == "mysql":
            tests["constraint_name"] = "1 = 0"  # Liquibase never finds one there.
        if not tests:
            raise node.error(f"{node.name} needs {' or '.join(columns)}")
        schema = node.get("schemaName") if self._engine == "mssql" else database.schema(node, "")
        schema = database.text(database.stored(schema)) if schema else _CURRENT_SCHEMA[self._engine]
        source = listing.format(schema=schema, indexes=_INDEXES[self._engine])
        return f"EXISTS (SELECT 1 FROM {source} AND {' AND '.join(tests.values())})"

    def _equals(self, column: str, name: str) -> str:
        """Liquibase ignores the case of columns' names alone."""
        if column.startswith("column"):
            return f"lower({column}) = {self.database.text(name.lower())}"
        text = self.database.text(self.database.stored(name))
        ignores_case = self._engine == "mysql" and column != "table_name"
        return f"CAST({column} AS BINARY) = {text}" if ignores_case else f"{column} = {text}"

    def _sql_check(self, node: Node) -> str:
        query = Step(node.file, node.get("sql") or node.text or "", self.database.dialect)
        sql = query.without_comments.strip().removesuffix(";")
        if unknown := PROPERTY.search(sql):
            raise node.error(needs_value(unknown[1]))
        if not re.match(r"(?:SELECT|WITH)\b|\(", sql, re.IGNORECASE) or self.history_table in sql.lower():
            raise node.unsupported(f"a sqlCheck that is not a SELECT, or that reads {self.history_table},")
        expected = self.database.text(node.require("expectedResult"))
        return f"{_AS_TEXT[self._engine].format(sql)} = {expected}"


def _may_stop_early(node: Node) -> bool:
    """Liquibase then never sends the later queries, while here an error in one of them would decide."""
    later = node.children[1:] if node.name in ("or", "not") else []
    return any(each.name in ("sqlCheck", "rowCount", "tableIsEmpty") for child in later for each in child.walk())
