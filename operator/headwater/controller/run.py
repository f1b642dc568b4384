"""Starts the parts of the operator."""

import logging

from prometheus_client import REGISTRY

from headwater.catalog.database import Database
from headwater.catalog.epochs import Fence
from headwater.catalog.history import news_after
from headwater.controller import metrics
from headwater.controller.catalog import AsyncCatalog
from headwater.controller.context import Context
from headwater.controller.events import Events
from headwater.controller.lease import Lease
from headwater.controller.objects import resource_of
from headwater.controller.settings import OperatorSettings, Scope
from headwater.controller.upkeep import follow_forever, resync_forever
from headwater.controller.watches import watch_forever
from headwater.controller.worker import work_forever
from headwater.kube import Kube, KubeError
from headwater.model.errors import CatalogUnavailableError
from headwater.resources.kinds import KINDS
from headwater.tasks import run_together

log = logging.getLogger(__name__)

_WORKERS = 128
"""They mostly wait. Their number is the most writes that can share a transaction."""


async def run_operator(settings: OperatorSettings, kube: Kube, database: Database) -> None:
    """Ends with an error when it loses the lead. It then starts again as a standby, with nothing stale in memory."""
    await _check_kinds(kube, settings.scope)
    if settings.lease is None:
        await _lead(Context(settings, kube, AsyncCatalog(database), Events(kube)))
        return
    lease = Lease(kube, settings.scope.name, settings.lease)
    fence = Fence(settings.scope.name, lease.identity, lease.is_held)
    async with lease.leading():
        await run_together(
            lease.renew_forever(), _lead(Context(settings, kube, AsyncCatalog(database, fence), Events(kube)))
        )


async def _lead(context: Context) -> None:
    position = await _open_catalog(context)
    REGISTRY.register(metrics.StateCollector(context))
    log.info("Reconciling as the cluster %s", context.settings.scope.cluster)
    with metrics.LEADER.track_inprogress():
        await run_together(
            context.catalog.commit_forever(),
            context.events.post_forever(),
            *(work_forever(context) for _ in range(_WORKERS)),
            follow_forever(context, position),
            resync_forever(context),
            watch_forever(context),  # Last, since on its way out kopf waits for every task that started after it.
        )


async def _check_kinds(kube: Kube, scope: Scope) -> None:
    """kopf would pass over a missing kind in silence, and never look for it again."""
    for kind in KINDS:
        try:
            await kube.current_version(resource_of(kind), scope.places[0], labels=scope.selector)
        except KubeError as error:
            raise KubeError(f"Cannot list the kind {kind}: {error}. `headwater doctor` says what to fix.") from None


async def _open_catalog(context: Context) -> int | None:
    """Where its history stands. Without a catalog the operator still starts, so that objects can say so."""
    try:
        await context.catalog.open()
        return (await context.catalog.read(news_after, None)).latest
    except CatalogUnavailableError as error:
        log.warning("%s", error)
        return None
