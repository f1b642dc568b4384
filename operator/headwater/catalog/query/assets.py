"""Queries of assets: by URI, in pages, under a prefix, and who owns them.

The `plain_` functions return records that skip validation, for answers that read hundreds of documents.
"""

import functools
from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import ColumnElement, Connection, Select, exists, func, or_, select

from headwater.catalog.aliases import AliasResolver, matches_name, written_and_resolved
from headwater.catalog.db.sql import AnyRow, Lookup, siblings, uri_of
from headwater.catalog.db.tables import assets, declarers, edges, sources, statements, workspaces
from headwater.catalog.search.suggestions import did_you_mean
from headwater.model.base import first_set, ordered_union, unique
from headwater.model.declarer import SCAN
from headwater.model.entries import CODE_OWNERS, AssetEntry, SourceEntry, WorkspaceEntry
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
    return [as_record(AssetView, view) for view in plain_assets(connection, uris)]


def plain_asset(connection: Connection, uri: Uri) -> Plain[AssetView]:
    found = plain_assets(connection, [str(uri)])
    if not found:
        suggestion = did_you_mean(connection, [str(uri)]).get(str(uri))
        advice = f" Did you mean {suggestion}?" if suggestion else ""
        raise NotFoundError(f"No asset {uri} is in the catalog.{advice}")
    return found[0]


def plain_assets(connection: Connection, uris: Collection[str]) -> list[Plain[AssetView]]:
    return views_of(connection, plain_entries(connection, uris))


def all_plain_assets(connection: Connection) -> list[Plain[AssetView]]:
    return views_of(connection, _entries(connection.execute(_DOCUMENTS)))


def plain_entries(connection: Connection, uris: Collection[str]) -> dict[str, Plain[AssetEntry]]:
    """The stored entries, by URI. This is cheaper than `plain_assets`, which also finds their sources."""
    return _entries(_DOCUMENTS_OF.rows(connection, uris))


def _entries(rows: Iterable[AnyRow]) -> dict[str, Plain[AssetEntry]]:
    return {
        key: read_plain(AssetEntry, document) if document else plain(AssetEntry)(uri=key, type="Dataset")
        for key, document in rows
    }


def views_of(connection: Connection, entries: Mapping[str, Plain[AssetEntry]]) -> list[Plain[AssetView]]:
    """The entries with their sources, in the order of their URIs."""
    source_of = _sources_of(connection, entries)
    return [
        plain_copy(AssetView, entries[key], source=source_of[key], placeholder=entries[key].is_placeholder)
        for key in sorted(entries)
    ]


def _sources_of(connection: Connection, keys: Collection[str]) -> dict[str, str]:
    """The source of each asset. It is worked out on reading, so that declaring a Source rewrites no assets."""
    groups = [(member, member.prefixes()[1:], group) for member, group in siblings(keys)]
    candidates = {*keys, *(prefix for _, above, _ in groups for prefix in above)}
    declared = {key for (key,) in _SOURCES_AMONG.rows(connection, candidates)}
    found = {}
    for member, above, group in groups:
        shared = next((prefix for prefix in above if prefix in declared), None) or member.implied_source()
        for key in group:
            found[key] = shared if shared in above and key not in declared else key
    return found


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
    views = [as_record(AssetView, view) for view in views_of(connection, _entries(rows[:limit]))]
    return AssetPage(assets=views, next=rows[limit - 1].key if len(rows) > limit else None)


def lies_under(connection: Connection, prefix: Uri) -> ColumnElement[bool]:
    return or_(*(matches_name(assets.c.key, name, is_prefix=True) for name in written_and_resolved(connection, prefix)))


def schemas_under(connection: Connection, written: str) -> dict[str, Schema | None]:
    """The datasets under a prefix, with only the names of their columns.

    A scan asks for these: the tables that a connector's patterns can match, or the topics to look for.
    """
    prefix = normalise_uri(written)
    schemas = {}
    for stored in unique([AliasResolver(connection).resolve(prefix), prefix]):
        query = _DOCUMENTS.where(matches_name(assets.c.key, stored, is_prefix=True))
        for key, document in connection.execute(query.where(assets.c.type == "Dataset")):
            schema = read_plain(AssetEntry, document).schema_
            schemas[prefix + key.removeprefix(stored)] = schema and Schema(
                complete=schema.complete, columns=[Column(name=column.name) for column in schema.columns]
            )
    return schemas


def asset_owners(
    connection: Connection, assets: Collection[Plain[AssetView]], *, assume: bool = True
) -> dict[str, list[str]]:
    """Whom to ask about each asset, by URI. Another workspace can add to those that the home names, but replace none.

    An asset without owners has those of its home's Source, else of its home, else of the nearest Source that has any.
    Failing all that, it has those of whoever registered it. Those whom CODEOWNERS names come after these.
    `assume` adds, as a last resort, the owners of any namespace's Workspace that is named like a bare workspace.
    """
    heirs = [asset for asset in assets if asset.foreign_owners or not asset.owners]
    chains = {source: uri_of(source).prefixes() for source in {asset.source for asset in heirs}}
    rows = _SOURCES.rows(connection, {prefix for chain in chains.values() for prefix in chain})
    declared = {key: read_plain(SourceEntry, document) for key, document in rows}
    guests = {asset.uri: _declaring_guests(asset) for asset in heirs}
    scanning = {asset.uri: _scanning_workspaces(asset) for asset in heirs}
    homes = (asset.workspace for asset in heirs if asset.workspace)
    of_workspace, of_namesakes = _workspace_owners(connection, {*homes}.union(*guests.values(), *scanning.values()))

    @functools.cache
    def inherited(source: str, home: str | None) -> list[str]:
        above = [declared[prefix] for prefix in chains[source] if prefix in declared]
        own = next((source.owners for source in above if source.workspace == home), [])
        return first_set([own, of_workspace.get(home or ""), *(source.owners for source in above)]) or []

    owners = {asset.uri: asset.owners for asset in assets}
    for asset in heirs:
        of_guests = (of_workspace.get(guest, []) for guest in guests[asset.uri] if not asset.owners)
        of_code = map(str, named) if isinstance(named := asset.properties.get(CODE_OWNERS), list) else ()
        known = ordered_union([inherited(asset.source, asset.workspace), asset.owners, *of_guests])
        of_scans = (of_workspace.get(workspace, []) for workspace in scanning[asset.uri] if not known)
        known = ordered_union([known, *of_scans])
        names = [asset.workspace or "", *guests[asset.uri], *scanning[asset.uri]] if assume and not known else []
        owners[asset.uri] = ordered_union([known, *(of_namesakes.get(name, []) for name in names), of_code])
    return owners


def _scanning_workspaces(asset: Plain[AssetView]) -> list[str]:
    """Those that have registered an asset with no home, such as a connector."""
    return [] if asset.workspace else [one.workspace for one in asset.declarers if one.name.startswith(f"{SCAN}/")]


def _declaring_guests(asset: Plain[AssetView]) -> list[str]:
    """The workspaces that would be the home, but for a Source. They still want to hear of their asset."""
    if any(declarer.workspace == asset.workspace for declarer in asset.declarers):
        return []
    return [declarer.workspace for declarer in asset.declarers if declarer.guest_of and declarer.origin != "observed"]


def workspace_owners(connection: Connection, names: Collection[str], *, assume: bool = False) -> dict[str, list[str]]:
    """A bare name, as registrations have, takes those of the Workspace of that name in its own namespace or `default`.

    Without one, `assume` takes those of all its namesakes.
    """
    stated, of_namesakes = _workspace_owners(connection, names)
    return {name: stated[name] or of_namesakes.get(name, []) for name in names} if assume else stated


def _workspace_owners(
    connection: Connection, names: Collection[str]
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Those that are stated, and for each bare name those of every Workspace that is called so."""
    namesakes: dict[str, list[str]] = {name: [] for name in names if "/" not in name}
    for key in connection.scalars(select(workspaces.c.key).order_by(workspaces.c.key)) if namesakes else ():
        namesakes.get(key.partition("/")[2], []).append(key)
    rows = _WORKSPACES.rows(connection, {*names}.union(*namesakes.values()))
    owners = {key: read_plain(WorkspaceEntry, document).owners for key, document in rows}
    return (
        {name: first_set(map(owners.get, (name, f"{name}/{name}", f"default/{name}"))) or [] for name in names},
        {name: ordered_union(owners.get(key, []) for key in keys) for name, keys in namesakes.items()},
    )


def count_workspace(connection: Connection, workspace: str) -> WorkspaceCounts:
    """Count the sources and assets whose home a workspace is, and the edges that it states."""
    homes = [select(func.count()).where(table.c.workspace == workspace) for table in (sources, assets)]
    counts = connection.execute(select(*(query.scalar_subquery() for query in (*homes, count_links(workspace))))).one()
    return WorkspaceCounts(sources=counts[0], assets=counts[1], links=counts[2])


def count_links(workspace: str | ColumnElement[str]) -> Select[int]:
    return (
        select(func.count(statements.c.subject.distinct()))
        .join(declarers, declarers.c.key == statements.c.declarer)
        .where(declarers.c.workspace == workspace, statements.c.kind == "edge")
        .where(~exists().where(edges.c.key == statements.c.subject, edges.c.from_uri == edges.c.to_uri))
    )
