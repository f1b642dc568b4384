"""Typo suggestions: the declared asset that an unknown URI was probably meant to be.

A typo leaves the beginning or the end of a URI whole. So the intended URI lies close by in one of three orders: of
URIs read forwards, read backwards, or with only the last name backwards. Only those neighbours are compared.
"""

import itertools
from collections.abc import Collection

from sqlalchemy import CTE, Connection, ScalarSelect, Text, column, func, select, values

from headwater.catalog.db.tables import search_index
from headwater.catalog.search.index import SORT_KEYS, sort_keys
from headwater.model.search.suggestions import closest_uri

_NEIGHBOURS = 20
"""On each side, in each order."""
_URIS_AT_ONCE = 1000


def did_you_mean(connection: Connection, uris: Collection[str]) -> dict[str, str]:
    """The suggestion for each of these URIs that has one."""
    found = {uri: closest_uri(uri, around) for uri, around in neighbours(connection, uris).items()}
    return {uri: suggestion for uri, suggestion in found.items() if suggestion}


def neighbours(connection: Connection, uris: Collection[str]) -> dict[str, set[str]]:
    """For each URI, the declared ones that it could be a typo for."""
    rows, found = [(uri, *sort_keys(uri)) for uri in uris], {}
    for start in range(0, len(rows), _URIS_AT_ONCE):
        names = (column(name, Text) for name in ("uri", *SORT_KEYS))
        unknown = values(*names).data(rows[start : start + _URIS_AT_ONCE]).cte("asked")
        sides = itertools.product(SORT_KEYS, (True, False))
        query = select(unknown.c.uri, *(_one_side(unknown, order, later=later) for order, later in sides))
        for uri, *around in connection.execute(query):
            found[uri] = {key for keys in around if keys for key in keys.split("\n")}
    return found


def _one_side(unknown: CTE, order: str, *, later: bool) -> ScalarSelect[str]:
    ours, theirs = unknown.c[order], search_index.c[order]
    side = select(search_index.c.key).where(theirs >= ours if later else theirs < ours)
    closest = side.order_by(theirs if later else theirs.desc()).limit(_NEIGHBOURS).correlate(unknown).subquery()
    return select(func.aggregate_strings(closest.c.key, "\n")).scalar_subquery()
