"""Watches on the five kinds, Jobs and ConfigMaps. kopf runs them; the handlers only update the cache and enqueue."""

import asyncio
import logging
from collections.abc import Callable, Collection
from functools import partial
from http import HTTPStatus
from typing import Any, cast

import kopf

from headwater.controller.context import Context
from headwater.controller.jobs.job import OWNER_LABEL, Job
from headwater.controller.runtime.cache import CachedObject, Key, Tombstone, resource_of
from headwater.controller.runtime.conditions import is_ready
from headwater.controller.runtime.envelopes import put_in_envelopes, take_contents
from headwater.controller.runtime.supervisor import catch_termination, supervise
from headwater.kube import CONFIG_MAPS, JOBS, Object, Resource, authorization
from headwater.kube.decoding import decode
from headwater.model.errors import HeadwaterError
from headwater.resources import API_VERSION
from headwater.resources.kinds import DATABASE_PROXY, KINDS, WORKSPACE

log = logging.getLogger(__name__)

_Handler = Callable[[Context, str | None, bytes], None]
"""The second argument is the event's type: ADDED, MODIFIED, DELETED, or None in a list. Then comes the JSON."""
_Task = asyncio.Task[Any]

_STOP_SECONDS = 15
_RESTART_SECONDS = 1


async def run_watches(context: Context) -> None:
    """Watch until SIGTERM or SIGINT. kopf looks only once for what there is, so it starts again when that changes."""
    terminated = asyncio.Event()
    catch_termination(terminated)

    async def keep_watching() -> None:
        while True:
            context.watchable.changed.clear()
            if context.watchable.namespaces:
                await _watch_until_change(context, terminated)
            else:
                await context.watchable.changed.wait()
            context.resync_requested.set()  # No event reports what is deleted in between.

    await supervise(terminated.wait(), context.watchable.poll(), keep_watching())


async def _watch_until_change(context: Context, terminated: asyncio.Event) -> None:
    changed = context.watchable.changed
    roots = await _start_kopf(context)
    catch_termination(terminated)  # kopf has taken the signals, and would lose one that comes between two of its runs.
    try:
        await supervise(changed.wait(), asyncio.wait(roots, return_when=asyncio.FIRST_COMPLETED))
        failures = [task.exception() for task in roots if task.done() and not task.cancelled()]
    finally:
        await _stop_kopf(roots)
    if not changed.is_set():
        await asyncio.sleep(_RESTART_SECONDS)
        await context.watchable.refresh()
    for failure in filter(None, failures):
        # A CRD that was missing may be back already, and a list that took too long can be made again.
        if not changed.is_set() and getattr(failure, "status", None) not in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            raise failure


async def _start_kopf(context: Context) -> Collection[_Task]:
    registry = kopf.OperatorRegistry()

    def watch(resource: Resource, handler: _Handler) -> None:
        # on.event is the one kind of handler for which kopf writes nothing to the object, provided it returns None.
        @kopf.on.event(resource.api_version, resource.plural, registry=registry, id=resource.plural)
        async def on_event(event: kopf.RawEvent, **_: Any) -> None:
            handler(context, event["type"], take_contents(cast(Object, event["object"])))

    for kind in context.watchable.kinds:
        watch(resource_of(kind), _on_object)
    watch(JOBS, _on_job)
    watch(CONFIG_MAPS, _on_config_map)

    kube, tried = context.kube, set[str | None]()

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession | None:
        """kopf asks again when it is refused, and gives up if there is nothing new to try."""
        if (credentials := authorization(kube.configuration)) in tried:
            return None
        tried.add(credentials)
        session = kube.new_session(partial(put_in_envelopes, context.cache.take_echo))
        return kopf.AiohttpSession(server=kube.configuration.host, aiohttp_session=session)

    namespaces = list(filter(None, context.watchable.namespaces))
    return await kopf.spawn_tasks(
        registry=registry,
        settings=_kopf_settings(context.settings.scope.selector),
        clusterwide=not namespaces,
        namespaces=namespaces,
        # Unused without peering. But kopf fails to make one up where the user id has no name, as in a pod.
        identity=cast(Any, "headwater"),
    )


async def _stop_kopf(roots: Collection[_Task]) -> None:
    """kopf's own shutdown would cancel every task that is younger than it, ours too."""

    async def cancel(tasks: Collection[_Task]) -> None:
        for task in tasks:
            task.cancel()
        if tasks and (await asyncio.wait(tasks, timeout=_STOP_SECONDS))[1]:
            raise HeadwaterError("The watches did not stop.")  # Or we would renew the Lease with nothing watched.

    # When one of its watchers fails, kopf abandons the others.
    await cancel([task for task in asyncio.all_tasks() if task.get_name().startswith("watcher for ")])
    await cancel(roots)
    await asyncio.gather(*roots, return_exceptions=True)


def _on_object(context: Context, event_type: str | None, text: bytes) -> None:
    new = CachedObject.from_json(text)
    old = context.cache.get(new.key)
    context.statuses_changed.set()
    if event_type == "DELETED":
        if old is None or old.uid == new.uid:  # kopf keeps the order of events only for each UID.
            context.cache.remove(new.key)
            context.cache.tombstones[new.key] = Tombstone(new.uid, new.created_at, new.deletion_policy, new.lane)
            context.queue.add(new.key)
        return

    if old and old.uid == new.uid and event_type and new.status_version < old.status_version:
        new.status, new.status_version = old.status, old.status_version  # The watch lags behind our own write.
    context.cache.put(new)
    if old is None or old.triggers != new.triggers:
        context.queue.add(new.key)
    if old is None:
        enqueue_members(context, new.key, only_not_ready=True)
    elif event_type is None:
        context.resync_requested.set()  # The watch has relisted, and a list lacks what was deleted meanwhile.


def _on_job(context: Context, event_type: str | None, text: bytes) -> None:
    job = Job.from_body(decode(text, Object))
    if event_type == "DELETED" or job.has_finished:
        context.slots.release(job.key)
    elif job.scope == context.settings.scope.name:  # Each shard has a limit of its own.
        context.slots.occupy(job.key)
    if job.owner:
        context.queue.add(job.owner)


def _on_config_map(context: Context, _: str | None, text: bytes) -> None:
    metadata = decode(text, Object)["metadata"]
    for proxy in context.cache.of_kind(DATABASE_PROXY.name, metadata["namespace"]):
        if proxy.config_map == metadata["name"]:
            context.queue.add(proxy.key)


def enqueue_members(context: Context, key: Key, *, only_not_ready: bool = False) -> None:
    """If the object that came or went is a Workspace, enqueue the objects in it."""
    if key.kind != WORKSPACE.name:
        return
    for kind in KINDS:
        for member in context.cache.of_kind(kind, key.namespace):
            if member.workspace == key.name and not (only_not_ready and is_ready(member.status)):
                context.queue.add(member.key)


async def check_watches(context: Context) -> None:
    """Have the watches follow the cluster. If they cannot, raise an error, which restarts the process."""
    await context.watchable.refresh()
    # After etcd is lost or restored, a watch waits in silence for a version that it has already seen.
    seen, current = context.cache.newest_version, await context.watchable.storage_version()
    if current is not None and current < seen:
        raise HeadwaterError("The cluster's storage went back to an earlier state, so the watches must start afresh.")


def _kopf_settings(selector: str) -> kopf.OperatorSettings:
    """Have kopf watch, and do nothing else."""
    settings = kopf.OperatorSettings()
    settings.peering.standalone = True
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.process.ultimate_exiting_timeout = None  # It would kill the process some time after kopf was stopped.
    settings.posting.enabled = False
    # kopf has a task for each object, which holds all of it while it waits for a next event: by default for 5 s.
    settings.queueing.idle_timeout = 0.01
    settings.scanning.disabled = True  # It would need permission to watch CRDs and namespaces.
    settings.watching.chunk_size = 250
    settings.watching.connect_timeout = 10
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    settings.watching.label_selectors[JOBS.api_version, JOBS.plural] = OWNER_LABEL
    if selector:
        for kind in KINDS.values():
            settings.watching.label_selectors[API_VERSION, kind.plural] = selector
    return settings


class _NoDiffBase(kopf.DiffBaseStorage):
    """Event handlers need no diff, but kopf's default storage would deep-copy every object to make one."""

    def build(self, **_: Any) -> Any:
        return None

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None
