"""Tells how deep two variants of two graphs are alike, whatever their definitions are called.

Compares what two variants demand of a value itself, as against its properties and items.

Compares two variants for one type of value, and says which of their insides to compare next.

Compares two shapes. Each earlier variant is held against the later one that is most like it.

Walks two versions of a JSON Schema side by side, also where their columns were cut.
"""

import json
import math
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from headwater.model.base import few, united
from headwater.model.compatibility.base import Finding
from headwater.model.compatibility.json_schema.shape import (
    ANYTHING,
    FACT,
    LIMITS,
    NOTHING,
    Graph,
    Rule,
    Shape,
    Variant,
    family,
    rule_text,
    spelt,
    type_names,
    type_of,
    type_text,
    values_text,
)
from headwater.model.lineage import path_to
from headwater.model.responses.check import ChangeKind
from headwater.model.schema import Schema

_SHAPES = {"prefix", "items", "properties", "by_pattern", "others", "rules", "values", "required"}

_ALL_VALUES: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}

_MAX_PLACES = 10
"""A change to a definition is reported where that is used, at so many places."""

_Pair = tuple[tuple[int, ...], tuple[int, ...]]


class Likeness:
    def __init__(self, before: Graph, after: Graph) -> None:
        # In each round, variants keep one colour only if what they hold had the same colours in the round before.
        graphs = (before, after)
        colours = _numbered([[_own(each) for each in graph.variants] for graph in graphs])
        self._rounds = [colours]
        while True:
            colours = _numbered(
                [
                    [(own[at], _held(each, own.__getitem__)) for at, each in enumerate(graph.variants)]
                    for graph, own in zip(graphs, colours, strict=True)
                ]
            )
            if colours == self._rounds[-1]:
                break
            self._rounds.append(colours)

    def depth(self, old: int, new: int) -> int:
        return sum(before[old] == after[new] for before, after in self._rounds)

    def in_before(self, shape: Shape) -> frozenset[int]:
        """Equal to `in_after` of a shape that demands the very same."""
        return frozenset(self._rounds[-1][0][number] for number in shape)

    def in_after(self, shape: Shape) -> frozenset[int]:
        return frozenset(self._rounds[-1][1][number] for number in shape)


def _numbered(graphs: list[list[Hashable]]) -> list[list[int]]:
    numbers: dict[Hashable, int] = {}
    return [[numbers.setdefault(key, len(numbers)) for key in keys] for keys in graphs]


def _own(variant: Variant) -> Hashable:
    values = None if variant.values is None else frozenset(map(spelt, variant.values))
    return (
        json.dumps(variant.model_dump(exclude=_SHAPES)),
        values,
        frozenset(variant.required),
        frozenset(variant.properties),
    )


def _held(variant: Variant, colour: Callable[[int], int]) -> Hashable:
    def of(*shapes: Shape) -> Hashable:
        return tuple(frozenset(map(colour, shape)) for shape in shapes)

    return (
        of(variant.others, variant.items, *variant.prefix),
        frozenset((name, of(shape)) for name, shape in variant.properties.items()),
        frozenset((pattern, of(shape)) for pattern, shape in variant.by_pattern.items()),
        frozenset(
            (rule.kind, rule.type, *rule.counts, of(rule.test, rule.then, rule.otherwise)) for rule in variant.rules
        ),
    )


def stricter(old: Variant, new: Variant, type_: str, values: list[Any] | None) -> Iterator[str]:
    """What `new` demands of that type and `old` does not. `values` are all that there were, if they were listed."""
    kind = family(type_)
    for name, limit in new.limits.items():
        if LIMITS[name][0] == kind and _edge(name, limit, type_) > _reach(old, name, type_, values):
            yield f"{LIMITS[name][1]} {spelt(limit)}"
    if kind == "number":
        known = [*old.multiples, *([1] if type_ == "integer" else [])]
        for step in new.multiples:
            is_kept = any(_divides(step, each) for each in known)
            if not is_kept and not (values and all(_divides(step, each) for each in values)):
                yield f"multiple of {spelt(step)}"
    if kind == "string":
        yield from (f"matches {each}" for each in new.patterns if each not in old.patterns)
    if kind in ("string", "number"):
        yield from (f"format {each}" for each in new.formats if each not in old.formats)
    if kind == "array" and new.is_unique and not old.is_unique:
        yield "unique items"


def _reach(old: Variant, name: str, type_: str, values: list[Any] | None) -> tuple[float, bool]:
    """The strictest limit on that side which all earlier values met."""
    kind, is_lower = family(type_), ">" in LIMITS[name][1]
    same_side = [each for each in old.limits if LIMITS[each][0] == kind and (">" in LIMITS[each][1]) == is_lower]
    edges = [_edge(each, old.limits[each], type_) for each in same_side]
    if values:
        sizes = [each if kind == "number" else len(each) for each in values]
        edges.append((min(sizes) if is_lower else -max(sizes), False))
    return max([*edges, (0 if is_lower and kind != "number" else -math.inf, False)])


def _edge(name: str, limit: float, type_: str) -> tuple[float, bool]:
    """The stricter of two is the greater. Among integers, > 0 is >= 1."""
    at, is_exclusive = limit if ">" in LIMITS[name][1] else -limit, name.startswith("exclusive")
    if type_ == "number":
        return at, is_exclusive
    return math.floor(at) + 1 if is_exclusive else math.ceil(at), False


def _divides(step: float, number: float) -> bool:
    are_finite = all(abs(each) < math.inf for each in (step, number))
    return are_finite and Fraction(str(number)) % Fraction(str(step)) == 0


class Difference(NamedTuple):
    kind: ChangeKind
    message: str
    breaking: bool = False
    property: str | None = None


class Inside(NamedTuple):
    old: Shape
    new: Shape
    property: str | None = None
    step: str = ""
    """Where it is no property: [] or {}, or nothing for another demand on the same value."""
    context: str = ""
    """Said before each message."""
    is_conditional: bool = False


def of_object(old: Variant, new: Variant, after: Graph) -> Iterator[Difference | Inside]:
    for name, shape in old.properties.items():
        if name not in new.properties:
            yield Difference("column-dropped", "Field dropped", shape != NOTHING, name)
            continue
        yield Inside(shape, new.properties[name], name)
        if name in new.required and name not in old.required:
            yield Difference("required-added", "Now required, so documents without it are refused", True, name)
        if name in old.required and name not in new.required:
            yield Difference("required-lifted", "No longer required, so readers may miss it", True, name)
    for name in (name for name in new.properties if name not in old.properties):
        if name in new.required:
            yield Difference("required-added", "Required field added, so documents without it are refused", True, name)
        else:
            yield Difference(
                "column-added", f"Optional field added as {type_text(after, new.properties[name])}", False, name
            )
        # It was one of a map's values until now. In an object that allowed anything, its name is taken to be unused.
        if old.others not in (ANYTHING, NOTHING) and not old.by_pattern:
            yield Inside(old.others, new.properties[name], name)
    for pattern, shape in old.by_pattern.items():
        yield Inside(shape, new.by_pattern.get(pattern, new.others), step="{}", context=f"keys matching {pattern}")
    for pattern, shape in new.by_pattern.items():
        if pattern not in old.by_pattern:
            for earlier in (old.others, *(old.by_pattern[each] for each in old.by_pattern if each in new.by_pattern)):
                yield Inside(earlier, shape, step="{}", context=f"keys matching {pattern}")
    if old.others != NOTHING and new.others == NOTHING:
        yield Difference("checks-tightened", "Other properties are now refused", True)
    elif old.others == NOTHING and new.others != NOTHING:
        yield Difference("checks-changed", "Other properties are now allowed")
    else:
        yield Inside(old.others, new.others, step="{}")


def of_array(old: Variant, new: Variant) -> Iterator[Inside]:
    for index in range(max(len(old.prefix), len(new.prefix))):
        earlier, later = (each.prefix[index] if index < len(each.prefix) else each.items for each in (old, new))
        if index < old.limits.get("maxItems", index + 1):
            yield Inside(earlier, later, step="[]", context=f"item {index + 1}")
    yield Inside(old.items, new.items, step="[]")


def of_rules(
    old: Variant, new: Variant, type_: str, before: Graph, after: Graph, likeness: Likeness
) -> Iterator[Difference | Inside]:
    """Rules with the same test are compared by what follows. Of any other new rule, the worst is assumed."""

    def applying(variant: Variant) -> list[Rule]:
        return [rule for rule in variant.rules if rule.type in (None, family(type_))]

    unmatched = applying(old)
    for rule in applying(new):
        alike = [
            each
            for each in unmatched
            if (each.kind, each.counts, likeness.in_before(each.test))
            == (rule.kind, rule.counts, likeness.in_after(rule.test))
        ]
        if not alike:
            yield Difference(
                "checks-tightened", f"Rule added, which may refuse documents: {rule_text(after, rule)}", True
            )
            continue
        earlier = max(alike, key=lambda each: likeness.in_before(each.then) == likeness.in_after(rule.then))
        unmatched.remove(earlier)
        test = rule_text(after, rule.model_copy(update={"then": ANYTHING, "otherwise": ANYTHING}))
        context = {"if": test, "names": "keys"}.get(rule.kind, "")
        yield Inside(earlier.then, rule.then, context=context, is_conditional=True)
        yield Inside(earlier.otherwise, rule.otherwise, context=f"unless{test.removeprefix('if')}", is_conditional=True)
    yield from (Difference("checks-changed", f"Rule removed: {rule_text(before, rule)}") for rule in unmatched)


_Found = Iterator[Difference | Inside]


class Shapes:
    def __init__(self, before: Graph, after: Graph) -> None:
        self._before, self._after = before, after
        self._likeness = Likeness(before, after)

    def compare(self, old: Shape, new: Shape) -> _Found:
        earlier, later = self._before.of(old), self._after.of(new)
        if self._likeness.in_before(old) == self._likeness.in_after(new) or not earlier:
            return
        if any(each.is_cut for each in earlier + later):
            return
        lost = [set(united(each.unresolved for each in side)) for side in (earlier, later)]
        if lost[0] != lost[1]:
            refs = few(sorted(lost[0] ^ lost[1]))
            yield Difference("columns-unknown", f"Cannot be compared: only one version has the unresolved {refs}", True)
            return
        yield from self._of_types(old, new)
        yield from _of_added_values(earlier, later)
        kept, paired = self._likeness.in_after(new), set()
        refused: list[str] = []
        for number, variant in zip(old, earlier, strict=True):
            for type_ in [] if self._likeness.in_before([number]) <= kept else type_names(variant.types):
                fitting = [each for each in new if type_ in self._after.variants[each].types]
                for values, candidates in self._by_value(variant, type_, fitting) if fitting else ():
                    if not candidates:
                        refused += map(spelt, values or ())
                        continue
                    partner = max(candidates, key=lambda each: self._fit(number, each, type_, values))
                    paired.add(partner)
                    yield from self._of_pair(variant, partner, type_, values, is_one_of_several=len(old) > 1)
        if refused:
            yield Difference("values-removed", f"Values removed: {few(refused, 10)}", True)
        known = self._likeness.in_before(old)
        fresh = [each for each in new if each not in paired and not self._likeness.in_after([each]) <= known]
        if objects := [each for each in self._after.of(fresh) if each.properties]:
            yield Difference(
                "type-widened", f"Alternative added: {few([_label(self._after, each) for each in objects])}"
            )

    def _of_types(self, old: Shape, new: Shape) -> Iterator[Difference]:
        was, now = ({*united(each.types for each in side)} for side in (self._before.of(old), self._after.of(new)))
        change = f"from {type_text(self._before, old)} to {type_text(self._after, new)}"
        if was - now - {"null"}:
            is_narrowed = now - {"null"} < was
            yield Difference(
                "type-narrowed" if is_narrowed else "type-changed",
                f"Type {'narrowed' if is_narrowed else 'changed'} {change}",
                True,
            )
        elif now - was - {"null"}:
            yield Difference("type-widened", f"Type widened {change}")
        if "null" in was - now:
            yield Difference("not-null-added", "No longer nullable, so documents with null are refused", True)
        if "null" in now - was:
            yield Difference("not-null-lifted", "Now nullable, so readers may meet null", True)

    def _by_value(self, old: Variant, type_: str, fitting: Shape) -> list[tuple[list[Any] | None, Shape]]:
        """The earlier values of a type, grouped by the later variants that may take them. None is all of them."""
        listed = _ALL_VALUES.get(type_) if old.values is None else old.values
        if listed is None:
            return [(None, fitting)]
        later = {each: self._after.variants[each].values for each in fitting}
        allowed = {each: None if values is None else set(map(spelt, values)) for each, values in later.items()}
        groups: dict[tuple[int, ...], list[Any]] = {}
        for value in listed:
            if type_of(value) == type_ or (type_, type_of(value)) == ("number", "integer"):
                key = spelt(value)
                groups.setdefault(tuple(n for n, own in allowed.items() if own is None or key in own), []).append(value)
        return [(values, list(numbers)) for numbers, values in groups.items()]

    def _fit(self, old: int, new: int, type_: str, values: list[Any] | None) -> tuple[float, ...]:
        earlier, later = self._before.variants[old], self._after.variants[new]
        tags = _tags(self._before, earlier), _tags(self._after, later)
        names = earlier.properties.keys(), later.properties.keys()
        alike = [
            name
            for name in names[0] & names[1]
            if self._likeness.in_before(earlier.properties[name]) == self._likeness.in_after(later.properties[name])
        ]
        return (
            all(tags[0][name] & tags[1][name] for name in tags[0].keys() & tags[1].keys()),
            self._likeness.depth(old, new),
            values is not None or later.values is None,
            -len(names[0] - names[1]) - len({*earlier.required} ^ {*later.required}),
            -len(list(stricter(earlier, later, type_, values))),
            len(alike),
        )

    def _of_pair(
        self, old: Variant, partner: int, type_: str, values: list[Any] | None, *, is_one_of_several: bool
    ) -> _Found:
        new = self._after.variants[partner]
        tags = _tags(self._before, old), _tags(self._after, new)
        if is_one_of_several and any(not tags[0][name] & tags[1][name] for name in tags[0].keys() & tags[1].keys()):
            yield Difference("type-narrowed", f"Alternative removed: {_label(self._before, old)}", True)
            return
        tightened = list(stricter(old, new, type_, values))
        if values is None and new.values is not None:
            tightened.append(values_text(list(map(spelt, new.values))))
        if tightened:
            yield Difference("checks-tightened", f"Checks tightened: {'; '.join(tightened)}", True)
        elif loosened := list(stricter(new, old, type_, None)):
            yield Difference("checks-changed", f"Checks loosened: no longer {'; '.join(loosened)}")
        if type_ == "object":
            yield from of_object(old, new, self._after)
        if type_ == "array":
            yield from of_array(old, new)
        yield from of_rules(old, new, type_, self._before, self._after, self._likeness)


def _of_added_values(earlier: list[Variant], later: list[Variant]) -> Iterator[Difference]:
    unlisted = set(united(each.types for each in earlier if each.values is None))
    known = {spelt(value) for each in earlier for value in each.values or ()}
    added = united(
        [spelt(v) for v in each.values or () if v is not None and type_of(v) not in unlisted] for each in later
    )
    if known and (added := [each for each in added if each not in known]):
        yield Difference("values-added", f"Values added: {few(added, 10)}")
    listed = set(united(each.types for each in earlier)) - unlisted - {"null"}
    if any(each.values is None and listed.intersection(each.types) for each in later):
        yield Difference("values-added", "No longer limited to a list of values")


def _tags(graph: Graph, variant: Variant) -> dict[str, set[str]]:
    """The properties whose values are listed. They tell a union's branches apart."""
    held = {name: graph.of(shape) for name, shape in variant.properties.items()}
    return {
        name: {spelt(value) for each in variants for value in each.values or ()}
        for name, variants in held.items()
        if variants and all(each.values is not None for each in variants)
    }


def _label(graph: Graph, variant: Variant) -> str:
    tags = [f"{name} = {min(values)}" for name, values in _tags(graph, variant).items() if len(values) == 1]
    return " and ".join(tags[:2]) or f"an object with {few(variant.required or list(variant.properties))}"


class _Visit(NamedTuple):
    pair: _Pair
    column: str = ""
    steps: str = ""
    contexts: tuple[str, ...] = ()
    is_conditional: bool = False
    above: frozenset[_Pair] = frozenset()


def json_schema_changes(before: Schema, after: Schema) -> Iterator[Finding]:
    old, new = before.facts.get(FACT), after.facts.get(FACT)
    if not isinstance(old, str) or not isinstance(new, str):
        yield Finding("columns-unknown", None, "Cannot be compared: one version was not read from a JSON Schema", True)
        return
    if old != new:
        added = {each.name for each in after.columns} - {each.name for each in before.columns}
        yield from _joined(_walk(Graph.model_validate_json(old), Graph.model_validate_json(new), added))
    later = {column.name: column for column in after.columns}
    for column in before.columns:
        if (now := later.get(column.name, column)).default != column.default:
            yield Finding(
                "default-changed",
                column.name,
                f"Default changed from {column.default or 'none'} to {now.default or 'none'}",
            )
        if now.description != column.description:
            yield Finding("comment-changed", column.name, "Comment changed")


def _walk(before: Graph, after: Graph, added_columns: set[str]) -> Iterator[Finding]:
    shapes = Shapes(before, after)
    compared: dict[_Pair, list[Difference | Inside]] = {}
    visits: Counter[tuple[_Pair, bool]] = Counter()
    waiting = deque([_Visit((tuple(before.root), tuple(after.root)))])
    while waiting:
        visit = waiting.popleft()
        visits[visit.pair, visit.is_conditional] += 1
        if visit.pair in visit.above or visits[visit.pair, visit.is_conditional] > _MAX_PLACES:
            continue
        if visit.pair not in compared:
            compared[visit.pair] = list(shapes.compare(*map(list, visit.pair)))
        for found in compared[visit.pair]:
            is_own = found.property is None
            column = visit.column if found.property is None else path_to(found.property, visit.column + visit.steps)
            steps = visit.steps if is_own else ""
            if isinstance(found, Inside):
                contexts = (*visit.contexts, found.context) if found.context else visit.contexts
                is_conditional = visit.is_conditional or found.is_conditional
                pair = tuple(found.old), tuple(found.new)
                waiting.append(
                    _Visit(pair, column, steps + found.step, contexts, is_conditional, visit.above | {visit.pair})
                )
                continue
            if visit.is_conditional and found.kind == "column-added" and column not in added_columns:
                found = Difference("checks-tightened", "Checks added", True)  # The field itself was there before.
            where = [*{"[]": ["items"], "{}": ["values"]}.get(steps[-2:], []), *visit.contexts]
            message = f"{found.message} ({', '.join(where)})" if where else found.message
            yield Finding(found.kind, column or None, message, found.breaking)


def _joined(findings: Iterator[Finding]) -> Iterator[Finding]:
    """One for each kind and column, since those make a change's id."""
    groups: dict[tuple[str, str | None], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.kind, finding.column), []).append(finding)
    for group in groups.values():
        messages = list(dict.fromkeys(each.message for each in sorted(group, key=lambda each: not each.breaking)))
        yield group[0]._replace(message=few(messages, separator=". "), breaking=any(each.breaking for each in group))
