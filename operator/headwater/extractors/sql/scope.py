"""The columns of a table or query, each with its inputs.

Expressions that pack several columns into one value, or pick one such value, as dbt_utils.deduplicate does.

What a name means at one place in a query.

What one pass over a query has met so far.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlglot import exp

from headwater.extractors.sql.dialects import Rules
from headwater.extractors.sql.inputs import NOTHING, Inputs, Origin, UntraceableError, doubt, united

UNKNOWN_STAR = doubt("a * stands for columns that are not known")

_PICKS = (exp.AnyValue, exp.ArgMax, exp.ArgMin)
_AROUND_THE_VALUE = (exp.ArrayAgg, exp.IgnoreNulls, exp.Limit, exp.Order, exp.HavingMax, *_PICKS)

MAX_STEPS = 2_000_000
"""Columns and inputs handled. A short query can ask for more, since each `SELECT * FROM a, a` doubles them."""


@dataclass(frozen=True, eq=False)
class Output:
    name: str
    inputs: Inputs


@dataclass(frozen=True, eq=False)
class Unlisted:
    """Any number of columns whose names are not known."""

    inputs: Inputs
    """What they all have."""
    table: str | None = None
    """The URI of the table whose own columns they are."""

    def named(self, name: str) -> Inputs:
        return (
            united([self.inputs, Inputs({Origin(self.table, name): None})]) if self.table else self.inputs.inside(name)
        )

    def unnamed(self) -> Inputs:
        if self.table:
            return united([self.inputs, doubt(f"the columns of {self.table} are not known")])
        return self.inputs


Member = Output | Unlisted


def inputs_of(member: Member) -> Inputs:
    return member.inputs if isinstance(member, Output) else member.unnamed()


@dataclass(frozen=True, eq=False)
class Relation:
    members: Sequence[Member] = ()
    rows: Inputs = NOTHING
    """What decides which rows there are, and their order."""

    @cached_property
    def unlisted(self) -> list[Unlisted]:
        return [member for member in self.members if isinstance(member, Unlisted)]

    @cached_property
    def _by_lower_name(self) -> dict[str, list[Output]]:
        index: dict[str, list[Output]] = {}
        for member in self.members:
            if isinstance(member, Output):
                index.setdefault(member.name.lower(), []).append(member)
        return index

    def listed(self, name: str, rules: Rules) -> list[Output]:
        alike = self._by_lower_name.get(name.lower(), [])
        exact = [output for output in alike if output.name == name]
        return exact or (alike if rules.columns_ignore_case else [])

    def column(self, name: str, rules: Rules) -> Inputs | None:
        found = [output.inputs for output in self.listed(name, rules)] or [each.named(name) for each in self.unlisted]
        return one_of(found, name) if found else None

    def at(self, position: int) -> Inputs:
        """The inputs of a column, counted from 0."""
        if self.unlisted and position >= self.members.index(self.unlisted[0]):
            if len(self.unlisted) == 1 and self.members[-1] is self.unlisted[0]:
                return self.unlisted[0].unnamed()
            return UNKNOWN_STAR
        if 0 <= position < len(self.members):
            return self.members[position].inputs
        return doubt("a list of columns is longer than its query's")

    def whole_row(self) -> Inputs:
        return united(inputs_of(member) for member in self.members)

    def as_struct(self) -> Inputs:
        fields = {} if self.unlisted else {each.name: each.inputs for each in self.members if isinstance(each, Output)}
        return replace(self.whole_row(), fields=fields)

    def renamed(self, names: Sequence[str]) -> "Relation":
        """Under a column list, which may be shorter than the relation."""
        if not names:
            return self
        named = [Output(name, self.at(position)) for position, name in enumerate(names)]
        rest = self.members[len(names) :]
        if any(isinstance(member, Unlisted) for member in self.members[: len(names)]):
            rest = [Unlisted(self.at(len(names)))]
        return replace(self, members=[*named, *rest])


def one_of(candidates: Sequence[Inputs], name: str) -> Inputs:
    first, *others = candidates
    if all(other.flows.keys() == first.flows.keys() for other in others):
        return united(candidates) if others else first
    return doubt(f"column {name} could be from more than one table")


def has_structs(rules: Rules) -> bool:
    return rules.traits.has_structs


def named_fields(node: exp.Expr, rules: Rules) -> list[tuple[str, exp.Expr]]:
    """Those of a STRUCT(), if each has a name."""
    if not (isinstance(node, exp.Struct) and has_structs(rules)):
        return []
    fields = []
    for each in node.expressions:
        if isinstance(each, exp.PropertyEQ):
            fields.append((each.this.name, each.expression))
        elif isinstance(each, exp.Column) and not each.is_star:
            fields.append((each.name, each))
        else:
            return []
    return fields


def picked(node: exp.Expr) -> tuple[exp.Expr, list[exp.Expr]] | None:
    """Of an aggregate that gives one row's value as it is: that value, and what chooses the row."""
    if isinstance(node, exp.Bracket) and isinstance(node.this, exp.ArrayAgg | exp.IgnoreNulls):
        node = node.this
    elif not isinstance(node, _PICKS):
        return None
    keys: list[exp.Expr] = []
    while isinstance(node, _AROUND_THE_VALUE):
        keys.extend(child for child in node.iter_expressions() if child is not node.this)
        node = node.this
    return node, keys


Source = tuple[tuple[str, ...], Relation]
"""An item of FROM, under its alias or else the parts of its name."""


@dataclass(frozen=True)
class Scope:
    rules: Rules
    ctes: Mapping[str, Callable[[], Relation | None]] = field(default_factory=dict)
    outer: "Scope | None" = None
    sources: Sequence[Source] = ()
    joined: Relation = field(default_factory=Relation)
    """What * stands for."""
    aliases: Relation = field(default_factory=Relation)
    """Outputs that may be named here."""
    aliases_win: bool = False
    windows: Mapping[str, exp.Expr] = field(default_factory=dict)

    def inner(self) -> "Scope":
        return Scope(self.rules, self.ctes, self)

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def relations(self, qualifier: Sequence[str], *, loosely: bool = False) -> list[Relation]:
        """The nearest sources of that name. Loosely, `schema.t` also means what FROM calls just `t`."""
        wanted = [self.rules.table_key(part) for part in reversed(qualifier)]
        for scope in self.outwards():
            found = [
                relation
                for name, relation in scope.sources
                if name
                and (loosely or len(name) >= len(wanted))
                and all(self.rules.table_key(a) == b for a, b in zip(reversed(name), wanted, strict=False))
            ]
            if found:
                return found
        return []

    def relation(self, qualifier: Sequence[str]) -> Relation | None:
        found = self.relations(qualifier) or self.relations(qualifier, loosely=True)
        return found[0] if len(found) == 1 else None

    def qualified(self, parts: Sequence[str]) -> tuple[Inputs, bool] | None:
        """The column or field that a dotted name means, and whether it is a field."""
        for loosely in (False, True):
            for length in range(len(parts) - 1, 0, -1):
                relations = self.relations(parts[:length], loosely=loosely)
                columns = [found for each in relations if (found := each.column(parts[length], self.rules))]
                if columns:
                    return one_of(columns, parts[length]).inside(*parts[length + 1 :]), length < len(parts) - 1
        return None

    def lists(self, name: str) -> bool:
        """Whether a column of that name is known to exist."""
        return any(scope.joined.listed(name, self.rules) for scope in self.outwards())

    def bare(self, name: str) -> Inputs | None:
        """The nearest column of that name. A table with unknown columns may or may not have it."""
        candidates: list[Inputs] = []
        for scope in self.outwards():
            columns, aliases = scope.joined.listed(name, self.rules), scope.aliases.listed(name, self.rules)
            if columns and not (aliases and scope.aliases_win):
                return one_of(candidates + [column.inputs for column in columns], name)
            if not (aliases and scope.aliases_win):
                candidates += [unlisted.named(name) for unlisted in scope.joined.unlisted]
            if aliases:
                return one_of([*candidates, aliases[0].inputs], name)
        return one_of(candidates, name) if candidates else None

    def column(self, name: str) -> Inputs:
        return self.bare(name) or doubt(f"no table has a column {name}")

    def row(self, qualifier: Sequence[str]) -> Inputs | None:
        relation = self.relation(qualifier) if qualifier else self.joined
        if not relation:
            return None
        return relation.as_struct() if has_structs(self.rules) else relation.whole_row()


@dataclass(frozen=True)
class Table:
    """A relation that a query names."""

    uri: str | None
    """None for one that gives no edge, such as a system catalog."""
    columns: Sequence[str] | None
    """Exact names, in order. None if they are not known."""
    has_more: bool = False
    """`columns` are only some of them, in any order."""


Find = Callable[[tuple[str, ...]], Table | None]


class Walk:
    def __init__(self, find: Find, query: Callable[["Walk", exp.Expr, Scope], Relation], stars_are_fixed: bool) -> None:
        self.stars_are_fixed = stars_are_fixed
        """A view needs every column that its * stood for. A query that is run anew needs only those that it uses."""
        self._find = find
        self._query = query
        self._relations: dict[tuple[str, ...], Relation] = {}
        self._steps = 0
        self.tables: set[str] = set()
        self.mentioned: set[Origin] = set()
        """Every column that the query names, whether or not its result depends on it."""
        self.missing: set[str] = set()

    def query(self, node: exp.Expr, scope: Scope) -> Relation:
        """Queries hold expressions and FROM items, which hold queries: this is their way back."""
        relation = self._query(self, node, scope)
        self.spend(len(relation.members) + len(relation.rows.decides))
        return relation

    def table(self, name: tuple[str, ...]) -> Relation:
        if name not in self._relations:
            self._relations[name] = self._look_up(name)
        return self._relations[name]

    def mention(self, inputs: Inputs) -> Inputs:
        self.spend(1 + len(inputs.flows) + len(inputs.decides))
        self.mentioned.update(inputs.flows)
        return inputs

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise UntraceableError("the query is too complex")

    def _look_up(self, name: tuple[str, ...]) -> Relation:
        table = self._find(name) if len(name) <= 3 else None
        if table is None:
            self.missing.add(reason := f"table {'.'.join(name)} is not known")
            return Relation([Unlisted(doubt(reason))])
        if uri := table.uri:
            self.tables.add(uri)
        if table.columns is None:
            return Relation([Unlisted(NOTHING, uri)])
        listed = [Output(name, Inputs({Origin(uri, name): None}) if uri else NOTHING) for name in table.columns]
        # The unknown ones come first, so that no column is found by its position.
        return Relation([Unlisted(NOTHING, uri), *listed] if table.has_more else listed)
