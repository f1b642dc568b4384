"""Keeps each manifest's drift in the catalog, so that reading it costs nothing.

A write looks again only at the manifests that name what it changed. Drift that has cleared stays as an empty row until
its manifest is written again, so that the operator learns of that too.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter
from sqlalchemy import Connection, or_, select

from headwater.catalog.aliases import AliasResolver
from headwater.catalog.db.commits import change_time
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.db.sql import Lookup, prefixes_above, starts_with, store_rows, uri_of
from headwater.catalog.db.tables import EDGE_ENDS, declarers, edges, manifest_drift, statements
from headwater.catalog.declarers import DECLARER_COLUMNS, declarer_from
from headwater.catalog.drift.names import LIVE_MANIFEST, MANIFEST_KINDS, find_drift
from headwater.catalog.drift.selections import store_selections
from headwater.catalog.write.changes import StoredChange
from headwater.model.base import digest
from headwater.model.declarer import OPENLINEAGE, Declarer
from headwater.model.entries import Drift
from headwater.model.responses.assets import AssetView
from headwater.model.selection import Selection

_DRIFT_LIST = TypeAdapter(list[Drift])
_MANIFESTS = select(statements.c.declarer).distinct().where(*LIVE_MANIFEST)
_NAMING = [
    (_MANIFESTS.where(statements.c.kind == "asset"), statements.c.subject),
    *((_MANIFESTS.where(statements.c.subject == edges.c.key), end) for end in EDGE_ENDS),
]
"""Queries for manifests, each with the column that has a URI which they name."""
_NAMING_ANY_OF = [Lookup(query, column) for query, column in _NAMING]
_BY_DECLARER = Lookup(select(manifest_drift), manifest_drift.c.declarer)
_BY_SUBJECT = Lookup(
    select(manifest_drift).where(manifest_drift.c.document.is_not(None)).order_by(manifest_drift.c.declarer),
    manifest_drift.c.subject,
)


def update_drift(
    connection: Connection,
    written: Iterable[Declarer],
    selections: Mapping[str, Sequence[Selection]],
    changes: Sequence[StoredChange],
    propagated: Sequence[StoredChange],
) -> dict[str, list[Drift]]:
    """Call it after writes. Returns the drift of the manifests that they concern, by the declarer's key."""
    own = {declarer.key for declarer in written if declarer.kind in MANIFEST_KINDS}
    reshaped = [change for change in (*changes, *propagated) if change.kind == "asset" and _bears_on_names(change)]
    # An alias moves the ends of edges.
    moved = (end for change in propagated if change.target for end in (change.subject, change.target))
    # Events come often, and can only show that something exists. So they need only look at what drifts already.
    reported = {change.subject for change in reshaped if change.declarer.startswith(f"{OPENLINEAGE}/")}
    reshaped = [change for change in reshaped if not change.declarer.startswith(f"{OPENLINEAGE}/")]
    uris = {*(change.subject for change in reshaped), *moved}
    if prefixes := store_selections(connection, selections, {change.declarer for change in reshaped} - own):
        aliases = AliasResolver(connection)
        prefixes |= set(map(aliases.resolve_prefix, prefixes))
        # A table that was renamed into or out of there is judged under both its names.
        finders = (aliases.index.overlapping, aliases.index.leading_to)
        renames = (one for find in finders for prefix in prefixes for one in find(prefix, is_prefix=True))
        uris.update(end for one in renames if not one.is_prefix for end in (one.name, one.target))
    # Of a write that lists a database's tables and one that names a table there, the second must see the first.
    named = (
        uri
        for change in changes
        if change.declarer in own and change.kind in ("asset", "edge")
        for uri in filter(None, (change.subject, change.target))
    )
    lock(connection, Level.TABLES, prefixes, shared=prefixes_above([*named, *reported]))
    keys = own | {key for lookup in _NAMING_ANY_OF for (key,) in lookup.rows(connection, uris)}
    keys |= {row.declarer for row in _BY_SUBJECT.rows(connection, reported)}
    for prefix in prefixes:
        keys |= _naming_tables_in(connection, prefix)

    lock(connection, Level.DRIFT, keys)
    found = find_drift(connection, keys)
    before = {row.key: row._asdict() for row in _BY_DECLARER.rows(connection, keys)}
    after = {key: row | {"document": None} for key, row in before.items() if row["declarer"] not in own}
    by_declarer: dict[str, list[Drift]] = defaultdict(list)
    for (declarer, uri), drift in sorted(found.items()):
        by_declarer[declarer] += drift
        key, document = digest([declarer, uri]), _DRIFT_LIST.dump_json(drift, exclude_defaults=True).decode()
        after[key] = before.get(key, {}) | {"key": key, "declarer": declarer, "subject": uri, "document": document}
    for key, row in after.items():
        if row != before.get(key):
            row["version"] = _version(change_time(connection))
    store_rows(connection, manifest_drift, before, after)
    return by_declarer


def _bears_on_names(change: StoredChange) -> bool:
    return not change.fields.isdisjoint(("schema", "schemaFrom", "declarers", "gaps", "workspace"))


def _naming_tables_in(connection: Connection, prefix: str) -> set[str]:
    stems = uri_of(prefix).stems_below()
    queries = (query.where(or_(*(starts_with(column, stem) for stem in stems))) for query, column in _NAMING)
    return {key for query in queries for key in connection.scalars(query)}


def drift_about(connection: Connection, uris: Collection[str]) -> dict[str, list[Drift]]:
    found: dict[str, list[Drift]] = defaultdict(list)
    for row in _BY_SUBJECT.rows(connection, uris):
        found[row.subject] += _DRIFT_LIST.validate_json(row.document)
    return found


def with_missing_table(connection: Connection, asset: AssetView) -> AssetView:
    """Adds to the asset's drift that manifests name it though it is not there."""
    missing = [drift for drift in drift_about(connection, [asset.uri])[asset.uri] if not drift.column]
    return asset.model_copy(update={"drift": [*asset.drift, *missing]})


def drifted_at(connection: Connection, times: Iterable[datetime]) -> list[Declarer]:
    """The manifests whose drift the commits of these times were the last to change."""
    query = select(*DECLARER_COLUMNS).distinct().join(manifest_drift, manifest_drift.c.declarer == declarers.c.key)
    rows = connection.execute(query.where(manifest_drift.c.version.in_(list(map(_version, times)))))
    return list(map(declarer_from, rows.mappings()))


def _version(at: datetime) -> int:
    return (at - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
