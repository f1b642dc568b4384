"""The inputs of an expression."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlglot import exp

from headwater.extractors.sql.dialects import Rules
from headwater.extractors.sql.inputs import NOTHING, Inputs, Usage, merge_inputs, missing_column, unresolved
from headwater.extractors.sql.scope import Scope, Tracer

# sqlglot reads these as columns.
KEYWORDS = {"current_role", "current_schema", "current_catalog", "session_user", "system_user", "user", "sysdate"}
KEYWORDS |= {"utc_date", "utc_time", "utc_timestamp", "rownum"}
KEYWORDS |= {"_table_suffix", "_partitiontime", "_partitiondate", "_file_name"}  # BigQuery's
_PICKS = (exp.AnyValue, exp.ArgMax, exp.ArgMin)
_AROUND_THE_VALUE = (exp.ArrayAgg, exp.IgnoreNulls, exp.Limit, exp.Order, exp.HavingMax, *_PICKS)


def inputs_of(tracer: Tracer, node: exp.Expr, scope: Scope) -> Inputs:
    while isinstance(node, exp.Alias | exp.Paren):
        node = node.this
    if isinstance(node, exp.Anonymous) and node.name == "rollup_group_item":  # MySQL prints a key WITH ROLLUP so.
        node = node.expressions[0]
    if known := tracer.resolve(node, scope):
        return tracer.reference(known)
    if isinstance(node, exp.Column):
        return tracer.reference(_column(node, scope))
    if isinstance(node, exp.Dot) and not isinstance(node.expression, exp.Func) and (copy := _dotted(node, scope)):
        return tracer.reference(copy)
    whole = merge_inputs(tracer.reference(inputs) for inputs in _inputs_within(tracer, node, scope)).through(node)
    return whole if whole.fields is None else replace(whole, fields=_fields(tracer, node, scope))


def indirect_inputs(tracer: Tracer, nodes: Iterable[exp.Expr | None], scope: Scope, usage: Usage) -> Inputs:
    return merge_inputs(inputs_of(tracer, node, scope) for node in nodes if node).as_indirect(usage)


def _fields(tracer: Tracer, node: exp.Expr, scope: Scope) -> dict[str, Inputs]:
    if not (pick := _picked(node)):
        return {name: inputs_of(tracer, part, scope) for name, part in _named_fields(node, scope.rules)}
    chooses = indirect_inputs(tracer, pick[1], scope, "sort")
    fields = inputs_of(tracer, pick[0], scope).fields or {}
    return {name: merge_inputs([part, chooses]) for name, part in fields.items()}


def _named_fields(node: exp.Expr, rules: Rules) -> list[tuple[str, exp.Expr]]:
    """The fields of a STRUCT(), if each has a name."""
    if not (isinstance(node, exp.Struct) and rules.traits.has_structs):
        return []
    fields = []
    for child in node.expressions:
        if isinstance(child, exp.PropertyEQ):
            fields.append((child.this.name, child.expression))
        elif isinstance(child, exp.Column) and not child.is_star:
            fields.append((child.name, child))
        else:
            return []
    return fields


def _picked(node: exp.Expr) -> tuple[exp.Expr, list[exp.Expr]] | None:
    """The value and the sort keys of an aggregate that picks one row's value, as in dbt_utils.deduplicate."""
    if isinstance(node, exp.Bracket) and isinstance(node.this, exp.ArrayAgg | exp.IgnoreNulls):
        node = node.this
    elif not isinstance(node, _PICKS):
        return None
    keys: list[exp.Expr] = []
    while isinstance(node, _AROUND_THE_VALUE):
        keys.extend(child for child in node.iter_expressions() if child is not node.this)
        node = node.this
    return node, keys


def _inputs_within(tracer: Tracer, root: exp.Expr, scope: Scope) -> Iterator[Inputs]:
    # Not recursive: a long chain of ORs is as deep as it is long.
    pending, windows, traits = [root], set[str](), scope.rules.traits
    while pending:
        node = pending.pop()
        tracer.spend(1)
        if node is not root and (known := tracer.resolve(node, scope)):
            yield known
        elif isinstance(node, exp.Column):
            yield _column(node, scope)
        elif isinstance(node, exp.Query):
            yield _subquery(tracer, node, scope)
        elif isinstance(node, exp.Star):
            if _stands_for_columns(node, scope):
                yield scope.joined.whole_row()
        elif isinstance(node, exp.Columns | exp.PositionalColumn) or _is_numbered_column(node, scope):
            yield unresolved("columns are picked by a pattern or a number")
        elif isinstance(node, exp.DynamicIdentifier):
            yield unresolved("IDENTIFIER() is not followed")
        elif isinstance(node, exp.Dot) and (inputs := _dotted(node, scope)):
            yield inputs
            pending.append(node.expression)
        elif isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier) and traits.has_structs:
            yield inputs_of(tracer, node.this, scope).inside(node.expression.name)
        elif isinstance(node, exp.Struct) and traits.has_structs:
            yield Inputs(fields={})
            pending.extend(node.expressions)
        elif isinstance(node, exp.Anonymous) and node.name.lower() in traits.unit_functions:
            pending.extend(node.expressions[1:])
        elif isinstance(node, exp.Collate):
            pending.append(node.this)
        elif not isinstance(node, exp.DataType):
            pending.extend(node.iter_expressions())
            if isinstance(node, exp.Window) and (name := node.args.get("alias")):
                key = scope.rules.column_key(scope.rules.spelled(name))
                if key not in scope.windows:
                    yield unresolved(f"window {name.name} is not defined")
                elif key not in windows:
                    windows.add(key)
                    pending.append(scope.windows[key])


def _is_numbered_column(node: exp.Expr, scope: Scope) -> bool:
    """Whether it is Snowflake's $1. Elsewhere that is a parameter."""
    return scope.rules.traits.has_numbered_columns and isinstance(node, exp.Parameter) and node.name.isdigit()


def _stands_for_columns(star: exp.Star, scope: Scope) -> bool:
    """Whether a * passes every column, as in hash(*), and unlike count(*) or (address).*."""
    call = star.parent
    counts = isinstance(call, exp.Anonymous) and call.name.lower() in ("count", "count_big")
    return scope.rules.traits.star_is_an_argument and not (counts or isinstance(call, exp.Count | exp.Dot))


def _subquery(tracer: Tracer, node: exp.Expr, scope: Scope) -> Inputs:
    relation = tracer.query(node, scope)
    if isinstance(node.parent, exp.Exists):
        return relation.rows
    values, parent = relation.whole_row(), node.parent
    compared = isinstance(parent, exp.Any | exp.All) or (isinstance(parent, exp.In) and node.arg_key != "this")
    return merge_inputs([values.as_indirect("filter") if compared else values, relation.rows])


def _column(node: exp.Column, scope: Scope) -> Inputs:
    parts = [scope.rules.spelled(part) for part in node.parts]
    if node.is_star:
        return (scope.row(parts[:-1]) or scope.column(parts[0])).through(node)
    if found := scope.qualified(parts):
        inputs, has_fields = found
        return inputs.through(node) if has_fields else inputs
    if not scope.lists(parts[0]):
        if parts[-1] in scope.rules.traits.system_columns:
            return NOTHING
        if len(parts) > 1 and scope.relations(parts[:-1], loosely=True):
            return missing_column(parts[-1], parts[-2])
        if row := scope.row(parts):
            return replace(row.through(node), fields=row.fields)
        if len(parts) == 1 and parts[0].lower() in KEYWORDS and not node.this.args.get("quoted"):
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
