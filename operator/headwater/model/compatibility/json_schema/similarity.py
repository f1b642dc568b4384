"""Structural similarity between the variants of two graphs, found by colour refinement."""

import json
from collections.abc import Callable, Hashable

from headwater.model.compatibility.json_schema.shape import Graph, Shape, Variant, canonical_json

_COMPARED_APART = {"prefix", "items", "properties", "by_pattern", "others", "rules", "values", "required"}


class Similarity:
    """Tells to what depth the variants of two graphs are alike, whatever their definitions are called."""

    def __init__(self, before: Graph, after: Graph) -> None:
        # In each round, variants keep one colour only if what they hold had the same colours in the round before.
        graphs = (before, after)
        if before.one_of is None:  # Only what both have recorded can differ.
            graphs = (before, after.model_copy(update={"one_of": None}))
        colours = _numbered([[_own(variant) for variant in graph.variants] for graph in graphs])
        self._rounds = [colours]
        while True:
            colours = _numbered(
                [
                    [(own[at], _held(graph, variant, own.__getitem__)) for at, variant in enumerate(graph.variants)]
                    for graph, own in zip(graphs, colours, strict=True)
                ]
            )
            if colours == self._rounds[-1]:
                break
            self._rounds.append(colours)

    def depth(self, old: int, new: int) -> int:
        return sum(before[old] == after[new] for before, after in self._rounds)

    def in_before(self, shape: Shape) -> frozenset[int]:
        """A key that equals `in_after` of a shape that accepts exactly the same."""
        return frozenset(self._rounds[-1][0][number] for number in shape)

    def in_after(self, shape: Shape) -> frozenset[int]:
        return frozenset(self._rounds[-1][1][number] for number in shape)


def _numbered(graphs: list[list[Hashable]]) -> list[list[int]]:
    numbers: dict[Hashable, int] = {}
    return [[numbers.setdefault(key, len(numbers)) for key in keys] for keys in graphs]


def _own(variant: Variant) -> Hashable:
    values = None if variant.values is None else frozenset(map(canonical_json, variant.values))
    rest = json.dumps(variant.model_dump(exclude=_COMPARED_APART))
    return rest, values, frozenset(variant.required), frozenset(variant.properties)


def _held(graph: Graph, variant: Variant, colour: Callable[[int], int]) -> Hashable:
    def of(*shapes: Shape) -> Hashable:
        return tuple((frozenset(map(colour, shape)), *map(branches, graph.exclusive(shape))) for shape in shapes)

    def branches(union: list[Shape]) -> Hashable:
        return len(union), frozenset(frozenset(map(colour, branch)) for branch in union)

    return (
        of(variant.others, variant.items, *variant.prefix),
        frozenset((name, of(shape)) for name, shape in variant.properties.items()),
        frozenset((pattern, of(shape)) for pattern, shape in variant.by_pattern.items()),
        frozenset(
            (rule.kind, rule.type, *rule.counts, of(rule.test, rule.then, rule.otherwise)) for rule in variant.rules
        ),
    )
