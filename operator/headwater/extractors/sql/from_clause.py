"""Items of FROM that compute their rows: functions and VALUES.

The FROM clause: tables, derived tables and joins.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from headwater.extractors.sql.dialects import Rules
from headwater.extractors.sql.expressions import deciding, value
from headwater.extractors.sql.inputs import NOTHING, Inputs, UntraceableError, doubt, united
from headwater.extractors.sql.scope import Member, Output, Relation, Scope, Source, Unlisted, Walk

# Built-in functions that read nothing but their arguments, beside those that sqlglot has a class for.
_BUILT_IN = re.compile(
    r"jsonb?_(array_elements|each|object_keys|path_query|populate_record|to_record)(_text|set|_tz)?"
    r"|regexp_(matches|split_to_table)|string_(split|to_table)|split_to_table|generate_(series|subscripts)"
    r"|unnest|flatten|nodes|json_tree|xpath|aclexplode|pg_options_to_table|_pg_expandarray|each|skeys|svals",
    re.IGNORECASE,
)


def values(walk: Walk, node: exp.Values, scope: Scope) -> Relation:
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
    columns = [united(value(walk, cell, scope) for cell in cells) for cells in zip(*rows, strict=True)]
    stem = scope.rules.spelled(exp.to_identifier("column"))
    return Relation([Output(f"{stem}{number}", inputs) for number, inputs in enumerate(columns, 1)])


def function(walk: Walk, call: exp.Expr, scope: Scope, names: list[str]) -> Relation:
    """Its columns, which the query may list as `names`, come from its arguments. So do its rows."""
    calls = call.args.get("rows_from") or (call.expressions if isinstance(call, exp.Unnest) else [call])
    if isinstance(call, exp.Unnest):
        parts = [value(walk, each, scope).through(call) for each in calls]
    else:
        parts = [_call(walk, each.this if isinstance(each, exp.Table) else each, scope) for each in calls]
    arguments = united(parts)
    if isinstance(counter := call.args.get("offset"), exp.Identifier) and names:
        names = [*names, scope.rules.spelled(counter)]
    names = names or _declared(call, scope)
    # Arrays that are unnested side by side give a column each.
    each_its_own = len(parts) == len(names) - bool(counter or call.args.get("ordinality"))
    inputs = [*parts, arguments] if each_its_own else [arguments] * len(names)
    members: list[Member] = [Output(name, each) for name, each in zip(names, inputs, strict=False)]
    return Relation(members or [Unlisted(arguments)], arguments.deciding("join"))


def _call(walk: Walk, call: exp.Expr, scope: Scope) -> Inputs:
    arguments = value(walk, call, scope)
    called = call.expression if isinstance(call, exp.Dot) else call
    if isinstance(called, exp.ReadCSV | exp.ReadParquet | exp.Literal | exp.Var):  # Also TABLE('name') and @stage.
        return united([arguments, doubt("it reads a file, or a table that is named by a text")])
    if isinstance(called, exp.Anonymous) and not _BUILT_IN.fullmatch(called.name):
        return united([arguments, doubt(f"function {called.name} may read other tables")])
    return arguments


def _declared(call: exp.Expr, scope: Scope) -> list[str]:
    """The columns of JSON_TABLE, XMLTABLE and OPENJSON."""
    if not isinstance(call, exp.JSONTable | exp.XMLTable | exp.OpenJSON):
        return []
    columns = call.find_all(exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.ColumnDef, bfs=False)
    return [scope.rules.spelled(column.this) for column in columns if column.this]


def joined(walk: Walk, first: exp.Expr, joins: Sequence[exp.Expr], scope: Scope) -> tuple[list[Source], Relation]:
    """The sources that these add to `scope`, and their columns side by side."""
    sources, left = _item(walk, first, scope)
    # A comma binds more loosely than JOIN, so USING does not look at what came before it.
    before = Relation()
    for join in [*(first.args.get("joins") or []), *joins]:
        item = join.this if isinstance(join, exp.Join) else join
        added, right = joined(walk, item, [], _widened(scope, sources, _beside(before, left)))
        sources = sources + added
        walk.spend(len(sources) + len(before.members) + len(left.members))
        if not isinstance(join, exp.Join) or not any(arg for key, arg in join.args.items() if key != "this"):
            before, left = _beside(before, left), right
            continue
        both = _merged(walk, left, right, join, scope.rules)
        inside = _widened(scope, sources, _beside(before, both))
        condition = deciding(walk, [join.args.get("on"), join.args.get("match_condition")], inside, "join")
        members = left.members if join.kind in ("SEMI", "ANTI") else both.members
        left = _pivoted(walk, join, Relation(members, united([both.rows, condition])))
    return sources, _beside(before, left)


def column_list(node: exp.Expr, rules: Rules) -> list[str]:
    alias = node.args.get("alias")
    return [rules.spelled(column) for column in alias.columns] if isinstance(alias, exp.TableAlias) else []


def _widened(scope: Scope, sources: list[Source], relation: Relation) -> Scope:
    return replace(scope, sources=[*scope.sources, *sources], joined=_beside(scope.joined, relation))


def _beside(left: Relation, right: Relation) -> Relation:
    if not left.members and left.rows is NOTHING:
        return right
    return Relation([*left.members, *right.members], united([left.rows, right.rows]))


def _item(walk: Walk, node: exp.Expr, scope: Scope) -> tuple[list[Source], Relation]:
    rules, inner = scope.rules, node.this
    names = column_list(node, rules)
    sources: list[Source] = []
    name: tuple[str, ...] = ()
    if isinstance(node, exp.MatchRecognize):
        raise UntraceableError("MATCH_RECOGNIZE is not followed")
    if isinstance(node, exp.Subquery) and _is_join(inner):
        sources, relation = joined(walk, inner, [], scope)
    elif isinstance(node, exp.Subquery):
        # Without LATERAL it does not see its neighbours.
        relation = walk.query(inner, replace(scope, sources=(), joined=Relation()))
    elif isinstance(node, exp.Values):
        relation = values(walk, node, scope)
    elif isinstance(inner, exp.Query | exp.Values):
        relation = walk.query(inner, scope)
        names = names or column_list(inner, rules)
    elif isinstance(node, exp.Table) and _is_name(inner):
        name = rules.table_name(node)
        relation = _named(walk, node, name, scope)
        if version := node.args.get("version"):  # FOR SYSTEM_TIME AS OF orders.time
            relation = Relation(relation.members, united([relation.rows, deciding(walk, [version], scope, "join")]))
    else:
        call = node if isinstance(node, exp.Unnest) or inner is None else inner
        relation, name, names = function(walk, call, scope, names), (call.name.lower(),), []
    relation = _pivoted(walk, node, relation.renamed(names))
    for aliased in (
        *reversed(node.args.get("pivots") or []),
        node,
        *([inner] if isinstance(node, exp.Lateral) else []),
    ):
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


def _named(walk: Walk, node: exp.Table, name: tuple[str, ...], scope: Scope) -> Relation:
    if len(name) == 1:
        if (cte := scope.ctes.get(scope.rules.table_key(name[0]))) and (relation := cte()):
            return relation
        if name[0].lower() == "dual" and scope.rules.traits.has_dual and not node.this.quoted:
            return Relation()
    elif scope.rules.traits.unnests_in_from and scope.relations(name[:1]):  # FROM t, t.array
        nested = scope.qualified(name) or (doubt(f"{name[0]} has no column {name[1]}"), False)
        return Relation([Unlisted(walk.mention(nested[0]).through(node))])
    return walk.table(name)


def _pivoted(walk: Walk, node: exp.Expr, relation: Relation) -> Relation:
    if not node.args.get("pivots"):
        return relation
    walk.mention(relation.whole_row())
    return Relation([Unlisted(doubt("PIVOT and UNPIVOT are not followed"))], relation.rows)


def _merged(walk: Walk, left: Relation, right: Relation, join: exp.Join, rules: Rules) -> Relation:
    """Both sides, with one column for each pair that USING or NATURAL makes equal."""
    names = [rules.spelled(name) for name in join.args.get("using") or []]
    rows = [left.rows, right.rows]
    if join.method == "NATURAL":
        names = [each.name for each in left.members if isinstance(each, Output) and right.listed(each.name, rules)]
        if left.unlisted or right.unlisted:
            unknown = doubt("a NATURAL JOIN is on columns that are not known")
            return Relation([Unlisted(unknown)], united([*rows, unknown]))
    shared: dict[str, Output] = {}
    for name in names:
        ours, theirs = (side.column(name, rules) or doubt(f"no table has a column {name}") for side in (left, right))
        both = walk.mention(united([ours, theirs]))
        rows.append(both.deciding("join"))
        shared[rules.column_key(name)] = Output(name, {"RIGHT": theirs, "FULL": both}.get(join.side, ours))

    def twin(member: Member) -> Output | None:
        return shared.get(rules.column_key(member.name)) if isinstance(member, Output) else None

    if rules.traits.right_join_swaps_sides and names:
        # It lists the side that it keeps first, and takes the order of the shared columns from it.
        left, right = (right, left) if join.side == "RIGHT" else (left, right)
        shared = {rules.column_key(each.name): each for each in map(twin, left.members) if each} | shared
    if rules.traits.using_columns_come_first:
        first = [*shared.values(), *(member for member in left.members if not twin(member))]
    else:
        first = [twin(member) or member for member in left.members]
        first += [output for output in shared.values() if output not in first]
    return Relation([*first, *(member for member in right.members if not twin(member))], united(rows))
