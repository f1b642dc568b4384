"""Works out $ref, allOf, anyOf and oneOf, which leaves alternatives whose parts all apply.

Adds up what the parts of an alternative demand of a value itself, as against its properties and items.

Makes the graph of what one schema accepts. Upper levels come first, so that a huge one is cut at its far end.
"""

import functools
import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from headwater.extractors.json_schema.load import Library, SchemaLocation, Scope
from headwater.model.base import united
from headwater.model.compatibility.json_schema.shape import (
    ANYTHING,
    LIMITS,
    TYPES,
    Graph,
    Rule,
    Shape,
    Variant,
    spelt,
    type_of,
)
from headwater.model.redaction import redact_json, redact_urls

_MAX_COMBINATIONS = 64
_MAX_NESTED = 250
_MAX_CHAIN = 100
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_COMBINING = frozenset({*_REFERENCES, "allOf", "anyOf", "oneOf"})

_Keywords = dict[str, Any]

_SAYING_MORE = frozenset(
    {"properties", "patternProperties", "additionalProperties", "unevaluatedProperties", "required", "propertyNames"}
    | {"items", "prefixItems", "unevaluatedItems", "contains", "if", "not"}
    | {"dependencies", "dependentRequired", "dependentSchemas"}
)


class Part(NamedTuple):
    place: SchemaLocation
    entered: tuple[Scope, ...] = ()
    """The scopes with dynamic anchors on the way here, outermost first."""

    @property
    def keywords(self) -> dict[str, Any]:
        return self.place.keywords


Subschema = Part | bool


@dataclass(frozen=True)
class Unresolved:
    ref: str


@dataclass(frozen=True)
class Union:
    """One that is not multiplied out with the others, since that would give too many alternatives."""

    branches: tuple[Subschema, ...]


Alternative = tuple[Part | Unresolved | Union, ...]


class Subschemas:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._known: dict[Part, list[Alternative]] = {}
        self._open: set[Part] = set()
        self.hidden_beside: dict[str, None] = {}
        """The references beside which stand fields that their draft ignores."""

    def at(self, contents: Any, outer: Part | None = None) -> Subschema:
        if isinstance(contents, bool):
            return contents
        place, entered = self._library.place(contents), outer.entered if outer else ()
        return Part(
            place, (*entered, place.scope) if place.scope.dynamic_anchors and place.scope not in entered else entered
        )

    def alternatives(self, together: Sequence[Subschema]) -> list[Alternative]:
        found: list[Alternative] = [()]
        for each in together:
            found = self._combined(found, [each])
        return found

    def annotation(self, together: Sequence[Subschema], keyword: str) -> tuple[Any, ...]:
        """The nearest value, if any. Beside a $ref it counts in every draft, as authors expect."""
        waiting = [each for each in together if isinstance(each, Part)]
        for part in waiting:
            if keyword in part.place.contents:
                return (part.place.contents[keyword],)
            inner = [*self._targets(part), *(self.at(each, part) for each in part.keywords.get("allOf", ()))]
            for branches in self._unions(part):  # That of a union's only branch, other than null, is the whole's.
                others = [each for each in branches if isinstance(each, Part) and each.keywords != {"type": "null"}]
                inner += others if len(others) == 1 else []
            waiting += [each for each in inner if isinstance(each, Part) and each not in waiting]
        return ()

    def _of(self, part: Subschema) -> list[Alternative]:
        if isinstance(part, bool):
            return [()] if part else []
        if part in self._open:  # It refers to itself with no property or item between, so no validator would end.
            return [(Unresolved("a $ref that leads back to itself"),)]
        if len(self._open) > _MAX_CHAIN:
            return [(Union((part,)),)]
        if part not in self._known:
            self._open.add(part)
            if "$ref" in part.keywords and {"properties", "required"} & (part.place.contents.keys() - part.keywords):
                self.hidden_beside[part.keywords["$ref"]] = None
            found: list[Alternative] = [()]
            for target in self._targets(part):
                found = (
                    [(*each, target) for each in found]
                    if isinstance(target, Unresolved)
                    else self._combined(found, [target])
                )
            for each in part.keywords.get("allOf", ()):
                found = self._combined(found, [self.at(each, part)])
            if part.keywords.keys() - _COMBINING:
                found = [(*each, part) for each in found]
            for branches in self._unions(part):
                found = self._combined(found, branches)
            self._known[part] = found
            self._open.remove(part)
        return self._known[part]

    def _combined(self, found: list[Alternative], branches: Sequence[Subschema]) -> list[Alternative]:
        listed = [self._of(branch) for branch in branches]
        more = united(listed)
        is_multiplied = min(len(found), len(more)) > 1 and len(found) * len(more) > _MAX_COMBINATIONS
        # Unions of unions can double at each level. One long list is no danger.
        if is_multiplied or sum(map(len, listed)) - max([len(branches), *map(len, listed)]) > _MAX_NESTED:
            more = [(Union(tuple(branches)),)]
        if found == [()]:
            return more
        return list(dict.fromkeys(tuple(united(pair)) for pair in itertools.product(found, more)))

    def _targets(self, part: Part) -> Iterator[Subschema | Unresolved]:
        for keyword in _REFERENCES:
            if (ref := part.keywords.get(keyword)) is not None:
                target = self._library.follow(ref, part.place.scope, () if keyword == "$ref" else part.entered)
                yield Unresolved(ref) if target is None else self.at(target, part)

    def _unions(self, part: Part) -> Iterator[list[Subschema]]:
        for keyword in ("anyOf", "oneOf"):
            if keyword in part.keywords:
                yield [self.at(each, part) for each in part.keywords[keyword]]


def own_demands(parts: Sequence[_Keywords]) -> Variant:
    """It has no types if no value can fit all the parts."""
    types = [each for each in TYPES if all(each in _types(part) for part in parts)]
    values = None
    if lists := [{spelt(each): each for each in listed} for part in parts for listed in _value_lists(part)]:
        values = [value for key, value in lists[0].items() if all(key in each for each in lists)]
        values = [value for value in values if type_of(value) in types]
        held = {type_of(value) for value in values}
        types = [each for each in types if each in held or (each == "integer" and "number" in held)]
    limits: dict[str, Any] = {}
    for name, limit in (each for part in parts for each in _limits(part)):
        limits[name] = (max if ">" in LIMITS[name][1] else min)(limit, limits.get(name, limit))
    return Variant(
        types=types,
        values=values and [redact_json(value) for value in values],
        limits={name: limits[name] for name in LIMITS if name in limits},
        multiples=_stated(parts, "multipleOf"),
        patterns=[redact_urls(each) for each in _stated(parts, "pattern")],
        formats=_stated(parts, "format"),
        is_unique=any(_stated(parts, "uniqueItems")),
    )


def _stated(parts: Sequence[_Keywords], keyword: str) -> list[Any]:
    return united([part[keyword]] for part in parts if keyword in part)


def _types(part: _Keywords) -> set[str]:
    stated = part.get("type", TYPES)
    types = {stated} if isinstance(stated, str) else set(stated)
    return types | ({"integer"} if "number" in types else set()) | ({"null"} if part.get("nullable") is True else set())


def _value_lists(part: _Keywords) -> Iterator[list[Any]]:
    if "enum" in part:
        yield part["enum"]
    if "const" in part:
        yield [part["const"]]


def _limits(part: _Keywords) -> Iterator[tuple[str, float]]:
    for name in LIMITS.keys() & part.keys():
        if not isinstance(part[name], bool) and abs(part[name]) < float("inf"):
            exclusive = f"exclusive{name.capitalize()}"  # In draft 4 it is a flag on the other.
            yield exclusive if part.get(exclusive) is True else name, part[name]


class Compiled:
    def __init__(self, subschemas: Subschemas, root: Subschema, max_variants: int) -> None:
        self._subschemas = subschemas
        self._variants = [Variant()]
        self._numbers: dict[frozenset[object] | str, int | None] = {"{}": 0}
        self._shapes: dict[tuple[Subschema, ...], Shape] = {}
        self._waiting: deque[tuple[int, Alternative]] = deque()
        self.declarations: dict[tuple[int, str], list[Subschema]] = {}
        """Where each property of each variant is declared, and so described."""
        shape = self._shape([root])
        while self._waiting:
            number, alternative = self._waiting.popleft()
            is_cut = len(self._variants) > max_variants and number not in shape
            more = {"is_cut": True} if is_cut else self._insides(number, alternative)
            self._variants[number] = self._variants[number].model_copy(update=more)
        self.graph = Graph(root=shape, variants=self._variants)

    def _shape(self, together: Sequence[Subschema]) -> Shape:
        if (key := tuple(together)) not in self._shapes:
            numbers = map(self._number, self._subschemas.alternatives(together))
            self._shapes[key] = list(dict.fromkeys(number for number in numbers if number is not None))
        return self._shapes[key]

    def _number(self, alternative: Alternative) -> int | None:
        """None if it accepts nothing."""
        key = frozenset(alternative)
        if key not in self._numbers:
            variant = own_demands([each.keywords for each in alternative if isinstance(each, Part)])
            if not variant.types:
                self._numbers[key] = None
            elif all(isinstance(each, Part) and _SAYING_MORE.isdisjoint(each.keywords) for each in alternative):
                self._numbers[key] = self._leaf(variant)
            else:
                self._numbers[key] = len(self._variants)
                self._waiting.append((len(self._variants), alternative))
                self._variants.append(variant)
        return self._numbers[key]

    def _leaf(self, variant: Variant) -> int | None:
        number = self._numbers.setdefault(variant.compact_json(), len(self._variants))
        if number == len(self._variants):
            self._variants.append(variant)
        return number

    def _insides(self, number: int, alternative: Alternative) -> dict[str, Any]:
        parts = [each for each in alternative if isinstance(each, Part)]
        types = self._variants[number].types
        unions = [
            united(self._shape([branch]) for branch in each.branches) for each in alternative if isinstance(each, Union)
        ]
        rules = [rule for part in parts for rule in self._rules(part) if rule.type in (None, *types)]
        return {
            **(self._of_object(number, parts) if "object" in types else {}),
            **(self._of_array(parts) if "array" in types else {}),
            "rules": [*rules, *(Rule(kind="also", then=shape) for shape in unions)],
            "unresolved": [redact_urls(each.ref) for each in alternative if isinstance(each, Unresolved)],
        }

    def _of_object(self, number: int, parts: list[Part]) -> dict[str, Any]:
        required = united(part.keywords.get("required", ()) for part in parts)
        properties = {}
        for name in united([*(part.keywords.get("properties", ()) for part in parts), required]):
            applying = [self._subschemas.at(each, part) for part in parts for each in _for_name(part.keywords, name)]
            self.declarations[number, name] = applying[::-1]  # What extends a base describes it better.
            properties[name] = self._shape(applying)
        patterned = [
            (part, part.keywords["patternProperties"]) for part in parts if "patternProperties" in part.keywords
        ]
        others = self._under(parts, "additionalProperties")
        unpatterned = self._under(
            [each for each in parts if "patternProperties" not in each.keywords], "additionalProperties"
        )
        by_pattern = {
            redact_urls(pattern): self._shape(
                [*(self._subschemas.at(own[pattern], part) for part, own in patterned if pattern in own), *unpatterned]
            )
            for pattern in united(own for _, own in patterned)
        }
        others = others or self._under(parts, "unevaluatedProperties")
        return {"properties": properties, "required": required, "by_pattern": by_pattern, "others": self._shape(others)}

    def _of_array(self, parts: list[Part]) -> dict[str, Any]:
        arrays = [(part, *_prefix_and_rest(part.keywords)) for part in parts]
        at = self._subschemas.at
        prefix = [
            self._shape([at(each, part) for part, first, rest in arrays for each in first[index : index + 1] or rest])
            for index in range(max((len(first) for _, first, _ in arrays), default=0))
        ]
        items = [at(each, part) for part, _, rest in arrays for each in rest] or self._under(parts, "unevaluatedItems")
        return {"prefix": prefix, "items": self._shape(items)}

    def _rules(self, part: Part) -> Iterator[Rule]:
        stated = part.keywords

        def shape(keyword: str) -> Shape:
            return self._shape(self._under([part], keyword))

        if "if" in stated and ("then" in stated or "else" in stated):
            yield Rule(kind="if", test=shape("if"), then=shape("then"), otherwise=shape("else"))
        if "not" in stated:
            yield Rule(kind="not", test=shape("not"))
        if "propertyNames" in stated:
            yield Rule(kind="names", type="object", then=shape("propertyNames"))
        if "contains" in stated:
            counts = [stated.get("minContains", 1), *([stated["maxContains"]] if "maxContains" in stated else [])]
            yield Rule(kind="contains", type="array", test=shape("contains"), counts=counts)
        for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
            for name, wanted in stated.get(keyword, {}).items():
                is_names = isinstance(wanted, list)
                then = self._having(wanted) if is_names else self._shape([self._subschemas.at(wanted, part)])
                yield Rule(kind="if", type="object", test=self._having([name]), then=then)

    def _having(self, names: list[str]) -> Shape:
        return [self._leaf(Variant(properties=dict.fromkeys(names, ANYTHING), required=names)) or 0]

    def _under(self, parts: list[Part], keyword: str) -> list[Subschema]:
        return [self._subschemas.at(part.keywords[keyword], part) for part in parts if keyword in part.keywords]


def _for_name(stated: dict[str, Any], name: str) -> list[Any]:
    found = [each for pattern, each in stated.get("patternProperties", {}).items() if _matches(pattern, name)]
    found += [stated["properties"][name]] if name in stated.get("properties", ()) else []
    return found or ([stated["additionalProperties"]] if "additionalProperties" in stated else [])


@functools.lru_cache(maxsize=4096)
def _matches(pattern: str, name: str) -> bool:
    try:
        return bool(re.search(pattern, name))
    except (re.error, OverflowError):  # JavaScript has syntax that Python lacks, such as \p{L}.
        return False


def _prefix_and_rest(stated: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    is_old_tuple = isinstance(stated.get("items"), list)
    prefix, rest = ("items", "additionalItems") if is_old_tuple else ("prefixItems", "items")
    return stated.get(prefix, []), [stated[rest]] if rest in stated else []
