"""The outcome for a kind that claims a URI."""

from headwater.catalog.aliases import not_joined
from headwater.catalog.query.assets import count_workspace
from headwater.catalog.write.replace import Write, WriteResult
from headwater.controller.context import Context
from headwater.controller.runtime.cache import Watched
from headwater.controller.runtime.conditions import Outcome, Reason, State, Verdict
from headwater.model.declarer import Declarer
from headwater.model.entries import AssetEntry, SourceEntry
from headwater.model.merge.aliases import aliases_of
from headwater.resources.data_asset import DataAssetSpec
from headwater.resources.lineage_link import LineageLinkSpec
from headwater.resources.workspace import WorkspaceSpec

_NAMED_IN_MESSAGE = 3


async def reconcile_workspace(context: Context, watched: Watched, declarer: Declarer, spec: WorkspaceSpec) -> Outcome:
    await context.catalog.write(Write(declarer, spec.declaration(declarer.workspace), git=watched.git))
    counts = await context.catalog.read(count_workspace, declarer.workspace)
    return Outcome(State.READY, Reason.SYNCED, "In the catalog", counts.model_dump())


async def claim_outcome(
    context: Context, written: WriteResult, entry: AssetEntry | SourceEntry, conditions: dict[str, Verdict | None]
) -> Outcome:
    fields = {"uri": entry.uri}
    if written.conflict:
        message = f"{written.conflict}; this object takes over when that one goes."
        return Outcome(State.RECONCILING, Reason.CONFLICT, message, fields, dict.fromkeys(conditions))

    message = "In the catalog"
    if isinstance(entry, AssetEntry) and entry.is_placeholder:
        message += ", on a placeholder: nobody has declared this asset"
    aliases = aliases_of(entry) if written.declarer.claims else []
    if aliases and (apart := await context.catalog.read(not_joined, aliases, _NAMED_IN_MESSAGE)):
        message += f". What somebody else holds is not joined to it, such as {', '.join(apart)}"
    return Outcome(State.READY, Reason.SYNCED, message, fields, conditions)


async def reconcile_data_asset(context: Context, watched: Watched, declarer: Declarer, spec: DataAssetSpec) -> Outcome:
    written = await context.catalog.write(Write(declarer, spec.declaration(declarer.workspace), git=watched.git))
    asset = next(entry for entry in written.entries.values() if isinstance(entry, AssetEntry))
    return await claim_outcome(context, written, asset, {"SchemaInSync": _schema_in_sync(asset, spec)})


def _schema_in_sync(asset: AssetEntry, spec: DataAssetSpec) -> Verdict | None:
    if asset.drift:
        return Verdict("False", "Drift", ". ".join(map(str, asset.drift)))
    if spec.schema_ is None and spec.schema_from is None:
        return None
    if asset.schema_ and asset.schema_.complete:
        return Verdict("True", "InSync", "The stated schema agrees with the complete one.")
    return Verdict("Unknown", "NothingToCompare", "No complete schema of this asset is in the catalog.")


async def reconcile_lineage_link(
    context: Context, watched: Watched, declarer: Declarer, spec: LineageLinkSpec
) -> Outcome:
    await context.catalog.write(Write(declarer, spec.declaration(declarer.workspace), git=watched.git))
    return Outcome(State.READY, Reason.SYNCED, "In the catalog")
