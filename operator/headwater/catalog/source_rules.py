"""Reads the rules of the Sources above a URI. `model/merge/source_rules.py` says what they mean."""

import contextlib
from collections.abc import Iterable

from pydantic import ValidationError
from sqlalchemy import Connection, func, select

from headwater.catalog.db.sql import Lookup, siblings
from headwater.catalog.db.tables import declarers, sources, statements
from headwater.model.entries import SourceEntry
from headwater.model.merge.source_rules import Rules, SourceRule

_FIRST_ARRIVAL = (
    select(func.min(statements.c.arrival))
    .join(declarers, declarers.c.key == statements.c.declarer)
    .where(statements.c.subject == sources.c.key, statements.c.kind == "source")
    .where(declarers.c.workspace == sources.c.workspace, ~declarers.c.orphaned)
)
_SOURCES = Lookup(select(sources.c.key, sources.c.document, _FIRST_ARRIVAL.scalar_subquery()), sources.c.key)


class SourceRules:
    """The rules over some URIs, read in one query. An orphaned Source has none, as nobody is left to decide."""

    def __init__(self, connection: Connection, uris: Iterable[str]) -> None:
        self._above: dict[str, list[str]] = {}
        prefixes: set[str] = set()
        for member, group in siblings(uris):
            above = member.prefixes()[1:]
            self._above |= dict.fromkeys(group, above)
            prefixes.update(above, group)
        self._rules: dict[str, SourceRule] = {}
        for key, document, arrival in _SOURCES.rows(connection, prefixes):
            with contextlib.suppress(ValidationError):  # Damaged by hand. Its repair will propagate again.
                self.update(key, SourceEntry.model_validate_json(document), arrival)

    def above(self, uri: str) -> Rules:
        return [self._rules[prefix] for prefix in self._above[uri] if prefix in self._rules] if self._rules else ()

    def over(self, uri: str) -> Rules:
        """With that of a Source of the very same URI, as one for a single topic has."""
        return [self._rules[uri], *self.above(uri)] if uri in self._rules else self.above(uri)

    def update(self, uri: str, source: SourceEntry | None, arrival: int | None) -> list[SourceRule]:
        """Follow a change of a Source. If its rule has changed, return the old one and the new."""
        before = self._rules.pop(uri, None)
        if source and source.workspace and arrival is not None:
            self._rules[uri] = SourceRule(uri, source.workspace, source.allow, arrival)
        after = self._rules.get(uri)
        return [rule for rule in (before, after) if rule and before != after]
