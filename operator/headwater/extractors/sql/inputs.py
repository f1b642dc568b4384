"""The source columns that a value, or a set of rows, is made from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from sqlglot import exp

Usage = Literal["join", "filter", "group", "sort", "order"]
"""`order` is a sort that decides nothing but the order of the result."""


class UntraceableError(Exception):
    """Nothing can be said of any column. The message says why, and quotes no SQL."""


class CountError(UntraceableError):
    """Two lists of columns that must be equally long are not."""


class SourceColumn(NamedTuple):
    uri: str
    column: str


@dataclass(frozen=True, eq=False)
class Inputs:
    flows: Mapping[SourceColumn, exp.Expr | None] = field(default_factory=dict)
    """The direct inputs, each with the last expression that it went through; None for a plain copy."""
    indirect: frozenset[tuple[SourceColumn, Usage]] = frozenset()
    """The columns that only decide which rows there are, or their order."""
    unresolved: frozenset[str] = frozenset()
    """The reasons why there may be more inputs."""
    fields: "Mapping[str, Inputs] | None" = None
    """The fields of a struct that the query itself made. Empty once it is not known which input went where."""
    missing: frozenset[str] = frozenset()
    """The names that no table in reach has as a column."""
    stored: frozenset[SourceColumn] = frozenset()
    """The columns that it is, as read from a table or a row of its type. To name it is to need them."""

    def through(self, expression: exp.Expr) -> "Inputs":
        return replace(self, flows=dict.fromkeys(self.flows, expression), fields=None if self.fields is None else {})

    def inside(self, *path: str) -> "Inputs":
        """A field of a stored column comes from that column."""
        if self.fields is None or not path:
            return self
        found = next((inputs for name, inputs in self.fields.items() if name.lower() == path[0].lower()), None)
        return found.inside(*path[1:]) if found else unresolved("the fields of a struct are not followed here")

    def as_indirect(self, usage: Usage) -> "Inputs":
        return Inputs(
            {}, self.indirect | {(source, usage) for source in self.flows}, self.unresolved, missing=self.missing
        )

    def size(self) -> int:
        computed = sum(expression is not None for expression in self.flows.values())
        return len(self.flows) + computed + len(self.indirect) + len(self.unresolved)


NOTHING = Inputs()


def unresolved(reason: str) -> Inputs:
    return Inputs(unresolved=frozenset([reason]))


def missing_column(name: str, table: str | None = None) -> Inputs:
    reason = f"{table} has no column {name}" if table else f"no table has a column {name}"
    return Inputs(unresolved=frozenset([reason]), missing=frozenset([name]))


def merge_inputs(parts: Iterable[Inputs]) -> Inputs:
    flows: dict[SourceColumn, exp.Expr | None] = {}
    indirect: set[tuple[SourceColumn, Usage]] = set()
    reasons: set[str] = set()
    missing: set[str] = set()
    fields: dict[str, Inputs] | None = None
    for part in parts:
        fields = fields if part.fields is None else {}
        for source, expression in part.flows.items():
            # It is a plain copy only if it is one on every path.
            if flows.get(source) is None:
                flows[source] = expression
        indirect |= part.indirect
        reasons |= part.unresolved
        missing |= part.missing
    return Inputs(flows, frozenset(indirect), frozenset(reasons), fields, frozenset(missing))


def either(versions: Sequence[Inputs]) -> Inputs:
    """A value that is one of these. Structs with the same fields are merged field by field."""
    known = [one for one in versions if one.size() or one.stored or one.fields]
    if len(known) == 1:
        return known[0]
    merged = replace(merge_inputs(versions), stored=frozenset().union(*(one.stored for one in known)))
    # One without flows is a NULL, which at most has a condition.
    structs = [one.fields or {} for one in known if one.flows or one.fields]
    if not structs or not structs[0] or any(list(fields) != list(structs[0]) for fields in structs):
        return merged
    nulls = [one for one in known if not one.flows and not one.fields]
    return replace(merged, fields={name: either([*(one[name] for one in structs), *nulls]) for name in structs[0]})
