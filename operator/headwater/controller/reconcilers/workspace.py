from headwater.catalog.assets import count_workspace
from headwater.catalog.write import Write
from headwater.controller.context import Context
from headwater.controller.objects import Watched
from headwater.controller.outcome import Outcome, Reason, State
from headwater.model.declarer import Declarer
from headwater.resources.workspace import WorkspaceSpec


async def reconcile(context: Context, watched: Watched, declarer: Declarer, spec: WorkspaceSpec) -> Outcome:
    await context.catalog.write(Write(declarer, spec.declaration(declarer.workspace), git=watched.git))
    counts = await context.catalog.read(count_workspace, declarer.workspace)
    return Outcome(State.READY, Reason.SYNCED, "In the catalog", counts.model_dump())
