"""The result of a query: one SELECT, or queries that WITH and set operations combine."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from headwater.extractors.sql.dialects import Rules
from headwater.extractors.sql.expressions import indirect_inputs, inputs_of
from headwater.extractors.sql.from_clause import column_list, joined, may_return_rows, values
from headwater.extractors.sql.inputs import (
    NOTHING,
    CountError,
    Inputs,
    UntraceableError,
    Usage,
    either,
    merge_inputs,
    unresolved,
)
from headwater.extractors.sql.relation import UNKNOWN_STAR, Member, Output, Relation, UnknownColumns
from headwater.extractors.sql.scope import Scope, Tracer

_NOT_FOLLOWED = {"match": "MATCH_RECOGNIZE", "connect": "CONNECT BY", "pivots": "PIVOT", "exclude": "EXCLUDE"}
_GROUPINGS = (exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple, exp.Order, exp.Ordered, exp.Paren)


def query(tracer: Tracer, node: exp.Expr, scope: Scope) -> Relation:
    if with_ := node.args.get("with_"):
        scope = with_ctes(tracer, with_, scope)
    if isinstance(node, exp.Select):
        return _select(tracer, node, scope)
    if isinstance(node, exp.SetOperation):
        relation = _set_operations(tracer, node, scope)
    elif isinstance(node, exp.Subquery):
        relation = tracer.query(node.this, scope)
    elif isinstance(node, exp.Values):
        relation = values(tracer, node, scope)
    else:
        raise UntraceableError("the statement is not a query")
    return relation.limited_by(_ordering(tracer, node, replace(scope.inner(), joined=relation, aliases=relation)))


def _select(tracer: Tracer, node: exp.Select, outer: Scope) -> Relation:
    rules, clause = outer.rules, node.args.get
    for key, words in _NOT_FOLLOWED.items():
        if clause(key):
            raise UntraceableError(f"{words} is not followed")
    windows = {rules.column_key(rules.spelled(window.this)): window for window in clause("windows") or []}
    scope = replace(outer.inner(), windows=windows)
    if from_ := clause("from_"):
        sources, relation = joined(tracer, from_.this, [*(clause("joins") or []), *(clause("laterals") or [])], scope)
        scope = replace(scope, sources=sources, joined=relation)

    members: list[Member] = []
    for projection in node.expressions:
        earlier = replace(scope, aliases=Relation(tuple(members))) if rules.traits.aliases_are_reusable else scope
        members += (added := project(tracer, projection, earlier))
        if any(map(may_return_rows, projection.find_all(exp.Func))):
            tracer.decide_rows(Relation(added).whole_row())
    if clause("kind") or clause("for_"):  # SELECT AS STRUCT and FOR XML make one value of them all.
        members = [Output("", Relation(members).whole_row().through(node))]
    for window in windows.values():
        inputs_of(tracer, window, scope)  # One that nothing uses still names its columns.

    outputs = Relation(members)
    after = replace(scope, aliases=outputs)
    early = after if rules.traits.aliases_are_reusable else scope
    late = replace(after, aliases_win=rules.traits.aliases_hide_columns)
    group, distinct = clause("group"), clause("distinct")
    rows = [
        scope.joined.rows,
        indirect_inputs(tracer, [clause("where"), clause("prewhere")], early, "filter"),
        indirect_inputs(tracer, [clause("having"), clause("qualify")], late, "filter"),
        _keys(tracer, group, after, "group"),
        _keys(tracer, distinct and distinct.args.get("on"), replace(after, aliases_win=True), "group"),
        _ordering(tracer, node, after),
    ]
    if distinct and not distinct.args.get("on"):
        tracer.decide_rows(outputs.whole_row())
    if group and group.args.get("all"):
        keys = [output for output in node.expressions if not output.find(exp.AggFunc) and not output.is_star]
        rows.append(indirect_inputs(tracer, keys, after, "group"))
    return Relation(members, merge_inputs(rows))


def _ordering(tracer: Tracer, node: exp.Expr, scope: Scope) -> Inputs:
    """ORDER BY and LIMIT, of a query whose outputs are the scope's aliases."""
    clause = node.args.get
    # The order of an inner query may decide which rows an outer one keeps, or what it aggregates first.
    picks = any(map(clause, ("limit", "offset", "kind", "for_")))
    picks |= isinstance(distinct := clause("distinct"), exp.Distinct) and bool(distinct.args.get("on"))
    order = _keys(tracer, clause("order"), scope, "order" if node is tracer.outermost and not picks else "sort")
    other = indirect_inputs(tracer, [clause("sort"), clause("cluster"), clause("distribute")], scope, "sort")
    return merge_inputs([order, other, indirect_inputs(tracer, [clause("limit"), clause("offset")], scope, "filter")])


def _keys(tracer: Tracer, clause: exp.Expr | None, scope: Scope, usage: Usage) -> Inputs:
    found = []
    for key in _leaves(clause) if clause else ():
        if isinstance(key, exp.Literal) and key.is_int:
            found.append(scope.aliases.at(int(key.name) - 1))
        elif isinstance(key, exp.Column) and not key.table:
            # ORDER BY prefers an output to a column of that name; GROUP BY, a column that is known to exist.
            listed = scope.joined.listed(scope.rules.spelled(key), scope.rules)
            aliases_win = scope.aliases_win or usage in ("sort", "order") or not listed
            found.append(inputs_of(tracer, key, replace(scope, aliases_win=aliases_win)))
        elif isinstance(key, exp.Var) and key.name.upper() == "ALL":
            found.append(scope.aliases.whole_row())
        else:
            found.append(inputs_of(tracer, key, scope))
    return merge_inputs(found).as_indirect(usage)


def _leaves(node: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(node, _GROUPINGS):
        for child in node.iter_expressions():
            yield from _leaves(child)
    else:
        yield node


def project(tracer: Tracer, node: exp.Expr, scope: Scope) -> list[Member]:
    spelled = scope.rules.spelled
    if isinstance(node, exp.Star):
        return _expand_star(tracer, node, scope.joined, scope)
    if isinstance(node, exp.Column) and node.is_star and (row := scope.relation([spelled(p) for p in node.parts[:-1]])):
        return _expand_star(tracer, node.this, row, scope)
    inputs = inputs_of(tracer, node, scope)
    if inputs.fields is not None and (fields := _unpacked(tracer, node, scope)):
        return fields
    if isinstance(node, exp.Aliases):
        return [Output(spelled(name), inputs) for name in node.expressions]
    if (isinstance(node, exp.Column | exp.Dot) and node.is_star) or node.find(exp.Columns):
        return [UnknownColumns(inputs)]
    return [Output(_name(node, scope), inputs)]


def _unpacked(tracer: Tracer, node: exp.Expr, scope: Scope) -> list[Member]:
    """What `struct.*` stands for, where the query made that struct."""
    if isinstance(node, exp.Dot) and node.is_star:
        star, struct = node.expression, inputs_of(tracer, node.this, scope)
    elif isinstance(node, exp.Column) and node.is_star and len(node.parts) == 2:
        star, struct = node.this, tracer.resolve(node, scope) or scope.column(node.table)
    else:
        return []
    fields = [Output(name, inputs) for name, inputs in (struct.fields or {}).items()]
    return _expand_star(tracer, star, Relation(fields), scope) if fields else []


def _name(node: exp.Expr, scope: Scope) -> str:
    if isinstance(node, exp.Alias):
        return scope.rules.spelled(node.args["alias"])
    while isinstance(node, exp.Paren | exp.Cast | exp.Window | exp.Filter):
        if isinstance(node, exp.Cast) and not scope.rules.traits.casts_keep_names:
            return ""
        node = node.this
    if isinstance(node, exp.Column | exp.Dot):
        return scope.rules.spelled(node.expression or node.this)
    if isinstance(node, exp.Func) and scope.rules.traits.calls_name_outputs:
        return (node.name if isinstance(node, exp.Anonymous) else node.sql_name()).lower()
    return ""


def _expand_star(tracer: Tracer, star: exp.Expr, relation: Relation, scope: Scope) -> list[Member]:
    rules = scope.rules
    if star.args.get("ilike"):
        return [UnknownColumns(unresolved("columns are picked by a pattern or a number"))]
    changed: dict[Member, Output | None] = {}
    for column in star.args.get("except_") or []:
        owner = scope.relation([rules.spelled(part) for part in column.parts[:-1]]) if column.table else relation
        changed |= dict.fromkeys((owner or relation).listed(rules.spelled(column), rules))
    added = []
    for alias in [*(star.args.get("replace") or []), *(star.args.get("rename") or [])]:
        new = Output(rules.spelled(alias.args["alias"]), inputs_of(tracer, alias, scope))
        old = relation.listed(new.name if alias.arg_key == "replace" else rules.spelled(alias.this), rules)
        changed |= dict.fromkeys(old, new)
        added += [] if old else [new]
    members = [kept for member in relation.members if (kept := changed.get(member, member))]
    tracer.spend(len(members))
    for member in members if tracer.stars_are_fixed else changed:
        tracer.reference(member.inputs)
    # What replaces one of the unknown columns is somewhere among them.
    return [*members, *added, UnknownColumns(UNKNOWN_STAR)] if added else members


class _Cte:
    """A common table expression. It is traced once, however often it is named."""

    def __init__(self, tracer: Tracer, node: exp.CTE, scope: Scope) -> None:
        self._tracer, self._node, self._scope = tracer, node, scope
        self._relation: Relation | None = None
        self._started = self._named_itself = False

    def __call__(self) -> Relation | None:
        if self._started:
            self._named_itself = True
            return self._relation
        self._started = True
        body = self._node.this.unnest()
        if isinstance(body, exp.SetOperation) and self._may_recur(body):
            anchor = body
            while isinstance(anchor, exp.SetOperation) and self._may_recur(anchor):
                anchor = anchor.this
            with_ = body.args.get("with_")
            self._relation = self._evaluate(
                anchor, with_ctes(self._tracer, with_, self._scope) if with_ else self._scope
            )
        # Each round carries the inputs one step further, as when two columns swap places.
        while True:
            before, self._relation = self._relation, self._evaluate(self._node.this, self._scope)
            if before is None or not self._named_itself or _size(self._relation) <= _size(before):
                return self._relation

    def _may_recur(self, node: exp.Expr) -> bool:
        rules = self._scope.rules
        names = (rules.table_name(table) for table in node.find_all(exp.Table) if table.name and not table.db)
        return any(self._scope.ctes.get(rules.table_key(name[0])) is self for name in names)

    def _evaluate(self, node: exp.Expr, scope: Scope) -> Relation:
        return self._tracer.query(node, scope).renamed(column_list(self._node, scope.rules))


def _size(relation: Relation) -> int:
    return relation.rows.size() + sum(member.inputs.size() for member in relation.members)


def with_ctes(tracer: Tracer, node: exp.With, scope: Scope) -> Scope:
    rules, ctes = scope.rules, dict(scope.ctes)
    whole = replace(scope, ctes=ctes)
    defined = []
    for cte in node.expressions:
        name = rules.table_key(rules.spelled(cte.args["alias"].this))
        seen = ctes if node.args.get("recursive") else dict(ctes)
        defined.append(_Cte(tracer, cte, replace(scope, ctes=seen)))
        ctes[name] = defined[-1]
        if not rules.traits.recursion_needs_keyword:
            seen[name] = defined[-1]
    # In order, so that a long chain is not a deep one; and all, since an unused one still names its tables.
    for evaluate in defined:
        evaluate()
    return whole


def _set_operations(tracer: Tracer, node: exp.SetOperation, scope: Scope) -> Relation:
    # Not recursive: a long chain of UNIONs is as deep as it is long.
    chain = [node]
    while isinstance(chain[-1].this, exp.SetOperation):
        chain.append(chain[-1].this)
    left = tracer.query(chain[-1].this, scope)
    for operation in reversed(chain):
        right = tracer.query(operation.expression, scope)
        if operation.args.get("distinct") or not isinstance(operation, exp.Union):
            tracer.decide_rows(merge_inputs([right.whole_row(), left.whole_row()]))
        elif not tracer.stars_are_fixed and not operation.args.get("by_name"):  # Both sides must keep their shape.
            tracer.reference(merge_inputs([right.whole_row(), left.whole_row()]))
        if isinstance(operation, exp.Except):
            left = left.limited_by(right.rows, right.whole_row().as_indirect("filter"))
            continue
        members = _by_name(left, right, scope.rules) if operation.args.get("by_name") else _by_position(left, right)
        left = Relation(members, merge_inputs([left.rows, right.rows]))
        tracer.spend(_size(left))
    return left


def _by_position(left: Relation, right: Relation) -> list[Member]:
    if not left.unknown and not right.unknown and len(left.members) != len(right.members):
        raise CountError("the sides of a set operation differ in their number of columns")
    aligned = left.members.index(left.unknown[0]) if left.unknown else len(left.members)
    others = [right.at(position) if position < aligned else UNKNOWN_STAR for position in range(len(left.members))]
    pairs = zip(left.members, others, strict=True)
    return [replace(member, inputs=either([member.inputs, other])) for member, other in pairs]


def _by_name(left: Relation, right: Relation, rules: Rules) -> list[Member]:
    if left.unknown or right.unknown:
        return [UnknownColumns(UNKNOWN_STAR)]
    names = [output.name for output in left.outputs]
    names += [output.name for output in right.outputs if not left.listed(output.name, rules)]
    return [Output(name, merge_inputs(side.column(name, rules) or NOTHING for side in (left, right))) for name in names]
