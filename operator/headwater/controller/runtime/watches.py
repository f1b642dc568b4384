"""Sets kopf up to watch, and to do nothing else.

kopf watches the cluster. Its handlers only update the cache and put keys on the queue.

What the operator can see of the cluster, and whether its watches still match that.
"""

import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, cast

import kopf

from headwater.controller.context import Context
from headwater.controller.jobs.attempts import OWNER_LABEL, Attempt
from headwater.controller.runtime.cache import Key, Watched, resource_of
from headwater.controller.runtime.conditions import is_ready
from headwater.controller.settings import Scope
from headwater.kube import CONFIG_MAPS, JOBS, Kube, KubeError, Object, Resource, authorization
from headwater.model.errors import HeadwaterError
from headwater.resources import API_VERSION
from headwater.resources.kinds import DATABASE_PROXY, KINDS, WORKSPACE

_IDENTITY: Any = "headwater"
"""kopf needs none without peering. Left to make one up, it fails where the user id has no name, as in a pod."""

_Handler = Callable[[Context, str | None, Object], None]
"""Its second argument is ADDED, MODIFIED, DELETED, or None for an object in a listing."""

log = logging.getLogger(__name__)


class _NoDiffs(kopf.DiffBaseStorage):
    """Only the handlers that we do not use need a difference, but kopf would deep-copy every object for one."""

    def build(self, **_: Any) -> Any:
        return None

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def kopf_settings(selector: str) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.peering.standalone = True
    settings.persistence.diffbase_storage = _NoDiffs()
    # After a watch fails, kopf's way out can hang, while we would go on renewing the Lease with nothing watched.
    settings.process.ultimate_exiting_timeout = 15
    settings.posting.enabled = False
    # kopf has a task for each object, which holds all of it while it waits for a next event: by default for 5 s.
    settings.queueing.idle_timeout = 0.01
    settings.scanning.disabled = True  # It would need the right to watch CRDs and namespaces.
    settings.watching.chunk_size = 250
    settings.watching.connect_timeout = 10
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    settings.watching.label_selectors[JOBS.api_version, JOBS.plural] = OWNER_LABEL
    if selector:
        for kind in KINDS.values():
            settings.watching.label_selectors[API_VERSION, kind.plural] = selector
    return settings


async def watch_forever(context: Context) -> None:
    """Ends on SIGTERM or SIGINT, which kopf handles."""
    registry = kopf.OperatorRegistry()
    for kind in KINDS:
        _watch(registry, context, resource_of(kind), on_object)
    _watch(registry, context, JOBS, on_job)
    _watch(registry, context, CONFIG_MAPS, on_config_map)

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.ConnectionInfo:
        return _connection_info(context)

    namespaces = list(filter(None, context.places))
    await kopf.operator(
        registry=registry,
        settings=kopf_settings(context.settings.scope.selector),
        clusterwide=not namespaces,
        namespaces=namespaces,
        identity=_IDENTITY,
    )


def on_object(context: Context, event_type: str | None, body: Object) -> None:
    new = Watched.of(body["kind"], body)
    old = context.cache.get(new.key)
    context.statuses_changed.set()
    if event_type == "DELETED":
        context.cache.drop(new.key)
        # Its last policy counts, even if that was never written to the catalog.
        context.cache.tombstones[new.key] = new.deletion_policy
        context.queue.add(new.key)
        requeue_members(context, new.key)
        return

    if old and old.uid == new.uid and event_type and new.status_version < old.status_version:
        new.status, new.status_version = (old.status, old.status_version)  # The watch lags behind our own write.
    context.cache.put(new)
    if old is None or old.prompt != new.prompt:
        context.queue.add(new.key)
    if old and event_type is None:
        context.resync_wanted.set()  # The watch had to list again, and what was deleted meanwhile is not in a list.
    if old is None:
        requeue_members(context, new.key, only_waiting=True)


def on_job(context: Context, event_type: str | None, job: Object) -> None:
    attempt = Attempt(job)
    if event_type == "DELETED" or attempt.has_ended:
        context.slots.free(attempt.place)
    elif attempt.scope == context.settings.scope.name:  # Each shard has a cap of its own.
        context.slots.occupy(attempt.place)
    for owner in attempt.owners:
        context.queue.add(owner)


def on_config_map(context: Context, _: str | None, config_map: Object) -> None:
    for proxy in context.cache.of_kind(DATABASE_PROXY.name, config_map["metadata"]["namespace"]):
        if proxy.config_map == config_map["metadata"]["name"]:
            context.queue.add(proxy.key)


def requeue_members(context: Context, key: Key, *, only_waiting: bool = False) -> None:
    """If the key is a Workspace's, its coming or going matters to the objects in it."""
    if key.kind != WORKSPACE.name:
        return
    for member in (member for kind in KINDS for member in context.cache.of_kind(kind, key.namespace)):
        if member.workspace == key.name and not (only_waiting and is_ready(member.status)):
            context.queue.add(member.key)


def _watch(registry: kopf.OperatorRegistry, context: Context, resource: Resource, handler: _Handler) -> None:
    # on.event is the one kind of handler for which kopf writes nothing to the object, provided it returns None.
    @kopf.on.event(resource.api_version, resource.plural, registry=registry, id=resource.plural)
    async def on_event(event: kopf.RawEvent, **_: Any) -> None:
        handler(context, event["type"], cast(Object, event["object"]))


def _connection_info(context: Context) -> kopf.ConnectionInfo:
    configuration = context.kube.configuration
    scheme, _, token = (authorization(configuration) or "").partition(" ")
    return kopf.ConnectionInfo(
        server=configuration.host,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
        scheme=scheme or None,
        token=token or None,
    )


async def watchable_places(kube: Kube, scope: Scope) -> tuple[str | None, ...]:
    """A namespace takes its Role with it when it is deleted, and that must not stop the work in the others."""
    places = tuple([place for place in scope.places if await _can_list(kube, scope, place)])
    if not places:
        raise KubeError("The operator may not list its kinds anywhere. `headwater doctor` says what to fix.")
    return places


async def check_watches(context: Context) -> None:
    """Raises an error that ends the process if only new watches will do."""
    if await watchable_places(context.kube, context.settings.scope) != context.places:
        raise HeadwaterError("The namespaces that may be watched have changed, so the watches must start afresh.")
    # After etcd is lost or restored, a watch waits in silence for a version that it has already seen.
    seen = context.cache.newest_version
    if await context.kube.current_version(resource_of(WORKSPACE.name), context.places[0]) < seen:
        raise HeadwaterError("The cluster's storage went back to an earlier state, so the watches must start afresh.")


async def _can_list(kube: Kube, scope: Scope, place: str | None) -> bool:
    """A missing kind is an error: kopf would pass over it in silence, and never look for it again."""
    for kind in KINDS:
        try:
            await kube.current_version(resource_of(kind), place, labels=scope.selector)
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise KubeError(f"Cannot list the kind {kind}: {error}. `headwater doctor` says what to fix.") from None
            log.warning("Not watching %s: %s", place or "the cluster", error)
            return False
    return True
