"""Compares two variants for one type of value: their limits, properties, items and rules."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from headwater.model.compatibility.json_schema.shape import (
    ANYTHING,
    LIMITS,
    NOTHING,
    Graph,
    Rule,
    Shape,
    Variant,
    canonical_json,
    family,
    rule_text,
    type_text,
)
from headwater.model.compatibility.json_schema.similarity import Similarity
from headwater.model.responses.check import ChangeKind


class Difference(NamedTuple):
    kind: ChangeKind
    message: str
    breaking: bool = False
    property: str | None = None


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


def object_changes(old: Variant, new: Variant, after: Graph) -> Iterator[Difference | Inside]:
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
            for earlier in (old.others, *(old.by_pattern[key] for key in old.by_pattern if key in new.by_pattern)):
                yield Inside(earlier, shape, step="{}", context=f"keys matching {pattern}")
    if old.others != NOTHING and new.others == NOTHING:
        yield Difference("checks-tightened", "Other properties are now refused", True)
    elif old.others == NOTHING and new.others != NOTHING:
        yield Difference("checks-changed", "Other properties are now allowed")
    else:
        yield Inside(old.others, new.others, step="{}")


def array_changes(old: Variant, new: Variant) -> Iterator[Inside]:
    for index in range(max(len(old.prefix), len(new.prefix))):
        earlier, later = (
            variant.prefix[index] if index < len(variant.prefix) else variant.items for variant in (old, new)
        )
        if index < old.limits.get("maxItems", index + 1):
            yield Inside(earlier, later, step="[]", context=f"item {index + 1}")
    yield Inside(old.items, new.items, step="[]")


def rule_changes(
    old: Variant, new: Variant, type_: str, before: Graph, after: Graph, similarity: Similarity
) -> Iterator[Difference | Inside]:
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
            yield Difference(
                "checks-tightened", f"Rule added, which may refuse documents: {rule_text(after, rule)}", True
            )
            continue
        earlier = max(
            alike, key=lambda candidate: similarity.in_before(candidate.then) == similarity.in_after(rule.then)
        )
        unmatched.remove(earlier)
        test = rule_text(after, rule.model_copy(update={"then": ANYTHING, "otherwise": ANYTHING}))
        context = {"if": test, "names": "keys"}.get(rule.kind, "")
        yield Inside(earlier.then, rule.then, context=context, is_conditional=True)
        yield Inside(earlier.otherwise, rule.otherwise, context=f"unless{test.removeprefix('if')}", is_conditional=True)
    yield from (Difference("checks-changed", f"Rule removed: {rule_text(before, rule)}") for rule in unmatched)


def stricter(old: Variant, new: Variant, type_: str, values: list[Any] | None) -> Iterator[str]:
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
    same_side = [
        limit_name
        for limit_name in old.limits
        if LIMITS[limit_name][0] == kind and (">" in LIMITS[limit_name][1]) == is_lower
    ]
    edges = [_bound(limit_name, old.limits[limit_name], type_) for limit_name in same_side]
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
