"""Finds moves. An object that is renamed, or put into another namespace, is a new declarer of the same subjects."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, select

from headwater.catalog.db.sql import Lookup, last_id
from headwater.catalog.db.tables import declarers, statements
from headwater.model.declarer import SCAN, Declarer

_MAIN_SUBJECTS = {
    "Source": "source",
    "DataAsset": "asset",
    "LineageLink": "edge",
    "DatabaseProxy": "asset",
    SCAN: "asset",
}
"""What a declarer of each kind is about. A Workspace is about its own name, and so cannot move."""

_BY_DECLARER = Lookup(select(statements.c.declarer, statements.c.kind, statements.c.subject), statements.c.declarer)
_BY_SUBJECT = Lookup(
    select(statements.c.id, statements.c.subject, statements.c.kind.label("subject_kind"))
    .add_columns(declarers.c.key, declarers.c.cluster, declarers.c.namespace, declarers.c.kind, declarers.c.annotates)
    .join(declarers, declarers.c.key == statements.c.declarer)
    .where(~declarers.c.orphaned),
    statements.c.subject,
)


def last_statement(connection: Connection) -> int:
    return last_id(connection, statements)


class Succession(NamedTuple):
    """Who can be the successor of an object that is gone."""

    after_statement: int
    """Whoever spoke of a subject until then is a rival, which must gain nothing by coming back from Git first."""
    only_in_namespace: bool


def moved_declarers(connection: Connection, gone: Mapping[Declarer, Succession]) -> list[Declarer]:
    """Those of which another object of their kind and cluster has taken up most subjects."""
    by_key = {declarer.key: declarer for declarer in gone}
    stated = _main_subjects(connection, by_key)
    newest: dict[tuple[object, ...], int] = {}
    for row in _BY_SUBJECT.rows(connection, {subject for _, subject in stated}):
        if row.key not in by_key and row.subject_kind == _MAIN_SUBJECTS.get(row.kind):
            for namespace in (row.namespace, None):
                group = row.subject, row.kind, row.cluster, row.annotates, namespace
                newest[group] = max(row.id, newest.get(group, 0))

    def is_taken_up(old: Declarer, subject: str) -> bool:
        namespace = old.namespace if gone[old].only_in_namespace else None
        return newest.get((subject, old.kind, old.cluster, old.annotates, namespace), 0) > gone[old].after_statement

    totals = Counter(old for old, _ in stated)
    taken_up = Counter(old for old, subject in stated if is_taken_up(old, subject))
    return [old for old, count in taken_up.items() if count * 2 > totals[old]]


def other_claimers(connection: Connection, declarer: Declarer) -> list[str]:
    """The keys of the other objects of its kind and cluster that claim the same URI."""
    subjects = [subject for _, subject in _main_subjects(connection, {declarer.key: declarer})]
    return [
        row.key
        for row in _BY_SUBJECT.rows(connection, subjects)
        if (row.kind, row.cluster, row.annotates) == (declarer.kind, declarer.cluster, False)
        and row.key != declarer.key
    ]


def _main_subjects(connection: Connection, by_key: Mapping[str, Declarer]) -> Collection[tuple[Declarer, str]]:
    return [
        (by_key[row.declarer], row.subject)
        for row in _BY_DECLARER.rows(connection, by_key)
        if row.kind == _MAIN_SUBJECTS.get(by_key[row.declarer].kind)
    ]
