"""The search index: one row for each asset. SQLite reads its tokens through FTS5, PostgreSQL through a GIN index."""

import json
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, select

from headwater.catalog.db.sql import Lookup, store_rows
from headwater.catalog.db.tables import search_index
from headwater.model.entries import AssetEntry
from headwater.model.search.tokens import facets_of, tokens_of
from headwater.model.uri import parse_uri

SORT_KEYS = ("forwards", "backwards", "name_backwards")
"""The columns by which `suggestions` finds similar URIs."""
_MAX_SORT_KEY = 256  # PostgreSQL limits the size of an index's entry.

_ROWS_BY_KEY = Lookup(select(search_index), search_index.c.key)


class IndexBuffer:
    """Some rows of the index, while a write changes them in memory."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._ids: dict[str, int | None] = {}
        self._loaded: dict[object, dict[str, Any]] = {}
        self.rows: dict[str, dict[str, Any]] = {}
        """By URI. Load a row before you set or remove it."""

    def load(self, uris: Iterable[str]) -> None:
        new = set(uris) - self._ids.keys()
        self._ids |= dict.fromkeys(new)
        for found in _ROWS_BY_KEY.rows(self._connection, new):
            row = self.rows[found.key] = self._loaded[found.id] = found._asdict()
            self._ids[found.key] = row.pop("id")

    def save(self) -> None:
        rows = {self._ids[uri] or uri: row for uri, row in sorted(self.rows.items())}
        store_rows(self._connection, search_index, self._loaded, rows)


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
