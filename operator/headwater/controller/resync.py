"""Has objects written again, which repairs a catalog that was edited, emptied or restored.

A write costs a turn at the lock that all clusters share. So once a repeated write has changed nothing, the object is
passed over for as long as it and its rows stay the same.

Work that no change in the cluster prompts.

Tells the catalog which objects are not Ready, for its pages.
"""

import asyncio
import contextlib
import functools
import itertools
import logging
import random
from collections.abc import Awaitable, Callable, Sequence

from headwater.catalog.history import news_after
from headwater.catalog.state.operator import MAX_TROUBLES, Trouble, store_troubles, troubles_of
from headwater.catalog.write.repair import fingerprints, has_strays, remove_strays
from headwater.controller.context import Context
from headwater.controller.garbage_collection import Sweeper
from headwater.controller.jobs.attempts import unfinished
from headwater.controller.reconcilers.base import workspace_exists
from headwater.controller.runtime.cache import Key, Watched
from headwater.controller.runtime.conditions import READY, condition, is_ready
from headwater.controller.runtime.watches import check_watches
from headwater.model.errors import CatalogUnavailableError, UnavailableError
from headwater.resources.kinds import DATA_ASSET, LINEAGE_LINK, WORKSPACE

_READ_AT_ONCE = 250
_WRITTEN_AT_ONCE = 32
"""So few that an edit which comes meanwhile hardly waits."""
_NUMEROUS = (DATA_ASSET.name, LINEAGE_LINK.name)
"""The other kinds are few, and their status depends on more than their own rows."""

log = logging.getLogger(__name__)

_FOLLOW_SECONDS = 1
_TRIES = 5
_RETRY_SECONDS = 2
_SETTLE_SECONDS = 1
"""Lets several wishes for a resync become one."""

_REPORT_PAUSE_SECONDS = 2


async def repair(context: Context, keys: Sequence[Key]) -> None:
    for start in range(0, len(keys), _READ_AT_ONCE):
        objects = list(filter(None, map(context.cache.get, keys[start : start + _READ_AT_ONCE])))
        before = await _fingerprints(context, objects)
        doubtful = [
            each for each in objects if each.sound_rows != before[each.key] or not await _is_calm(context, each)
        ]
        for first in range(0, len(doubtful), _WRITTEN_AT_ONCE):
            await context.queue.work_off([each.key for each in doubtful[first : first + _WRITTEN_AT_ONCE]])
        after = await _fingerprints(context, doubtful) if doubtful else {}
        for each in doubtful:
            each.sound_rows = after[each.key] if after[each.key] == before[each.key] else None


async def _is_calm(context: Context, watched: Watched) -> bool:
    return (
        watched.key.kind in _NUMEROUS
        and is_ready(watched.status)
        and not watched.has_previous_uris
        and await workspace_exists(context, watched.key.namespace, str(watched.workspace))
    )


async def _fingerprints(context: Context, objects: Sequence[Watched]) -> dict[Key, int]:
    keys = {each.key.declarer_key(context.settings.scope.cluster): each.key for each in objects}
    return {keys[declarer]: value for declarer, value in (await context.catalog.read(fingerprints, keys)).items()}


async def resync_forever(context: Context) -> None:
    sweeper = Sweeper(context)
    while True:
        context.resync_wanted.clear()
        await _with_retries(context.catalog.open)
        known = [watched.key for watched in context.cache]  # One that comes later is written as it comes.
        for key in context.cache.tombstones:
            context.queue.add(key)
        context.statuses_changed.set()
        await _with_retries(lambda: check_watches(context))
        await _with_retries(sweeper.sweep)
        await _with_retries(lambda: count_jobs(context))
        await _with_retries(functools.partial(repair, context, known))
        await _with_retries(lambda: _remove_strays(context))
        pause = context.settings.resync_seconds * random.uniform(0.9, 1.1)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(pause):
                await context.resync_wanted.wait()
            await asyncio.sleep(_SETTLE_SECONDS)


async def _remove_strays(context: Context) -> None:
    if await context.catalog.read(has_strays):  # Looking takes long in a large catalog, so first without the lock.
        await context.catalog.change(remove_strays)


async def count_jobs(context: Context) -> None:
    """Sets the slots right: a watch does not report what ended while it was not looking."""
    before = set(context.slots.occupants())
    jobs = [job for namespace in context.places for job in await unfinished(context.kube, namespace)]
    running = {job.place for job in jobs if job.scope == context.settings.scope.name}
    for job in running - before:
        context.slots.occupy(job)
    for job in before - running:
        context.slots.free(job)


async def _with_retries(step: Callable[[], Awaitable[object]]) -> None:
    for _ in range(_TRIES):
        try:
            await step()
            return
        except UnavailableError as error:
            log.warning("A step of the resync failed: %s", error)
            await asyncio.sleep(_RETRY_SECONDS)


async def follow_forever(context: Context, seen: int | None) -> None:
    """Reads the catalog's history after `seen`, and wakes the objects whose status it may have outdated.

    That is how a claim is taken over and drift shows, also when another cluster or the API made the change.
    `seen` is None while the catalog is unavailable.
    """
    while True:
        await asyncio.sleep(_FOLLOW_SECONDS)
        try:
            if seen is None:
                await context.catalog.open()
            news = await context.catalog.read(news_after, seen)
        except CatalogUnavailableError as error:
            if seen is not None:
                log.warning("%s", error)
                context.requeue_all()  # None of them may go on saying Ready.
            seen = None
            continue
        if seen is None or news.was_rewound:
            context.resync_wanted.set()
        seen = news.latest
        for declarer in news.bystanders:
            if declarer.cluster == context.settings.scope.cluster:
                context.queue.add(Key.of(declarer))
        # All of the namespace's, since a member may have moved from one to another.
        for namespace in {workspace.partition("/")[0] for workspace in news.workspaces}:
            for workspace in context.cache.of_kind(WORKSPACE.name, namespace):
                context.queue.add(workspace.key)


async def report_troubles_forever(context: Context) -> None:
    scope = context.settings.scope
    while True:
        await context.statuses_changed.wait()
        await asyncio.sleep(_REPORT_PAUSE_SECONDS)
        context.statuses_changed.clear()
        unready = sorted(
            (each for each in context.cache if condition(each.status, READY).get("status") == "False"),
            key=lambda each: each.key,
        )
        found = [_trouble(scope.cluster, each) for each in itertools.islice(unready, MAX_TROUBLES)]
        with contextlib.suppress(CatalogUnavailableError):  # Its return brings a resync, and so another look.
            if await context.catalog.read(troubles_of, scope.name) != found:
                await context.catalog.change(store_troubles, scope.name, scope.cluster, found)


def _trouble(cluster: str, watched: Watched) -> Trouble:
    key, ready = watched.key, condition(watched.status, READY)
    return Trouble(
        cluster=cluster,
        **key._asdict(),
        workspace=f"{key.namespace}/{watched.workspace or key.name}",
        reason=ready["reason"],
        message=ready["message"],
        since=ready["lastTransitionTime"],
    )
