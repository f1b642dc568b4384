"""The SQL that fills a node's relation. Nothing is ever run: a template is read only as far as it is certain."""

import jinja2
from jinja2 import nodes as jinja
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import TokenType

from headwater.extractors.dbt.manifest import Node, as_dict, as_strings
from headwater.extractors.dbt.project import Project, resolve_call
from headwater.extractors.dbt.warehouse import Name
from headwater.extractors.sdk.text import safe_text
from headwater.extractors.sql.dialects import rules_of
from headwater.extractors.sql.inputs import UntraceableError
from headwater.extractors.sql.parse import table_names

_NOT_COMPILED = "it was not compiled, and uses more Jinja than ref(), source() and config(); run dbt compile"
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
_TESTS_OF_ONE_COLUMN = ("not_null", "unique", "accepted_values")
UNKNOWN = "__jinja__"
"""Stands for what a template gives where that is not known."""
TEMPLATES = jinja2.Environment(extensions=["jinja2.ext.do"], autoescape=True)


def query_of(node: Node, project: Project) -> str:
    """The query that fills the node's relation. Raises UntraceableError if there is none to read."""
    if node.language != "sql":
        raise UntraceableError(f"it is written in {node.language.capitalize()}")
    if not project.warehouse.is_dialect_known:
        raise UntraceableError(f"the SQL of the adapter {project.warehouse.adapter} is not known")
    sql = (node.compiled_code or from_template(node, project)).strip().rstrip(";")
    if node.resource_type == "snapshot":
        return _snapshot_query(node, sql)
    return _test_query(node, sql) if node.resource_type == "test" and project.builds_tests else sql


def definition_of(node: Node) -> str | None:
    """The SQL as it is stored."""
    return safe_text(node.compiled_code or node.raw_code, 256 * 1024, is_sql=True)


def is_same_sql(one: str | None, other: str | None, project: Project) -> bool:
    """Whether they differ at most in layout, comments, quotes and the case that the engine ignores."""
    warehouse = project.warehouse

    def words(sql: str) -> list[str]:
        tokens = rules_of(warehouse.dialect).dialect.tokenize(sql)
        return [
            warehouse.exact(token.text, token.token_type == TokenType.IDENTIFIER)
            if token.token_type == TokenType.IDENTIFIER or token.text == sql[token.start : token.end + 1]
            else sql[token.start : token.end + 1]
            for token in tokens
        ]

    try:
        return one == other or words(one or "") == words(other or "")
    except TokenError:
        return False


def is_uncompiled(node: Node, project: Project) -> bool:
    """Whether only dbt could say what its SQL is."""
    try:
        return not (node.compiled_code or from_template(node, project))
    except UntraceableError:
        return True


def tables_in_template(node: Node, project: Project) -> list[Name]:
    """The tables that a template names literally, for one that cannot be read as a whole."""
    if node.language != "sql" or not project.warehouse.is_dialect_known:
        return []
    rules = rules_of(project.warehouse.dialect)
    stand_ins = {"variable_begin": UNKNOWN, "block_begin": f"{UNKNOWN} "}
    try:
        tokens = TEMPLATES.lex(node.raw_code)
        sql = "".join(text if kind == "data" else stand_ins.get(kind, "") for _, kind, text in tokens)
        names = list(table_names(rules.dialect.tokenize(sql), rules))
    except (jinja2.TemplateSyntaxError, TokenError):
        return []
    return [name for name in names if UNKNOWN not in ".".join(name).lower()]


def from_template(node: Node, project: Project) -> str:
    if node.raw_code.strip() in ("", "--placeholder--"):  # Fusion leaves the code out.
        raise UntraceableError("the manifest holds no SQL for it; run dbt compile")
    test = node.test_metadata
    if project.builds_tests and test and test.name in _TESTS_OF_ONE_COLUMN and node.column_name:
        for parent in project.parents(node)[:1]:
            where = "".join(f" and ({condition})" for condition in as_strings(node.config.get("where")))
            table = project.warehouse.in_sql(project.name_of(parent))
            return f"select 1 from {table} where fails({node.column_name}){where}"
    # As dbt does, every ephemeral model on the way becomes a CTE, after those that it reads.
    ctes: dict[str, str] = {}

    def rendered(model: Node) -> str:
        for parent in project.parents(model):
            if parent.is_ephemeral and _cte(parent) not in ctes:
                ctes[_cte(parent)] = rendered(parent)
        return render(TEMPLATES.parse(model.raw_code).body, model, project)

    try:
        sql = rendered(node)
    except (jinja2.TemplateSyntaxError, RecursionError):
        raise UntraceableError(_NOT_COMPILED) from None
    defined = ", ".join(f"{name} as ({body}\n)" for name, body in ctes.items())
    return f"with {defined} select * from ({sql}\n) model" if ctes else sql


def render(parts: list[jinja.Node] | list[jinja.Expr], node: Node, project: Project) -> str:
    """Renders the parts of a template, if they use no more than ref(), source(), config() and `this`."""

    def in_sql(relation: Node) -> str:
        return _cte(relation) if relation.is_ephemeral else project.warehouse.in_sql(project.name_of(relation))

    text = ""
    for part in parts:
        match part:
            case jinja.Output():
                text += render(part.nodes, node, project)
            case jinja.TemplateData():
                text += part.data
            case jinja.Name(name="this"):
                text += in_sql(node)
            case jinja.Call(node=jinja.Name(name="config")):
                pass
            case jinja.Call(node=jinja.Name(name="ref" | "source" as function)):
                version = "".join(_constant(argument.value) for argument in part.kwargs)
                arguments = [_constant(argument) for argument in part.args]
                if not (parent := resolve_call(function, arguments, version, project.parents(node))):
                    raise UntraceableError(_NOT_COMPILED)
                text += in_sql(parent)
            case jinja.If(test=jinja.Call(node=jinja.Name(name="is_incremental")), elif_=[]):
                text += render(part.body, node, project)
            case _:
                raise UntraceableError(_NOT_COMPILED)
    return text


def _constant(argument: jinja.Expr) -> str:
    if not isinstance(argument, jinja.Const):
        raise UntraceableError(_NOT_COMPILED)
    return str(argument.value)


def _cte(node: Node) -> str:
    return f"__dbt__cte__{node.name}{node.version.replace('.', '_')}"


def _snapshot_query(node: Node, sql: str) -> str:
    """Adds the columns that dbt gives a snapshot, made of the same inputs."""
    config = node.config
    keys = as_strings(config.get("unique_key"))
    [time] = as_strings(config.get("updated_at"))[:1] or ["current_timestamp"]
    renamed = as_dict(config.get("snapshot_meta_column_names"))
    added = dict.fromkeys(_SNAPSHOT_COLUMNS, time) | {"dbt_scd_id": f"version_id({', '.join([*keys, time])})"}
    if config.get("hard_deletes") == "new_record":
        added["dbt_is_deleted"] = "'False'"
    columns = ", ".join(f"{value} as {renamed.get(name) or name}" for name, value in added.items())
    compared = [column for column in as_strings(config.get("check_cols")) if column != "all"]
    return f"select *, {columns} from ({sql}\n) snapshot_query where has_changed({', '.join([*keys, *compared])})"


def _test_query(node: Node, sql: str) -> str:
    """On Decodable, a materialised test counts the rows that fail."""
    count = node.config.get("fail_calc") or "count(*)"
    warn, error = (node.config.get(key) or "!= 0" for key in ("warn_if", "error_if"))
    columns = f"{count} as failures, {count} {warn} as should_warn, {count} {error} as should_error"
    return f"select {columns} from ({sql}\n) t"
