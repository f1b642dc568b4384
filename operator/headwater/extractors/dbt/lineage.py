"""The SQL that fills a node's relation. Nothing is ever run: a template is read only as far as it is certain.

Traces the models in order, so that each knows the columns of those before it.
"""

from collections.abc import Iterable

import jinja2
from jinja2 import nodes as jinja
from sqlglot.errors import TokenError

from headwater.extractors.dbt.manifest import Node, mapping, strings
from headwater.extractors.dbt.project import Project, called
from headwater.extractors.dbt.schema import built_names, documented_names
from headwater.extractors.dbt.warehouse import Name
from headwater.extractors.sdk.progress import with_progress
from headwater.extractors.sql.dialects import rules_of
from headwater.extractors.sql.inputs import UntraceableError
from headwater.extractors.sql.lineage import NamedLineage, trace_by_name
from headwater.extractors.sql.parse import table_names
from headwater.extractors.sql.scope import Table
from headwater.model.base import united
from headwater.model.declaration import Edge
from headwater.model.errors import InvalidInputError

_NOT_COMPILED = "it was not compiled, and uses more Jinja than ref(), source() and config(); run dbt compile"
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
_TESTS_OF_ONE_COLUMN = ("not_null", "unique", "accepted_values")
_UNKNOWN = "__jinja__"
_TEMPLATES = jinja2.Environment(extensions=["jinja2.ext.do"], autoescape=True)

_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog", "sys")
_REBUILT = ("table", "view", "materialized_view", "dynamic_table")


def statement(node: Node, project: Project) -> str:
    """Raises UntraceableError if there is none to read."""
    if node.language != "sql":
        raise UntraceableError(f"it is written in {node.language.capitalize()}")
    if not project.warehouse.is_dialect_known:
        raise UntraceableError(f"the SQL of the adapter {project.warehouse.adapter} is not known")
    sql = (node.compiled_code or _from_template(node, project)).strip().rstrip(";")
    if node.resource_type == "snapshot":
        return _of_snapshot(node, sql)
    return _of_test(node, sql) if node.resource_type == "test" and project.builds_tests else sql


def tables_in_template(node: Node, project: Project) -> list[Name]:
    """Those that a template spells out, where it cannot be read as a whole."""
    if node.language != "sql" or not project.warehouse.is_dialect_known:
        return []
    rules = rules_of(project.warehouse.dialect)
    stand_ins = {"variable_begin": _UNKNOWN, "block_begin": f"{_UNKNOWN} "}
    try:
        sql = "".join(
            text if kind == "data" else stand_ins.get(kind, "") for _, kind, text in _TEMPLATES.lex(node.raw_code)
        )
        names = list(table_names(rules.dialect.tokenize(sql), rules))
    except (jinja2.TemplateSyntaxError, TokenError):
        return []
    return [name for name in names if _UNKNOWN not in ".".join(name).lower()]


def _from_template(node: Node, project: Project) -> str:
    if node.raw_code.strip() in ("", "--placeholder--"):  # Fusion leaves the code out.
        raise UntraceableError("the manifest holds no SQL for it; run dbt compile")
    if (
        project.builds_tests
        and node.test_metadata
        and node.test_metadata.name in _TESTS_OF_ONE_COLUMN
        and node.column_name
    ):
        for parent in project.parents(node)[:1]:
            where = "".join(f" and ({each})" for each in strings(node.config.get("where")))
            table = project.warehouse.in_sql(project.name_of(parent))
            return f"select 1 from {table} where fails({node.column_name}){where}"
    # As dbt does, every ephemeral model on the way becomes a CTE, after those that it reads.
    ctes: dict[str, str] = {}

    def rendered(each: Node) -> str:
        parents = project.parents(each)
        for parent in parents:
            if parent.is_ephemeral and _cte(parent) not in ctes:
                ctes[_cte(parent)] = rendered(parent)
        return _text(_TEMPLATES.parse(each.raw_code).body, each, parents, project)

    try:
        sql = rendered(node)
    except (jinja2.TemplateSyntaxError, RecursionError):
        raise UntraceableError(_NOT_COMPILED) from None
    defined = ", ".join(f"{name} as ({body}\n)" for name, body in ctes.items())
    return f"with {defined} select * from ({sql}\n) model" if ctes else sql


def _text(parts: list[jinja.Node] | list[jinja.Expr], node: Node, parents: list[Node], project: Project) -> str:
    def in_sql(relation: Node) -> str:
        return _cte(relation) if relation.is_ephemeral else project.warehouse.in_sql(project.name_of(relation))

    text = ""
    for part in parts:
        match part:
            case jinja.Output():
                text += _text(part.nodes, node, parents, project)
            case jinja.TemplateData():
                text += part.data
            case jinja.Name(name="this"):
                text += in_sql(node)
            case jinja.Call(node=jinja.Name(name="config")):
                pass
            case jinja.Call(node=jinja.Name(name="ref" | "source" as function)):
                version = "".join(_constant(each.value) for each in part.kwargs)
                if not (parent := called(function, [_constant(each) for each in part.args], version, parents)):
                    raise UntraceableError(_NOT_COMPILED)
                text += in_sql(parent)
            case jinja.If(test=jinja.Call(node=jinja.Name(name="is_incremental")), elif_=[], else_=[]):
                text += _text(part.body, node, parents, project)
            case _:
                raise UntraceableError(_NOT_COMPILED)
    return text


def _constant(argument: jinja.Expr) -> str:
    if not isinstance(argument, jinja.Const):
        raise UntraceableError(_NOT_COMPILED)
    return str(argument.value)


def _cte(node: Node) -> str:
    return f"__dbt__cte__{node.name}{node.version.replace('.', '_')}"


def _of_snapshot(node: Node, sql: str) -> str:
    """With the columns that dbt adds, made of the same inputs."""
    config = node.config
    keys = strings(config.get("unique_key"))
    [time] = strings(config.get("updated_at"))[:1] or ["current_timestamp"]
    renamed = mapping(config.get("snapshot_meta_column_names"))
    added = dict.fromkeys(_SNAPSHOT_COLUMNS, time) | {"dbt_scd_id": f"version_id({', '.join([*keys, time])})"}
    if config.get("hard_deletes") == "new_record":
        added["dbt_is_deleted"] = "'False'"
    columns = ", ".join(f"{value} as {renamed.get(name) or name}" for name, value in added.items())
    compared = [each for each in strings(config.get("check_cols")) if each != "all"]
    return f"select *, {columns} from ({sql}\n) snapshot_query where has_changed({', '.join([*keys, *compared])})"


def _of_test(node: Node, sql: str) -> str:
    """On Decodable, a materialised test counts the rows that fail."""
    count = node.config.get("fail_calc") or "count(*)"
    warn, error = (node.config.get(key) or "!= 0" for key in ("warn_if", "error_if"))
    return (
        f"select {count} as failures, {count} {warn} as should_warn, {count} {error} as should_error from ({sql}\n) t"
    )


class Lineage:
    def __init__(self, project: Project, *, next_build: bool) -> None:
        """With `next_build`, a column of the catalog file that a model's SQL no longer gives counts as gone."""
        self._project, self._next_build = project, next_build
        self.of: dict[str, NamedLineage] = {}
        self._pending = {node.unique_id for node in project.builders if node.resource_type != "seed"}
        self._waits_for: list[Node] = []
        for node in with_progress(project.builders, "Tracing models"):
            self._trace_with_inputs(node)

    def table(self, uri: str) -> Table:
        nodes = self._project.by_relation.get(uri, [])
        if traced := next((self.of[node.unique_id] for node in nodes if node.unique_id in self.of), None):
            return Table(uri, traced.columns, has_more=not traced.complete)
        if built := next(filter(None, map(self._project.built, nodes)), None):
            return Table(uri, built_names(built))
        return Table(uri, united(documented_names(node, self._project.warehouse) for node in nodes), has_more=True)

    def _trace_with_inputs(self, first: Node) -> None:
        # Not recursive: a long chain of models is as deep as it is long. SQL may name a model without ref(), and then
        # it is traced again once that one has been.
        stack, begun = [first], set[str]()

        def is_waited_for(nodes: Iterable[Node]) -> bool:
            inputs = [each for each in nodes if each.unique_id in self._pending and each.unique_id not in begun]
            stack.extend(inputs)
            return bool(inputs)

        while stack:
            node = stack[-1]
            begun.add(node.unique_id)
            if node.unique_id not in self._pending:
                stack.pop()
            elif not is_waited_for(self._project.parents(node)):
                self._waits_for = []
                traced = self._traced(node)
                if not is_waited_for(self._waits_for):
                    self.of[node.unique_id] = traced
                    self._pending.remove(node.unique_id)

    def _traced(self, node: Node) -> NamedLineage:
        project = self._project
        target, built = project.output_uri(node), project.built(node)
        reads = {
            project.output_uri(each) for each in project.parents(node, past_ephemeral=True) if not each.is_ephemeral
        }
        columns = built_names(built) if built else documented_names(node, project.warehouse)
        complete = bool(built) or (node.has_contract and bool(columns))
        try:
            sql = statement(node, project)
        except UntraceableError as error:
            named = tables_in_template(node, project)
            reads |= {table.uri for name in named if (table := self._find(name)) and table.uri}
            edges = [
                Edge(from_=uri, to=target, untraced_columns=columns * complete) for uri in sorted(reads - {target})
            ]
            return NamedLineage(columns, complete, columns, edges, f"no column could be traced: {error}")

        def run(columns: list[str], complete: bool) -> NamedLineage:
            def find(name: Name) -> Table | None:
                table = self._find(name)
                return Table(target, columns, has_more=not complete) if table and table.uri == target else table

            dialect = project.warehouse.dialect
            return trace_by_name(
                sql, dialect=dialect, target=target, find=find, columns=columns, has_more=not complete, reads=reads
            )

        traced = run(columns, complete)
        if not complete and traced.complete and any(edge.from_ == target for edge in traced.edges):
            traced = run(traced.columns, True)  # An incremental model reads itself.
        elif built and traced.not_given and self._next_build and _is_only_its_query(node):
            gone = traced.not_given
            traced = run([name for name in columns if name not in gone], True)
        traced.edges = [edge for edge in traced.edges if edge.from_ != target]
        return traced

    def _find(self, name: Name) -> Table | None:
        if any(part.lower() in _SYSTEM_SCHEMAS for part in name[:-1]):
            return Table(None, None)
        try:
            uri = self._project.relation_uri(name)
        except InvalidInputError:  # No URI can hold that name.
            return None
        if uri is None or name[-1].startswith("__dbt__cte__"):
            return None
        self._waits_for += self._project.by_relation.get(uri, [])
        return self.table(uri)


def _is_only_its_query(node: Node) -> bool:
    """A snapshot or an incremental model keeps its old columns, and a hook may add some."""
    return node.materialized in _REBUILT and not node.config.get("post-hook")
