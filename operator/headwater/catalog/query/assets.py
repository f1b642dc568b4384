"""Queries of assets: by URI, in pages, under a prefix, and who owns them.

The `plain_` functions return records that skip validation, for answers that read hundreds of documents.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, exists, func, select

from headwater.catalog.aliases import written_and_resolved
from headwater.catalog.alike_jobs import with_all_jobs
from headwater.catalog.db.sql import AnyRow, Lookup, range_end, siblings, uri_of
from headwater.catalog.db.tables import assets, declarers, edges, sources, statements, workspaces
from headwater.catalog.search.suggestions import did_you_mean
from headwater.model.base import first_set, ordered_union
from headwater.model.declarer import SCAN
from headwater.model.entries import CODE_OWNERS, AssetEntry, SourceEntry, WorkspaceEntry
from headwater.model.errors import NotFoundError
from headwater.model.responses.assets import AssetPage, AssetView, WorkspaceCounts
from headwater.model.structs import Plain, as_record, encoded, plain, plain_copy, read_plain
from headwater.model.uri import Uri

_DOCUMENTS_OF = Lookup(select(assets.c.key, assets.c.document), assets.c.key)
_SOURCES_AMONG = Lookup(select(sources.c.key), sources.c.key)
_SOURCES, _WORKSPACES = (Lookup(select(table.c.key, table.c.document), table.c.key) for table in (sources, workspaces))


class _Stored(AssetView):
    """What entries are read as. They have room for the fields of a view, which is then far cheaper to make."""

    source: str = ""
    placeholder: bool = False


def get_asset(connection: Connection, uri: Uri) -> AssetView:
    return as_record(AssetView, plain_asset(connection, uri))


def get_assets(connection: Connection, uris: Collection[str]) -> list[AssetView]:
    return [as_record(AssetView, view) for view in plain_assets(connection, uris)]


def plain_asset(connection: Connection, uri: Uri) -> Plain[AssetView]:
    return views_of(connection, {str(uri): plain_entry(connection, uri)})[0]


def plain_entry(connection: Connection, uri: Uri) -> Plain[AssetEntry]:
    if found := plain_entries(connection, [str(uri)]):
        return found[str(uri)]
    raise not_found(connection, uri)


def not_found(connection: Connection, uri: Uri) -> NotFoundError:
    suggestion = did_you_mean(connection, [str(uri)]).get(str(uri))
    advice = f" Did you mean {suggestion}?" if suggestion else ""
    return NotFoundError(f"No asset {uri} is in the catalog.{advice}")


def plain_assets(connection: Connection, uris: Collection[str]) -> list[Plain[AssetView]]:
    return views_of(connection, plain_entries(connection, uris))


def plain_entries(connection: Connection, uris: Collection[str]) -> dict[str, Plain[AssetEntry]]:
    """The stored entries, by URI. This is cheaper than `plain_assets`, which also finds their sources."""
    return dict(_entries(connection, _DOCUMENTS_OF.rows(connection, uris)))


def assets_to_send(connection: Connection, uris: Collection[str]) -> list[Plain[AssetView]]:
    """For an answer that only passes their schemas on. Each is JSON again before the next is read."""
    entries = _entries(connection, _DOCUMENTS_OF.rows(connection, uris))
    return views_of(connection, {key: plain_copy(_Stored, one, schema_=encoded(one.schema_)) for key, one in entries})


def _entries(connection: Connection, rows: Iterable[AnyRow]) -> Iterator[tuple[str, Plain[AssetEntry]]]:
    for key, document in with_all_jobs(connection, rows):
        yield key, read_plain(_Stored, document) if document else plain(_Stored)(uri=key, type="Dataset")


def views_of(connection: Connection, entries: Mapping[str, Plain[AssetEntry]]) -> list[Plain[AssetView]]:
    """The entries with their sources, in the order of their URIs."""
    source_of = _sources_of(connection, entries)
    return [
        plain_copy(_Stored, entries[key], source=source_of[key], placeholder=entries[key].is_placeholder)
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
    query = placeholder_keys() if placeholders else select(assets.c.key).order_by(assets.c.key)
    if workspace:
        query = query.where(assets.c.workspace == workspace)
    if asset_type:
        query = query.where(assets.c.type == asset_type)
    keys, cursor = page_of_keys(connection, query, under=under, after=after, limit=limit)
    return AssetPage(assets=get_assets(connection, keys), next=cursor)


def placeholder_keys() -> Select[str]:
    """In the order of their index. PostgreSQL does not see that this is also the order of their keys."""
    return select(assets.c.key).where(assets.c.type.is_(None)).order_by(assets.c.type, assets.c.key)


def page_of_keys(
    connection: Connection, query: Select[str], *, under: Uri | None, after: str | None, limit: int
) -> tuple[list[str], str | None]:
    """A page of what an ordered query of assets' keys finds, and the cursor of the next."""
    query = query.where(assets.c.key > (after or "")).limit(limit + 1)
    queries = [query]
    if under:  # One for each range. Given their union, PostgreSQL would read all the keys before them.
        ranges = (one for name in written_and_resolved(connection, under) for one in ranges_under(name))
        queries = [query.where(assets.c.key >= low, assets.c.key < high) for low, high in ranges]
    keys = sorted({key for one in queries for key in connection.scalars(one)})
    return keys[:limit], keys[limit - 1] if len(keys) > limit else None


def ranges_under(key: str) -> list[tuple[str, str]]:
    """The key ranges of a prefix. The first holds only the URI itself, since no URI has a control character."""
    return [(key, key + "\x01"), *((stem, range_end(stem)) for stem in uri_of(key).stems_below())]


def asset_owners(
    connection: Connection, assets: Collection[Plain[AssetView]], *, assume: bool = True
) -> dict[str, list[str]]:
    """Whom to ask about each asset, by URI. Another workspace can add to those that the home names, but replace none.

    An asset without owners has those of its home's Source, else of its home, else of the nearest Source that has any.
    Failing all that, it has those of whoever registered it. Those whom CODEOWNERS names come after these.
    `assume` adds, as a last resort, the owners of any namespace's Workspace that is named like a bare workspace.
    """
    heirs = {asset.uri: _heir(asset) for asset in assets if asset.foreign_owners or not asset.owners}
    kinds = set(heirs.values())
    chains = {source: uri_of(source).prefixes() for source in {heir.source for heir in kinds}}
    rows = _SOURCES.rows(connection, {prefix for chain in chains.values() for prefix in chain})
    declared = {key: read_plain(SourceEntry, document) for key, document in rows}
    involved = {name for heir in kinds for name in (heir.home, *heir.guests, *heir.scanning) if name}
    of_workspace, of_namesakes = _workspace_owners(connection, involved)

    def owners_of(heir: _Heir) -> list[str]:
        above = [declared[prefix] for prefix in chains[heir.source] if prefix in declared]
        own = next((source.owners for source in above if source.workspace == heir.home), [])
        inherited = first_set([own, of_workspace.get(heir.home or ""), *(source.owners for source in above)]) or []
        of_guests = (of_workspace.get(guest, []) for guest in heir.guests if not heir.owners)
        known = ordered_union([inherited, heir.owners, *of_guests])
        known = known or ordered_union(of_workspace.get(workspace, []) for workspace in heir.scanning)
        names = [heir.home or "", *heir.guests, *heir.scanning] if assume and not known else []
        return ordered_union([known, *(of_namesakes.get(name, []) for name in names), heir.code_owners])

    found = {heir: owners_of(heir) for heir in kinds}
    return {asset.uri: found[heirs[asset.uri]] if asset.uri in heirs else asset.owners for asset in assets}


class _Heir(NamedTuple):
    """All that decides whose owners an asset inherits. Most assets of an answer are alike in that."""

    source: str
    home: str | None
    owners: tuple[str, ...]
    guests: tuple[str, ...]
    scanning: tuple[str, ...]
    """The workspaces that have registered an asset with no home, such as a connector."""
    code_owners: tuple[str, ...]


def _heir(asset: Plain[AssetView]) -> _Heir:
    home, named = asset.workspace, asset.properties.get(CODE_OWNERS)
    scanning = () if home else tuple(one.workspace for one in asset.declarers if one.name.startswith(f"{SCAN}/"))
    code_owners = tuple(map(str, named)) if isinstance(named, list) else ()
    return _Heir(asset.source, home, tuple(asset.owners), _declaring_guests(asset), scanning, code_owners)


def _declaring_guests(asset: Plain[AssetView]) -> tuple[str, ...]:
    """The workspaces that would be the home, but for a Source. They still want to hear of their asset."""
    guests = [one.workspace for one in asset.declarers if one.guest_of and one.origin != "observed"]
    return tuple(guests) if guests and all(one.workspace != asset.workspace for one in asset.declarers) else ()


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
