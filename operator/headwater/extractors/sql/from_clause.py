"""The FROM clause: tables, derived tables, joins, table functions and VALUES."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from headwater.extractors.sql.dialects import Rules
from headwater.extractors.sql.expressions import indirect_inputs, inputs_of
from headwater.extractors.sql.inputs import NOTHING, Inputs, UntraceableError, merge_inputs, missing_column, unresolved
from headwater.extractors.sql.relation import Member, Output, Relation, UnknownColumns
from headwater.extractors.sql.scope import Scope, Source, Tracer

# Built-in functions that read nothing but their arguments, beside those that sqlglot has a class for.
_BUILT_IN = re.compile(
    r"jsonb?_(array_elements|each|object_keys|path_query|populate_record|to_record)(_text|set|_tz)?"
    r"|regexp_(matches|split_to_table)|string_(split|to_table)|split_to_table|generate_(series|subscripts)"
    r"|unnest|flatten|nodes|json_tree|xpath|aclexplode|pg_options_to_table|_pg_expandarray|each|skeys|svals",
    re.IGNORECASE,
)


def joined(tracer: Tracer, first: exp.Expr, joins: Sequence[exp.Expr], scope: Scope) -> tuple[list[Source], Relation]:
    """The sources that these add to `scope`, and their columns side by side."""
    sources, left = _item(tracer, first, scope)
    # A comma binds more loosely than JOIN, so USING does not look at what came before it.
    before = Relation()
    for join in [*(first.args.get("joins") or []), *joins]:
        item = join.this if isinstance(join, exp.Join) else join
        added, right = joined(tracer, item, [], _extend(scope, sources, _concat(before, left)))
        sources = sources + added
        tracer.spend(len(sources) + len(before.members) + len(left.members))
        if not isinstance(join, exp.Join) or not any(arg for key, arg in join.args.items() if key != "this"):
            before, left = _concat(before, left), right
            continue
        both = _join(tracer, left, right, join, scope.rules)
        inside = _extend(scope, sources, _concat(before, both))
        condition = indirect_inputs(tracer, [join.args.get("on"), join.args.get("match_condition")], inside, "join")
        members = left.members if join.kind in ("SEMI", "ANTI") else both.members
        left = _pivoted(tracer, join, Relation(members, merge_inputs([both.rows, condition])))
    return sources, _concat(before, left)


def column_list(node: exp.Expr, rules: Rules) -> list[str]:
    alias = node.args.get("alias")
    return [rules.spelled(column) for column in alias.columns] if isinstance(alias, exp.TableAlias) else []


def may_return_rows(call: exp.Expr) -> bool:
    """Whether a function in a select list may give several rows, or none. Any that sqlglot does not know may."""
    kind = exp.FUNCTION_BY_NAME.get(call.name.upper()) if isinstance(call, exp.Anonymous) else type(call)
    return not kind or issubclass(kind, exp.UDTF | exp.GenerateSeries) or bool(_BUILT_IN.fullmatch(call.name))


def values(tracer: Tracer, node: exp.Values, scope: Scope) -> Relation:
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
    columns = [merge_inputs(inputs_of(tracer, cell, scope) for cell in cells) for cells in zip(*rows, strict=True)]
    stem = scope.rules.spelled(exp.to_identifier("column"))
    return Relation([Output(f"{stem}{number}", inputs) for number, inputs in enumerate(columns, 1)])


def _extend(scope: Scope, sources: list[Source], relation: Relation) -> Scope:
    return replace(scope, sources=[*scope.sources, *sources], joined=_concat(scope.joined, relation))


def _concat(left: Relation, right: Relation) -> Relation:
    if not left.members and left.rows is NOTHING:
        return right
    return Relation([*left.members, *right.members], merge_inputs([left.rows, right.rows]))


def _item(tracer: Tracer, node: exp.Expr, scope: Scope) -> tuple[list[Source], Relation]:
    rules, inner = scope.rules, node.this
    names = column_list(node, rules)
    sources: list[Source] = []
    name: tuple[str, ...] = ()
    if isinstance(node, exp.MatchRecognize):
        raise UntraceableError("MATCH_RECOGNIZE is not followed")
    if isinstance(node, exp.Subquery) and _is_join(inner):
        sources, relation = joined(tracer, inner, [], scope)
    elif isinstance(node, exp.Subquery):
        # Without LATERAL it does not see its neighbours.
        relation = tracer.query(inner, replace(scope, sources=(), joined=Relation()))
    elif isinstance(node, exp.Values):
        relation = values(tracer, node, scope)
    elif isinstance(inner, exp.Query | exp.Values):
        relation = tracer.query(inner, scope)
        names = names or column_list(inner, rules)
    elif isinstance(node, exp.Table) and _is_name(inner):
        name = rules.table_name(node)
        relation = _named(tracer, node, name, scope)
        if version := node.args.get("version"):  # FOR SYSTEM_TIME AS OF orders.time
            relation = relation.limited_by(indirect_inputs(tracer, [version], scope, "join"))
    elif known := tracer.resolve_table(node, scope):
        relation, name = known, ((inner.expression if isinstance(inner, exp.Dot) else inner).name.lower(),)
    else:
        call = node if isinstance(node, exp.Unnest) or inner is None else inner
        relation, name, names = _function(tracer, call, scope, names), (call.name.lower(),), []
    relation = _pivoted(tracer, node, relation.renamed(names))
    lateral = [inner] if isinstance(node, exp.Lateral) else []
    for aliased in (*reversed(node.args.get("pivots") or []), node, *lateral):
        if (alias := aliased.args.get("alias")) and alias.this:
            return [((rules.spelled(alias.this),), relation)], relation
    return sources or [(name, relation)], relation


def _is_name(node: exp.Expr | None) -> bool:
    return isinstance(node.expression if isinstance(node, exp.Dot) else node, exp.Identifier)


def _is_join(node: exp.Expr) -> bool:
    """Whether parentheses hold items of FROM, and not a query."""
    while isinstance(node, exp.Subquery) and not node.alias and not node.args.get("joins"):
        node = node.this
    return not isinstance(node, exp.Select | exp.SetOperation) and not (isinstance(node, exp.Values) and not node.alias)


def _named(tracer: Tracer, node: exp.Table, name: tuple[str, ...], scope: Scope) -> Relation:
    if len(name) == 1:
        if (cte := scope.ctes.get(scope.rules.table_key(name[0]))) and (relation := cte()):
            return relation
        if name[0].lower() == "dual" and scope.rules.traits.has_dual and not node.this.quoted:
            return Relation()
    elif scope.rules.traits.unnests_in_from and scope.relations(name[:1]):  # FROM t, t.array
        nested = scope.qualified(name) or (missing_column(name[1], name[0]), False)
        return Relation([UnknownColumns(tracer.decide_rows(nested[0]).through(node))])
    return tracer.table(name)


def _pivoted(tracer: Tracer, node: exp.Expr, relation: Relation) -> Relation:
    if not node.args.get("pivots"):
        return relation
    tracer.decide_rows(relation.whole_row())
    return Relation([UnknownColumns(unresolved("PIVOT and UNPIVOT are not followed"))], relation.rows)


def _join(tracer: Tracer, left: Relation, right: Relation, join: exp.Join, rules: Rules) -> Relation:
    """Both sides, with one column for each pair that USING or NATURAL makes equal."""
    names = [rules.spelled(name) for name in join.args.get("using") or []]
    rows = [left.rows, right.rows]
    if join.method == "NATURAL":
        names = [output.name for output in left.outputs if right.listed(output.name, rules)]
        if left.unknown or right.unknown:
            unknown = unresolved("a NATURAL JOIN is on columns that are not known")
            return Relation([UnknownColumns(unknown)], merge_inputs([*rows, unknown]))
    shared: dict[str, Output] = {}
    for name in names:
        missing = missing_column(name)
        ours, theirs = left.column(name, rules) or missing, right.column(name, rules) or missing
        tracer.named.update(ours.stored, theirs.stored)
        both = tracer.reference(merge_inputs([ours, theirs]))
        rows.append(both.as_indirect("join"))
        shared[rules.column_key(name)] = Output(name, {"RIGHT": theirs, "FULL": both}.get(join.side, ours))

    def shared_column(member: Member) -> Output | None:
        return shared.get(rules.column_key(member.name)) if isinstance(member, Output) else None

    if rules.traits.right_join_swaps_sides and names:
        # It lists the side that it keeps first, and takes the order of the shared columns from it.
        left, right = (right, left) if join.side == "RIGHT" else (left, right)
        in_order = filter(None, map(shared_column, left.members))
        shared = {rules.column_key(output.name): output for output in in_order} | shared
    if rules.traits.using_columns_come_first:
        first = [*shared.values(), *(member for member in left.members if not shared_column(member))]
    else:
        first = [shared_column(member) or member for member in left.members]
        first += [output for output in shared.values() if output not in first]
    return Relation([*first, *(member for member in right.members if not shared_column(member))], merge_inputs(rows))


def _function(tracer: Tracer, call: exp.Expr, scope: Scope, names: list[str]) -> Relation:
    """A table function's columns, which the query may list as `names`, and its rows come from its arguments."""
    calls = call.args.get("rows_from") or (call.expressions if isinstance(call, exp.Unnest) else [call])
    if isinstance(call, exp.Unnest):
        parts = [inputs_of(tracer, part, scope).through(call) for part in calls]
    else:
        parts = [_call(tracer, part.this if isinstance(part, exp.Table) else part, scope) for part in calls]
    arguments = merge_inputs(parts)
    if isinstance(counter := call.args.get("offset"), exp.Identifier) and names:
        names = [*names, scope.rules.spelled(counter)]
    names = names or _declared(call, scope)
    # Arrays that are unnested side by side give a column each.
    one_column_each = len(parts) == len(names) - bool(counter or call.args.get("ordinality"))
    inputs = [*parts, arguments] if one_column_each else [arguments] * len(names)
    members: list[Member] = [Output(name, part) for name, part in zip(names, inputs, strict=False)]
    return Relation(members or [UnknownColumns(arguments)], arguments.as_indirect("join"))


def _call(tracer: Tracer, call: exp.Expr, scope: Scope) -> Inputs:
    arguments = inputs_of(tracer, call, scope)
    called = call.expression if isinstance(call, exp.Dot) else call
    if isinstance(called, exp.ReadCSV | exp.ReadParquet | exp.Literal | exp.Var):  # Also TABLE('name') and @stage.
        return merge_inputs([arguments, unresolved("it reads a file, or a table that is named by a text")])
    if isinstance(called, exp.Anonymous) and not _BUILT_IN.fullmatch(called.name):
        return merge_inputs([arguments, unresolved(f"function {called.name} may read other tables")])
    return arguments


def _declared(call: exp.Expr, scope: Scope) -> list[str]:
    """The columns of JSON_TABLE, XMLTABLE and OPENJSON."""
    if not isinstance(call, exp.JSONTable | exp.XMLTable | exp.OpenJSON):
        return []
    columns = call.find_all(exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.ColumnDef, bfs=False)
    return [scope.rules.spelled(column.this) for column in columns if column.this]
