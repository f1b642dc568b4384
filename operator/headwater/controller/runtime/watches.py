"""Watches on the five kinds, Jobs and ConfigMaps. kopf runs them; the handlers only update the cache and enqueue."""

import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, cast

import kopf

from headwater.controller.context import Context
from headwater.controller.jobs.job import OWNER_LABEL, Job
from headwater.controller.runtime.cache import CachedObject, Key, resource_of
from headwater.controller.runtime.conditions import is_ready
from headwater.controller.settings import Scope
from headwater.kube import CONFIG_MAPS, JOBS, Kube, KubeError, Object, Resource, authorization
from headwater.model.errors import HeadwaterError
from headwater.resources import API_VERSION
from headwater.resources.kinds import DATABASE_PROXY, KINDS, WORKSPACE

log = logging.getLogger(__name__)

_Handler = Callable[[Context, str | None, Object], None]
"""The second argument is the event's type: ADDED, MODIFIED, DELETED, or None for an object in a list."""


async def run_watches(context: Context) -> None:
    """Watch until SIGTERM or SIGINT, which kopf handles."""
    registry = kopf.OperatorRegistry()

    def watch(resource: Resource, handler: _Handler) -> None:
        # on.event is the one kind of handler for which kopf writes nothing to the object, provided it returns None.
        @kopf.on.event(resource.api_version, resource.plural, registry=registry, id=resource.plural)
        async def on_event(event: kopf.RawEvent, **_: Any) -> None:
            handler(context, event["type"], cast(Object, event["object"]))

    for kind in KINDS:
        watch(resource_of(kind), _on_object)
    watch(JOBS, _on_job)
    watch(CONFIG_MAPS, _on_config_map)

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.ConnectionInfo:
        configuration = context.kube.configuration
        scheme, _space, token = (authorization(configuration) or "").partition(" ")
        return kopf.ConnectionInfo(
            server=configuration.host,
            ca_path=configuration.ssl_ca_cert,
            insecure=not configuration.verify_ssl,
            certificate_path=configuration.cert_file,
            private_key_path=configuration.key_file,
            scheme=scheme or None,
            token=token or None,
        )

    namespaces = list(filter(None, context.namespaces))
    await kopf.operator(
        registry=registry,
        settings=_kopf_settings(context.settings.scope.selector),
        clusterwide=not namespaces,
        namespaces=namespaces,
        # Unused without peering. But kopf fails to make one up where the user id has no name, as in a pod.
        identity=cast(Any, "headwater"),
    )


def _on_object(context: Context, event_type: str | None, body: Object) -> None:
    new = CachedObject.from_body(body)
    old = context.cache.get(new.key)
    context.statuses_changed.set()
    if event_type == "DELETED":
        context.cache.remove(new.key)
        # Its last policy counts, even if that was never written to the catalog.
        context.cache.tombstones[new.key] = new.deletion_policy
        context.queue.add(new.key)
        enqueue_members(context, new.key)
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


def _on_job(context: Context, event_type: str | None, body: Object) -> None:
    job = Job(body)
    if event_type == "DELETED" or job.has_finished:
        context.slots.release(job.key)
    elif job.scope == context.settings.scope.name:  # Each shard has a limit of its own.
        context.slots.occupy(job.key)
    for owner in job.owners:
        context.queue.add(owner)


def _on_config_map(context: Context, _: str | None, config_map: Object) -> None:
    for proxy in context.cache.of_kind(DATABASE_PROXY.name, config_map["metadata"]["namespace"]):
        if proxy.config_map == config_map["metadata"]["name"]:
            context.queue.add(proxy.key)


def enqueue_members(context: Context, key: Key, *, only_not_ready: bool = False) -> None:
    """If the object that came or went is a Workspace, enqueue the objects in it."""
    if key.kind != WORKSPACE.name:
        return
    for kind in KINDS:
        for member in context.cache.of_kind(kind, key.namespace):
            if member.workspace == key.name and not (only_not_ready and is_ready(member.status)):
                context.queue.add(member.key)


async def watchable_namespaces(kube: Kube, scope: Scope) -> tuple[str | None, ...]:
    """Those that RBAC allows. A deleted namespace takes its Role along, which must not stop the work in the others."""
    namespaces = tuple([name for name in scope.api_namespaces if await _can_list(kube, name, scope.selector)])
    if not namespaces:
        raise KubeError("The operator may not list its kinds anywhere. `headwater doctor` says what to fix.")
    return namespaces


async def _can_list(kube: Kube, namespace: str | None, selector: str) -> bool:
    """A missing CRD is an error: kopf would skip it in silence, and never look for it again."""
    for kind in KINDS:
        try:
            await kube.current_version(resource_of(kind), namespace, labels=selector)
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise KubeError(f"Cannot list the kind {kind}: {error}. `headwater doctor` says what to fix.") from None
            log.warning("Not watching %s: %s", namespace or "the cluster", error)
            return False
    return True


async def check_watches(context: Context) -> None:
    """Raise an error, which restarts the process, if the watches no longer match the cluster."""
    if await watchable_namespaces(context.kube, context.settings.scope) != context.namespaces:
        raise HeadwaterError("The namespaces that may be watched have changed, so the watches must start afresh.")
    # After etcd is lost or restored, a watch waits in silence for a version that it has already seen.
    seen = context.cache.newest_version
    if await context.kube.current_version(resource_of(WORKSPACE.name), context.namespaces[0]) < seen:
        raise HeadwaterError("The cluster's storage went back to an earlier state, so the watches must start afresh.")


def _kopf_settings(selector: str) -> kopf.OperatorSettings:
    """Have kopf watch, and do nothing else."""
    settings = kopf.OperatorSettings()
    settings.peering.standalone = True
    settings.persistence.diffbase_storage = _NoDiffBase()
    # After a watch fails, kopf's shutdown can hang, while we would go on renewing the Lease with nothing watched.
    settings.process.ultimate_exiting_timeout = 15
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
