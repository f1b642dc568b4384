"""Gives an incremental model the SQL of an incremental run, also where dbt compiled it for a first one.

dbt leaves `{% if is_incremental() %}` out where the table does not exist yet, as in a pull request's schema.
"""

import re

import jinja2
from jinja2 import nodes as jinja

from headwater.extractors.dbt.manifest import Manifest, Node
from headwater.extractors.dbt.project import Project
from headwater.extractors.dbt.queries import TEMPLATES, render
from headwater.extractors.sql.inputs import UntraceableError

# Only the end of a text is looked for, since dbt puts ephemeral models into the start of the first.
_ENOUGH = 40


def with_incremental_sql(manifest: Manifest, project: Project) -> Manifest:
    nodes = {
        node.unique_id: node.model_copy(update={"compiled_code": sql})
        for node in project.builders
        if node.compiled_code and (sql := incremental_sql(node.compiled_code, node, project))
    }
    return manifest.model_copy(update={"nodes": manifest.nodes | nodes})


def incremental_sql(compiled: str, node: Node, project: Project) -> str | None:
    """None if it was compiled for a first run, and the rest takes more Jinja than `render` knows."""
    if node.materialized != "incremental" or node.language != "sql" or "is_incremental" not in node.raw_code:
        return compiled
    own = r"\W?\.\W?".join(map(re.escape, project.name_of(node)[-2:]))
    if re.search(rf"(?<![\w$]){own}(?![\w$])", compiled, re.IGNORECASE):
        return compiled
    try:
        parts = _flat(TEMPLATES.parse(node.raw_code).body)
        return _with_branches(compiled.replace("\r\n", "\n"), parts, node, project)
    except (jinja2.TemplateSyntaxError, RecursionError, UntraceableError):
        return None


def _with_branches(sql: str, parts: list[jinja.Node], node: Node, project: Project) -> str | None:
    """Goes backwards through the template and the SQL together."""
    before, is_at_end = len(sql), True  # Whether the part in hand ends at `before`, or somewhere earlier.
    for at, part in reversed([*enumerate(parts)]):
        if isinstance(part, jinja.TemplateData):
            text = part.data.strip()
            if (found := sql.rfind(text, 0, before)) >= 0:
                before, is_at_end = found, True
        elif isinstance(part, jinja.If) and _is_incremental(part.test) and not part.elif_:
            texts = [one.data.strip() for one in _flat(part.body) if isinstance(one, jinja.TemplateData)]
            if texts and all(text in sql[:before] for text in texts) and not _names_this(part):
                return sql  # It was compiled for an incremental run.
            first, later = (render(body, node, project).strip() for body in (part.else_, part.body))
            if not is_at_end:
                previous = parts[at - 1] if at else None
                lead = previous.data.strip()[-_ENOUGH:] if isinstance(previous, jinja.TemplateData) else None
                if not lead or sql.count(lead, 0, before) != 1 or first:
                    return None
                before = sql.index(lead) + len(lead)
            head = sql[:before].rstrip()
            if not head.endswith(first):
                return None
            head = head.removesuffix(first)
            sql, before, is_at_end = f"{head}\n{later}\n{sql[before:]}", len(head), True
        elif any(map(_is_incremental, [part, *part.find_all(jinja.Call)])):
            return None
        else:
            is_at_end = False
    return sql


def _flat(body: list[jinja.Node]) -> list[jinja.Node]:
    parts = (one for part in body for one in (part.nodes if isinstance(part, jinja.Output) else [part]))
    return [part for part in parts if not isinstance(part, jinja.TemplateData) or part.data.strip()]


def _is_incremental(test: jinja.Node) -> bool:
    return isinstance(test, jinja.Call) and isinstance(test.node, jinja.Name) and test.node.name == "is_incremental"


def _names_this(branch: jinja.If) -> bool:
    return any(name.name == "this" for part in branch.body for name in part.find_all(jinja.Name))
