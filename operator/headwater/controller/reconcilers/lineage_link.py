from headwater.catalog.write import Write
from headwater.controller.context import Context
from headwater.controller.objects import Watched
from headwater.controller.outcome import Outcome, Reason, State
from headwater.model.declarer import Declarer
from headwater.resources.lineage_link import LineageLinkSpec


async def reconcile(context: Context, watched: Watched, declarer: Declarer, spec: LineageLinkSpec) -> Outcome:
    await context.catalog.write(Write(declarer, spec.declaration(declarer.workspace), git=watched.git))
    return Outcome(State.READY, Reason.SYNCED, "In the catalog")
