"""Drift: where a declarer's statement disagrees with what the catalog shows."""

from collections.abc import Iterator

from headwater.model.column_names import ColumnNames, enclosing
from headwater.model.column_types import can_stand_for, normalise_type
from headwater.model.compatibility.base import without_unseen
from headwater.model.declarer import Declarer
from headwater.model.entries import Drift
from headwater.model.merge.diff import differences
from headwater.model.schema import Column, Schema, is_expectation, refuses_other_columns
from headwater.model.statement import B, Statement
from headwater.model.uri import Uri


def schema_drift(declarer: Declarer, stated: Schema, shown: Schema, uri: Uri) -> Iterator[Drift]:
    key = declarer.key
    stated, shown = without_unseen(stated, shown)
    unmentioned = {column.name: column for column in shown.columns}
    by_kind = is_expectation(stated) or is_expectation(shown)
    for column in stated.columns:
        counterpart = unmentioned.pop(column.name, None)
        if counterpart is None:
            if not (is_expectation(stated) and column.required is False):
                yield Drift(declarer=key, column=column.name, field="exists", stated=True, shown=False)
            continue
        for field in disagreeing_fields(column, counterpart, uri, by_kind=by_kind):
            ours, theirs = getattr(column, field), getattr(counterpart, field)
            yield Drift(declarer=key, column=column.name, field=field, stated=ours, shown=theirs)
    if stated.complete or (refuses_other_columns(stated) and shown.complete):
        for name in unmentioned:
            if stated.complete or not enclosing(name):  # A data frame holds a nested column whole.
                yield Drift(declarer=key, column=name, field="exists", stated=False, shown=True)
    if (stated.primary_key or stated.complete) and set(stated.primary_key) != set(shown.primary_key):
        yield Drift(declarer=key, field="primaryKey", stated=[*stated.primary_key], shown=[*shown.primary_key])
    if shown.complete and not stated.complete:
        yield from _missing_keys(key, stated, shown, uri)


def replica_drift(replica: Statement[B], leader: Statement[B]) -> Iterator[Drift]:
    for found in differences(leader.body.compact_dict(), replica.body.compact_dict()):
        if found.path != "uri":  # Two spellings of it, or they would not have met here.
            yield Drift(declarer=replica.declarer.key, field=found.path, stated=found.after, shown=found.before)


def disagreeing_fields(stated: Column, shown: Column, uri: Uri, *, by_kind: bool = False) -> Iterator[str]:
    """The fields on which two columns disagree. Use `by_kind` if one type is a program's and not the engine's."""
    if stated.type and shown.type:
        with_nulls = False not in (stated.nullable, shown.nullable)
        is_same = normalise_type(stated.type, uri.scheme) == normalise_type(shown.type, uri.scheme)
        if not (is_same or (by_kind and can_stand_for(stated.type, shown.type, uri.scheme, with_nulls=with_nulls))):
            yield "type"
    for field in ("nullable", "unique"):
        if {getattr(stated, field), getattr(shown, field)} == {True, False}:
            yield field


def _missing_keys(declarer_key: str, stated: Schema, shown: Schema, uri: Uri) -> Iterator[Drift]:
    enforced = [set(columns) for columns in (shown.primary_key, *shown.unique_keys) if columns]
    for columns in stated.unique_keys:
        if not any(key <= set(map(ColumnNames(uri, shown).spelling, columns)) for key in enforced):
            yield Drift(declarer=declarer_key, field="uniqueKeys", stated=[*columns])
    references = [(set(key.columns), key.references) for key in shown.foreign_keys]
    for key in stated.foreign_keys:
        if (set(key.columns), key.references) not in references:
            yield Drift(declarer=declarer_key, field="foreignKeys", stated=[*key.columns, key.references])
