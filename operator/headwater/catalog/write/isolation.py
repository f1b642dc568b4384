"""What a write locks, so that writes side by side give the same catalog as one after another.

| A write reads | and so it locks |
|---|---|
| Its declarer's old statements | The declarer |
| Every statement about its subjects, and their entries | Each subject |
| The edges at a placeholder, and the schema that `schemaFrom` takes | Both ends of each edge, as subjects |
| The rules of the Sources above a subject | Each prefix, shared. Changing a rule takes it alone |
| The aliases, and who holds the names in them | The catalog, shared. Whatever disturbs an alias takes it alone |
"""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import Connection

from headwater.catalog.db.locks import Level, lock
from headwater.catalog.db.sql import prefixes_above
from headwater.catalog.write.drafts import Draft
from headwater.model.statement import Subject


def lock_replacements(connection: Connection, drafts: Sequence[Draft]) -> None:
    """Lock all that these declarers have stated or will state. Their own locks must be held."""
    subjects = {subject for draft in drafts for subject in draft.subjects}
    # A rule holds for what arrives after it, so nothing may arrive between a Source's arrival and its commit.
    new_rules = [one.key for draft in drafts for one in draft.new if one.kind == "source" and one not in draft.old]
    lock_subjects(connection, subjects, {end for draft in drafts for end in draft.ends}, new_rules)


def lock_subjects(
    connection: Connection, subjects: Collection[Subject], ends: Iterable[str] = (), new_rules: Iterable[str] = ()
) -> None:
    lock(connection, Level.SUBJECT, [*(subject.key for subject in subjects), *ends])
    ruled = (subject.key for subject in subjects if subject.kind in ("asset", "source"))
    lock(connection, Level.RULES, new_rules, shared=prefixes_above(ruled))
