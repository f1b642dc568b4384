"""Follows the expression ids in an analysed plan down to the tables. Plans and expressions are Java's objects."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

Origin = tuple[Hashable, str]
"""A table's place, and its column."""

_MAX_TRANSFORMATION = 200
_DECIDING = {"Filter": "filter", "Join": "join", "LateralJoin": "join", "AsOfJoin": "join"}


@dataclass(frozen=True)
class Inputs:
    flows: Mapping[Origin, str | None] = field(default_factory=dict)
    """Each with the expression that changes it, if any does."""
    is_untraced: bool = False
    is_from_python: bool = False


@dataclass
class Traced:
    columns: list[Inputs] = field(default_factory=list)
    inputs: dict[Hashable, None] = field(default_factory=dict)
    decides: dict[Origin, str] = field(default_factory=dict)
    has_rows_from_python: bool = False


_Known = dict[int, Inputs]


class Tracer:
    def __init__(self, places: Mapping[str, Hashable]) -> None:
        self._places = places
        self._traced = Traced()
        self._definitions: dict[int, Any] = {}
        self._outputs: dict[int, list[Inputs]] = {}

    def trace(self, plan: Any) -> Traced:
        self._traced.columns = self._columns(plan, {})
        return self._traced

    def _columns(self, plan: Any, outer: _Known) -> list[Inputs]:
        known = self._known(plan, outer)
        return [known.get(_id(each), Inputs(is_untraced=True)) for each in _listed(plan.output())]

    def _known(self, plan: Any, outer: _Known) -> _Known:
        """What is known of the ids that the plan gives. A union reuses its first child's, so each node has its own."""
        kind, children = plan.nodeName(), _listed(plan.children())
        if kind == "WithCTE":
            self._definitions |= {each.id(): each.child() for each in _listed(plan.cteDefs())}
            return self._known(plan.plan(), outer)
        if not children:
            return self._by_place(plan, self._of_leaf(plan, kind, outer))
        if kind in ("Union", "UnionLoop", "Intersect", "Except"):
            sides = [self._columns(each, outer) for each in children]
            if kind == "Except":
                self._decide(_united(sides.pop()), "except")
            return self._by_place(plan, map(_united, zip(*sides, strict=True)))

        known = {key: inputs for child in children for key, inputs in self._known(child, outer).items()}
        visible = outer | known
        if kind == "Expand":
            rows = [[self._inputs(each, visible) for each in _listed(row)] for row in _listed(plan.projections())]
            return known | self._by_place(plan, map(_united, zip(*rows, strict=True)))
        if kind == "Generate":
            made = _changed(self._inputs(plan.generator(), visible), plan.generator())
            return known | {_id(each): made for each in _listed(plan.generatorOutput())}
        for each in _listed(plan.groupingExpressions()) if kind == "Aggregate" else ():
            self._decide(self._inputs(each, visible), "group")
        for each in _listed(plan.keys()) if kind == "Deduplicate" else ():
            self._decide(self._inputs(each, visible), "group")
        for each in _listed(plan.expressions()):
            if kind in _DECIDING:
                self._decide(self._inputs(each, visible), _DECIDING[kind])
            elif each.nodeName() == "Alias":
                known[_id(each)] = _changed(self._inputs(each.child(), visible), each.child())
        return known

    def _of_leaf(self, plan: Any, kind: str, outer: _Known) -> list[Inputs]:
        names = [each.name() for each in _listed(plan.output())]
        if kind == "CTERelationRef" and (key := plan.cteId()) in self._definitions:
            if key not in self._outputs:
                self._outputs[key] = self._columns(self._definitions[key], outer)
            return self._outputs[key]
        if kind == "LogicalRelation" and plan.catalogTable().isDefined():
            identifier = plan.catalogTable().get().identifier()
            if place := self._places.get(f"{identifier.database().get()}.{identifier.table()}"):
                self._traced.inputs[place] = None
                return [Inputs({(place, name): None}) for name in names]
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
            return Inputs() if kind == "Exists" else _united(columns)
        if kind == "WindowExpression":
            self._decide(self._inputs(expression.windowSpec(), known), "window")
            is_rank = expression.windowFunction().nodeName() in ("Rank", "DenseRank", "PercentRank")
            return Inputs() if is_rank else self._inputs(expression.windowFunction(), known)
        if kind == "NamedLambdaVariable":
            return Inputs()
        return _united([self._inputs(each, known) for each in _listed(expression.children())])

    def _decide(self, inputs: Inputs, how: str) -> None:
        self._traced.decides |= dict.fromkeys(inputs.flows, how)

    def _by_place(self, plan: Any, columns: Iterable[Inputs]) -> _Known:
        return dict(zip(map(_id, _listed(plan.output())), columns, strict=False))


def _changed(inputs: Inputs, expression: Any) -> Inputs:
    if expression.nodeName() == "AttributeReference":
        return inputs
    return replace(inputs, flows=dict.fromkeys(inputs.flows, expression.sql()[:_MAX_TRANSFORMATION]))


def _united(parts: Iterable[Inputs]) -> Inputs:
    listed = list(parts)
    flows = {origin: how for each in listed for origin, how in each.flows.items()}
    return Inputs(flows, any(each.is_untraced for each in listed), any(each.is_from_python for each in listed))


def _id(expression: Any) -> int:
    return int(expression.exprId().id())


def _listed(sequence: Any) -> list[Any]:
    return [sequence.apply(at) for at in range(sequence.size())]
