"""Turns changesets into the steps of a plan."""

import re
from collections.abc import Iterator
from dataclasses import replace

from headwater.extractors.databases.migrations.dialect import MigrationDialect
from headwater.extractors.databases.migrations.liquibase import changes, raw_sql, rows
from headwater.extractors.databases.migrations.liquibase.changelog import QUOTING, Changelog, Changeset, Scope
from headwater.extractors.databases.migrations.liquibase.database import Database
from headwater.extractors.databases.migrations.liquibase.preconditions import Preconditions
from headwater.extractors.databases.migrations.liquibase.tree import PROPERTY, Node, needs_value
from headwater.extractors.databases.migrations.script import Step, script_text

# Every changeset runs once on an empty database, and none is rolled back.
_WITHOUT_EFFECT = (
    *("runAlways", "alwaysRun", "runOnChange", "comment", "created", "validCheckSum", "validCheckSums"),
    *("onValidationFail", "rollback", "rollbackSplitStatements", "rollbackEndDelimiter", "tagDatabase", "output"),
    "empty",
)
_PROGRAMS = {"customChange": "class", "executeCommand": "executable"}
_BODIES = {"sql": ("sql",), "createView": ("selectQuery",), "createProcedure": ("procedureText", "procedureBody")}
_OWN_SQL = ("sqlFile", *_BODIES)


class Translation:
    def __init__(
        self, changelog: Changelog, dialect: MigrationDialect, default_schema: str, history_table: str
    ) -> None:
        self.changelog, self.dialect = changelog, dialect
        self.default_schema, self.history_table = default_schema, history_table
        self.programs: list[str] = []
        self.warnings: list[str] = []
        self._session: dict[str, str] = {}
        self._passed: dict[tuple[str, str], list[tuple[str, bool]]] = {}
        """By author and id, each one's path, and whether Liquibase is sure to have recorded it."""

    def steps(self) -> Iterator[Step]:
        for node in self.changelog.preconditions:
            scope = Scope((node.file,))
            yield from self._with_session(self._preconditions(scope, QUOTING[0]).guard(node, None))
        for changeset in self.changelog.changesets:
            yield from self._changeset(changeset)

    def _changeset(self, changeset: Changeset) -> list[Step]:
        node, scope = changeset.node, changeset.scope
        quoting = node.choice("objectQuotingStrategy", scope.quoting, *QUOTING)
        database = Database(self.dialect, self.default_schema, quoting)
        if node.get("runWith") not in ("", "jdbc"):
            raise node.unsupported(f"runWith {node.get('runWith')}")
        in_transaction, may_fail = node.flag("runInTransaction", True), not node.flag("failOnError", True)
        checks, modifiers = node.all("preConditions"), node.all("modifySql")
        modifiers = [modifier for modifier in modifiers if self.changelog.settings.chooses(modifier)]
        path = node.get("logicalFilePath") or scope.logical_path or node.file
        node.all(*_WITHOUT_EFFECT)
        parts = [part for change in node.rest() for part in self._change(change, database, scope, modifiers)]
        steps = self._joined([part for part in parts if part.code.strip(" \n\t;")], as_one=may_fail)
        steps = [replace(step, transaction=in_transaction, tolerated="." * may_fail) for step in steps]
        for check in checks:
            steps = [*self._preconditions(scope, quoting).guard(check, len(steps)), *steps]
        is_recorded = not may_fail and not any("CONTINUE" in check.get("onFail").upper() for check in checks)
        self._passed.setdefault((changeset.author, changeset.id), []).append((path, is_recorded))
        return self._with_session(steps)

    def _with_session(self, steps: list[Step]) -> list[Step]:
        """Liquibase has one session for all changesets. Before each, it puts its schema first in the search path."""
        start = ""
        if self.default_schema:
            schema = Database(self.dialect, "", QUOTING[0]).name(self.default_schema).replace("'", "''")
            start = f"SELECT set_config('search_path', '{schema}, ' || current_setting('search_path'), false);"
        started = []
        within: dict[str, str] = {}
        for step in steps:
            started.append(replace(step, session=" ".join([*self._session.values(), start, *within.values()]).strip()))
            within |= {name: sql for name, sql in raw_sql.session_settings(step) if "headwater" not in name}
        self._session |= within
        return started

    def _joined(self, parts: list[Step], *, as_one: bool) -> list[Step]:
        """Parts of one file share a step, in which each keeps its line if there is room."""
        groups: list[tuple[Step, list[str]]] = []
        line = 0
        is_batched = self.dialect.engine == "mssql"
        for part in parts:
            if not groups or not (as_one or (part.file == groups[-1][0].file and not is_batched)):
                groups.append((part, []))
                line = part.first_line
            gap = "\n" * (part.first_line - line)
            # Not on the last line, which may end in a comment.
            end = "\nGO\n" if is_batched else ";" if part.kind_at(len(part.sql.rstrip()) - 1) != "comment" else "\n;"
            text = gap + part.sql.rstrip() + end
            groups[-1][1].append(text)
            line += text.count("\n")
        return [replace(first, sql="".join(texts)) for first, texts in groups]

    def _change(self, node: Node, database: Database, scope: Scope, modifiers: list[Node]) -> list[Step]:
        if node.name in (*_OWN_SQL, "insert") and not self.changelog.settings.is_for_engine(node):
            return []
        if node.name in _PROGRAMS:
            self.programs.append(f"{node.get(_PROGRAMS[node.name])} ({node.file}:{node.line})")
            return []
        if self.dialect.engine == "mssql" and node.name not in ("sql", "sqlFile"):
            raise node.unsupported(f"on SQL Server, the change {node.name}")
        if node.name in _OWN_SQL:
            parts = self._own_sql(node, database, scope)
        else:
            if node.name in ("insert", "update", "delete"):
                statements = [rows.write_rows(node, database)]
            elif node.name in ("loadData", "loadUpdateData"):
                statements = list(rows.load_rows(node, *self._read(node, "file"), database))
            else:
                statements = changes.statements(node, database)
            parts = [Step(node.file, sql, self.dialect, first_line=node.line) for sql in statements]
        node.finish(changes.HARMLESS)
        return [replace(part, sql=_modified(part.sql, modifiers, node)) for part in parts]

    def _own_sql(self, node: Node, database: Database, scope: Scope) -> list[Step]:
        if node.name == "sqlFile" or node.get("path"):
            name, text = self._read(node, "path")
            step = Step(name, self.changelog.expand(text, scope), self.dialect)
        else:
            node.all("encoding", "relativeToChangelogFile")
            body = node.child(*_BODIES[node.name]) or node
            step = Step(node.file, body.text or "", self.dialect, first_line=body.text_line or body.line)
        for found in PROPERTY.finditer(step.sql):
            if (kind := step.kind_at(found.start())) in ("code", "name"):
                raise step.error(needs_value(found[1]), found.start())
            if kind == "string":
                self.warnings.append(f"{step.file}: {found[0]} has no value and stays as written")
        if node.name == "createView":
            return _view(node, step, database)
        if node.name == "createProcedure":
            return _procedure(node, step, database)
        return raw_sql.delimited(step, node)

    def _read(self, node: Node, attribute: str) -> tuple[str, str]:
        name = self.changelog.require(node, attribute)
        return name, script_text(name, self.changelog.files[name], node.get("encoding") or None)

    def _preconditions(self, scope: Scope, quoting: str) -> Preconditions:
        changelog, database = self.changelog, Database(self.dialect, self.default_schema, quoting)
        return Preconditions(
            database, changelog.settings, lambda text: changelog.expand(text, scope), self._has_run, self.history_table
        )

    def _has_run(self, node: Node) -> bool:
        """The folder's paths are not Liquibase's, so a changelog is known by its file name."""
        name = node.require("changeLogFile").rpartition("/")[2]
        passed = self._passed.get((node.require("author"), node.require("id")), [])
        found = [is_recorded for path, is_recorded in passed if path.rpartition("/")[2] == name]
        if not all(found):
            raise node.unsupported("changeSetExecuted, of a changeset that may be skipped or may fail,")
        return bool(found)


def _view(node: Node, query: Step, database: Database) -> list[Step]:
    view, replaces = database.table(node, "viewName"), node.flag("replaceIfExists")
    sql = query.sql if node.flag("fullDefinition") else f"CREATE VIEW {view} AS {query.sql}"
    step = replace(query, sql=sql)
    if replaces and not next(step.find(r"\bOR\s+REPLACE\b"), None) and (verb := next(step.find(r"\bCREATE\b"), None)):
        step = step.edited([(verb.span(), "CREATE OR REPLACE")])
    comment = changes.fill("[COMMENT ON VIEW {viewName:table} IS {remarks:text}]", node, database)
    return [step, replace(step, sql=comment)] if database.is_postgres else [step]


def _procedure(node: Node, step: Step, database: Database) -> list[Step]:
    node.all("procedureName", "catalogName")
    unqualified = next(step.find(r"""\bPROCEDURE\s+(?=[\w"`]+\s*\()"""), None)
    if (schema := node.get("schemaName")) and unqualified:
        step = step.edited([((unqualified.end(),) * 2, f"{database.name(schema)}.")])
    drop = (
        changes.fill("DROP PROCEDURE IF EXISTS {procedureName:name}", node, database)
        if node.flag("replaceIfExists")
        else ""
    )
    return [replace(step, sql=drop), step]


def _modified(sql: str, modifiers: list[Node], change: Node) -> str:
    """Liquibase quotes fewer names, so a replacement that names a table or a column may match there and not here."""
    for modifier in modifiers:
        for edit in modifier.all("append", "prepend", "replace"):
            if edit.name == "replace":
                old, new = (getattr(edit.child(name), "text", "") for name in ("replace", "with"))
                if change.name not in _OWN_SQL and old not in sql and old in re.sub('["`]', "", sql):
                    raise edit.unsupported("a replace that spans a name")
                sql = sql.replace(old, new) if old else sql
            elif change.name in ("sql", "sqlFile"):
                raise edit.unsupported(f"{edit.name} on SQL of your own")
            else:
                value = getattr(edit.child("value"), "text", "")
                sql = f"{sql} {value}" if edit.name == "append" else f"{value} {sql}"
        modifier.finish(("applyToRollback",))
    return sql
