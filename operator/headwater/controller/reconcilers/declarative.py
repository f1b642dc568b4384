"""Reconcilers of the kinds whose manifest says everything: DataAsset, LineageLink and Workspace.

Each takes the same three steps:

1. The spec turns itself into a declaration, as in `resources/data_asset.py`.
2. That replaces the object's previous declaration in the catalog, in `catalog/write/replace.py`.
3. What the catalog then holds becomes the outcome, which the worker puts into the object's status.
"""

from dataclasses import replace

from headwater.catalog.aliases import unmerged_assets
from headwater.catalog.query.assets import count_workspace
from headwater.catalog.write.replace import Write, WriteResult
from headwater.controller.context import Context
from headwater.controller.runtime.cache import CachedObject
from headwater.controller.runtime.conditions import SCHEMA_IN_SYNC, SYNCED, Condition, Outcome, Reason, State
from headwater.controller.seniority import held_since, to_remember
from headwater.model.declarer import Declarer
from headwater.model.merge.aliases import aliases_of
from headwater.model.merge.summary import Summary
from headwater.resources.base import Spec
from headwater.resources.data_asset import DataAssetSpec

_MAX_ALIASES_IN_MESSAGE = 3


async def reconcile_data_asset(context: Context, obj: CachedObject, declarer: Declarer, spec: DataAssetSpec) -> Outcome:
    written = await write_declaration(context, obj, declarer, spec)
    # The entry is the merge of what all declarers say of the asset, not only this manifest.
    asset = next(entry for subject, entry in written.entries.items() if subject.kind == "asset")
    outcome = await claim_outcome(context, written, asset)
    in_sync = _schema_in_sync(written, asset, spec) if outcome.state is State.READY else None
    return replace(outcome, conditions={SCHEMA_IN_SYNC: in_sync})


async def reconcile_lineage_link(context: Context, obj: CachedObject, declarer: Declarer, spec: Spec) -> Outcome:
    written = await write_declaration(context, obj, declarer, spec)
    return replace(synced(written), conditions={SCHEMA_IN_SYNC: _drift(written)})


async def reconcile_workspace(context: Context, obj: CachedObject, declarer: Declarer, spec: Spec) -> Outcome:
    outcome = synced(await write_declaration(context, obj, declarer, spec))
    counts = await context.catalog.read(count_workspace, declarer.workspace)
    return replace(outcome, fields=outcome.fields | counts.model_dump())


async def write_declaration(context: Context, obj: CachedObject, declarer: Declarer, spec: Spec) -> WriteResult:
    """Replace the object's declaration in the catalog. Writing the same one again changes nothing."""
    declaration = spec.declaration(declarer.workspace)
    return await context.catalog.write(Write(declarer, declaration, git=obj.git, held_since=held_since(obj)))


def synced(written: WriteResult) -> Outcome:
    return with_warning(replace(SYNCED, fields=to_remember(written)), written)


def with_warning(outcome: Outcome, written: WriteResult) -> Outcome:
    """An object whose declaration counts for less than it would expect is Ready, and says why."""
    warning = written.warning if outcome.reason is Reason.SYNCED else None
    return (
        replace(outcome, message=f"{outcome.message}. {warning}")
        if warning and warning not in outcome.message
        else outcome
    )


async def claim_outcome(context: Context, written: WriteResult, entry: Summary) -> Outcome:
    """The outcome for a DataAsset or a Source, which is Ready unless another object has claimed its URI."""
    fields = to_remember(written) | {"uri": entry.uri}
    if written.conflict:
        message = f"{written.conflict}; this object takes over when that one goes."
        return Outcome(State.RECONCILING, Reason.CONFLICT, message, fields)

    message = SYNCED.message
    if entry.is_placeholder:
        message += ", on a placeholder: nobody has declared this asset"
    aliases = aliases_of(entry) if written.declarer.claims else []
    if aliases and (unmerged := await context.catalog.read(unmerged_assets, aliases, _MAX_ALIASES_IN_MESSAGE)):
        message += f". What somebody else holds is not joined to it, such as {', '.join(unmerged)}"
    return with_warning(Outcome(State.READY, Reason.SYNCED, message, fields), written)


def _schema_in_sync(written: WriteResult, asset: Summary, spec: DataAssetSpec) -> Condition | None:
    """Whether the manifest's columns agree with the complete schema, such as the one from a database."""
    if drift := _drift(written):
        return drift
    if spec.schema_ is None and spec.schema_from is None:
        return None
    if asset.schema_ and asset.schema_.complete:
        return Condition("True", "InSync", "The stated schema agrees with the complete one.")
    return Condition("Unknown", "NothingToCompare", "No complete schema of this asset is in the catalog.")


def _drift(written: WriteResult) -> Condition | None:
    key = written.declarer.key
    found = [f"{key} {clause}" for clause in written.drift]
    found += (str(one) for one in written.asset_drift if one.declarer != key)
    return Condition("False", "Drift", ". ".join(found).replace("?. ", "? ")) if found else None
