"""Finds the best rows of the search index, without reading all that match.

SQLite's FTS5 stops at a limit by itself. PostgreSQL's GIN collects every match before it returns the first. So there
the rows are spread over several indexes, each larger than all before it, and one is read only if those had too few.
"""

import bisect
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select, text

from headwater.catalog.db.sql import Lookup, range_end
from headwater.catalog.db.tables import search_index
from headwater.model.search.query import Group, Token


class Match(NamedTuple):
    tier: int
    demoted: bool
    key: str
    facets: str


_ROWS = select(*search_index.c["id", "demoted", "key", "facets"])
_BY_ID = Lookup(_ROWS, search_index.c.id)
_IDS = text("SELECT rowid FROM search_tokens WHERE search_tokens MATCH :query ORDER BY rowid LIMIT :limit")

# The conditions are those of the partial indexes. Without a LIMIT of its own, each might be read in parallel, at once.
# The planner cannot see the words, or it would read the whole table for some. ts_match_vq is @@ without any index.
_PARTS = " UNION ALL ".join(
    f"""(
        SELECT demoted, key, facets FROM search_index
        WHERE id % 16384 >= {low} AND id % 16384 < {high}
        AND tokens @@ rarest AND tokens @@ rare AND ts_match_vq(tokens, exact) LIMIT :limit
    )"""
    for low, high in itertools.pairwise((0, 256, 1024, 4096, 16384))
)
_IN_TURN = text(f"""
    SELECT number - 1, found.*
    FROM unnest(CAST(:rarest AS tsquery[]), CAST(:rare AS tsquery[]), CAST(:exact AS tsquery[]))
        WITH ORDINALITY AS tiers (rarest, rare, exact, number),
    LATERAL ({_PARTS}) AS found LIMIT :limit
""")
_STATISTICS = text("""
    SELECT CAST(CAST(most_common_elems AS text) AS text[]), most_common_elem_freqs FROM pg_stats
    WHERE schemaname = current_schema() AND tablename = 'search_index' AND attname = 'tokens'
""")
_ROW_COST = 50
"""Testing a row in the table costs about as much as reading so many matches in an index."""

# A token holds no quote or backslash, so none needs escaping.
_FTS5 = {"all": " AND ", "any": " OR ", "whole": '"{}"', "prefix": '"{}"*'}
_TSQUERY = {"all": " & ", "any": " | ", "whole": "'{}'", "prefix": "'{}':*"}


def first_rows(connection: Connection, limit: int) -> list[Match]:
    """In the order of their URIs."""
    return [Match(0, *row[1:]) for row in connection.execute(_ROWS.order_by(search_index.c.key).limit(limit))]


def best_rows(connection: Connection, tiers: Sequence[Sequence[Token | Group]], limit: int) -> list[Match]:
    """The rows that meet all the conditions of some tier, tier by tier. Each comes once, with its first."""
    if connection.dialect.name == "sqlite":
        return _best_in_sqlite(connection, tiers, limit)
    shares = _Shares(connection) if any(len(tier) > 1 for tier in tiers) else None
    indexed = [shares.worth_indexing(tier) if shares else tier for tier in tiers]
    whole = [_render(Group("all", tier), _TSQUERY) for tier in tiers]
    queries = {
        "rarest": [_render(conditions[0], _TSQUERY) for conditions in indexed],
        "rare": [_render(Group("all", conditions[1:] or conditions), _TSQUERY) for conditions in indexed],
        "exact": [" & !".join([query, *whole[:number]]) for number, query in enumerate(whole)],
    }
    return list(map(Match._make, connection.execute(_IN_TURN, queries | {"limit": limit}).all()))


def _best_in_sqlite(connection: Connection, tiers: Sequence[Sequence[Token | Group]], limit: int) -> list[Match]:
    tier_of: dict[int, int] = {}
    for number, tier in enumerate(tiers):
        for row_id in connection.scalars(_IDS, {"query": _render(Group("all", tier), _FTS5), "limit": limit}):
            tier_of.setdefault(row_id, number)
        if len(tier_of) >= limit:
            break
    best = list(tier_of)[:limit]
    rows = {row.id: Match(tier_of[row.id], *row[1:]) for row in _BY_ID.rows(connection, best)}
    return [rows[row_id] for row_id in best if row_id in rows]


class _Shares:
    """How many of the rows have each token, by PostgreSQL's statistics. They decide only the cost of an answer."""

    def __init__(self, connection: Connection) -> None:
        tokens, shares = connection.execute(_STATISTICS).first() or (None, None)
        # The shares end in a summary, which has no token.
        self._common: dict[str, float] = dict(zip(tokens or (), shares or (), strict=False))
        self._sorted = sorted(self._common)
        self._of_others = min(self._common.values(), default=0) / 2

    def worth_indexing(self, conditions: Sequence[Token | Group]) -> list[Token | Group]:
        """The rarest first. A common one is left out if the others leave so few rows that testing those is cheaper."""
        ranked = sorted(((self._of(one), one) for one in conditions), key=lambda pair: pair[0])
        chosen: list[Token | Group] = []
        left = 1.0
        for share, condition in ranked:
            if chosen and share > _ROW_COST * left * (1 - share):
                break
            # Words of one search tend to occur together, so each further one counts for half as much.
            left *= max(share, self._of_others) ** (0.5 ** len(chosen))
            chosen.append(condition)
        return chosen

    def _of(self, condition: Token | Group) -> float:
        if isinstance(condition, Group):
            shares = list(map(self._of, condition.members))
            return min(shares) if condition.joiner == "all" else 1 - math.prod(1 - share for share in shares)
        if not condition.is_prefix:
            return self._common.get(condition.text, 0)
        start, end = (bisect.bisect_left(self._sorted, key) for key in (condition.text, range_end(condition.text)))
        return 1 - math.prod(1 - self._common[token] for token in self._sorted[start:end])


def _render(condition: Token | Group, syntax: Mapping[str, str]) -> str:
    if isinstance(condition, Token):
        return syntax["prefix" if condition.is_prefix else "whole"].format(condition.text)
    return f"({syntax[condition.joiner].join(_render(member, syntax) for member in condition.members)})"
