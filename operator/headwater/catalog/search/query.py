"""Finds, ranks and counts assets. docs/search.md states the rules."""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

import msgspec
from sqlalchemy import Connection, select

from headwater.catalog.aliases import both_prefixes, current_name
from headwater.catalog.db.sql import Lookup, uri_of
from headwater.catalog.db.tables import assets, search_index
from headwater.catalog.query.assets import plain_assets
from headwater.catalog.search.index import matching_ids
from headwater.model.responses.assets import AssetView
from headwater.model.responses.search import MAX_RANKED, Facet, FacetCount, Filters, Hit, SearchPage
from headwater.model.search.query import Group, SearchText, Token, filter_tokens
from headwater.model.search.tokens import columns_of, name_parts, value_token
from headwater.model.structs import Plain, as_record, plain_copy
from headwater.model.uri import parse_uri

MAX_FACET_VALUES = 50

# The join leaves out a row whose asset was deleted by hand.
_RANKED = Lookup(
    select(search_index.c.id, search_index.c.key, search_index.c.demoted, search_index.c.facets).join(
        assets, assets.c.key == search_index.c.key
    ),
    search_index.c.id,
)


def search(
    connection: Connection, text: str = "", filters: Filters | None = None, *, limit: int = 20, offset: int = 0
) -> SearchPage:
    """With no text, everything that passes the filters."""
    asked, filters = SearchText(text), filters or Filters()
    required: list[Token | Group] = [*filter_tokens(filters)]
    if filters.under:
        prefixes = both_prefixes(connection, parse_uri(filters.under))
        required.append(Group("any", [Token(value_token("under", each)) for each in prefixes]))
    pasted = str(current_name(connection, asked.uri)) if asked.uri else None
    tiers = _candidates(connection, asked, pasted, required)
    rows = sorted(
        (key != pasted, tiers[number], demoted, key, facets)
        for number, key, demoted, facets in _RANKED.rows(connection, list(tiers)[:MAX_RANKED])
    )
    keys = [key for *_, key, _ in rows[offset : offset + limit]]
    found = {asset.uri: asset for asset in plain_assets(connection, keys)}
    return SearchPage(
        hits=[_hit(found[key], asked, filters, is_pasted=key == pasted) for key in keys],
        total=len(rows),
        facets=_count_facets(row[-1] for row in rows),
        truncated=len(tiers) > MAX_RANKED,
        next=offset + limit if offset + limit < len(rows) else None,
    )


def _candidates(
    connection: Connection, asked: SearchText, pasted: str | None, required: list[Token | Group]
) -> dict[int, int]:
    """Each row's tier, the best first. It stops once there are more than can be ranked."""
    if not asked.text and not required:
        first = select(search_index.c.id).order_by(search_index.c.key).limit(MAX_RANKED + 1)
        return dict.fromkeys(connection.scalars(first).all(), 0)
    conditions: list[list[Token | Group]] = [[tier] for tier in asked.tiers()] if asked.text else [[]]
    if pasted:  # That asset, and then all that is under it.
        conditions[:0] = [[Token(value_token(kind, pasted))] for kind in ("uri", "under")]
    tiers: dict[int, int] = {}
    for tier, condition in enumerate(conditions):
        for each in matching_ids(connection, Group("all", [*condition, *required]), MAX_RANKED + 1):
            tiers.setdefault(each, tier)
        if len(tiers) > MAX_RANKED:
            break
    return tiers


def _hit(asset: Plain[AssetView], asked: SearchText, filters: Filters, *, is_pasted: bool) -> Hit:
    matched, columns = asked.matches_in(asset) if asked.terms and not is_pasted else ([], [])
    if asked.text and not matched:  # By its URI, or by its whole name in another spelling.
        matched = ["name"]
    if filters.tag and not columns:
        columns = [each.name for each in columns_of(asset) if filters.tag.casefold() in map(str.casefold, each.tags)]
    return Hit(
        asset=as_record(AssetView, plain_copy(AssetView, asset, schema_=None, definition=None, grants=None)),
        name=asset.display_name or name_parts(uri_of(asset.uri))[-1],
        matched=matched,
        columns=columns,
    )


def _count_facets(documents: Iterable[str]) -> dict[Facet, list[FacetCount]]:
    ranked = msgspec.json.decode(f"[{','.join(documents)}]", type=list[dict[Facet, tuple[str, ...]]])
    return {facet: _count_values([each.get(facet, ()) for each in ranked]) for facet in get_args(Facet)}


def _count_values(of_assets: Iterable[tuple[str, ...]]) -> list[FacetCount]:
    """Filters ignore case, so values that differ only in case count as one."""
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for values, number in Counter(of_assets).items():
        for value in {spelling.setdefault(value.casefold(), value) for value in values}:
            counts[value] += number
    most_first = sorted(counts.items(), key=lambda each: (-each[1], each[0]))
    return [FacetCount(value=value, count=count) for value, count in most_first[:MAX_FACET_VALUES]]
