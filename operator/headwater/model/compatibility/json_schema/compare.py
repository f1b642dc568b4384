"""Compares two versions of a JSON Schema by walking their shapes side by side, also where their columns were cut."""

from collections import Counter, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from headwater.model.base import abridged, ordered_union
from headwater.model.column_names import path_to
from headwater.model.compatibility.base import Finding, default_and_comment_changes
from headwater.model.compatibility.json_schema.shape import (
    SHAPES_FACT,
    Graph,
    Shape,
    Variant,
    canonical_json,
    type_names,
    type_of,
    type_text,
    values_text,
)
from headwater.model.compatibility.json_schema.similarity import Similarity
from headwater.model.compatibility.json_schema.variants import (
    Difference,
    Inside,
    array_changes,
    object_changes,
    rule_changes,
    stricter,
)
from headwater.model.schema import Schema

_ALL_VALUES: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}

_MAX_PLACES = 10
"""A change to a definition is reported where that is used, at so many places."""

_Pair = tuple[tuple[int, ...], tuple[int, ...]]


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
                queue.append(
                    _Visit(pair, column, steps + found.step, contexts, is_conditional, visit.above | {visit.pair})
                )
                continue
            if visit.is_conditional and found.kind == "column-added" and column not in added_columns:
                found = Difference("checks-tightened", "Checks added", True)  # The field itself was there before.
            where = [*{"[]": ["items"], "{}": ["values"]}.get(steps[-2:], []), *visit.contexts]
            message = f"{found.message} ({', '.join(where)})" if where else found.message
            yield Finding(found.kind, column or None, message, found.breaking)


def _joined(findings: Iterator[Finding]) -> Iterator[Finding]:
    """Joins the findings of one kind and column, since those two make a change's id."""
    groups: dict[tuple[str, str | None], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.kind, finding.column), []).append(finding)
    for group in groups.values():
        messages = list(
            dict.fromkeys(member.message for member in sorted(group, key=lambda member: not member.breaking))
        )
        yield group[0]._replace(
            message=abridged(messages, separator=". "), breaking=any(member.breaking for member in group)
        )


class _ShapeComparison:
    """Compares two shapes. Each earlier variant is held against the later one that is most like it."""

    def __init__(self, before: Graph, after: Graph) -> None:
        self._before, self._after = before, after
        self._similarity = Similarity(before, after)

    def compare(self, old: Shape, new: Shape) -> _Found:
        earlier, later = self._before.of(old), self._after.of(new)
        if self._similarity.in_before(old) == self._similarity.in_after(new) or not earlier:
            return
        if any(variant.is_cut for variant in earlier + later):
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
            yield Difference(
                "type-widened", f"Alternative added: {abridged([_label(self._after, variant) for variant in objects])}"
            )

    def _type_changes(self, old: Shape, new: Shape) -> Iterator[Difference]:
        was, now = (
            {*ordered_union(variant.types for variant in side)} for side in (self._before.of(old), self._after.of(new))
        )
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
            -len(list(stricter(earlier, later, type_, values))),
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
        tightened = list(stricter(old, new, type_, values))
        if values is None and new.values is not None:
            tightened.append(values_text(list(map(canonical_json, new.values))))
        if tightened:
            yield Difference("checks-tightened", f"Checks tightened: {'; '.join(tightened)}", True)
        elif loosened := list(stricter(new, old, type_, None)):
            yield Difference("checks-changed", f"Checks loosened: no longer {'; '.join(loosened)}")
        if type_ == "object":
            yield from object_changes(old, new, self._after)
        if type_ == "array":
            yield from array_changes(old, new)
        yield from rule_changes(old, new, type_, self._before, self._after, self._similarity)


def _added_values(earlier: list[Variant], later: list[Variant]) -> Iterator[Difference]:
    unlisted = set(ordered_union(variant.types for variant in earlier if variant.values is None))
    known = {canonical_json(value) for variant in earlier for value in variant.values or ()}
    added = ordered_union(
        [canonical_json(v) for v in variant.values or () if v is not None and type_of(v) not in unlisted]
        for variant in later
    )
    if known and (added := [value for value in added if value not in known]):
        yield Difference("values-added", f"Values added: {abridged(added, 10)}")
    listed = set(ordered_union(variant.types for variant in earlier)) - unlisted - {"null"}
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
