"""Compiles a JSON Schema into the graph of what it accepts, which both the columns and `check` are made from."""

import functools
import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from headwater.extractors.json_schema.references import Resolver, SchemaLocation, Scope
from headwater.model.base import ordered_union, unique
from headwater.model.compatibility.json_schema import shape as shapes
from headwater.model.compatibility.json_schema.shape import ANYTHING, LIMITS, TYPES, Graph, Rule, Shape, Variant

_MAX_COMBINATIONS = 64
_MAX_NESTED = 250
_MAX_CHAIN = 100
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_COMBINING = frozenset({*_REFERENCES, "allOf", "anyOf", "oneOf"})

_Keywords = dict[str, Any]

_STRUCTURAL = frozenset(
    {"properties", "patternProperties", "additionalProperties", "unevaluatedProperties", "required", "propertyNames"}
    | {"items", "prefixItems", "unevaluatedItems", "contains", "if", "not"}
    | {"dependencies", "dependentRequired", "dependentSchemas"}
)


class Part(NamedTuple):
    """A subschema that is an object, as it was reached."""

    location: SchemaLocation
    entered: tuple[Scope, ...] = ()
    """The scopes with dynamic anchors on the way here, outermost first."""

    @property
    def keywords(self) -> _Keywords:
        return self.location.keywords


Subschema = Part | bool


@dataclass(frozen=True)
class Unresolved:
    """A reference that leads nowhere."""

    ref: str


@dataclass(frozen=True)
class Union:
    """A union that is not multiplied out with the others, since that would give too many alternatives."""

    branches: tuple[Subschema, ...]


@dataclass(frozen=True)
class Branch:
    """Marks the alternatives that come from one branch of a part's oneOf. It demands nothing."""

    of: Part
    index: int


Alternative = tuple[Part | Unresolved | Union | Branch, ...]


class Subschemas:
    """Expands $ref, allOf, anyOf and oneOf into alternatives, each a list of parts that all apply."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._expanded: dict[Part, list[Alternative]] = {}
        self._expanding: set[Part] = set()
        self.has_unions = False
        self.hidden_beside: dict[str, None] = {}
        """The references whose sibling `properties` or `required` their draft ignores."""

    def at(self, contents: Any, outer: Part | None = None) -> Subschema:
        if isinstance(contents, bool):
            return contents
        location, entered = self._resolver.locate(contents), outer.entered if outer else ()
        if location.scope.dynamic_anchors and location.scope not in entered:
            entered = (*entered, location.scope)
        return Part(location, entered)

    def alternatives(self, together: Sequence[Subschema]) -> list[Alternative]:
        found: list[Alternative] = [()]
        for subschema in together:
            found = self._combine(found, [subschema])
        return found

    def annotation(self, together: Sequence[Subschema], keyword: str) -> tuple[Any, ...]:
        """The nearest value of a keyword, as a tuple of one or none.

        Beside a $ref it counts in every draft, as authors expect.
        """
        pending = [subschema for subschema in together if isinstance(subschema, Part)]
        for part in pending:
            if keyword in part.location.contents:
                return (part.location.contents[keyword],)
            inner = [*self._targets(part), *(self.at(member, part) for member in part.keywords.get("allOf", ()))]
            for _, branches in self._unions(part):  # A union of null and one branch has that branch's.
                parts = [branch for branch in branches if isinstance(branch, Part)]
                others = [branch for branch in parts if branch.keywords != {"type": "null"}]
                inner += others if len(others) == 1 else []
            pending += [subschema for subschema in inner if isinstance(subschema, Part) and subschema not in pending]
        return ()

    def _expand(self, part: Subschema) -> list[Alternative]:
        if isinstance(part, bool):
            return [()] if part else []
        if part in self._expanding:  # It refers to itself with no property or item between, so no validator would end.
            return [(Unresolved("a $ref that leads back to itself"),)]
        if len(self._expanding) > _MAX_CHAIN:
            return [(Union((part,)),)]
        if part not in self._expanded:
            self._expanding.add(part)
            if "$ref" in part.keywords and {"properties", "required"} & (part.location.contents.keys() - part.keywords):
                self.hidden_beside[part.keywords["$ref"]] = None
            found: list[Alternative] = [()]
            for target in self._targets(part):
                if isinstance(target, Unresolved):
                    found = [(*alternative, target) for alternative in found]
                else:
                    found = self._combine(found, [target])
            for member in part.keywords.get("allOf", ()):
                found = self._combine(found, [self.at(member, part)])
            if part.keywords.keys() - _COMBINING:
                found = [(*alternative, part) for alternative in found]
            for keyword, branches in self._unions(part):
                found = self._combine(found, branches, part if keyword == "oneOf" else None)
                self.has_unions = True
            self._expanded[part] = found
            self._expanding.remove(part)
        return self._expanded[part]

    def _combine(
        self, found: list[Alternative], branches: Sequence[Subschema], one_of: Part | None = None
    ) -> list[Alternative]:
        """Each alternative so far, joined with each alternative of a union of these branches."""
        listed = [self._expand(branch) for branch in branches]
        if one_of:
            listed = [[(*one, Branch(one_of, index)) for one in own] for index, own in enumerate(listed)]
        more = ordered_union(listed)
        is_multiplied = min(len(found), len(more)) > 1 and len(found) * len(more) > _MAX_COMBINATIONS
        # Unions of unions can double at each level. One long list is no danger.
        if is_multiplied or sum(map(len, listed)) - max([len(branches), *map(len, listed)]) > _MAX_NESTED:
            more = [(Union(tuple(branches)),)]
        if found == [()]:
            return more
        return unique(tuple(ordered_union(pair)) for pair in itertools.product(found, more))

    def _targets(self, part: Part) -> Iterator[Subschema | Unresolved]:
        for keyword in _REFERENCES:
            if (ref := part.keywords.get(keyword)) is not None:
                target = self._resolver.follow(ref, part.location.scope, () if keyword == "$ref" else part.entered)
                yield Unresolved(ref) if target is None else self.at(target, part)

    def _unions(self, part: Part) -> Iterator[tuple[str, list[Subschema]]]:
        for keyword in ("anyOf", "oneOf"):
            if keyword in part.keywords:
                yield keyword, [self.at(branch, part) for branch in part.keywords[keyword]]


class Compiled:
    """The graph of what one schema accepts. Upper levels come first, so that a huge one is cut at its far end."""

    def __init__(self, subschemas: Subschemas, root: Subschema, max_variants: int) -> None:
        self.subschemas, self.root = subschemas, root
        self._variants = [Variant()]
        self._numbers: dict[frozenset[object] | str, int | None] = {"{}": 0}
        self._shapes: dict[tuple[Subschema, ...], Shape] = {}
        self._one_of: dict[str, list[list[Shape]]] = {}
        self._pending: deque[tuple[int, Alternative]] = deque()
        self.declarations: dict[tuple[int, str], list[Subschema]] = {}
        """Where each property of each variant is declared, and so described."""
        shape = self._shape([root])
        while self._pending:
            number, alternative = self._pending.popleft()
            is_cut = len(self._variants) > max_variants and number not in shape
            more = {"is_cut": True} if is_cut else self._children(number, alternative)
            self._variants[number] = self._variants[number].model_copy(update=more)
        self.graph = Graph(root=shape, variants=self._variants, one_of=self._one_of if subschemas.has_unions else None)

    def _shape(self, together: Sequence[Subschema]) -> Shape:
        if (key := tuple(together)) not in self._shapes:
            numbers, unions = [], dict[Part, dict[int, Shape]]()
            for marked in self.subschemas.alternatives(together):
                if (number := self._number(tuple(one for one in marked if not isinstance(one, Branch)))) is not None:
                    numbers.append(number)
                    for branch in (one for one in marked if isinstance(one, Branch)):
                        unions.setdefault(branch.of, {}).setdefault(branch.index, []).append(number)
            self._shapes[key] = unique(numbers)
            if exclusive := [list(map(unique, branches.values())) for branches in unions.values() if len(branches) > 1]:
                self._one_of[shapes.key_of(self._shapes[key])] = exclusive
        return self._shapes[key]

    def _number(self, alternative: Alternative) -> int | None:
        """The number of the alternative's variant in the graph, or None if it accepts nothing."""
        key = frozenset(alternative)
        if key not in self._numbers:
            variant = _scalar_constraints([part.keywords for part in alternative if isinstance(part, Part)])
            if not variant.types:
                self._numbers[key] = None
            elif all(isinstance(part, Part) and _STRUCTURAL.isdisjoint(part.keywords) for part in alternative):
                self._numbers[key] = self._leaf(variant)
            else:
                self._numbers[key] = len(self._variants)
                self._pending.append((len(self._variants), alternative))
                self._variants.append(variant)
        return self._numbers[key]

    def _leaf(self, variant: Variant) -> int | None:
        number = self._numbers.setdefault(variant.compact_json(), len(self._variants))
        if number == len(self._variants):
            self._variants.append(variant)
        return number

    def _children(self, number: int, alternative: Alternative) -> dict[str, Any]:
        """The fields of a variant that lead to other variants."""
        parts = [part for part in alternative if isinstance(part, Part)]
        types = self._variants[number].types
        unions = [union.branches for union in alternative if isinstance(union, Union)]
        also = [ordered_union(self._shape([branch]) for branch in branches) for branches in unions]
        rules = [rule for part in parts for rule in self._rules(part) if rule.type in (None, *types)]
        return {
            **(self._object_children(number, parts) if "object" in types else {}),
            **(self._array_children(parts) if "array" in types else {}),
            "rules": [*rules, *(Rule(kind="also", then=shape) for shape in also)],
            "unresolved": [part.ref for part in alternative if isinstance(part, Unresolved)],
        }

    def _object_children(self, number: int, parts: list[Part]) -> dict[str, Any]:
        at = self.subschemas.at
        required = ordered_union(part.keywords.get("required", ()) for part in parts)
        properties = {}
        for name in ordered_union([*(part.keywords.get("properties", ()) for part in parts), required]):
            applying = [at(contents, part) for part in parts for contents in _property_schemas(part.keywords, name)]
            self.declarations[number, name] = applying[::-1]  # What extends a base describes it better.
            properties[name] = self._shape(applying)
        patterns = {part: part.keywords["patternProperties"] for part in parts if "patternProperties" in part.keywords}
        others = self._under(parts, "additionalProperties")
        unpatterned = self._under([part for part in parts if part not in patterns], "additionalProperties")
        by_pattern = {}
        for pattern in ordered_union(patterns.values()):
            applying = [at(own[pattern], part) for part, own in patterns.items() if pattern in own]
            by_pattern[pattern] = self._shape(applying + unpatterned)
        others = others or self._under(parts, "unevaluatedProperties")
        return {"properties": properties, "required": required, "by_pattern": by_pattern, "others": self._shape(others)}

    def _array_children(self, parts: list[Part]) -> dict[str, Any]:
        arrays = [(part, *_prefix_and_rest(part.keywords)) for part in parts]
        at = self.subschemas.at
        prefix = [
            self._shape([at(item, part) for part, first, rest in arrays for item in first[index : index + 1] or rest])
            for index in range(max((len(first) for _, first, _ in arrays), default=0))
        ]
        items = [at(item, part) for part, _, rest in arrays for item in rest] or self._under(parts, "unevaluatedItems")
        return {"prefix": prefix, "items": self._shape(items)}

    def _rules(self, part: Part) -> Iterator[Rule]:
        keywords = part.keywords

        def shape(keyword: str) -> Shape:
            return self._shape(self._under([part], keyword))

        if "if" in keywords and ("then" in keywords or "else" in keywords):
            yield Rule(kind="if", test=shape("if"), then=shape("then"), otherwise=shape("else"))
        if "not" in keywords:
            yield Rule(kind="not", test=shape("not"))
        if "propertyNames" in keywords:
            yield Rule(kind="names", type="object", then=shape("propertyNames"))
        if "contains" in keywords:
            counts = [keywords.get("minContains", 1), *([keywords["maxContains"]] if "maxContains" in keywords else [])]
            yield Rule(kind="contains", type="array", test=shape("contains"), counts=counts)
        for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
            for name, dependency in keywords.get(keyword, {}).items():
                is_names = isinstance(dependency, list)
                then = self._requiring(dependency) if is_names else self._shape([self.subschemas.at(dependency, part)])
                yield Rule(kind="if", type="object", test=self._requiring([name]), then=then)

    def _requiring(self, names: list[str]) -> Shape:
        """The shape of an object that has these properties."""
        return [self._leaf(Variant(properties=dict.fromkeys(names, ANYTHING), required=names)) or 0]

    def _under(self, parts: list[Part], keyword: str) -> list[Subschema]:
        return [self.subschemas.at(part.keywords[keyword], part) for part in parts if keyword in part.keywords]


def _property_schemas(keywords: _Keywords, name: str) -> list[Any]:
    """The subschemas that apply to the property with this name."""
    found = [schema for pattern, schema in keywords.get("patternProperties", {}).items() if _matches(pattern, name)]
    found += [keywords["properties"][name]] if name in keywords.get("properties", ()) else []
    return found or ([keywords["additionalProperties"]] if "additionalProperties" in keywords else [])


@functools.lru_cache(maxsize=4096)
def _matches(pattern: str, name: str) -> bool:
    try:
        return bool(re.search(pattern, name))
    except (re.error, OverflowError):  # JavaScript has syntax that Python lacks, such as \p{L}.
        return False


def _prefix_and_rest(keywords: _Keywords) -> tuple[list[Any], list[Any]]:
    is_old_tuple = isinstance(keywords.get("items"), list)
    prefix, rest = ("items", "additionalItems") if is_old_tuple else ("prefixItems", "items")
    return keywords.get(prefix, []), [keywords[rest]] if rest in keywords else []


def _scalar_constraints(parts: Sequence[_Keywords]) -> Variant:
    """What all the parts require of a value itself, as against its properties and items.

    The result has no types if no value can fit them all.
    """
    types = [type_ for type_ in TYPES if all(type_ in _types(part) for part in parts)]
    values = None
    value_lists = [listed for part in parts for listed in _value_lists(part)]
    if lists := [{shapes.canonical_json(value): value for value in listed} for listed in value_lists]:
        values = [value for key, value in lists[0].items() if all(key in allowed for allowed in lists)]
        values = [value for value in values if shapes.type_of(value) in types]
        value_types = {shapes.type_of(value) for value in values}
        types = [type_ for type_ in types if type_ in value_types or (type_ == "integer" and "number" in value_types)]
    limits: dict[str, Any] = {}
    for name, limit in (pair for part in parts for pair in _limits(part)):
        limits[name] = (max if ">" in LIMITS[name][1] else min)(limit, limits.get(name, limit))
    return Variant(
        types=types,
        values=values,
        limits={name: limits[name] for name in LIMITS if name in limits},
        multiples=_values_of(parts, "multipleOf"),
        patterns=_values_of(parts, "pattern"),
        formats=_values_of(parts, "format"),
        is_unique=any(_values_of(parts, "uniqueItems")),
    )


def _values_of(parts: Sequence[_Keywords], keyword: str) -> list[Any]:
    return ordered_union([part[keyword]] for part in parts if keyword in part)


def _types(part: _Keywords) -> set[str]:
    declared = part.get("type", TYPES)
    types = {declared} if isinstance(declared, str) else set(declared)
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
