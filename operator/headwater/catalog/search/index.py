"""The search index: one row for each asset. SQLite reads its tokens through FTS5, PostgreSQL through a GIN index."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select, text

from headwater.catalog.db.sql import Lookup, store_rows
from headwater.catalog.db.tables import search_index
from headwater.model.entries import AssetEntry
from headwater.model.search.query import Group, Token
from headwater.model.search.tokens import facets_of, tokens_of
from headwater.model.uri import parse_uri

SORT_KEYS = ("forwards", "backwards", "name_backwards")
"""The columns by which `suggestions` finds similar URIs."""
_MAX_SORT_KEY = 256  # PostgreSQL limits the size of an index's entry.

_ROWS_BY_KEY = Lookup(select(search_index), search_index.c.key)
_MATCHING = {
    "sqlite": text("SELECT rowid FROM search_tokens WHERE search_tokens MATCH :query ORDER BY rowid LIMIT :limit"),
    # The subquery hides the words from the planner, which would read the whole table for some that it thinks common.
    # Any order but the table's own would have it read every match.
    "postgresql": text("SELECT id FROM search_index WHERE tokens @@ (SELECT CAST(:query AS tsquery)) LIMIT :limit"),
}
# A token holds no quote or backslash, so none needs escaping.
_SYNTAX = {
    "sqlite": {"all": " AND ", "any": " OR ", "whole": '"{}"', "prefix": '"{}"*'},
    "postgresql": {"all": " & ", "any": " | ", "whole": "'{}'", "prefix": "'{}':*"},
}


def index_assets(connection: Connection, entries: Mapping[str, AssetEntry | None]) -> None:
    """Update the rows of these assets; None removes one.

    Rows are compared with what is stored, so that a repeated write repairs them.
    """
    found = [row._asdict() for row in _ROWS_BY_KEY.rows(connection, entries)]
    stored = {row.pop("id"): row for row in found}
    ids = {row["key"]: number for number, row in stored.items()}
    rows = {ids.get(key, key): index_row(entry) for key, entry in sorted(entries.items()) if entry}
    store_rows(connection, search_index, stored, rows)


def index_row(asset: AssetEntry) -> dict[str, Any]:
    keys = [None] * len(SORT_KEYS) if asset.is_placeholder else sort_keys(asset.uri)
    return {
        "key": asset.uri,
        # As PostgreSQL prints a tsvector, so that an unchanged row reads back equal.
        "tokens": "'" + "' '".join(tokens_of(asset)) + "'",
        "facets": json.dumps(facets_of(asset), separators=(",", ":")),
        "demoted": asset.is_placeholder or bool(asset.deprecated),
        "implied_source": parse_uri(asset.uri).implied_source(),
        **dict(zip(SORT_KEYS, keys, strict=True)),
    }


def sort_keys(uri: str) -> list[str]:
    """The URI without case and quotes: forwards, backwards, and with only its last name backwards."""
    folded = uri.casefold().replace('"', "").replace("`", "")
    name_start = max(map(folded.rfind, "./:")) + 1
    return [key[:_MAX_SORT_KEY] for key in (folded, folded[::-1], folded[:name_start] + folded[name_start:][::-1])]


def matching_ids(connection: Connection, condition: Group, limit: int) -> Sequence[int]:
    dialect = connection.dialect.name
    return connection.scalars(_MATCHING[dialect], {"query": _render(condition, _SYNTAX[dialect]), "limit": limit}).all()


def _render(condition: Token | Group, syntax: Mapping[str, str]) -> str:
    if isinstance(condition, Token):
        return syntax["prefix" if condition.is_prefix else "whole"].format(condition.text)
    return f"({syntax[condition.joiner].join(_render(member, syntax) for member in condition.members)})"
