"""The types of PostgreSQL's functions and operators, where sqlglot assumes others or knows none."""

from collections.abc import Callable, Mapping
from typing import Any

from sqlglot import exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.optimizer.annotate_types import TypeAnnotator
from sqlglot.schema import Schema

_T = exp.DType
_Rule = dict[str, Any]
_WHOLE = (_T.SMALLINT, _T.INT, _T.BIGINT)
_SAME = {kind: kind for kind in (_T.DECIMAL, _T.DOUBLE, _T.INTERVAL)}
_STATISTIC = _SAME | dict.fromkeys(_WHOLE, _T.DECIMAL) | {_T.FLOAT: _T.DOUBLE}
_MATHEMATICAL = _SAME | dict.fromkeys((*_WHOLE, _T.FLOAT), _T.DOUBLE)
_TRUNCATED = {_T.TIMESTAMP: _T.TIMESTAMP, _T.TIMESTAMPTZ: _T.TIMESTAMPTZ, _T.DATE: _T.TIMESTAMPTZ}
_MOMENTS = (_T.DATE, _T.TIMESTAMP, _T.TIMESTAMPTZ)


def postgres_annotator(schema: Schema) -> TypeAnnotator:
    # A numeric beside a float becomes a float.
    coercions = {
        kind: wider - {_T.DECIMAL} if kind in (_T.FLOAT, _T.DOUBLE) else wider
        for kind, wider in TypeAnnotator.COERCES_TO.items()
    }
    coercions[_T.DECIMAL] = {_T.FLOAT, _T.DOUBLE}
    return TypeAnnotator(schema, Postgres.EXPRESSION_METADATA | _RULES, coercions)


def _kind(node: exp.Expr) -> exp.DType:
    return node.type.this if node.type else _T.UNKNOWN


def _rule(special: Callable[[exp.Expr], exp.DType | None]) -> _Rule:
    """Where `special` gives no type, sqlglot's own rule does."""

    def annotate(annotator: TypeAnnotator, node: exp.Expr) -> None:
        if kind := special(node):
            node.type = exp.DataType(this=kind)
        else:
            Postgres.EXPRESSION_METADATA[type(node)]["annotator"](annotator, node)

    return {"annotator": annotate}


def _by_argument(results: Mapping[exp.DType, exp.DType]) -> _Rule:
    return _rule(lambda node: results.get(_kind(node.this), _T.UNKNOWN))


def _difference(node: exp.Expr) -> exp.DType | None:
    kinds = {_kind(node.this), _kind(node.expression)}
    return _T.INT if kinds == {_T.DATE} else _T.INTERVAL if kinds.issubset(_MOMENTS) else None


def _rounded(node: exp.Expr) -> exp.DType:
    return _T.DECIMAL if node.args.get("decimals") else _MATHEMATICAL.get(_kind(node.this), _T.UNKNOWN)


def _power(node: exp.Expr) -> exp.DType:
    kinds = {_MATHEMATICAL.get(_kind(side), _T.UNKNOWN) for side in (node.this, node.expression)}
    is_float = not {_T.DOUBLE, _T.FLOAT}.isdisjoint(map(_kind, (node.this, node.expression)))
    return _T.UNKNOWN if _T.UNKNOWN in kinds else _T.DECIMAL if _T.DECIMAL in kinds and not is_float else _T.DOUBLE


_RULES: dict[type[exp.Expr], _Rule] = {
    exp.Literal: _rule(lambda node: _T.DECIMAL if node.is_number and not node.is_int else None),
    exp.Sub: _rule(_difference),
    exp.Pow: _rule(_power),
    **dict.fromkeys((exp.Round, exp.Trunc), _rule(_rounded)),
    exp.Sum: _by_argument(_SAME | dict.fromkeys(_WHOLE, _T.BIGINT) | {_T.BIGINT: _T.DECIMAL, _T.FLOAT: _T.FLOAT}),
    **dict.fromkeys(
        (exp.Avg, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop), _by_argument(_STATISTIC)
    ),
    **dict.fromkeys((exp.Sqrt, exp.Ln, exp.Exp), _by_argument(_MATHEMATICAL)),
    exp.Log: {"returns": _T.UNKNOWN},
    exp.TimestampTrunc: _by_argument(_TRUNCATED),
    exp.AtTimeZone: _by_argument({_T.TIMESTAMP: _T.TIMESTAMPTZ, _T.TIMESTAMPTZ: _T.TIMESTAMP}),
    **{kind: {"returns": _T.TIMESTAMPTZ} for kind in (exp.CurrentTimestamp, exp.UnixToTime, exp.StrToTime)},
    exp.JSONExtract: _by_argument({_T.JSON: _T.JSON, _T.JSONB: _T.JSONB}),
    **{kind: {"returns": _T.TEXT} for kind in (exp.JSONExtractScalar, exp.JSONBExtractScalar)},
}
