"""The operator's entry point: wins the leader election, then runs the watches, workers and background loops."""

import logging

from prometheus_client import REGISTRY

from headwater.catalog.db.engine import Database
from headwater.catalog.feed import Position, changes_since
from headwater.catalog.state.operator import Fence
from headwater.controller.context import Context
from headwater.controller.jobs.slots import Slots
from headwater.controller.pollers import poll_history, poll_job_pods, poll_job_results
from headwater.controller.resync import resync_periodically, resync_slots
from headwater.controller.runtime import metrics
from headwater.controller.runtime.cache import Cache, Lane
from headwater.controller.runtime.events import EventRecorder
from headwater.controller.runtime.leader_election import LeaderElector
from headwater.controller.runtime.lifetimes import Lifetimes
from headwater.controller.runtime.store import AsyncCatalog
from headwater.controller.runtime.supervisor import supervise
from headwater.controller.runtime.watchable import Watchable
from headwater.controller.runtime.watches import run_watches
from headwater.controller.runtime.workqueue import WorkQueue
from headwater.controller.settings import OperatorSettings
from headwater.controller.status import report_not_ready_objects
from headwater.controller.sweep import GarbageCollector, load_holds
from headwater.controller.worker import run_worker
from headwater.kube import Kube
from headwater.model.errors import CatalogUnavailableError

log = logging.getLogger(__name__)


async def run_operator(settings: OperatorSettings, kube: Kube, database: Database) -> None:
    """Losing the Lease raises an error, so that the process restarts as a standby with nothing stale in memory."""
    await Watchable(kube, settings.scope).check_setup()  # A standby that could never lead should fail now.
    if settings.lease is None:
        await _lead(settings, kube, AsyncCatalog(database))
        return
    elector = LeaderElector(kube, settings.scope.name, settings.lease)
    catalog = AsyncCatalog(database, Fence(settings.scope.name, elector.identity, elector.is_leader))
    async with elector.leading():
        await supervise(elector.keep_renewing(), _lead(settings, kube, catalog))


async def _lead(settings: OperatorSettings, kube: Kube, catalog: AsyncCatalog) -> None:
    cache = Cache()
    queue = WorkQueue(cache.lane_of)
    slots = Slots(settings.jobs.max_concurrent if settings.jobs else 0, wake=queue.add)
    watchable = Watchable(kube, settings.scope)
    await watchable.refresh()
    events = EventRecorder(kube, queue)
    context = Context(settings, watchable, Lifetimes(kube), kube, catalog, events, queue, slots, cache)
    await resync_slots(context)  # Before any worker can start another Job.
    history_position = await _open_catalog(context)
    collector = GarbageCollector(context)
    REGISTRY.register(metrics.StateCollector(context))
    log.info("Reconciling as the cluster %s", context.cluster)
    with metrics.LEADER.track_inprogress():
        await supervise(
            context.events.run(),
            *(run_worker(context, lane) for lane in Lane for _ in range(lane.workers)),
            context.outage.probe(queue),
            poll_history(context, history_position),
            poll_job_results(context),
            poll_job_pods(context),
            resync_periodically(context, collector),
            collector.sweep_on_request(),
            report_not_ready_objects(context),
            run_watches(context),
        )


async def _open_catalog(context: Context) -> Position | None:
    """Return the position of its history. The operator also starts without a catalog, so that objects can say so."""
    try:
        await context.catalog.open()
        await load_holds(context)
        return (await context.catalog.read(changes_since, None)).latest
    except CatalogUnavailableError as error:
        log.warning("%s", error)
        return None
