"""Merges all statements about a subject into its entry."""

from collections.abc import Sequence
from typing import Any

from headwater.model.base import first_set, ordered_union, unique
from headwater.model.declaration import Asset, Edge, Link, RoleSet, Source
from headwater.model.entries import AssetEntry, EdgeEntry, Entry, RolesEntry, SourceEntry, StatedRoles, WorkspaceEntry
from headwater.model.grants import GrantSource, Security, StatedGrant, sorted_privileges
from headwater.model.merge.drift import replica_drift
from headwater.model.merge.edges import unite_columns
from headwater.model.merge.precedence import Ownership, Precedence, resolve_precedence
from headwater.model.merge.schema_from import SchemaResolver, resolve_schema_from, with_copied_columns
from headwater.model.merge.schemas import merge_schemas
from headwater.model.statement import B, Statement, Subject
from headwater.model.uri import normalise_endpoint, normalise_uri, parse_uri


def merge(
    subject: Subject, statements: Sequence[Statement[Any]], before: Ownership, schema_of: SchemaResolver
) -> Entry | None:
    """The subject's entry, or None when no statement about it is left."""
    if not statements:
        return None
    precedence = resolve_precedence(statements, None if subject.kind in ("edge", "roles") else before)
    match subject.kind:
        case "workspace":
            return WorkspaceEntry(**dict(precedence.ranked[0].body), **_provenance(precedence))
        case "source":
            return _merge_source(subject.key, precedence)
        case "asset":
            return _merge_asset(subject.key, precedence, schema_of)
        case "edge":
            return _merge_edge(precedence, schema_of)
        case "roles":
            return _merge_roles(subject.key, precedence)


def _merge_source(uri: str, precedence: Precedence[Source]) -> SourceEntry:
    source = precedence.ranked[0].body
    aliases = _normalised(source.aliases) if precedence.claim else []
    return SourceEntry(**dict(source) | {"uri": uri, "aliases": aliases}, **_provenance(precedence))


def _merge_asset(uri: str, precedence: Precedence[Asset], schema_of: SchemaResolver) -> AssetEntry:
    assets = [statement.body for statement in precedence.ranked]
    copied = resolve_schema_from(precedence.ranked, schema_of)
    schema, drift = merge_schemas(copied.ranked, precedence.home, parse_uri(uri))
    links: dict[str, Link] = {}
    for link in (link for asset in assets for link in asset.links):
        links.setdefault(link.name, link)
    properties = {name: value for asset in reversed(assets) for name, value in asset.properties.items()}
    provenance = _provenance(precedence)
    provenance["drift"] += copied.drift + drift
    return AssetEntry(
        uri=uri,
        type=first_set(asset.type for asset in assets) or "Dataset",
        sub_type=first_set(asset.sub_type for asset in assets),
        display_name=first_set(asset.display_name for asset in assets),
        description=first_set(asset.description for asset in assets),
        owners=first_set(asset.owners for asset in assets) or [],
        tags=ordered_union(asset.tags for asset in assets),
        terms=first_set(asset.terms for asset in assets) or [],
        links=list(links.values()),
        properties=dict(sorted(properties.items())),
        schema_=schema,
        schema_from=copied.source,
        definition=first_set(asset.definition for asset in assets),
        deprecated=first_set(asset.deprecated for asset in precedence.at_home),
        symlinks=sorted({normalise_uri(name) for asset in assets for name in asset.symlinks} - {uri}),
        previous_uris=_normalised(precedence.claim.previous_uris) if precedence.claim else [],
        **_merge_grants(precedence),
        **provenance,
    )


def _merge_grants(precedence: Precedence[Asset]) -> dict[str, Any]:
    """The fields of an asset's entry about access. Anybody can add to them, and nobody can take away."""
    stating = [statement for statement in precedence.ranked if statement.body.grants is not None]
    grants = [
        StatedGrant(**dict(grant), **dict(GrantSource.of(statement.declarer)))
        for statement in stating
        for grant in statement.body.grants or ()
    ]
    # Only the home and a scan can know the whole list.
    authorities = [
        statement
        for statement in precedence.ranked
        if statement.declarer.origin == "observed"
        or (statement.declarer.workspace == precedence.home and not statement.declarer.annotates)
    ]
    origins = {statement.declarer.origin for statement in authorities if statement.body.grants is not None}
    security = _most_open([statement.body.security for statement in authorities if statement.body.security])
    return {"grants": grants if stating else None, "grants_from": sorted(origins), "security": security}


def _most_open(stated: list[Security]) -> Security | None:
    if not stated:
        return None
    return Security(
        invoker=all(security.invoker for security in stated),
        runs_as=first_set(security.runs_as for security in stated),
        updatable=sorted_privileges(privilege for security in stated for privilege in security.updatable),
        row_level=any(security.row_level for security in stated),
    )


def _merge_edge(precedence: Precedence[Edge], schema_of: SchemaResolver) -> EdgeEntry | None:
    edges = [with_copied_columns(statement.body, schema_of) for statement in precedence.ranked]
    from_, to = normalise_endpoint(edges[0].from_), normalise_endpoint(edges[0].to)
    if from_ == to:
        return None  # As between a database and its replica, once they are known to be one.
    return EdgeEntry(from_=from_, to=to, type=edges[0].type, declarers=precedence.contributions, **unite_columns(edges))


def _merge_roles(uri: str, precedence: Precedence[RoleSet]) -> RolesEntry:
    stated = [
        StatedRoles(**dict(statement.body) | {"uri": uri}, **dict(GrantSource.of(statement.declarer)))
        for statement in precedence.ranked
    ]
    return RolesEntry(stated=stated, **_provenance(precedence))


def _normalised(uris: list[str]) -> list[str]:
    return unique(map(normalise_uri, uris))


def _provenance(precedence: Precedence[B]) -> dict[str, Any]:
    return {
        "workspace": precedence.home,
        "claimant": precedence.claimant,
        "declarers": precedence.contributions,
        "drift": [drift for replica, leader in precedence.shadowed for drift in replica_drift(replica, leader)],
    }
