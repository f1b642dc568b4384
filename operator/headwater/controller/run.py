"""Starts the parts of the operator."""

import logging

from headwater.catalog.database import Database
from headwater.catalog.history import news_after
from headwater.controller.catalog import AsyncCatalog
from headwater.controller.context import Context
from headwater.controller.events import Events
from headwater.controller.objects import resource_of
from headwater.controller.settings import OperatorSettings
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
    context = Context(settings, kube, AsyncCatalog(database), Events(kube))
    await _check_kinds(context)
    position = await _open_catalog(context)
    log.info("Reconciling as the cluster %s", settings.cluster)
    await run_together(
        context.catalog.commit_forever(),
        context.events.post_forever(),
        *(work_forever(context) for _ in range(_WORKERS)),
        follow_forever(context, position),
        resync_forever(context),
        watch_forever(context),  # Last, since on its way out kopf waits for every task that started after it.
    )


async def _check_kinds(context: Context) -> None:
    """kopf would pass over a missing kind in silence, and never look for it again."""
    for kind in KINDS:
        path = resource_of(kind).path(next(iter(context.settings.namespaces), None))
        try:
            await context.kube.request("GET", path, query={"limit": "1"})
        except KubeError as error:
            hint = " Are the CRDs installed?" if error.status else ""
            raise KubeError(f"Cannot list the kind {kind}: {error}.{hint}") from None


async def _open_catalog(context: Context) -> int | None:
    """Where its history stands. Without a catalog the operator still starts, so that objects can say so."""
    try:
        await context.catalog.open()
        return (await context.catalog.read(news_after, None)).latest
    except CatalogUnavailableError as error:
        log.warning("%s", error)
        return None
