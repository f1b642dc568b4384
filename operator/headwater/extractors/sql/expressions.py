"""The inputs of an expression."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlglot import exp

from headwater.extractors.sql.inputs import NOTHING, Inputs, Role, doubt, united
from headwater.extractors.sql.scope import Scope, Walk, has_structs, named_fields, picked

# sqlglot reads these as columns.
_KEYWORDS = {"current_role", "current_schema", "current_catalog", "session_user", "system_user", "user", "sysdate"}
_KEYWORDS |= {"utc_date", "utc_time", "utc_timestamp", "rownum"}
_KEYWORDS |= {"_table_suffix", "_partitiontime", "_partitiondate", "_file_name"}  # BigQuery's


def value(walk: Walk, node: exp.Expr, scope: Scope) -> Inputs:
    while isinstance(node, exp.Alias | exp.Paren):
        node = node.this
    if isinstance(node, exp.Anonymous) and node.name == "rollup_group_item":  # MySQL prints a key WITH ROLLUP so.
        node = node.expressions[0]
    if isinstance(node, exp.Column):
        return walk.mention(_column(node, scope))
    if isinstance(node, exp.Dot) and not isinstance(node.expression, exp.Func) and (copy := _dotted(node, scope)):
        return walk.mention(copy)
    whole = united(walk.mention(inputs) for inputs in _inputs_within(walk, node, scope)).through(node)
    return whole if whole.fields is None else replace(whole, fields=_fields(walk, node, scope))


def deciding(walk: Walk, nodes: Iterable[exp.Expr | None], scope: Scope, role: Role) -> Inputs:
    return united(value(walk, node, scope) for node in nodes if node).deciding(role)


def _fields(walk: Walk, node: exp.Expr, scope: Scope) -> dict[str, Inputs]:
    if not (pick := picked(node)):
        return {name: value(walk, each, scope) for name, each in named_fields(node, scope.rules)}
    chooses = deciding(walk, pick[1], scope, "sort")
    return {name: united([each, chooses]) for name, each in (value(walk, pick[0], scope).fields or {}).items()}


def _inputs_within(walk: Walk, root: exp.Expr, scope: Scope) -> Iterator[Inputs]:
    # Not recursive: a long chain of ORs is as deep as it is long.
    pending, windows = [root], set[str]()
    while pending:
        node = pending.pop()
        walk.spend(1)
        if isinstance(node, exp.Column):
            yield _column(node, scope)
        elif isinstance(node, exp.Query):
            yield _subquery(walk, node, scope)
        elif isinstance(node, exp.Star):
            if _stands_for_columns(node, scope):
                yield scope.joined.whole_row()
        elif isinstance(node, exp.Columns | exp.PositionalColumn) or _is_numbered_column(node, scope):
            yield doubt("columns are picked by a pattern or a number")
        elif isinstance(node, exp.DynamicIdentifier):
            yield doubt("IDENTIFIER() is not followed")
        elif isinstance(node, exp.Dot) and (inputs := _dotted(node, scope)):
            yield inputs
            pending.append(node.expression)
        elif isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier) and has_structs(scope.rules):
            yield value(walk, node.this, scope).inside(node.expression.name)
        elif isinstance(node, exp.Struct) and has_structs(scope.rules):
            yield Inputs(fields={})
            pending.extend(node.expressions)
        elif isinstance(node, exp.Anonymous) and node.name.lower() in scope.rules.traits.unit_functions:
            pending.extend(node.expressions[1:])
        elif isinstance(node, exp.Collate):
            pending.append(node.this)
        elif not isinstance(node, exp.DataType):
            pending.extend(node.iter_expressions())
            if isinstance(node, exp.Window) and (name := node.args.get("alias")):
                key = scope.rules.column_key(scope.rules.spelled(name))
                if key not in scope.windows:
                    yield doubt(f"window {name.name} is not defined")
                elif key not in windows:
                    windows.add(key)
                    pending.append(scope.windows[key])


def _is_numbered_column(node: exp.Expr, scope: Scope) -> bool:
    """Snowflake's $1. Elsewhere that is a parameter."""
    return scope.rules.traits.has_numbered_columns and isinstance(node, exp.Parameter) and node.name.isdigit()


def _stands_for_columns(star: exp.Star, scope: Scope) -> bool:
    """As in hash(*), and not in count(*) or (address).*."""
    call = star.parent
    counts = isinstance(call, exp.Anonymous) and call.name.lower() in ("count", "count_big")
    return scope.rules.traits.star_is_an_argument and not (counts or isinstance(call, exp.Count | exp.Dot))


def _subquery(walk: Walk, node: exp.Expr, scope: Scope) -> Inputs:
    relation = walk.query(node, scope)
    if isinstance(node.parent, exp.Exists):
        return relation.rows
    values = relation.whole_row()
    compared = isinstance(node.parent, exp.Any | exp.All) or (
        isinstance(node.parent, exp.In) and node.arg_key != "this"
    )
    return united([values.deciding("filter") if compared else values, relation.rows])


def _column(node: exp.Column, scope: Scope) -> Inputs:
    parts = [scope.rules.spelled(part) for part in node.parts]
    if node.is_star:
        inputs = scope.row(parts[:-1]) or scope.column(parts[0])
        return inputs.through(node)
    if found := scope.qualified(parts):
        inputs, has_fields = found
        return inputs.through(node) if has_fields else inputs
    if not scope.lists(parts[0]):
        if parts[-1] in scope.rules.traits.system_columns:
            return NOTHING
        if len(parts) > 1 and scope.relations(parts[:-1], loosely=True):
            return doubt(f"{parts[-2]} has no column {parts[-1]}")
        if row := scope.row(parts):
            return replace(row.through(node), fields=row.fields)
        if len(parts) == 1 and parts[0].lower() in _KEYWORDS and not node.this.args.get("quoted"):
            return NOTHING
    return scope.column(parts[0]).inside(*parts[1:]).through(node) if len(parts) > 1 else scope.column(parts[0])


def _dotted(node: exp.Dot, scope: Scope) -> Inputs | None:
    """Two forms in which a column is not a node of its own: `(t).column`, and T-SQL's `column.Method()`."""
    spelled, left = scope.rules.spelled, node.this.unnest() if isinstance(node.this, exp.Paren) else node.this
    if isinstance(left, exp.Column) and isinstance(node.expression, exp.Identifier):
        table = [spelled(part) for part in left.parts if not isinstance(part, exp.Star)]
        if (left.is_star or (len(table) == 1 and not scope.lists(table[0]))) and (row := scope.relation(table)):
            return row.column(spelled(node.expression), scope.rules)
    if scope.rules.family == "tsql" and isinstance(node.expression, exp.Func):
        names = list(left.flatten()) if isinstance(left, exp.Dot) else [left]
        if all(isinstance(name, exp.Identifier) for name in names):
            parts = [spelled(name) for name in names]
            if found := scope.qualified(parts):
                return found[0]
            return scope.bare(parts[0]) if scope.lists(parts[0]) else None
    return None
