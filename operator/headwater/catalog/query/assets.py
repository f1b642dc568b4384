"""Looks up assets.

What scans ask of the catalog: the tables that a connector's patterns can match, or the topics to look for.

Whom to ask about an asset.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, func, or_, select

from headwater.catalog.aliases import AliasResolver, both_prefixes, named
from headwater.catalog.db.sql import Lookup, siblings
from headwater.catalog.db.tables import assets, declarers, sources, statements, workspaces
from headwater.catalog.search.suggestions import near_misses
from headwater.model.entries import AssetEntry, SourceEntry, WorkspaceEntry
from headwater.model.errors import NotFoundError
from headwater.model.responses.assets import AssetPage, AssetView, WorkspaceCounts
from headwater.model.schema import Column, Schema
from headwater.model.structs import Plain, as_record, plain, plain_copy, read_plain
from headwater.model.uri import Uri, normalise_uri

_DOCUMENTS = select(assets.c.key, assets.c.document)
_DOCUMENTS_OF = Lookup(_DOCUMENTS, assets.c.key)
_SOURCES_AMONG = Lookup(select(sources.c.key), sources.c.key)

_SOURCES, _WORKSPACES = (Lookup(select(table.c.key, table.c.document), table.c.key) for table in (sources, workspaces))


def get_asset(connection: Connection, uri: Uri) -> AssetView:
    return as_record(AssetView, plain_asset(connection, uri))


def get_assets(connection: Connection, uris: Collection[str]) -> list[AssetView]:
    return [as_record(AssetView, each) for each in plain_assets(connection, uris)]


def plain_asset(connection: Connection, uri: Uri) -> Plain[AssetView]:
    found = plain_assets(connection, [str(uri)])
    if not found:
        meant = near_misses(connection, [str(uri)]).get(str(uri))
        raise NotFoundError(f"No asset {uri} is in the catalog." + (f" Did you mean {meant}?" if meant else ""))
    return found[0]


def plain_assets(connection: Connection, uris: Collection[str]) -> list[Plain[AssetView]]:
    return views_of(connection, plain_entries(connection, uris))


def plain_entries(connection: Connection, uris: Collection[str]) -> dict[str, Plain[AssetEntry]]:
    """By URI. It saves finding their sources."""
    return _entries(_DOCUMENTS_OF.rows(connection, uris))


def all_plain_assets(connection: Connection) -> list[Plain[AssetView]]:
    return views_of(connection, _entries(connection.execute(_DOCUMENTS)))


def list_assets(
    connection: Connection,
    *,
    workspace: str | None = None,
    asset_type: str | None = None,
    under: Uri | None = None,
    placeholders: bool = False,
    after: str | None = None,
    limit: int,
) -> AssetPage:
    query = _DOCUMENTS.order_by(assets.c.key).limit(limit + 1)
    if workspace:
        query = query.where(assets.c.workspace == workspace)
    if asset_type:
        query = query.where(assets.c.type == asset_type)
    if placeholders:
        query = query.where(assets.c.type.is_(None))
    if under:
        query = query.where(lies_under(connection, under))
    if after:
        query = query.where(assets.c.key > after)
    rows = connection.execute(query).all()
    views = [as_record(AssetView, each) for each in views_of(connection, _entries(rows[:limit]))]
    return AssetPage(assets=views, next=rows[limit - 1].key if len(rows) > limit else None)


def lies_under(connection: Connection, prefix: Uri) -> ColumnElement[bool]:
    return or_(*(named(assets.c.key, each, is_prefix=True) for each in both_prefixes(connection, prefix)))


def count_workspace(connection: Connection, workspace: str) -> WorkspaceCounts:
    """The sources and assets whose home it is, and the edges that it states."""
    homes = [select(func.count()).where(table.c.workspace == workspace) for table in (sources, assets)]
    counts = connection.execute(select(*(query.scalar_subquery() for query in (*homes, count_links(workspace))))).one()
    return WorkspaceCounts(sources=counts[0], assets=counts[1], links=counts[2])


def count_links(workspace: str | ColumnElement[str]) -> Select[int]:
    return (
        select(func.count(statements.c.subject.distinct()))
        .join(declarers, declarers.c.key == statements.c.declarer)
        .where(declarers.c.workspace == workspace, statements.c.kind == "edge")
    )


def views_of(connection: Connection, entries: Mapping[str, Plain[AssetEntry]]) -> list[Plain[AssetView]]:
    """In the order of their URIs."""
    source_of = _sources_of(connection, entries)
    return [
        plain_copy(AssetView, entries[key], source=source_of[key], placeholder=entries[key].is_placeholder)
        for key in sorted(entries)
    ]


def _entries(rows: Iterable[Row[*tuple[Any, ...]]]) -> dict[str, Plain[AssetEntry]]:
    return {
        key: read_plain(AssetEntry, document) if document else plain(AssetEntry)(uri=key, type="Dataset")
        for key, document in rows
    }


def _sources_of(connection: Connection, keys: Collection[str]) -> dict[str, str]:
    """They are worked out on reading, so that declaring a Source rewrites no assets."""
    groups = [(one, one.prefixes()[1:], group) for one, group in siblings(keys)]
    candidates = {*keys, *(prefix for _, above, _ in groups for prefix in above)}
    declared = {key for (key,) in _SOURCES_AMONG.rows(connection, candidates)}
    found = {}
    for one, above, group in groups:
        shared = next((prefix for prefix in above if prefix in declared), None) or one.implied_source()
        for key in group:
            found[key] = shared if shared in above and key not in declared else key
    return found


def schemas_under(connection: Connection, written: str) -> dict[str, Schema | None]:
    """Datasets, with only the names of their columns."""
    prefix = normalise_uri(written)
    known = {}
    for stored in dict.fromkeys([AliasResolver(connection).resolve(prefix), prefix]):
        query = select(assets.c.key, assets.c.document).where(named(assets.c.key, stored, is_prefix=True))
        for key, document in connection.execute(query.where(assets.c.type == "Dataset")):
            schema = read_plain(AssetEntry, document).schema_
            known[prefix + key.removeprefix(stored)] = schema and Schema(
                complete=schema.complete, columns=[Column(name=column.name) for column in schema.columns]
            )
    return known


def asset_owners(connection: Connection, assets: Collection[Plain[AssetView]]) -> dict[str, list[str]]:
    """By URI: its own, else its Source's, else its home workspace's."""
    unowned = [asset for asset in assets if not asset.owners]
    of_source = _owners(connection, _SOURCES, SourceEntry, {asset.source for asset in unowned})
    of_home = workspace_owners(connection, {asset.workspace for asset in unowned if asset.workspace})
    return {
        asset.uri: asset.owners or of_source.get(asset.source) or of_home.get(asset.workspace or "", [])
        for asset in assets
    }


def workspace_owners(connection: Connection, names: Collection[str]) -> Mapping[str, list[str]]:
    return _owners(connection, _WORKSPACES, WorkspaceEntry, names)


def _owners(
    connection: Connection, lookup: Lookup, entry: type[SourceEntry | WorkspaceEntry], keys: Collection[str]
) -> dict[str, list[str]]:
    return {key: read_plain(entry, document).owners for key, document in lookup.rows(connection, keys)}
