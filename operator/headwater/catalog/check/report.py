"""The check: what a new declaration would break in the catalog, and for whom. It only reads."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple, get_args

from sqlalchemy import Connection

from headwater.catalog.aliases import AliasResolver
from headwater.catalog.check.baseline import Baseline, find_baseline
from headwater.catalog.declarers import declarers_named
from headwater.catalog.lineage.graph import ColumnGraph
from headwater.catalog.lineage.impact import MAX_HITS, impact
from headwater.catalog.lineage.notes import graph_warnings, narrowing_warnings
from headwater.catalog.lineage.walk import Node
from headwater.catalog.query.assets import asset_owners, get_assets, workspace_owners
from headwater.model.base import abridged
from headwater.model.column_names import enclosing
from headwater.model.compatibility.allowlist import allows, change_id
from headwater.model.compatibility.stated_schemas import contradiction_text, contradictions
from headwater.model.compatibility.versions import compare_all
from headwater.model.databases import FailOn
from headwater.model.declaration import FULLY_TRACED, Asset, Declaration, is_only_read
from headwater.model.declarer import Declarer
from headwater.model.entries import Drift
from headwater.model.merge.drift import schema_drift
from headwater.model.merge.schemas import match_column_case
from headwater.model.redaction.records import redact_record
from headwater.model.responses.check import ChangeKind, CheckReport, Hit, SchemaChange, summarise
from headwater.model.scans import Unseen, keep_unseen
from headwater.model.schema import Schema, is_expectation
from headwater.model.selection import Selection
from headwater.model.statement import Statement
from headwater.model.uri import normalise_uri, parse_uri

_Clauses = dict[str | None, list[str]]
"""What would be false, by column."""

_NO_DECLARER = Declarer(kind="", name="", workspace="", origin="derived")

# These change which values there are, and a view passes that on though its own schema stays the same.
_SHOW_THROUGH_VIEWS: frozenset[ChangeKind] = frozenset({"not-null-lifted", "primary-key-changed"})
# Even where the format allows these, they break what lineage shows to depend on that name.
_REMOVE_A_NAME: frozenset[ChangeKind] = frozenset({"asset-moved", "column-dropped", "column-renamed"})


def check_declaration(
    connection: Connection,
    declaration: Declaration,
    *,
    selection: Selection | None,
    replaces: str,
    also_replaces: Collection[str] = (),
    fail_on: FailOn,
    allow: Collection[str],
    unseen: Collection[Unseen] = (),
) -> CheckReport:
    """`replaces` is the identity of the registration or DatabaseProxy whose declaration this would become."""
    declaration = redact_record(declaration)  # As it would be stored, so that a mask is no change.
    resolver = AliasResolver(connection)
    if not resolver.index.is_empty:
        declarer = next(iter(declarers_named(connection, [replaces]).values()), None)
        declaration = resolver.resolve_declaration(declaration, declarer)
        if selection:
            production = resolver.resolve_prefix(selection.production, declarer)
            selection = selection.model_copy(update={"production": production})
    declared = {normalise_uri(asset.uri): asset for asset in declaration.assets}
    after = {uri: asset for uri, asset in declared.items() if not selection or selection.covers(parse_uri(uri))}
    only_read = _only_read(after)
    after = {uri: asset for uri, asset in after.items() if uri not in only_read}
    # A partial schema, such as a data frame's, is not a new version of what others have read of the table.
    read = {uri for uri, asset in after.items() if selection or (asset.schema_ and asset.schema_.complete)}
    baseline = find_baseline(connection, read, selection, {replaces, *also_replaces})
    before = {uri: asset for uri, asset in baseline.elsewhere.items() if uri in read} | baseline.assets
    only_read |= _only_read(before)
    before = {uri: asset for uri, asset in before.items() if uri not in only_read}
    if unseen:
        unseen = [gap.model_copy(update={"uri": resolver.resolve(gap.uri)}) for gap in unseen]
        kept = keep_unseen(Declaration(assets=[*before.values()]), Declaration(assets=[*after.values()]), unseen)
        after = {normalise_uri(asset.uri): asset for asset in kept.assets}

    found, notes = _broken_statements(connection, baseline, after)
    unmet = _unmet_expectations(connection, before, after)
    found += [*compare_all(before, after), *unmet.changes]
    notes += unmet.notes
    found = [change.model_copy(update={"id": change_id(change, within_database=bool(selection))}) for change in found]
    graph = ColumnGraph(connection)
    found, unused = _apply_allowlist(_with_hits(connection, graph, found, before, after), allow)
    changes = sorted(found, key=_sort_key)

    notes = [*baseline.notes, *notes, *(f"The allowance {entry} matches no breaking change." for entry in unused)]
    notes += graph_warnings(connection, graph)
    notes += narrowing_warnings(graph, {hit.uri for change in changes for hit in change.hits})
    if cut := {change.place for change in changes if change.truncated}:
        notes.append(f"Only the nearest {MAX_HITS} hits, and their owners, are listed for {abridged(sorted(cut))}.")
    summary = summarise(changes, fail_on)
    if not (baseline.assets or unmet.compared):
        notes.insert(0, _no_baseline_note(baseline, selection))
        summary += "" if baseline.documented else " The catalog has nothing to compare with."
    return CheckReport(
        passed=not any(change.fails(fail_on) for change in changes),
        summary=summary,
        fail_on=fail_on,
        baseline=baseline.declarers,
        changes=changes,
        notes=notes,
    )


def _only_read(assets: Mapping[str, Asset]) -> set[str]:
    return {uri for uri, asset in assets.items() if is_only_read(asset)}


def _no_baseline_note(baseline: Baseline, selection: Selection | None) -> str:
    what = str(selection) if selection else "these assets"
    if baseline.documented:
        return f"Nothing is registered for {what}, so only what DataAssets state was compared."
    advice = " If it should, look for a typo in the host, the port or the database's name." if selection else ""
    return f"The catalog knows nothing of {what}, so no change can be found to break anything.{advice}"


def _apply_allowlist(changes: list[SchemaChange], allow: Collection[str]) -> tuple[list[SchemaChange], list[str]]:
    """Mark the allowed changes. Also returns the entries of the allowlist that match nothing."""
    marked, used = [], set()
    for change in changes:
        matching = {entry for entry in allow if change.breaking and allows(entry, change)}
        marked.append(change.model_copy(update={"allowed": bool(matching)}))
        used |= matching
    return marked, sorted(set(allow) - used)


def _sort_key(change: SchemaChange) -> tuple[bool, bool, str, str, int]:
    kind = get_args(ChangeKind).index(change.kind)
    return not change.breaking, change.allowed, change.asset, change.column or "", kind


def _with_hits(
    connection: Connection,
    graph: ColumnGraph,
    changes: list[SchemaChange],
    before: Mapping[str, Asset],
    after: Mapping[str, Asset],
) -> list[SchemaChange]:
    """Add the downstream hits, and their owners, to each change that may break something."""
    breaking = [change for change in changes if _may_break(change)]
    changed = {_node(change) for change in breaking if change.kind != "statement-broken"}
    working_views = {uri for uri, asset in after.items() if _is_view(asset) and Node(uri) not in changed}
    not_consumers = working_views | (before.keys() - after.keys())

    def is_unaffected(node: Node) -> bool:
        columns = [node.column, *enclosing(node.column)] if node.column else []
        return node.uri in working_views and not any(Node(node.uri, column) in changed for column in columns)

    new_values = {_node(change) for change in breaking if change.kind in _SHOW_THROUGH_VIEWS}
    new_shapes = {_node(change) for change in breaking if change.kind not in _SHOW_THROUGH_VIEWS}
    of_values, of_shapes = impact(graph, new_values), impact(graph, new_shapes, unaffected=is_unaffected)

    def with_hits(change: SchemaChange) -> SchemaChange:
        hits, truncated = (of_values if change.kind in _SHOW_THROUGH_VIEWS else of_shapes)[_node(change)]
        consumers = [hit for hit in hits if hit.uri not in not_consumers]
        if not (change.breaking or _breaks_consumer(connection, change, consumers)):
            return change
        consumed = bool(consumers or truncated or change.declarer)
        owners = sorted({*change.owners, *(owner for hit in hits for owner in hit.owners)})
        return change.model_copy(
            update={"breaking": True, "hits": hits, "truncated": truncated, "consumed": consumed, "owners": owners}
        )

    return [with_hits(change) if _may_break(change) else change for change in changes]


def _may_break(change: SchemaChange) -> bool:
    """An unmet expectation changes no table, so it hits nobody downstream."""
    return (change.breaking and change.kind != "expectation-unmet") or change.kind in _REMOVE_A_NAME


def _breaks_consumer(connection: Connection, change: SchemaChange, consumers: list[Hit]) -> bool:
    """An asset that takes its schema from this one follows a column's change, though not a move."""
    certain = {hit.uri for hit in consumers if hit.certain}
    if not (certain and change.column):
        return bool(certain)
    return any(asset.schema_from != change.asset for asset in get_assets(connection, certain))


def _is_view(asset: Asset) -> bool:
    """A dbt model counts as a view if its query still finds all that it names."""
    if FULLY_TRACED in asset.properties:
        return asset.properties[FULLY_TRACED] is True
    return bool(asset.definition) or (asset.sub_type or "").endswith("View")


def _node(change: SchemaChange) -> Node:
    return Node(change.asset, change.column)


def _broken_statements(
    connection: Connection, baseline: Baseline, after: Mapping[str, Asset]
) -> tuple[list[SchemaChange], list[str]]:
    """The DataAssets whose schema the new declaration would make false, and notes on what was false already."""
    documented = [(uri, statement) for uri, statement in baseline.documented if statement.body.schema_]
    assets = {asset.uri: asset for asset in get_assets(connection, {uri for uri, _ in documented})}
    of_asset = asset_owners(connection, assets.values())
    of_workspace = workspace_owners(connection, {statement.declarer.workspace for _, statement in documented})
    active = {
        (uri, declarer.name) for uri in assets for declarer in assets[uri].declarers if declarer.standing == "active"
    }

    changes, notes = [], []
    for uri, statement in documented:
        declarer = statement.declarer
        if (uri, declarer.key) not in active:
            continue
        broken, already = _false_clauses(uri, statement, baseline, after.get(uri))
        inherited = of_asset[uri] if declarer.workspace == assets[uri].workspace else []
        changes += [
            SchemaChange(
                kind="statement-broken",
                asset=uri,
                column=column,
                message=f"{declarer.identity} states {', and '.join(clauses)}",
                breaking=True,
                declarer=declarer.identity,
                owners=statement.body.owners or inherited or of_workspace.get(declarer.workspace, []),
            )
            for column, clauses in broken.items()
        ]
        if already:
            notes.append(f"Already untrue before this change: {declarer.identity} states {', and '.join(already)}.")
    return changes, notes


def _false_clauses(
    uri: str, statement: Statement[Asset], baseline: Baseline, after: Asset | None
) -> tuple[_Clauses, list[str]]:
    """The parts of a statement that would become false, and those that were false already."""
    if after is None:
        gone = ["a schema for a table that would not exist"]
        if uri in baseline.elsewhere:
            return {}, []
        return ({None: gone}, []) if uri in baseline.assets or not baseline.assets else ({}, gone)
    schema, before = statement.body.schema_, baseline.assets.get(uri) or baseline.elsewhere.get(uri)
    if not schema or not after.schema_ or not after.schema_.complete:
        return {}, []
    earlier = before.schema_ if before else None
    found = contradictions(statement.declarer, schema, earlier, after.schema_, parse_uri(uri))
    broken: _Clauses = defaultdict(list)
    for drift in found.new:
        broken[drift.column].append(contradiction_text(drift))
    return broken, [contradiction_text(drift) for drift in found.old]


class _Unmet(NamedTuple):
    changes: list[SchemaChange]
    notes: list[str]
    """What disagreed already."""
    compared: list[str]


def _unmet_expectations(connection: Connection, before: Mapping[str, Asset], after: Mapping[str, Asset]) -> _Unmet:
    """Where the expectations in the new declaration disagree with the stored schemas."""
    unmet = _Unmet([], [], [])
    for stored in get_assets(connection, {uri for uri, asset in after.items() if is_expectation(asset.schema_)}):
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
