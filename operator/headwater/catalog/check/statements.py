"""What a new declaration would make untrue: DataAssets' schemas, and programs' expectations."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from sqlalchemy import Connection

from headwater.catalog.check.baseline import Baseline
from headwater.catalog.query.assets import asset_owners, get_assets, workspace_owners
from headwater.model.compatibility.stated_schemas import contradiction_text, contradictions
from headwater.model.declaration import Asset
from headwater.model.declarer import Declarer
from headwater.model.entries import Drift
from headwater.model.merge.drift import schema_drift
from headwater.model.merge.schemas import match_column_case
from headwater.model.responses.assets import AssetView
from headwater.model.responses.check import SchemaChange
from headwater.model.schema import Schema, is_expectation
from headwater.model.statement import Statement
from headwater.model.uri import normalise_uri, parse_uri

_Clauses = dict[str | None, list[str]]
"""What would be false, by column."""

_ASSETS_AT_ONCE = 100
_MENDED = "; the files of this check correct that"
_NO_DECLARER = Declarer(kind="", name="", workspace="", origin="derived")


def broken_statements(
    connection: Connection, baseline: Baseline, after: Mapping[str, Asset], corrected: Mapping[str, Asset]
) -> tuple[list[SchemaChange], list[str]]:
    """The DataAssets whose schema the new declaration would make false, and notes on what was false already.

    `corrected` has what DataAssets will state once the same change is merged, by their workspace and name.
    """
    documented = [(uri, statement) for uri, statement in baseline.documented if statement.body.schema_]
    homes: dict[str, str | None] = {}
    of_asset: dict[str, list[str]] = {}
    active: set[tuple[str, str]] = set()
    for assets in _in_batches(connection, {uri for uri, _ in documented}):
        homes |= {asset.uri: asset.workspace for asset in assets}
        of_asset |= asset_owners(connection, assets)
        active |= {(asset.uri, one.name) for asset in assets for one in asset.declarers if one.standing == "active"}
    of_workspace = workspace_owners(connection, {statement.declarer.workspace for _, statement in documented})

    changes, notes = [], []
    for uri, statement in documented:
        declarer = statement.declarer
        if (uri, declarer.key) not in active:
            continue
        stated = _correction(corrected, declarer, uri) or statement.body
        broken, already = _false_clauses(uri, statement, stated, baseline, after)
        # Anybody can put another team's manifest among the files. So that team is told, and may have to agree.
        is_mended = not broken and not _is_at_home(declarer, baseline)
        if is_mended:
            broken, _ = _false_clauses(uri, statement, statement.body, baseline, after)
        inherited = of_asset[uri] if declarer.workspace == homes[uri] else []
        changes += [
            SchemaChange(
                kind="statement-broken",
                asset=uri,
                column=column,
                message=f"{declarer.identity} states {', and '.join(clauses)}" + _MENDED * is_mended,
                breaking=True,
                allowed=is_mended,
                declarer=declarer.identity,
                owners=statement.body.owners or inherited or of_workspace.get(declarer.workspace, []),
            )
            for column, clauses in broken.items()
        ]
        if already:
            notes.append(f"Already untrue before this change: {declarer.identity} states {', and '.join(already)}.")
    return changes, notes


def _in_batches(connection: Connection, uris: Collection[str]) -> Iterator[list[AssetView]]:
    """A whole database's entries would not fit the memory beside its new declaration."""
    ordered = sorted(uris)
    for start in range(0, len(ordered), _ASSETS_AT_ONCE):
        yield get_assets(connection, ordered[start : start + _ASSETS_AT_ONCE])


def _correction(corrected: Mapping[str, Asset], declarer: Declarer, uri: str) -> Asset | None:
    """A file often leaves its namespace to Kustomize or Flux. Then its workspace, name and table tell which it is."""
    if exact := corrected.get(f"{declarer.workspace}/{declarer.name}"):
        return exact
    asset = corrected.get(f"default/{declarer.workspace.rpartition('/')[2]}/{declarer.name}")
    return asset if asset and uri in map(normalise_uri, [asset.uri, *asset.previous_uris]) else None


def _is_at_home(declarer: Declarer, baseline: Baseline) -> bool:
    """Whether it is of the team whose declaration is checked. What is registered in `default` names no team."""
    teams = {identity.split("/")[1] for identity in baseline.declarers}
    return not teams or not teams.isdisjoint(["default", *declarer.workspace.split("/")])


def _false_clauses(
    uri: str, statement: Statement[Asset], stated: Asset, baseline: Baseline, after: Mapping[str, Asset]
) -> tuple[_Clauses, list[str]]:
    """The parts of a statement that would become false, and those that were false already."""
    new_uri = normalise_uri(stated.uri) if stated is not statement.body else uri
    if not (schema := stated.schema_):
        return {}, []
    if (table := after.get(new_uri)) is None:
        gone = ["a schema for a table that would not exist"]
        if new_uri in baseline.of_others:
            return {}, []
        return ({None: gone}, []) if uri in baseline.assets or not baseline.assets else ({}, gone)
    if not (table.schema_ and table.schema_.complete):
        return {}, []
    before = baseline.assets.get(uri) or baseline.elsewhere.get(uri)
    earlier = statement.body.schema_, before.schema_ if before else None
    found = contradictions(statement.declarer, earlier, (schema, table.schema_), parse_uri(uri))
    broken: _Clauses = defaultdict(list)
    for drift in found.new:
        broken[drift.column].append(contradiction_text(drift))
    return broken, [contradiction_text(drift) for drift in found.old]


class Unmet(NamedTuple):
    changes: list[SchemaChange]
    notes: list[str]
    """What disagreed already."""
    compared: list[str]


def unmet_expectations(connection: Connection, before: Mapping[str, Asset], after: Mapping[str, Asset]) -> Unmet:
    """Where the expectations in the new declaration disagree with the stored schemas."""
    unmet = Unmet([], [], [])
    expected = [uri for uri, asset in after.items() if is_expectation(asset.schema_)]
    for stored in (asset for assets in _in_batches(connection, expected) for asset in assets):
        if not (stored.schema_ and stored.schema_.complete):
            continue
        unmet.compared.append(stored.uri)
        known = _drift_from(before.get(stored.uri), stored.schema_)
        new: _Clauses = defaultdict(list)
        for drift in _drift_from(after[stored.uri], stored.schema_):
            if drift in known:
                unmet.notes.append(f"Already untrue of {stored.uri} before this change: {drift}.")
            else:
                new[drift.column].append(str(drift))
        unmet.changes.extend(
            SchemaChange(
                kind="expectation-unmet", asset=stored.uri, column=column, message=". ".join(messages), breaking=True
            )
            for column, messages in new.items()
        )
    return unmet


def _drift_from(asset: Asset | None, stored: Schema) -> list[Drift]:
    if not (asset and asset.schema_):
        return []
    uri = parse_uri(asset.uri)
    found = schema_drift(_NO_DECLARER, match_column_case(asset.schema_, stored, uri), stored, uri)
    return [drift.model_copy(update={"declarer": "The schema"}) for drift in found]
