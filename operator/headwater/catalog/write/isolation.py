"""What a write locks, so that writes side by side give the same catalog as one after another.

| A write reads | and so it locks |
|---|---|
| Its declarer's old statements | The declarer |
| Every statement about its subjects, and their entries | Each subject |
| The edges at a placeholder, and the schema that `schemaFrom` takes | Both ends of each edge, as subjects |
| The rules of the Sources above a subject | Each prefix, shared. Changing a rule takes it alone |
| The aliases, and who holds the names in them | The catalog, shared. Whatever disturbs an alias takes it alone |
"""

from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import Connection, select

from headwater.catalog.db.locks import Level, lock
from headwater.catalog.db.sql import Lookup, prefixes_above
from headwater.catalog.db.tables import EDGE_ENDS, edges, statements
from headwater.model.declaration import Edge
from headwater.model.statement import ResolvedStatement, Subject
from headwater.model.uri import normalise_endpoint

_STATED = Lookup(
    select(statements.c.declarer, statements.c.kind, statements.c.subject, *EDGE_ENDS).outerjoin(
        edges, edges.c.key == statements.c.subject
    ),
    statements.c.declarer,
)


def lock_replacements(connection: Connection, new: Iterable[tuple[str, Mapping[Subject, ResolvedStatement]]]) -> None:
    """Lock all that these declarers have stated or will state. Their own locks must be held."""
    subjects, ends, new_sources, keys = set[Subject](), set[str](), set[tuple[str, str]](), set[str]()
    for key, own in new:
        keys.add(key)
        subjects.update(own)
        new_sources.update((key, subject.key) for subject in own if subject.kind == "source")
        for statement in own.values():
            if isinstance(edge := statement.body, Edge):
                ends.update(map(normalise_endpoint, (edge.from_, edge.to)))
    for key, kind, subject, *stored_ends in _STATED.rows(connection, keys):
        subjects.add(Subject(kind, subject))
        ends.update(filter(None, stored_ends))
        new_sources.discard((key, subject))
    # A rule holds for what arrives after it, so nothing may arrive between a Source's arrival and its commit.
    lock_subjects(connection, subjects, ends, new_rules=[uri for _, uri in new_sources])


def lock_subjects(
    connection: Connection, subjects: Collection[Subject], ends: Iterable[str] = (), new_rules: Iterable[str] = ()
) -> None:
    lock(connection, Level.SUBJECT, [*(subject.key for subject in subjects), *ends])
    ruled = (subject.key for subject in subjects if subject.kind in ("asset", "source"))
    lock(connection, Level.RULES, new_rules, shared=prefixes_above(ruled))
