"""Pollers: they enqueue objects on changes that no watch reports, in the catalog and in the pods of Jobs.

Polling is cheap. A periodic reconcile is not: it repeats the object's whole declaration and locks all that it states.
"""

import asyncio
import contextlib
import logging

from headwater.catalog.feed import Position, changes_since
from headwater.catalog.state.jobs import finished_runs
from headwater.controller.context import Context
from headwater.controller.jobs.diagnosis import diagnose_stuck
from headwater.controller.jobs.guard import pod_awaiting_swap
from headwater.controller.jobs.job import list_active_jobs
from headwater.controller.runtime.cache import Key
from headwater.model.errors import CatalogUnavailableError, UnavailableError
from headwater.resources.kinds import WORKSPACE

log = logging.getLogger(__name__)

_HISTORY_SECONDS = 1
_RESULTS_SECONDS = 0.2
_PODS_SECONDS = 3


async def poll_history(context: Context, position: Position | None) -> None:
    """Enqueue the objects whose status a change in the catalog may have outdated.

    That is how a claim is taken over and how drift shows, also when another cluster or the API made the change.
    `position` is the last change seen, and None while the catalog is unavailable.
    """
    while True:
        await asyncio.sleep(_HISTORY_SECONDS)
        try:
            if position is None:
                await context.catalog.open()
            changes = await context.catalog.read(changes_since, position)
        except CatalogUnavailableError as error:
            if position is not None:
                log.warning("%s", error)
                context.statuses_changed.set()
                for key in [*(obj.key for obj in context.cache), *context.cache.tombstones]:
                    context.queue.add(key)  # No object may go on saying Ready.
            position = None
            continue
        if position is None or changes.was_rewound:
            context.resync_requested.set()
        position = changes.latest
        for declarer in (*changes.affected_declarers, *changes.drifted):
            if declarer.cluster == context.cluster:
                context.queue.add(Key.from_declarer(declarer))
        if changes.workspaces and any(hold.workspace in changes.workspaces for hold in context.holds.values()):
            context.sweep_requested.set()  # What is held may have been retracted by hand.
        # Every Workspace of the namespace, since an object may have moved from one to another.
        for namespace in {workspace.partition("/")[0] for workspace in changes.workspaces}:
            for workspace in context.cache.of_kind(WORKSPACE.name, namespace):
                context.queue.add(workspace.key)


async def poll_job_results(context: Context) -> None:
    """Enqueue a Job's owner as soon as any replica's server has its result, seconds before the Job is Complete."""
    enqueued: set[tuple[Key, str]] = set()
    while True:
        await asyncio.sleep(_RESULTS_SECONDS)
        if jobs := [name for _, name in context.slots.jobs]:
            with contextlib.suppress(UnavailableError):
                runs = await context.catalog.read(finished_runs, jobs)
                answered = {(Key.from_declarer(run.declarer), run.job) for run in runs}
                for key, _ in answered - enqueued:
                    context.queue.add(key)
                enqueued = answered


async def poll_job_pods(context: Context) -> None:
    """Enqueue a Job's owner when its pod gets stuck, gets going again, or waits for its NetworkPolicy to change."""
    while True:
        await asyncio.sleep(_PODS_SECONDS)
        for namespace in {namespace for namespace, _ in context.slots.jobs}:
            try:
                await _check_pods(context, namespace)
            except UnavailableError as error:
                log.warning("Cannot look at the Jobs in %s: %s", namespace, error)
            except Exception:
                log.exception("Unexpected failure")


async def _check_pods(context: Context, namespace: str) -> None:
    for job in await list_active_jobs(context.kube, namespace):
        if job.scope != context.settings.scope.name:
            continue
        owner = context.cache.get(job.owner) if job.owner else None
        if owner is None or owner.uid != job.owner_uid or not owner.runs_jobs:
            context.slots.set_stuck(job.key, stuck=True)  # No reconcile will ever end it.
            continue
        is_stuck = await diagnose_stuck(context.kube, job) is not None
        if is_stuck != context.slots.is_stuck(job.key) or await pod_awaiting_swap(context.kube, job):
            context.queue.add(owner.key)
