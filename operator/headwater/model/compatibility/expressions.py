"""Tells which of a query's expressions have changed, by the digests that extractors keep among a schema's facts."""

from collections.abc import Iterator

from headwater.model.column_types import type_change
from headwater.model.compatibility.base import Finding
from headwater.model.declaration import Asset
from headwater.model.schema import Column, Schema
from headwater.model.uri import parse_uri

EXPRESSION = "expression"
"""Among a column's facts, a digest of how its value is computed. Among a schema's, of what decides its rows."""
EXPRESSION_CHANGED = "expressionChanged"
"""In place of the digest, from an extractor that has read the registered query too."""
UNREADABLE = "unreadable"
"""As a schema's `EXPRESSION_CHANGED`: the code has changed, and it is not known how."""
TYPE_BEFORE = "typeBefore"
"""Among the facts of a column whose type may have changed: what the registered query gave, or null if not known."""


def expression_changes(before: Asset, after: Asset) -> Iterator[Finding]:
    """A digest that one side lacks was not recorded, which is no change."""
    old, new = before.schema_ or Schema(), after.schema_ or Schema()
    earlier = {column.name: column for column in old.columns}
    pairs = [(earlier[column.name], column) for column in new.columns if column.name in earlier]

    def differs(was: Column | Schema, now: Column | Schema) -> bool:
        digests = was.facts.get(EXPRESSION), now.facts.get(EXPRESSION)
        # Another version of the parser may give the same text another digest.
        is_other = all(digests) and digests[0] != digests[1] and before.definition != after.definition
        return is_other or now.facts.get(EXPRESSION_CHANGED) is True

    if differs(old, new):
        yield Finding("expression-changed", None, "Its inputs, joins, filters or grouping changed")
    # One that is no longer complete is reported as columns-unknown.
    if new.facts.get(EXPRESSION_CHANGED) == UNREADABLE and (new.complete or not old.complete):
        message = "Its code changed and cannot be compared, so its columns and types may have too"
        yield Finding("not-compared", None, message, unverified=True)
    for was, now in pairs:
        if differs(was, now):
            yield Finding("expression-changed", was.name, "Computed differently")
        if not was.type and TYPE_BEFORE in now.facts:  # A type that was registered is compared like any other.
            yield from _inferred_type_change(now, parse_uri(after.uri).scheme)


def _inferred_type_change(column: Column, scheme: str) -> Iterator[Finding]:
    name, old, new = column.name, column.facts[TYPE_BEFORE], column.type
    if not (isinstance(old, str) and new):
        message = f"Type may have changed from {old or 'an unknown one'} to {new or 'an unknown one'}"
        yield Finding("type-unknown", name, message, unverified=True)
    elif (how := type_change(old, new, scheme)) == "widened":
        yield Finding("type-widened", name, f"Type widened from {old} to {new}")
    elif how:
        message = f"Type {how} from {old} to {new}"
        yield Finding("type-narrowed" if how == "narrowed" else "type-changed", name, message, breaking=True)
