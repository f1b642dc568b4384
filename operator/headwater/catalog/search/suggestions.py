"""Finds the declared asset that a URI was probably meant to be.

A slip leaves the beginning or the end of a URI whole. So what was meant lies close by in one of three orders: of
URIs read forwards, read backwards, or with only the last name backwards. Only those neighbours are compared.
"""

import itertools
from collections.abc import Collection

from sqlalchemy import Connection, ScalarSelect, Text, column, func, select, values
from sqlalchemy.sql.selectable import CTE

from headwater.catalog.db.tables import search_index
from headwater.catalog.search.index import SPELLINGS, spellings
from headwater.model.search.suggestions import nearest

NEIGHBOURS = 20
"""On each side, in each order."""


def near_misses(connection: Connection, uris: Collection[str]) -> dict[str, str]:
    """For those of the URIs, a page of them at most, that have one."""
    if not uris:
        return {}
    names = (column(name, Text) for name in ("uri", *SPELLINGS))
    asked = values(*names).data([(uri, *spellings(uri)) for uri in uris]).cte("asked")
    sides = itertools.product(SPELLINGS, (True, False))
    rows = connection.execute(select(asked.c.uri, *(_neighbours(asked, order, later=later) for order, later in sides)))
    found = {uri: nearest(uri, {key for keys in around if keys for key in keys.split("\n")}) for uri, *around in rows}
    return {uri: meant for uri, meant in found.items() if meant}


def _neighbours(asked: CTE, order: str, *, later: bool) -> ScalarSelect[str]:
    ours, theirs = asked.c[order], search_index.c[order]
    side = select(search_index.c.key).where(theirs >= ours if later else theirs < ours)
    closest = side.order_by(theirs if later else theirs.desc()).limit(NEIGHBOURS).correlate(asked).subquery()
    return select(func.aggregate_strings(closest.c.key, "\n")).scalar_subquery()
