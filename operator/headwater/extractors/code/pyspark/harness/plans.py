"""Follows the expression ids in an analysed plan down to the tables. Plans and expressions are Java's objects."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

Origin = tuple[Hashable, str]
"""A dataset, and one of its columns."""

_MAX_TRANSFORMATION = 200
_INDIRECT_KINDS = {"Filter": "filter", "Join": "join", "LateralJoin": "join", "AsOfJoin": "join"}


@dataclass(frozen=True)
class Inputs:
    """Where the values of one column come from."""

    flows: Mapping[Origin, str | None] = field(default_factory=dict)
    """The columns that flow into it, each with the expression that changes it, if any does."""
    is_untraced: bool = False
    is_from_python: bool = False


@dataclass
class Traced:
    columns: list[Inputs] = field(default_factory=list)
    inputs: dict[Hashable, None] = field(default_factory=dict)
    indirect: dict[Origin, str] = field(default_factory=dict)
    has_rows_from_python: bool = False


_Known = dict[int, Inputs]


class Tracer:
    def __init__(self, datasets: Mapping[str, Hashable]) -> None:
        self._datasets = datasets
        self._traced = Traced()
        self._definitions: dict[int, Any] = {}
        self._outputs: dict[int, list[Inputs]] = {}

    def trace(self, plan: Any) -> Traced:
        self._traced.columns = self._columns(plan, {})
        return self._traced

    def _columns(self, plan: Any, outer: _Known) -> list[Inputs]:
        known = self._known(plan, outer)
        return [known.get(_id(attribute), Inputs(is_untraced=True)) for attribute in to_list(plan.output())]

    def _known(self, plan: Any, outer: _Known) -> _Known:
        """What is known of the ids that the plan gives. A union reuses its first child's, so each node has its own."""
        kind, children = plan.nodeName(), to_list(plan.children())
        if kind == "WithCTE":
            self._definitions |= {definition.id(): definition.child() for definition in to_list(plan.cteDefs())}
            return self._known(plan.plan(), outer)
        if not children:
            return self._by_position(plan, self._of_leaf(plan, kind, outer))
        if kind in ("Union", "UnionLoop", "Intersect", "Except"):
            sides = [self._columns(child, outer) for child in children]
            if kind == "Except":
                self._add_indirect(_merge(sides.pop()), "except")
            return self._by_position(plan, map(_merge, zip(*sides, strict=True)))

        known = {id_: inputs for child in children for id_, inputs in self._known(child, outer).items()}
        visible = outer | known
        if kind == "Expand":
            rows = [[self._inputs(cell, visible) for cell in to_list(row)] for row in to_list(plan.projections())]
            return known | self._by_position(plan, map(_merge, zip(*rows, strict=True)))
        if kind == "Generate":
            made = _transformed(self._inputs(plan.generator(), visible), plan.generator())
            return known | {_id(attribute): made for attribute in to_list(plan.generatorOutput())}
        if kind in ("Aggregate", "Deduplicate"):
            for key in to_list(plan.groupingExpressions() if kind == "Aggregate" else plan.keys()):
                self._add_indirect(self._inputs(key, visible), "group")
        for expression in to_list(plan.expressions()):
            if kind in _INDIRECT_KINDS:
                self._add_indirect(self._inputs(expression, visible), _INDIRECT_KINDS[kind])
            elif expression.nodeName() == "Alias":
                known[_id(expression)] = _transformed(self._inputs(expression.child(), visible), expression.child())
        return known

    def _of_leaf(self, plan: Any, kind: str, outer: _Known) -> list[Inputs]:
        names = [attribute.name() for attribute in to_list(plan.output())]
        if kind == "CTERelationRef" and (key := plan.cteId()) in self._definitions:
            if key not in self._outputs:
                self._outputs[key] = self._columns(self._definitions[key], outer)
            return self._outputs[key]
        if kind == "LogicalRelation" and plan.catalogTable().isDefined():
            identifier = plan.catalogTable().get().identifier()
            if dataset := self._datasets.get(f"{identifier.database().get()}.{identifier.table()}"):
                self._traced.inputs[dataset] = None
                return [Inputs({(dataset, name): None}) for name in names]
        if kind in ("LogicalRDD", "LocalRelation", "ExternalRDD"):
            self._traced.has_rows_from_python = True
            return [Inputs(is_from_python=True)] * len(names)
        return [Inputs(is_untraced=kind not in ("Range", "OneRowRelation"))] * len(names)

    def _inputs(self, expression: Any, known: _Known) -> Inputs:
        kind = expression.nodeName()
        if kind in ("AttributeReference", "OuterReference"):
            return known.get(_id(expression), Inputs(is_untraced=True))
        if kind in ("ScalarSubquery", "ListQuery", "Exists", "LateralSubquery"):
            columns = self._columns(expression.plan(), known)
            return Inputs() if kind == "Exists" else _merge(columns)
        if kind == "WindowExpression":
            self._add_indirect(self._inputs(expression.windowSpec(), known), "window")
            is_rank = expression.windowFunction().nodeName() in ("Rank", "DenseRank", "PercentRank")
            return Inputs() if is_rank else self._inputs(expression.windowFunction(), known)
        if kind == "NamedLambdaVariable":
            return Inputs()
        return _merge([self._inputs(child, known) for child in to_list(expression.children())])

    def _add_indirect(self, inputs: Inputs, transformation: str) -> None:
        self._traced.indirect |= dict.fromkeys(inputs.flows, transformation)

    def _by_position(self, plan: Any, columns: Iterable[Inputs]) -> _Known:
        return dict(zip(map(_id, to_list(plan.output())), columns, strict=False))


def _transformed(inputs: Inputs, expression: Any) -> Inputs:
    if expression.nodeName() == "AttributeReference":
        return inputs
    return replace(inputs, flows=dict.fromkeys(inputs.flows, expression.sql()[:_MAX_TRANSFORMATION]))


def _merge(parts: Iterable[Inputs]) -> Inputs:
    listed = list(parts)
    flows = {origin: transformation for part in listed for origin, transformation in part.flows.items()}
    return Inputs(flows, any(part.is_untraced for part in listed), any(part.is_from_python for part in listed))


def _id(expression: Any) -> int:
    return int(expression.exprId().id())


def to_list(sequence: Any) -> list[Any]:
    """The items of a Scala sequence."""
    return [sequence.apply(at) for at in range(sequence.size())]
