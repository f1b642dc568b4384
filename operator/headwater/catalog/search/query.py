"""Search: it finds assets by their tokens, ranks them by tier, and counts facets. docs/search.md states the rules."""

from collections import Counter
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import get_args

import msgspec
from sqlalchemy import Connection, select

from headwater.catalog.aliases import current_name, written_and_resolved
from headwater.catalog.db.sql import Lookup, uri_of
from headwater.catalog.db.tables import assets
from headwater.catalog.query.assets import plain_assets
from headwater.catalog.search.matching import Match, best_rows, first_rows
from headwater.model.responses.assets import AssetView
from headwater.model.responses.search import MAX_RANKED, Facet, FacetCount, Filters, Hit, SearchPage
from headwater.model.search.query import Group, SearchText, Token, filter_tokens
from headwater.model.search.tokens import columns_of, name_parts, value_token
from headwater.model.structs import Plain, as_record, plain_copy
from headwater.model.uri import parse_prefix

_MAX_FACET_VALUES = 50

_Facets = msgspec.defstruct("Facets", [(facet, tuple[str, ...], ()) for facet in get_args(Facet)], gc=False)
_FACETS = msgspec.json.Decoder(list[_Facets])  # type: ignore[valid-type]
_PRESENT = Lookup(select(assets.c.key), assets.c.key)


def search(
    connection: Connection, text: str = "", filters: Filters | None = None, *, limit: int = 20, offset: int = 0
) -> SearchPage:
    """With no text, it finds everything that passes the filters."""
    query, filters = SearchText(text), filters or Filters()
    required: list[Token | Group] = [*filter_tokens(filters)]
    if filters.under:
        prefixes = written_and_resolved(connection, parse_prefix(filters.under))
        required.append(Group("any", [Token(value_token("under", prefix)) for prefix in prefixes]))
    pasted = str(current_name(connection, query.uri)) if query.uri else None
    if query.text or required:
        # The asset whose URI was pasted, and then all that is under it.
        by_uri = [[Token(value_token(kind, pasted))] for kind in ("uri", "under")] if pasted else []
        tiers: list[Sequence[Token | Group]] = [*by_uri, *query.tiers()] if query.text else [[]]
        matches = best_rows(connection, [[*tier, *required] for tier in tiers], MAX_RANKED + 1)
    else:
        matches = first_rows(connection, MAX_RANKED + 1)
    rows, page = sorted(matches[:MAX_RANKED]), slice(offset, offset + limit)
    found = _assets_of(connection, rows[page])
    if len(found) < len(rows[page]):  # Assets were deleted by hand, and their rows were not.
        present = {key for (key,) in _PRESENT.rows(connection, [row.key for row in rows])}
        rows = [row for row in rows if row.key in present]
        found = _assets_of(connection, rows[page])
    return SearchPage(
        hits=[_hit(found[row.key], query, filters, is_pasted=row.key == pasted) for row in rows[page]],
        total=len(rows),
        facets=_count_facets(row.facets for row in rows),
        truncated=len(matches) > MAX_RANKED,
        next=offset + limit if offset + limit < len(rows) else None,
    )


def _assets_of(connection: Connection, rows: Iterable[Match]) -> dict[str, Plain[AssetView]]:
    return {asset.uri: asset for asset in plain_assets(connection, [row.key for row in rows])}


def _hit(asset: Plain[AssetView], query: SearchText, filters: Filters, *, is_pasted: bool) -> Hit:
    matched, columns = query.matches_in(asset) if query.terms and not is_pasted else ([], [])
    if query.text and not matched:  # By its URI, or by its whole name in another spelling.
        matched = ["name"]
    if filters.tag and not columns:
        tag = filters.tag.casefold()
        columns = [column.name for column in columns_of(asset) if tag in map(str.casefold, column.tags)]
    return Hit(
        asset=as_record(AssetView, plain_copy(AssetView, asset, schema_=None, definition=None, grants=None)),
        name=asset.display_name or name_parts(uri_of(asset.uri))[-1],
        matched=matched,
        columns=columns,
    )


def _count_facets(documents: Iterable[str]) -> dict[Facet, list[FacetCount]]:
    ranked = _FACETS.decode(f"[{','.join(documents)}]")
    return {facet: _count_values(map(attrgetter(facet), ranked)) for facet in get_args(Facet)}


def _count_values(of_assets: Iterable[tuple[str, ...]]) -> list[FacetCount]:
    """Filters ignore case, so values that differ only in case count as one."""
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for values, number in Counter(of_assets).items():
        for value in {spelling.setdefault(value.casefold(), value) for value in values}:
            counts[value] += number
    most_first = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return [FacetCount(value=value, count=count) for value, count in most_first[:_MAX_FACET_VALUES]]
