"""Starts the parts of the operator."""

import logging

from prometheus_client import REGISTRY

from headwater.catalog.db.engine import Database
from headwater.catalog.history import news_after
from headwater.catalog.state.operator import Fence
from headwater.controller.context import Context
from headwater.controller.jobs.scheduler import await_results_forever, look_at_pods_forever
from headwater.controller.jobs.slots import Slots
from headwater.controller.resync import count_jobs, follow_forever, report_troubles_forever, resync_forever
from headwater.controller.runtime import metrics
from headwater.controller.runtime.events import Events
from headwater.controller.runtime.leader_election import Lease
from headwater.controller.runtime.store import AsyncCatalog
from headwater.controller.runtime.watches import watch_forever, watchable_places
from headwater.controller.runtime.workqueue import WorkQueue
from headwater.controller.settings import OperatorSettings
from headwater.controller.worker import work_forever
from headwater.kube import Kube
from headwater.model.errors import CatalogUnavailableError
from headwater.tasks import run_together

log = logging.getLogger(__name__)

_WORKERS = 128
"""They mostly wait. Their number is the most writes that can share a transaction."""


async def run_operator(settings: OperatorSettings, kube: Kube, database: Database) -> None:
    """Ends with an error when it loses the lead. It then starts again as a standby, with nothing stale in memory."""
    await watchable_places(kube, settings.scope)  # So that a standby that could not lead fails now.
    if settings.lease is None:
        await _lead(settings, kube, AsyncCatalog(database))
        return
    lease = Lease(kube, settings.scope.name, settings.lease)
    catalog = AsyncCatalog(database, Fence(settings.scope.name, lease.identity, lease.is_held))
    async with lease.leading():
        await run_together(lease.renew_forever(), _lead(settings, kube, catalog))


async def _lead(settings: OperatorSettings, kube: Kube, catalog: AsyncCatalog) -> None:
    queue = WorkQueue()
    slots = Slots(settings.jobs.max_at_once if settings.jobs else 0, wake=queue.add)
    places = await watchable_places(kube, settings.scope)
    context = Context(settings, places, kube, catalog, Events(kube, queue), queue, slots)
    await count_jobs(context)  # Before any worker can start one more.
    position = await _open_catalog(context)
    REGISTRY.register(metrics.StateCollector(context))
    log.info("Reconciling as the cluster %s", context.settings.scope.cluster)
    with metrics.LEADER.track_inprogress():
        await run_together(
            context.events.post_forever(),
            *(work_forever(context) for _ in range(_WORKERS)),
            follow_forever(context, position),
            await_results_forever(context),
            look_at_pods_forever(context),
            resync_forever(context),
            report_troubles_forever(context),
            watch_forever(context),  # Last, since on its way out kopf waits for every task that started after it.
        )


async def _open_catalog(context: Context) -> int | None:
    """Where its history stands. Without a catalog the operator still starts, so that objects can say so."""
    try:
        await context.catalog.open()
        return (await context.catalog.read(news_after, None)).latest
    except CatalogUnavailableError as error:
        log.warning("%s", error)
        return None
