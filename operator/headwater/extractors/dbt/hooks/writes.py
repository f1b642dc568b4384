"""The lineage of a hook's INSERT, UPDATE, DELETE, MERGE or CREATE AS, each traced as the query that it implies."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from headwater.extractors.sql.dialects import rules_of
from headwater.extractors.sql.inputs import UntraceableError
from headwater.extractors.sql.lineage import Traced, trace, trace_by_name
from headwater.extractors.sql.scope import TableLookup
from headwater.model.declaration import ANY_COLUMN

Write = Callable[[TableLookup], Traced]


class _Implied(NamedTuple):
    query: exp.Expr
    columns: Sequence[exp.Expr] | None
    """Those that it fills, in order. None for all of the table's, and none for those that the query names."""


def writes_of(statement: exp.Expr, dialect: str) -> list[Write]:
    """They are traced later, once the tables' columns are known. Raises UntraceableError for any other statement."""
    rules = rules_of(dialect)
    table = statement.this.this if isinstance(statement.this, exp.Schema) else statement.this
    if not isinstance(table, exp.Table):
        raise UntraceableError("the statement writes to no table")

    def write(implied: _Implied) -> Write:
        if with_ := statement.args.get("with_"):
            implied.query.set("with_", with_.copy())
        sql = implied.query.sql(rules.dialect)

        def run(find: TableLookup) -> Traced:
            if not (target := find(rules.table_name(table))) or not target.uri:
                return Traced([], f"table {table.name} is not known")
            names = [rules.spelled(name) for name in implied.columns or ()]
            if implied.columns is None and not target.has_more:
                names = [*(target.columns or ())]
            if names:
                return trace(sql, dialect=dialect, target=target.uri, columns=names, find=find, reads={})
            named = trace_by_name(sql, dialect=dialect, target=target.uri, find=find)
            if implied.columns is None:  # By position, into columns that are not known.
                unmapped = {"columns": [], "untraced_columns": [ANY_COLUMN]}
                return Traced([edge.model_copy(update=unmapped) for edge in named.edges], None)
            return Traced(named.edges, named.gap)

        return run

    return [write(implied) for implied in _implied(statement, table)]


def _implied(statement: exp.Expr, table: exp.Table) -> Iterator[_Implied]:
    clause = statement.args.get
    listed = statement.this.expressions if isinstance(statement.this, exp.Schema) else []
    if isinstance(statement, exp.Create) and statement.kind in ("TABLE", "VIEW") and not clause("clone"):
        yield from [_Implied(statement.expression, listed)] if statement.expression else []
    elif isinstance(statement, exp.Insert):
        if statement.expression and statement.expression.find(exp.Table):
            yield _Implied(statement.expression, listed or None)
    elif isinstance(statement, exp.Update):
        others = [from_.this] if (from_ := clause("from_")) else []
        yield _assigned(statement.expressions, [table, *others], clause("where"))
    elif isinstance(statement, exp.Delete):
        yield _Implied(_select([], [table, *(clause("using") or [])], clause("where")), [])
    elif isinstance(statement, exp.Merge):
        for when in statement.args["whens"].expressions:
            where = exp.Where(this=exp.and_(statement.args["on"], when.args.get("condition")))
            then, sources = when.args["then"], [table, statement.args["using"]]
            if isinstance(then, exp.Update) and all(isinstance(one, exp.EQ) for one in then.expressions):
                yield _assigned(then.expressions, sources, where)
            elif isinstance(then, exp.Insert) and isinstance(then.expression, exp.Tuple):
                query = _select(then.expression.expressions, sources, where)
                yield _Implied(query, then.this.expressions if then.this else None)
            elif isinstance(then, exp.Var):
                yield _Implied(_select([], sources, where), [])
            else:
                raise UntraceableError("the MERGE was not understood")
    else:
        raise UntraceableError("the statement is of an unknown kind")


def _assigned(assignments: Sequence[exp.Expr], sources: Sequence[exp.Expr], where: exp.Expr | None) -> _Implied:
    if not assignments or not all(isinstance(one.this, exp.Column) for one in assignments):
        raise UntraceableError("the UPDATE was not understood")
    values = [one.expression for one in assignments]
    return _Implied(_select(values, sources, where), [one.this.this for one in assignments])


def _select(values: Sequence[exp.Expr], sources: Sequence[exp.Expr], where: exp.Expr | None) -> exp.Select:
    first, *others = (source.copy() for source in sources)
    return exp.Select(
        expressions=[value.copy() for value in values] or [exp.alias_(exp.null(), "deleted")],
        from_=exp.From(this=first),
        joins=[exp.Join(this=other) for other in others],
        where=where and where.copy(),
    )
