"""Compares two versions of a JSON Schema by walking their shapes side by side, also where their columns were cut."""

import math
from collections import Counter, deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from headwater.model.base import abridged, ordered_union, unique
from headwater.model.column_names import path_to
from headwater.model.compatibility.base import Finding, default_and_comment_changes
from headwater.model.compatibility.json_schema.overlap import Overlap, new_overlap
from headwater.model.compatibility.json_schema.shape import (
    ANYTHING,
    LIMITS,
    NOTHING,
    SHAPES_FACT,
    Graph,
    Rule,
    Shape,
    Variant,
    canonical_json,
    family,
    rule_text,
    type_names,
    type_of,
    type_text,
    values_text,
)
from headwater.model.compatibility.json_schema.similarity import Similarity
from headwater.model.responses.check import ChangeKind
from headwater.model.schema import Schema

_ALL_VALUES: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}

_MAX_PLACES = 10
"""A change to a definition is reported where that is used, at so many places."""

_Pair = tuple[tuple[int, ...], tuple[int, ...]]


class Difference(NamedTuple):
    kind: ChangeKind
    message: str
    breaking: bool = False
    property: str | None = None
    unverified: bool = False


class Inside(NamedTuple):
    """Two nested shapes that are to be compared next."""

    old: Shape
    new: Shape
    property: str | None = None
    step: str = ""
    """Where it is no property: [] or {}, or nothing for another demand on the same value."""
    context: str = ""
    """Said before each message."""
    is_conditional: bool = False


_Found = Iterator[Difference | Inside]


class _Visit(NamedTuple):
    pair: _Pair
    column: str = ""
    steps: str = ""
    contexts: tuple[str, ...] = ()
    is_conditional: bool = False
    above: frozenset[_Pair] = frozenset()


def json_schema_changes(before: Schema, after: Schema) -> Iterator[Finding]:
    old, new = before.facts.get(SHAPES_FACT), after.facts.get(SHAPES_FACT)
    if not isinstance(old, str) or not isinstance(new, str):
        yield Finding("columns-unknown", None, "Cannot be compared: one version was not read from a JSON Schema", True)
        return
    if old != new:
        added = {column.name for column in after.columns} - {column.name for column in before.columns}
        yield from _joined(_walk(Graph.model_validate_json(old), Graph.model_validate_json(new), added))
    yield from default_and_comment_changes(before, after)


def _walk(before: Graph, after: Graph, added_columns: set[str]) -> Iterator[Finding]:
    shapes = _ShapeComparison(before, after)
    compared: dict[_Pair, list[Difference | Inside]] = {}
    visits: Counter[tuple[_Pair, bool]] = Counter()
    queue = deque([_Visit((tuple(before.root), tuple(after.root)))])
    while queue:
        visit = queue.popleft()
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
                above = visit.above | {visit.pair}
                queue.append(_Visit(pair, column, steps + found.step, contexts, is_conditional, above))
                continue
            if visit.is_conditional and found.kind == "column-added" and column not in added_columns:
                found = Difference("checks-tightened", "Checks added", True)  # The field itself was there before.
            where = [*{"[]": ["items"], "{}": ["values"]}.get(steps[-2:], []), *visit.contexts]
            message = f"{found.message} ({', '.join(where)})" if where else found.message
            yield Finding(found.kind, column or None, message, found.breaking, found.unverified)


def _joined(findings: Iterator[Finding]) -> Iterator[Finding]:
    """Joins the findings of one kind and column, since those two make a change's id."""
    groups: dict[tuple[str, str | None], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.kind, finding.column), []).append(finding)
    for group in groups.values():
        group.sort(key=lambda finding: (not finding.breaking, not finding.unverified))
        messages = unique(finding.message for finding in group)
        yield group[0]._replace(message=abridged(messages, separator=". "))


class _ShapeComparison:
    """Compares two shapes. Each earlier variant is held against the later one that is most like it."""

    def __init__(self, before: Graph, after: Graph) -> None:
        self._before, self._after = before, after
        self._similarity = Similarity(before, after)

    def compare(self, old: Shape, new: Shape) -> _Found:
        earlier, later = self._before.of(old), self._after.of(new)
        is_cut = any(variant.is_cut for variant in earlier + later)
        overlap, shared = new_overlap(self._before, old, self._after, [] if is_cut else new, self._similarity)
        if overlap:
            is_sure = overlap == Overlap.YES
            message = f"Some {shared} that was valid {'now fits' if is_sure else 'may now fit'} two branches of a oneOf"
            yield Difference("checks-tightened", f"{message}, which refuses it", is_sure, unverified=not is_sure)
        if self._similarity.in_before(old) == self._similarity.in_after(new) or not earlier:
            return
        if is_cut:
            yield Difference("not-compared", "Not compared: the schema is too large from here on", unverified=True)
            return
        lost = [set(ordered_union(variant.unresolved for variant in side)) for side in (earlier, later)]
        if lost[0] != lost[1]:
            refs = abridged(sorted(lost[0] ^ lost[1]))
            yield Difference("columns-unknown", f"Cannot be compared: only one version has the unresolved {refs}", True)
            return
        yield from self._type_changes(old, new)
        yield from _added_values(earlier, later)
        kept, paired = self._similarity.in_after(new), set()
        refused: list[str] = []
        for number, variant in zip(old, earlier, strict=True):
            for type_ in [] if self._similarity.in_before([number]) <= kept else type_names(variant.types):
                fitting = [index for index in new if type_ in self._after.variants[index].types]
                for values, candidates in self._by_value(variant, type_, fitting) if fitting else ():
                    if not candidates:
                        refused += map(canonical_json, values or ())
                        continue
                    partner = max(candidates, key=lambda index: self._fit(number, index, type_, values))
                    paired.add(partner)
                    yield from self._variant_changes(variant, partner, type_, values, is_one_of_several=len(old) > 1)
        if refused:
            yield Difference("values-removed", f"Values removed: {abridged(refused, 10)}", True)
        known = self._similarity.in_before(old)
        fresh = [index for index in new if index not in paired and not self._similarity.in_after([index]) <= known]
        if objects := [variant for variant in self._after.of(fresh) if variant.properties]:
            labels = [_label(self._after, variant) for variant in objects]
            yield Difference("type-widened", f"Alternative added: {abridged(labels)}")

    def _type_changes(self, old: Shape, new: Shape) -> Iterator[Difference]:
        was, now = _types(self._before.of(old)), _types(self._after.of(new))
        change = f"from {type_text(self._before, old)} to {type_text(self._after, new)}"
        lost = was - now - {"null"}
        if lost and now - {"null"} < was:
            yield Difference("type-narrowed", f"Type narrowed {change}", True)
        elif lost:
            yield Difference("type-changed", f"Type changed {change}", True)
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
        later = {index: self._after.variants[index].values for index in fitting}
        allowed = {
            index: None if values is None else set(map(canonical_json, values)) for index, values in later.items()
        }
        groups: dict[tuple[int, ...], list[Any]] = {}
        for value in listed:
            if type_of(value) == type_ or (type_, type_of(value)) == ("number", "integer"):
                key = canonical_json(value)
                groups.setdefault(tuple(n for n, own in allowed.items() if own is None or key in own), []).append(value)
        return [(values, list(numbers)) for numbers, values in groups.items()]

    def _fit(self, old: int, new: int, type_: str, values: list[Any] | None) -> tuple[float, ...]:
        earlier, later = self._before.variants[old], self._after.variants[new]
        tags = _discriminators(self._before, earlier), _discriminators(self._after, later)
        names = earlier.properties.keys(), later.properties.keys()
        alike = [
            name
            for name in names[0] & names[1]
            if self._similarity.in_before(earlier.properties[name]) == self._similarity.in_after(later.properties[name])
        ]
        return (
            all(tags[0][name] & tags[1][name] for name in tags[0].keys() & tags[1].keys()),
            self._similarity.depth(old, new),
            values is not None or later.values is None,
            -len(names[0] - names[1]) - len({*earlier.required} ^ {*later.required}),
            -len(list(_stricter(earlier, later, type_, values))),
            len(alike),
        )

    def _variant_changes(
        self, old: Variant, partner: int, type_: str, values: list[Any] | None, *, is_one_of_several: bool
    ) -> _Found:
        new = self._after.variants[partner]
        tags = _discriminators(self._before, old), _discriminators(self._after, new)
        if is_one_of_several and any(not tags[0][name] & tags[1][name] for name in tags[0].keys() & tags[1].keys()):
            yield Difference("type-narrowed", f"Alternative removed: {_label(self._before, old)}", True)
            return
        tightened = list(_stricter(old, new, type_, values))
        if values is None and new.values is not None:
            tightened.append(values_text(list(map(canonical_json, new.values))))
        if tightened:
            yield Difference("checks-tightened", f"Checks tightened: {'; '.join(tightened)}", True)
        elif loosened := list(_stricter(new, old, type_, None)):
            yield Difference("checks-changed", f"Checks loosened: no longer {'; '.join(loosened)}")
        if type_ == "object":
            yield from _object_changes(old, new, self._after)
        if type_ == "array":
            yield from _array_changes(old, new)
        yield from _rule_changes(old, new, type_, self._before, self._after, self._similarity)


def _types(variants: list[Variant]) -> set[str]:
    return {type_ for variant in variants for type_ in variant.types}


def _added_values(earlier: list[Variant], later: list[Variant]) -> Iterator[Difference]:
    unlisted = _types([variant for variant in earlier if variant.values is None])
    known = {canonical_json(value) for variant in earlier for value in variant.values or ()}
    added = ordered_union(
        [canonical_json(v) for v in variant.values or () if v is not None and type_of(v) not in unlisted]
        for variant in later
    )
    if known and (added := [value for value in added if value not in known]):
        yield Difference("values-added", f"Values added: {abridged(added, 10)}")
    listed = _types(earlier) - unlisted - {"null"}
    if any(variant.values is None and listed.intersection(variant.types) for variant in later):
        yield Difference("values-added", "No longer limited to a list of values")


def _discriminators(graph: Graph, variant: Variant) -> dict[str, set[str]]:
    """The discriminators: the properties whose values are listed, which tell a union's branches apart."""
    held = {name: graph.of(shape) for name, shape in variant.properties.items()}
    return {
        name: {canonical_json(value) for member in variants for value in member.values or ()}
        for name, variants in held.items()
        if variants and all(member.values is not None for member in variants)
    }


def _label(graph: Graph, variant: Variant) -> str:
    tags = [f"{name} = {min(values)}" for name, values in _discriminators(graph, variant).items() if len(values) == 1]
    return " and ".join(tags[:2]) or f"an object with {abridged(variant.required or list(variant.properties))}"


def _object_changes(old: Variant, new: Variant, after: Graph) -> _Found:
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
            message = f"Optional field added as {type_text(after, new.properties[name])}"
            yield Difference("column-added", message, False, name)
        # It was one of a map's values until now. In an object that allowed anything, its name is taken to be unused.
        if old.others not in (ANYTHING, NOTHING) and not old.by_pattern:
            yield Inside(old.others, new.properties[name], name)
    for pattern, shape in old.by_pattern.items():
        yield Inside(shape, new.by_pattern.get(pattern, new.others), step="{}", context=f"keys matching {pattern}")
    for pattern, shape in new.by_pattern.items():
        if pattern not in old.by_pattern:
            for earlier in (old.others, *(old.by_pattern[key] for key in old.by_pattern if key in new.by_pattern)):
                yield Inside(earlier, shape, step="{}", context=f"keys matching {pattern}")
    if old.others != NOTHING and new.others == NOTHING:
        yield Difference("checks-tightened", "Other properties are now refused", True)
    elif old.others == NOTHING and new.others != NOTHING:
        yield Difference("checks-changed", "Other properties are now allowed")
    else:
        yield Inside(old.others, new.others, step="{}")


def _array_changes(old: Variant, new: Variant) -> Iterator[Inside]:
    for index in range(max(len(old.prefix), len(new.prefix))):
        earlier, later = (side.prefix[index] if index < len(side.prefix) else side.items for side in (old, new))
        if index < old.limits.get("maxItems", index + 1):
            yield Inside(earlier, later, step="[]", context=f"item {index + 1}")
    yield Inside(old.items, new.items, step="[]")


def _rule_changes(
    old: Variant, new: Variant, type_: str, before: Graph, after: Graph, similarity: Similarity
) -> _Found:
    """Rules with the same test are compared by what follows. Of any other new rule, the worst is assumed."""

    def applying(variant: Variant) -> list[Rule]:
        return [rule for rule in variant.rules if rule.type in (None, family(type_))]

    unmatched = applying(old)
    for rule in applying(new):
        alike = [
            candidate
            for candidate in unmatched
            if (candidate.kind, candidate.counts, similarity.in_before(candidate.test))
            == (rule.kind, rule.counts, similarity.in_after(rule.test))
        ]
        if not alike:
            message = f"Rule added, which may refuse documents: {rule_text(after, rule)}"
            yield Difference("checks-tightened", message, True)
            continue
        earlier = max(alike, key=lambda other: similarity.in_before(other.then) == similarity.in_after(rule.then))
        unmatched.remove(earlier)
        test = rule_text(after, rule.model_copy(update={"then": ANYTHING, "otherwise": ANYTHING}))
        context = {"if": test, "names": "keys"}.get(rule.kind, "")
        yield Inside(earlier.then, rule.then, context=context, is_conditional=True)
        yield Inside(earlier.otherwise, rule.otherwise, context=f"unless{test.removeprefix('if')}", is_conditional=True)
    yield from (Difference("checks-changed", f"Rule removed: {rule_text(before, rule)}") for rule in unmatched)


def _stricter(old: Variant, new: Variant, type_: str, values: list[Any] | None) -> Iterator[str]:
    """What `new` demands of that type and `old` does not. `values` are all that there were, if they were listed."""
    kind = family(type_)
    for name, limit in new.limits.items():
        if LIMITS[name][0] == kind and _bound(name, limit, type_) > _tightest_bound(old, name, type_, values):
            yield f"{LIMITS[name][1]} {canonical_json(limit)}"
    if kind == "number":
        known = [*old.multiples, *([1] if type_ == "integer" else [])]
        for step in new.multiples:
            is_kept = any(_divides(step, multiple) for multiple in known)
            if not is_kept and not (values and all(_divides(step, value) for value in values)):
                yield f"multiple of {canonical_json(step)}"
    if kind == "string":
        yield from (f"matches {pattern}" for pattern in new.patterns if pattern not in old.patterns)
    if kind in ("string", "number"):
        yield from (f"format {format_}" for format_ in new.formats if format_ not in old.formats)
    if kind == "array" and new.is_unique and not old.is_unique:
        yield "unique items"


def _tightest_bound(old: Variant, name: str, type_: str, values: list[Any] | None) -> tuple[float, bool]:
    """The strictest limit on the side of `name` that all earlier values met."""
    kind, is_lower = family(type_), ">" in LIMITS[name][1]
    same_side = [other for other in old.limits if LIMITS[other][0] == kind and (">" in LIMITS[other][1]) == is_lower]
    edges = [_bound(other, old.limits[other], type_) for other in same_side]
    if values:
        sizes = [value if kind == "number" else len(value) for value in values]
        edges.append((min(sizes) if is_lower else -max(sizes), False))
    return max([*edges, (0 if is_lower and kind != "number" else -math.inf, False)])


def _bound(name: str, limit: float, type_: str) -> tuple[float, bool]:
    """A limit as a key by which the stricter is the greater. Among integers, > 0 is >= 1."""
    at, is_exclusive = limit if ">" in LIMITS[name][1] else -limit, name.startswith("exclusive")
    if type_ == "number":
        return at, is_exclusive
    return math.floor(at) + 1 if is_exclusive else math.ceil(at), False


def _divides(step: float, number: float) -> bool:
    are_finite = all(abs(operand) < math.inf for operand in (step, number))
    return are_finite and Fraction(str(number)) % Fraction(str(step)) == 0
