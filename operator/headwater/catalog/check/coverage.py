"""What a check could not compare, in sentences. While there is any, a pass is no all-clear."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

from sqlalchemy import Connection, select

from headwater.catalog.db.sql import starts_with
from headwater.catalog.db.tables import search_index
from headwater.catalog.search.index import sort_keys
from headwater.catalog.search.suggestions import did_you_mean
from headwater.model.base import abridged
from headwater.model.declaration import Asset
from headwater.model.responses.check import NO_BASELINE, SchemaChange
from headwater.model.scans import Unseen
from headwater.model.selection import Selection
from headwater.model.uri import parse_uri

_SAMPLE = 20
_MAX_GAPS = 20


def no_baseline(connection: Connection, uris: Collection[str], selection: Selection | None) -> str:
    """Why nothing was compared, with the place that was probably meant."""
    what = str(selection) if selection else abridged(sorted(uris)) or "this input, which has no asset"
    if meant := _near_miss(connection, sorted(uris)[:_SAMPLE]):
        advice = f"Did you mean {meant}?"
    else:
        advice = "If it should, look for a typo" + (" in the host, the port or the database." if selection else ".")
    return (
        f"Nothing was compared. The catalog knows nothing of {what}. {advice} "
        f"If this is new, accept that with --allow {NO_BASELINE}."
    )


def _near_miss(connection: Connection, uris: list[str]) -> str | None:
    """The database that has the most namesakes of these tables, or else an asset that is spelt like one of them."""
    tables = [table for table in map(parse_uri, uris) if table.engine]
    databases: Counter[str] = Counter()
    for table in tables:
        _, ending, _ = sort_keys(str(table).removeprefix(table.implied_source()) or str(table))
        query = select(search_index.c.key).where(starts_with(search_index.c.backwards, ending)).limit(_SAMPLE)
        found = (parse_uri(key) for key in connection.scalars(query))
        databases.update({namesake.implied_source() for namesake in found if namesake.engine})
    similar = list(did_you_mean(connection, uris).values())
    databases.update(parse_uri(uri).implied_source() for uri in similar if tables)
    others = databases.keys() - {table.implied_source() for table in tables}
    return min(others, key=lambda name: (-databases[name], name)) if others else min(similar, default=None)


def unknown_readers(changes: Collection[SchemaChange]) -> Iterator[str]:
    """A copy that nothing is known to read fails no check. But that nobody reads it is not known either."""
    passing = (change for change in changes if not (change.is_harmless or change.consumed or change.allowed))
    hits = (hit for change in passing for hit in change.hits if hit.type != "Pipeline")
    if copies := sorted({hit.uri for hit in hits if hit.carries and not hit.certain}):
        yield f"It is not known who reads {abridged(copies)}, where the change is copied to. A scan can tell."


def left_out(
    before: Mapping[str, Asset], after: Mapping[str, Asset], outside: list[str], unseen: Collection[Unseen]
) -> Iterator[str]:
    """`outside` are the baseline's assets that the selection leaves out."""
    if outside:
        yield f"Not compared, as outside what was read, though they are registered: {abridged(outside)}."
    if unread := sorted({gap.uri for gap in unseen if gap.part not in ("grants", "properties")}):
        yield f"Not read, and so taken to be unchanged: {abridged(unread)}."
    if unread := sorted({gap.uri for gap in unseen if gap.part == "grants"}):
        yield f"The grants were not read, and so are taken to be unchanged: {abridged(unread)}."
    assets_of: dict[str, set[str]] = defaultdict(set)
    for uri, asset in (*after.items(), *before.items()):
        for gap in asset.gaps:
            assets_of[gap.rstrip(".")].add(parse_uri(uri).name or uri)
    for gap, names in list(assets_of.items())[:_MAX_GAPS]:
        yield f"{abridged(sorted(names))}: {gap}."
    if len(assets_of) > _MAX_GAPS:
        yield f"And {len(assets_of) - _MAX_GAPS} more, which `headwater show` lists for each asset."
