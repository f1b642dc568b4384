"""Shapes: what a JSON Schema accepts, with references and allOf resolved, and how that reads in a few words.

A shape lists variants by their numbers in a graph, so that it can be recursive. A value must fit one of them. The
graph is stored, for `check` to compare.
"""

import functools
import json
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Literal, TypeVar, cast

from pydantic import JsonValue

from headwater.model.base import Record, abridged, ordered_union, unique

Shape = list[int]
ANYTHING: Shape = [0]
NOTHING: Shape = []
SHAPES_FACT = "jsonShapes"

TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
LIMITS = {
    "minimum": ("number", ">="),
    "exclusiveMinimum": ("number", ">"),
    "maximum": ("number", "<="),
    "exclusiveMaximum": ("number", "<"),
    "minLength": ("string", "length >="),
    "maxLength": ("string", "length <="),
    "minItems": ("array", "items >="),
    "maxItems": ("array", "items <="),
    "minProperties": ("object", "properties >="),
    "maxProperties": ("object", "properties <="),
}
"""The type that each bears on, and how it reads."""

_MAX_NESTING = 3
_MAX_LISTED = 6
_MAX_VALUES = 100

_F = TypeVar("_F", bound=Callable[..., object])


class Rule(Record):
    """A demand that only some values meet or that only some parts of a value must meet, such as if/then."""

    kind: Literal["if", "not", "contains", "names", "also"]
    type: str | None = None
    """The one type that it bears on."""
    test: Shape = ANYTHING
    counts: list[float] = []
    then: Shape = ANYTHING
    otherwise: Shape = ANYTHING


class Variant(Record):
    types: list[str] = list(TYPES)
    """Where there is number, there is integer too."""
    values: list[JsonValue] | None = None
    limits: dict[str, int | float] = {}
    multiples: list[int | float] = []
    patterns: list[str] = []
    formats: list[str] = []
    is_unique: bool = False
    prefix: list[Shape] = []
    items: Shape = ANYTHING
    """Those after the prefix."""
    properties: dict[str, Shape] = {}
    required: list[str] = []
    by_pattern: dict[str, Shape] = {}
    others: Shape = ANYTHING
    rules: list[Rule] = []
    unresolved: list[str] = []
    """References that led nowhere, and whose demands are missing here."""
    is_cut: bool = False
    """The graph was too large to say what this one accepts."""


class Graph(Record):
    root: Shape
    variants: list[Variant]
    """The first accepts anything."""
    one_of: dict[str, list[list[Shape]]] | None = None
    """By `key_of` a shape: the branches of each oneOf in it. None if it has no union, or that was not recorded."""

    @functools.cached_property
    def texts(self) -> dict[Hashable, Any]:
        """A cache of the texts that were made for its shapes."""
        return {}

    def of(self, shape: Shape) -> list[Variant]:
        return [self.variants[number] for number in shape]

    def exclusive(self, shape: Shape) -> list[list[Shape]]:
        """The unions in a shape that refuse a value which fits several of their branches."""
        return self.one_of.get(key_of(shape), []) if self.one_of else []


def key_of(shape: Shape) -> str:
    return ",".join(map(str, shape))


def family(type_: str) -> str:
    return "number" if type_ == "integer" else type_


def type_of(value: Any) -> str:
    """A value's type in JSON Schema.

    >>> [type_of(each) for each in (1.0, 1.5, True, None)]
    ['integer', 'number', 'boolean', 'null']
    """
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    return {str: "string", int: "integer", bool: "boolean", dict: "object", list: "array"}.get(type(value), "null")


def canonical_json(value: Any) -> str:
    """A value as text, the same for values that JSON Schema takes as equal: 1 and 1.0 are, and 1 and true are not."""
    return json.dumps(int(value) if type_of(value) == "integer" else value, ensure_ascii=False, sort_keys=True)


def type_names(types: list[str]) -> list[str]:
    return [name for name in TYPES if name in types and not (name == "integer" and "number" in types)]


def as_fact(graph: Graph) -> str:
    """The graph as one text, so that a history shows one line. It is stored, so its spelling must not change."""
    text = json.dumps(graph.compact_dict(), separators=(",", ":"))
    return text.replace("=", "\\u003d").replace("@", "\\u0040")


def _cached(describe: _F) -> _F:
    """Caches a text in its graph, since an interlinked graph has very many paths to one shape."""

    def cached(graph: Graph, shape: Shape, nesting: int = 0) -> object:
        if (key := (describe, nesting, *shape)) not in graph.texts:
            graph.texts[key] = describe(graph, shape, nesting)
        return graph.texts[key]

    return cast(_F, cached)


def _likely_types(variant: Variant) -> list[str]:
    """The types that a variant is meant for. One with properties and no type accepts numbers, but means objects."""
    if len(variant.types) < len(TYPES):
        return type_names(variant.types)
    is_object = variant.properties or variant.by_pattern or variant.others != ANYTHING
    return ["object"] * bool(is_object) + ["array"] * bool(variant.prefix or variant.items != ANYTHING) or ["any"]


@_cached
def type_text(graph: Graph, shape: Shape, nesting: int = 0) -> str:
    """A shape's type as a column shows it. At the top, null is left to `nullable`."""
    variants = graph.of(shape)
    names = ordered_union(
        [_type_text(graph, variant, name, nesting) for name in _likely_types(variant)] for variant in variants
    )
    if "unknown" not in names and "any" in names:
        return "any"
    names = sorted(names, key="null".__eq__)
    shown = names[:-1] if names[1:] and names[-1] == "null" and not nesting else names
    return abridged(shown, _MAX_LISTED, " | ") or "never"


def _type_text(graph: Graph, variant: Variant, name: str, nesting: int) -> str:
    def inner(shape: Shape) -> str:
        return type_text(graph, shape, nesting + 1)

    if name == "any" and (variant.unresolved or variant.is_cut):
        return "unknown"
    if name in ("string", "number", "integer") and variant.formats:
        return f"{name}({', '.join(variant.formats)})"
    if nesting < _MAX_NESTING and name == "array" and variant.prefix:
        rest = [] if variant.items in (ANYTHING, NOTHING) else [f"{inner(variant.items)}..."]
        return f"tuple<{abridged([*map(inner, variant.prefix), *rest], _MAX_LISTED)}>"
    if nesting < _MAX_NESTING and name == "array" and variant.items != ANYTHING:
        return f"array<{inner(variant.items)}>"
    if nesting < _MAX_NESTING and name == "object" and not variant.properties and (values := map_values(variant)):
        return f"map<string, {inner(values)}>"
    return name


def map_values(variant: Variant) -> Shape:
    return ordered_union([*variant.by_pattern.values(), [] if variant.others == ANYTHING else variant.others])


@_cached
def checks(graph: Graph, shape: Shape, nesting: int = 0) -> list[str]:
    """A shape's constraints in words. Those of a union hold for whichever branch applies, so "or" joins them."""
    variants = [variant for variant in graph.of(shape) if variant.types != ["null"]]
    if variants and all(variant.values is not None for variant in variants):
        texts = ([canonical_json(value) for value in variant.values or () if value is not None] for variant in variants)
        return [values_text(ordered_union(texts))]
    checks_by_variant = [dict.fromkeys(_checks(graph, variant, nesting)) for variant in variants]
    shared = [check for check in ordered_union(checks_by_variant[:1]) if all(check in own for own in checks_by_variant)]
    rests = [
        (variant, [check for check in own if check not in shared])
        for variant, own in zip(variants, checks_by_variant, strict=True)
    ]
    unchecked = set(ordered_union(variant.types for variant, rest in rests if not rest))
    checked = [(variant, rest) for variant, rest in rests if not unchecked.issuperset(variant.types)]
    if len(checked) <= 1 and all(variant.values is None for variant, _ in checked):
        return shared + ordered_union(rest for _, rest in checked)  # Each check is about one type anyway.
    either = ordered_union([f"({' and '.join(rest)})" if rest[1:] else rest[0]] for _, rest in checked)
    either += [f"any {name}" for name in type_names(list(unchecked - {"null"}))]
    return [*shared, abridged(either, _MAX_LISTED, " or ")]


def values_text(values: list[str]) -> str:
    return f"= {values[0]}" if len(values) == 1 else f"one of {abridged(values, _MAX_VALUES)}"


def _checks(graph: Graph, variant: Variant, nesting: int) -> Iterator[str]:
    families = set(map(family, variant.types))
    if variant.values is not None:
        yield values_text([canonical_json(value) for value in variant.values])
    yield from (
        f"{LIMITS[name][1]} {canonical_json(at)}" for name, at in variant.limits.items() if LIMITS[name][0] in families
    )
    yield from (f"multiple of {canonical_json(step)}" for step in variant.multiples if "number" in families)
    yield from (f"matches {pattern}" for pattern in variant.patterns if "string" in families)
    if variant.is_unique and "array" in families:
        yield "unique items"
    if variant.prefix and variant.items == NOTHING:
        yield f"items <= {len(variant.prefix)}"
    if variant.others == NOTHING:
        is_map = variant.by_pattern and not variant.properties
        yield f"keys match {' or '.join(variant.by_pattern)}" if is_map else "no other properties"
    if nesting < _MAX_NESTING:
        inner = [(f"item {at + 1}", item) for at, item in enumerate(variant.prefix[:_MAX_LISTED])]
        for what, shape in [*inner, ("each item", variant.items), ("each value", map_values(variant))]:
            yield from (f"{what}: {check}" for check in checks(graph, shape[:_MAX_VALUES], nesting + 1))
        yield from (rule_text(graph, rule, nesting) for rule in variant.rules[: _MAX_LISTED if nesting else None])


def rule_text(graph: Graph, rule: Rule, nesting: int = 0) -> str:
    def phrase(shape: Shape) -> str:
        return _phrase(graph, shape, nesting + 1)

    match rule.kind:
        case "if":
            branches = [("if", rule.test), ("then", rule.then), ("else", rule.otherwise)]
            return " ".join(f"{word} {phrase(shape)}" for word, shape in branches if shape != ANYTHING or word == "if")
        case "not":
            return f"not ({phrase(rule.test)})"
        case "contains":
            least, *most = map(canonical_json, rule.counts)
            return f"contains {least} {f'to {most[0]}' if most else 'or more'}: {phrase(rule.test)}"
        case "names":
            return f"each key: {phrase(rule.then)}"
        case "also":
            return phrase(rule.then)


@_cached
def _phrase(graph: Graph, shape: Shape, nesting: int) -> str:
    """A whole shape as one phrase."""
    if nesting > _MAX_NESTING:
        return "…"
    phrases = []
    for number in shape[: _MAX_LISTED + 1]:
        variant = graph.variants[number]
        is_typed = len(variant.types) < len(TYPES) and variant.values is None and not variant.properties
        words = [type_text(graph, [number], 1)] * is_typed + list(_checks(graph, variant, nesting))
        for name, inner in list(variant.properties.items())[: _MAX_LISTED + 1]:
            is_required, demand = name in variant.required, _phrase(graph, inner, nesting + 1)
            if demand.startswith(("= ", "one of ")):
                words.append(f"{name} {demand}")
            elif is_required or inner != ANYTHING:
                words.append(f"has {name}" if is_required else f"{name}: {demand}")
        phrases.append(" and ".join(words[:_MAX_LISTED] + ["…"] * (len(words) > _MAX_LISTED)) or "anything")
    return " or ".join(unique(phrases[:_MAX_LISTED]) + ["…"] * (len(shape) > _MAX_LISTED)) or "nothing"
