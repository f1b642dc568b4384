"""Infers the types of a query's columns with sqlglot, and says how far each can be trusted."""

from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.annotate_types import TypeAnnotator
from sqlglot.optimizer.scope import Scope

from headwater.extractors.sql.dialects import Rules
from headwater.extractors.sql.postgres_types import postgres_annotator
from headwater.extractors.sql.qualified import Qualified, parse_type, unsized

_T = exp.DType
_FAMILIES = {
    "integer": exp.DataType.INTEGER_TYPES,
    "float": exp.DataType.FLOAT_TYPES,
    "decimal": exp.DataType.REAL_TYPES,
    "text": exp.DataType.TEXT_TYPES,
}
_SIZED = ("decimal", "text")


class Inferred(NamedTuple):
    type: str
    is_exact: bool
    """A cast or a copy. Of anything else, the size is not known."""


def inferred_types(query: Qualified) -> dict[str, Inferred]:
    """By column, without those whose type is not known."""
    annotator = postgres_annotator if query.rules.dialect == "postgres" else TypeAnnotator
    annotator(query.schema).annotate(query.root.expression)
    found = {name: _inferred(query, query.root, name) for name in query.selected(query.root)}
    return {name: one for name, one in found.items() if one}


def is_same_type(inferred: Inferred, stated: str, rules: Rules) -> bool:
    """Whether a column of the stated type may be one of which this was inferred."""
    ours, theirs = parse_type(inferred.type, rules), parse_type(stated, rules)
    if ours.is_type(_T.UNKNOWN) or theirs.is_type(_T.UNKNOWN):
        return inferred.type.lower() == stated.lower()
    family = _family(ours, rules)
    # Snowflake has one type of each family, and its catalog gives no sizes.
    is_unsized = (family in _SIZED and not inferred.is_exact) or (rules.family == "snowflake" and "(" not in stated)
    return (is_unsized and family == _family(theirs, rules)) or ours.sql(rules.dialect) == theirs.sql(rules.dialect)


def is_doubtful(inferred: Inferred, rules: Rules) -> bool:
    """sqlglot takes most fractions for floats, where most engines keep decimals. Only PostgreSQL's are corrected."""
    is_float = _family(parse_type(inferred.type, rules), rules) == "float"
    return is_float and not inferred.is_exact and rules.dialect != "postgres"


def is_same_family(one: str, other: str, rules: Rules) -> bool:
    return _family(parse_type(one, rules), rules) == _family(parse_type(other, rules), rules)


def _family(type_: exp.DataType, rules: Rules) -> str:
    family = next((name for name, members in _FAMILIES.items() if type_.this in members), str(type_.this))
    if rules.family == "snowflake":
        timestamp = str(_T.TIMESTAMPNTZ)
        return {"integer": "decimal", str(_T.TIMESTAMP): timestamp, str(_T.DATETIME): timestamp}.get(family, family)
    return family


def _inferred(query: Qualified, scope: Scope, name: str) -> Inferred | None:
    """Follows copies to where the value is made."""
    dialect = query.rules.dialect
    while isinstance(scope.expression, exp.Select) and (node := query.selected(scope).get(name)):
        node = node.unalias().unnest()
        if isinstance(node, exp.Cast):
            return Inferred(node.to.sql(dialect).lower(), True)
        _, source = (isinstance(node, exp.Column) and query.source_of(node, scope)) or (None, None)
        if isinstance(source, exp.Table) and source.name in query.tables and not source.alias_column_names:
            stated = query.tables[source.name].types.get(node.name)
            return Inferred(stated, True) if stated else None
        if not (isinstance(source, Scope) and isinstance(source.expression, exp.Query)):
            if not node.type or any(part.is_type(_T.UNKNOWN, _T.NULL) for part in node.type.find_all(exp.DataType)):
                return None
            return Inferred(unsized(node.type).sql(dialect).lower(), False)
        scope, name = source, node.name
    if isinstance(scope.expression, exp.SetOperation) and name in (names := [*query.selected(scope)]):
        return _of_set_operation(query, scope, name, names.index(name))
    return None


def _of_set_operation(query: Qualified, scope: Scope, name: str, position: int) -> Inferred | None:
    """The type that all sides have, but for those that give NULL."""
    pending, found = [scope], []
    while pending:
        side = pending.pop()
        selected = query.selected(side)
        own = name if scope.expression.args.get("by_name") else next(iter([*selected][position:]), "")
        if side.set_operation_scopes:
            pending += side.set_operation_scopes
        elif own not in selected or not isinstance(selected[own].unalias(), exp.Null):
            found.append(_inferred(query, side, own))
    known = sorted(filter(None, found), key=lambda one: not one.is_exact)
    if not known or len(known) < len(found):
        return None
    agree = all(is_same_type(one, known[0].type, query.rules) for one in known)
    return Inferred(known[0].type, known[-1].is_exact) if agree else None
