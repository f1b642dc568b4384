"""A `oneOf` refuses a value that fits two of its branches. This finds the branches that have come to overlap."""

import itertools
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from headwater.model.compatibility.json_schema.shape import (
    LIMITS,
    Graph,
    Shape,
    Variant,
    canonical_json,
    family,
    type_of,
)
from headwater.model.compatibility.json_schema.similarity import Similarity

_MAX_PAIRS = 50_000
_MAX_DEPTH = 3


class Overlap(IntEnum):
    NO = 0
    MAYBE = 1
    YES = 2


class _Branch(NamedTuple):
    graph: Graph
    variant: Variant


def new_overlap(before: Graph, old: Shape, after: Graph, new: Shape, similarity: Similarity) -> tuple[Overlap, str]:
    """Whether a value that `old` accepted fits two branches in `new`, and the type of such a value."""
    # Where it was not recorded which unions are exclusive, they are taken to have stayed so.
    unions = [[[number] for number in old]] if before.one_of is None else before.exclusive(old)
    pairs = list(itertools.islice(_changed_pairs(unions, after.exclusive(new), similarity), _MAX_PAIRS + 1))
    worst = (Overlap.MAYBE, "value") if len(pairs) > _MAX_PAIRS else (Overlap.NO, "")
    for pair in pairs:
        one, other = (_Branch(after, after.variants[number]) for number in pair)
        for type_ in (name for name in one.variant.types if name in other.variant.types):
            if not _overlap([one, other], type_) or _was_refused(before, unions, one, other, type_):
                continue
            for earlier in (variant for variant in before.of(old) if type_ in variant.types):
                # As everywhere, earlier documents are taken not to have used a name that they did not describe.
                if type_ != "object" or {*one.variant.required, *other.variant.required} <= earlier.properties.keys():
                    found = _overlap([_Branch(before, earlier), one, other], type_)
                    worst = max(worst, (found, type_), key=lambda verdict: verdict[0])
    return worst


def _changed_pairs(old: list[list[Shape]], new: list[list[Shape]], similarity: Similarity) -> Iterator[tuple[int, int]]:
    """The variants of different branches that were not kept apart before."""
    earlier = [[similarity.in_before(branch) for branch in union] for union in old]
    for union in new:
        keys = [similarity.in_after(branch) for branch in union]
        unmatched = dict.fromkeys(max(earlier, key=lambda known: len({*known} & {*keys}), default=[]), True)
        fresh = {at for at, key in enumerate(keys) if not unmatched.pop(key, False)}
        for at in sorted(fresh):
            for other, branch in enumerate(union):
                if other < at or other not in fresh:
                    yield from itertools.product(union[at], branch)


def _was_refused(before: Graph, unions: list[list[Shape]], one: _Branch, other: _Branch, type_: str) -> bool:
    """Whether two earlier branches already had all that these have in common."""
    for union in unions:
        covering = [
            {
                at
                for at, shape in enumerate(union)
                if any(_covers(_Branch(before, own), side, type_) for own in before.of(shape))
            }
            for side in (one, other)
        ]
        if all(covering) and len(covering[0] | covering[1]) > 1:
            return True
    return False


def _covers(wide: _Branch, narrow: _Branch, type_: str) -> bool:
    """Whether one takes all that the other takes, going by what tells branches apart."""
    own, other = wide.variant, narrow.variant
    if type_ not in own.types or not _is_among(_values([other]), _values([own])):
        return False
    if not {*own.unresolved} <= {*other.unresolved}:
        return False
    if type_ == "object":
        return {*own.required} <= {*other.required} and all(
            _is_among(_values(narrow.graph.of(other.properties.get(name, [0]))), _values(wide.graph.of(shape)))
            for name, shape in own.properties.items()
            if name in own.required
        )
    (low, high), (least, most) = _range(own, type_), _range(other, type_)
    return low <= least and most <= high and _conditions(own, type_) <= _conditions(other, type_)


def _overlap(branches: list[_Branch], type_: str, depth: int = 0) -> Overlap:
    """Whether some value of this type fits them all."""
    variants = [branch.variant for branch in branches]
    lows, highs = zip(*(_range(variant, type_) for variant in variants), strict=True)
    low, high = max(lows), min(highs)
    lists = [listed for variant in variants if (listed := _values([variant])) is not None]
    if lists:
        shared = set.intersection(*lists)
        listed_values = next(variant.values for variant in variants if variant.values is not None)
        values = [value for value in listed_values if canonical_json(value) in shared and type_of(value) == type_]
        sizes = (len(value) if isinstance(value, str | list | dict) else value for value in values)
        if not any(not isinstance(size, int | float) or low <= (size, 0) <= high for size in sizes):
            return Overlap.NO
    if low > high:
        return Overlap.NO
    conditions = {_conditions(variant, type_) for variant in variants} - {frozenset()}
    is_plain = len(conditions) + bool(lists) < 2 and not any(
        variant.rules or variant.unresolved for variant in variants
    )
    found = [Overlap.YES if is_plain else Overlap.MAYBE]
    if type_ == "object":
        # A discriminator counts even where it is optional.
        names = {name for variant in variants for name in variant.required}
        names |= {
            name
            for name in variants[0].properties
            if all(_values(graph.of(own.properties.get(name, [0]))) for graph, own in branches)
        }
        for name in names:
            inner = [one.properties.get(name, [0] if one.by_pattern else one.others) for one in variants]
            found.append(_inner_overlap(branches, inner, depth))
    if type_ == "array" and low > (0, 0):
        found.append(_inner_overlap(branches, [one.prefix[0] if one.prefix else one.items for one in variants], depth))
    return min(found)


def _inner_overlap(branches: list[_Branch], shapes: list[Shape], depth: int) -> Overlap:
    if depth == _MAX_DEPTH or any(len(shape) > 2**_MAX_DEPTH and depth for shape in shapes):
        return Overlap.MAYBE
    choices = (
        [_Branch(one.graph, own) for own in one.graph.of(shape)] for one, shape in zip(branches, shapes, strict=True)
    )
    found = Overlap.NO
    for tried, inner in enumerate(itertools.product(*choices)):
        if found == Overlap.YES or tried == _MAX_PAIRS:
            return max(found, Overlap.MAYBE)
        types = set.intersection(*({*branch.variant.types} for branch in inner))
        found = max([found, *(_overlap(list(inner), type_, depth + 1) for type_ in types)])
    return found


def _range(variant: Variant, type_: str) -> tuple[tuple[float, int], tuple[float, int]]:
    """The least and the greatest number or size. A step of 1 or -1 beside it leaves out the number itself."""
    lows, highs = [(float("-inf") if family(type_) == "number" else 0, 0)], [(float("inf"), 0)]
    for name, limit in variant.limits.items():
        if LIMITS[name][0] == family(type_):
            is_lower, step = ">" in LIMITS[name][1], int(name.startswith("exclusive"))
            (lows if is_lower else highs).append((limit, step if is_lower else -step))
    return max(lows), min(highs)


def _conditions(variant: Variant, type_: str) -> frozenset[object]:
    """The demands of which it cannot be told whether a value meets several."""
    if type_ == "string":
        return frozenset([*variant.patterns, *variant.formats])
    return frozenset(variant.multiples if family(type_) == "number" else ())


def _values(variants: list[Variant]) -> set[str] | None:
    """None if they are not limited to a list."""
    if any(variant.values is None for variant in variants):
        return None
    return {canonical_json(value) for variant in variants for value in variant.values or ()}


def _is_among(some: set[str] | None, others: set[str] | None) -> bool:
    return others is None or (some is not None and some <= others)
