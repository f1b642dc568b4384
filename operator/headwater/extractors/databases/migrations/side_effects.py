"""Statements that reach beyond the migrated database. An empty one is no protection on a server that holds others."""

import re
from collections.abc import Iterator

from headwater.extractors.databases.migrations.script import NAME, Step

# Also in a string, which a DO block is.
_CHANGES_SERVER = re.compile(
    r"\b(?:(?:ALTER|DROP|RENAME)\s+(?:ROLE|USER|LOGIN|SYSTEM|SERVER\s+ROLE)|(?:DROP|REASSIGN)\s+OWNED"
    r"|SET\s+(?:GLOBAL|PERSIST)|SET\s+PASSWORD\s+FOR|pg_terminate_backend)\b",
    re.IGNORECASE,
)
_CHANGES_DATABASE = rf"\b(?:ALTER|ON)\s+DATABASE\s+(?P<name>{NAME})"
_CHANGES_TABLE = (
    r"\b(?:(?:ALTER|DROP|RENAME|REPLACE)\s+(?:TABLE|VIEW|TRIGGER|PROCEDURE|FUNCTION)(?:\s+IF\s+EXISTS)?"
    r"|TRUNCATE(?:\s+TABLE)?|DELETE\s+FROM|(?<!KEY\s)UPDATE|(?:INSERT(?:\s+IGNORE)?|REPLACE|MERGE)\s+INTO)"
    rf"\s+(?P<name>{NAME})\."
)


def changed_databases(step: Step, *, has_schemas: bool) -> Iterator[tuple[str | None, int]]:
    """The databases that the step changes by name, each with a position. None is the whole server."""
    yield from ((None, found.start()) for found in _CHANGES_SERVER.finditer(step.without_comments))
    for pattern in (_CHANGES_DATABASE, _CHANGES_TABLE + (rf"{NAME}?\." if has_schemas else "")):
        for found in step.find(pattern):
            name = step.name_at(found.span("name"))
            yield None if name.lower() in step.dialect.system_databases else name, found.start()
