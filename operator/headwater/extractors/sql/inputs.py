"""What a value, or a set of rows, is made from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from sqlglot import exp

Role = Literal["join", "filter", "group", "sort"]


class UntraceableError(Exception):
    """Nothing can be said of any column. The message says why, and quotes no SQL."""


class Origin(NamedTuple):
    uri: str
    column: str


@dataclass(frozen=True, eq=False)
class Inputs:
    flows: Mapping[Origin, exp.Expr | None] = field(default_factory=dict)
    """Each with the last expression that it went through; None for a plain copy."""
    decides: frozenset[tuple[Origin, Role]] = frozenset()
    doubts: frozenset[str] = frozenset()
    """Why there may be more."""
    fields: "Mapping[str, Inputs] | None" = None
    """Those of a struct that the query itself made. Empty once it is not known which input went where."""

    def through(self, expression: exp.Expr) -> "Inputs":
        return replace(self, flows=dict.fromkeys(self.flows, expression), fields=None if self.fields is None else {})

    def inside(self, *path: str) -> "Inputs":
        """A field of a stored column comes from that column."""
        if self.fields is None or not path:
            return self
        found = next((inputs for name, inputs in self.fields.items() if name.lower() == path[0].lower()), None)
        return found.inside(*path[1:]) if found else doubt("the fields of a struct are not followed here")

    def deciding(self, role: Role) -> "Inputs":
        return Inputs({}, self.decides | {(origin, role) for origin in self.flows}, self.doubts)

    def size(self) -> int:
        computed = sum(expression is not None for expression in self.flows.values())
        return len(self.flows) + computed + len(self.decides) + len(self.doubts)


NOTHING = Inputs()


def doubt(reason: str) -> Inputs:
    return Inputs(doubts=frozenset([reason]))


def united(parts: Iterable[Inputs]) -> Inputs:
    flows: dict[Origin, exp.Expr | None] = {}
    decides: set[tuple[Origin, Role]] = set()
    doubts: set[str] = set()
    fields: dict[str, Inputs] | None = None
    for part in parts:
        fields = fields if part.fields is None else {}
        for origin, expression in part.flows.items():
            # It is a plain copy only if it is one on every way.
            if flows.get(origin) is None:
                flows[origin] = expression
        decides |= part.decides
        doubts |= part.doubts
    return Inputs(flows, frozenset(decides), frozenset(doubts), fields)
