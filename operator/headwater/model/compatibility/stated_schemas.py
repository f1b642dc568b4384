"""Finds the parts of a hand-written schema that a change makes false."""

from typing import NamedTuple

from headwater.model.column_names import enclosing
from headwater.model.declarer import Declarer
from headwater.model.entries import Drift, value_text
from headwater.model.merge.drift import schema_drift
from headwater.model.merge.schemas import beside_stored, match_column_case
from headwater.model.schema import Schema
from headwater.model.uri import Uri


class Contradictions(NamedTuple):
    new: list[Drift]
    old: list[Drift]
    """Those that were false before the change too."""


def contradictions(
    declarer: Declarer, before: tuple[Schema | None, Schema | None], after: tuple[Schema, Schema], uri: Uri
) -> Contradictions:
    """Each pair is what is stated and what is so. Where `before` lacks one, it is taken to have been true until now."""
    stated, actual = before
    earlier = {_claim(drift) for drift in _against(declarer, stated, actual, uri)} if stated and actual else set()
    found = Contradictions([], [])
    for drift in _against(declarer, *after, uri):
        was_false = _claim(drift) in earlier or ((drift.column or "").lower(), "exists", "true") in earlier
        (found.old if was_false else found.new).append(drift)
    return found


def contradiction_text(drift: Drift) -> str:
    """What is stated and what would be so, as a clause that follows "states"."""
    stated, shown = value_text(drift.stated), value_text(drift.shown)
    match drift.field:
        case "exists" if not drift.stated:
            return f"that there is no column {drift.column}, which would exist"
        case "exists":
            return f"the column {drift.column}, which would not exist"
        case "primaryKey":
            return f"the primary key {stated}, which would be {shown if drift.shown else 'gone'}"
        case "uniqueKeys" | "foreignKeys":
            return f"{stated} in {drift.field}, which would not be enforced"
    return f"{drift.field}: {stated} for {drift.column}, which would be {shown}"


def _against(declarer: Declarer, stated: Schema, actual: Schema, uri: Uri) -> list[Drift]:
    """A database cannot contradict what is stated about the inside of a column, such as a field of its JSON."""
    columns = {column.name for column in actual.columns}
    return [
        drift
        for drift in schema_drift(declarer, beside_stored(match_column_case(stated, actual, uri), actual), actual, uri)
        if drift.field != "exists" or columns.isdisjoint(enclosing(drift.column or ""))
    ]


def _claim(drift: Drift) -> tuple[str, str, str]:
    return (drift.column or "").lower(), drift.field, value_text(drift.stated).lower()
