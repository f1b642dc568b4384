"""The sweep: finds the objects that the catalog has and no watch sees, so that none needs a finalizer.

Each one that is gone is released, or held back as part of a mass deletion. Each one that may still exist is reported.
"""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from headwater.catalog.declarers import find_declarers
from headwater.catalog.moves import last_statement
from headwater.catalog.state.jobs import keys_with_results
from headwater.catalog.state.sweeps import Hold, HoldCause, Sweep, last_sweeps, store_sweep
from headwater.controller.context import Context
from headwater.controller.reconcilers.deletion import moved_objects
from headwater.controller.runtime import metrics
from headwater.controller.runtime.cache import Key, resource_of
from headwater.controller.runtime.holds import emptied_namespaces
from headwater.controller.runtime.lifetimes import DELETED, went_with
from headwater.controller.runtime.watches import enqueue_members
from headwater.kube import KubeError
from headwater.model.base import abridged
from headwater.model.declarer import SCAN, Declarer
from headwater.model.errors import UnavailableError
from headwater.resources.kinds import KINDS

log = logging.getLogger(__name__)

_DEBOUNCE_SECONDS = 1
_CACHE_POLL_SECONDS = 0.5
_MAX_STALLS = 30
_MISSED_SWEEPS = 3
"""A shard that has missed this many, by more than `_GRACE_SECONDS`, counts as no longer running."""
_GRACE_SECONDS = 60

_Stored = Mapping[Key, Declarer | None]
"""The cluster's objects in the catalog. A DatabaseProxy in the mode Check has a result, and no declarer."""


@dataclass
class _Listing:
    keys: set[Key] = field(default_factory=set)
    forbidden: set[str | None] = field(default_factory=set)
    """The namespaces that RBAC hides. None is the whole cluster."""
    missing_kinds: set[str] = field(default_factory=set)

    def hides(self, key: Key) -> bool:
        return not self.forbidden.isdisjoint([key.namespace, None])


async def load_holds(context: Context) -> None:
    """Take up the holds of the last leader. Call it before any write, so that all of those count as later ones."""
    sweep = (await context.catalog.read(last_sweeps, context.cluster)).get(context.settings.scope.name)
    for declarer_key, hold in sweep.holds.items() if sweep else ():
        context.holds.setdefault(Key.from_declarer_key(declarer_key), hold)
    context.holds.last_statement = await context.catalog.read(last_statement)


class GarbageCollector:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = asyncio.Lock()
        self._has_swept = False

    async def sweep_on_request(self) -> None:
        """Sweep between resyncs too, when a hold may have begun or ended."""
        context, took = self._context, 0.0
        while True:
            ends = [self._seconds_left(hold) for hold in context.holds.deletions().values()]
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(ends, default=None)):
                    await context.sweep_requested.wait()
            await asyncio.sleep(max(_DEBOUNCE_SECONDS, 3 * took))  # Listing is costly for the API server.
            context.sweep_requested.clear()
            started = time.monotonic()
            try:
                await self.sweep()
                took = time.monotonic() - started
            except UnavailableError as error:
                log.warning("The sweep failed: %s", error)
                context.sweep_requested.set()

    async def sweep(self) -> None:
        context = self._context
        async with self._lock:
            if context.holds.last_statement is None:
                await load_holds(context)
            had_deletions = context.holds.has_deletions
            await self._sweep()
            if context.holds.has_deletions and not had_deletions:
                context.sweep_requested.set()  # So that `sweep_on_request` learns when they end.
        context.statuses_changed.set()
        metrics.LAST_SWEEP.set_to_current_time()

    async def _sweep(self) -> None:
        context, scope = self._context, self._context.settings.scope
        before = dict(context.holds)
        stored = await self._stored()
        # Listing can tell nothing before the first object is stored.
        selected = await self._prune_cache() if stored or any(context.cache) else _Listing()
        everything = await self._list("") if stored and scope.selector else selected  # Other shards' objects too.

        unlisted = {key for key in stored.keys() - everything.keys if scope.covers(key.namespace)}
        namespaces = {name: await context.lifetimes.of_namespace(name) for name in {key.namespace for key in unlisted}}
        hidden = {
            key
            for key in unlisted
            if everything.hides(key) and not went_with(namespaces[key.namespace], _created_at(stored[key]))
        }
        causes: dict[Key, HoldCause] = dict.fromkeys(hidden, "Forbidden")
        causes |= dict.fromkeys(await self._unwatched(stored.keys() - unlisted - selected.keys), "NotWatched")

        # While the operator ran, it saw every move. So only the first sweep has to look back to its start.
        last = await context.catalog.read(last_statement)
        lived_until = last if self._has_swept else context.holds.last_statement or 0
        if missing := unlisted - hidden:
            await self._await_writes(selected.keys, stored)
            moved = await moved_objects(context, missing, lived_until)
            stored = await self._stored()  # Last, since one that a worker has released no longer shows as moved.
            missing = {key for key in missing if key in stored and not context.cache.get(key)}
            missing -= context.cache.tombstones.keys() - before.keys()
            staying = {key: stored[key] for key in stored.keys() - moved if scope.covers(key.namespace)}
            causes |= await self._held_deletions(staying, missing - moved, everything, namespaces)

        now, holds = datetime.now(UTC), {}
        for key in causes.keys() & stored.keys():
            workspace = _workspace(key, stored[key])
            hold = Hold(cause=causes[key], since=now, workspace=workspace, last_statement=lived_until)
            if (earlier := context.holds.get(key)) and earlier.is_deletion == hold.is_deletion:
                statement = min(earlier.last_statement, last)  # The newest ids are used again once they are free.
                hold = hold.model_copy(update={"since": earlier.since, "last_statement": statement})
            if not hold.is_deletion or self._seconds_left(hold) > 0:
                holds[key] = hold
        for key in missing - holds.keys():
            context.bury(key)
        await self._publish(before, holds, len(stored))
        context.holds.last_statement, self._has_swept = last, True

    async def _stored(self) -> _Stored:
        catalog, cluster = self._context.catalog, self._context.cluster
        declarers = await catalog.read(find_declarers, cluster=cluster, orphaned=False)
        stored: dict[Key, Declarer | None] = dict.fromkeys(
            map(Key.from_declarer_key, await catalog.read(keys_with_results, cluster))
        )
        # A Source's own declarer stands for it, rather than its scan's.
        stored |= {Key.from_declarer(found): found for found in sorted(declarers, key=lambda one: one.kind != SCAN)}
        return {key: declarer for key, declarer in stored.items() if key.kind in KINDS}

    async def _prune_cache(self) -> _Listing:
        """Drop what vanished while a watch was relisting, which no event reports. Return what the selector selects."""
        cache = self._context.cache
        cached = list(cache)
        selected = await self._list(self._context.settings.scope.selector)
        for obj in cached:
            if obj.key not in selected.keys and cache.get(obj.key) is obj:
                cache.remove(obj.key)
                enqueue_members(self._context, obj.key)
        return selected

    async def _list(self, selector: str) -> _Listing:
        kube, watchable, listing = self._context.kube, self._context.watchable, _Listing()
        for kind, namespace in itertools.product(KINDS, self._context.settings.scope.api_namespaces):
            try:
                async for item in kube.list(resource_of(kind), namespace, labels=selector, only_metadata=True):
                    listing.keys.add(Key(kind, item["metadata"]["namespace"], item["metadata"]["name"]))
            except KubeError as error:
                is_known = namespace not in watchable.namespaces or (
                    kind not in watchable.kinds and error.status == HTTPStatus.NOT_FOUND
                )
                if not is_known:
                    await watchable.refresh()  # What the cache drops comes back only if the watches start again.
                if error.status == HTTPStatus.FORBIDDEN and namespace not in watchable.namespaces:
                    listing.forbidden.add(namespace)
                elif error.status == HTTPStatus.NOT_FOUND and kind not in watchable.kinds:
                    listing.missing_kinds.add(kind)
                else:
                    raise
        return listing

    async def _unwatched(self, others: set[Key]) -> set[Key]:
        """Of the objects that are not this shard's, those that no other shard watches. Only one shard reports each."""
        if not others:
            return others
        scope = self._context.settings.scope
        for sweep in (await self._context.catalog.read(last_sweeps, scope.cluster)).values():
            if sweep.scope == scope.name or sweep.has_expired:
                continue
            theirs = {key for key in others if sweep.covers(key.namespace)}
            if theirs and sweep.selector:
                # In a namespace of both, what it does not select may be nobody's.
                shared = {key for key in theirs if scope.covers(key.namespace)}
                theirs -= shared - (await self._list(sweep.selector)).keys
            others -= theirs
            if sweep.scope < scope.name:
                others -= set(map(Key.from_declarer_key, sweep.holds))
        return others

    async def _await_writes(self, listed: Collection[Key], stored: _Stored) -> None:
        """Let the objects that are new or edited be written, since they may be the missing ones under other names."""
        cache, awaited, stalls = self._context.cache, set(listed), 0
        while awaited := {key for key in awaited if not cache.get(key)}:
            await asyncio.sleep(_CACHE_POLL_SECONDS)
            if any(map(cache.get, awaited)):
                continue
            if (stalls := stalls + 1) > _MAX_STALLS:
                break
            # One that was deleted since the listing never arrives.
            awaited &= (await self._list(self._context.settings.scope.selector)).keys
        unwritten = [
            obj.key for obj in cache if obj.key not in stored or obj.status.get("observedGeneration") != obj.generation
        ]
        await self._context.queue.add_and_wait(unwritten)

    async def _held_deletions(
        self, stored: _Stored, missing: set[Key], listing: _Listing, namespaces: Mapping[str, float | None]
    ) -> dict[Key, HoldCause]:
        """A hold lasts until its object is back or its time is up: half of them being back says nothing of the rest."""
        context = self._context
        crds = {kind: await context.lifetimes.of_crd(kind) for kind in {key.kind for key in missing}}
        emptied = emptied_namespaces(stored, missing)
        causes: dict[Key, HoldCause] = {}
        for key in missing:
            created_at, earlier = _created_at(stored[key]), context.holds.get(key)
            cause = earlier.cause if earlier and earlier.is_deletion else emptied.get(key.namespace)
            if key.kind in listing.missing_kinds or went_with(crds[key.kind], created_at):
                cause = "CrdDeleted"
            elif crds[key.kind] and created_at:  # It is known to be the same CRD, and so the same cluster.
                if cause == "CrdDeleted":  # An API server that is starting knows no kind for a moment.
                    cause = emptied.get(key.namespace)
                if cause == "NamespaceEmptied" and namespaces[key.namespace] == DELETED:
                    cause = None  # That was on purpose.
            if cause:
                causes[key] = cause
        return causes

    async def _publish(self, before: Mapping[Key, Hold], holds: Mapping[Key, Hold], stored: int) -> None:
        """Put the holds in place of those from before this sweep, and into the catalog for the next leader."""
        context, settings, scope = self._context, self._context.settings, self._context.settings.scope
        for key in before.keys() - holds.keys():
            context.holds.pop(key, None)
        context.holds.update(holds)
        for key in holds.keys() - before.keys():
            enqueue_members(context, key, only_not_ready=True)
        lifetime = timedelta(seconds=_MISSED_SWEEPS * settings.resync_seconds + _GRACE_SECONDS)
        sweep = Sweep(
            scope=scope.name,
            cluster=scope.cluster,
            namespaces=scope.namespaces,
            selector=scope.selector,
            expires_at=datetime.now(UTC) + lifetime,
            holds={key.declarer_key(scope.cluster): hold for key, hold in context.holds.items()},
        )
        await context.catalog.update(store_sweep, sweep)

        if deletions := context.holds.deletions():
            log.warning(
                "The sweep is holding back: %d of %d declared objects are gone from the cluster, in %s. "
                "The first are retracted in %d s unless they come back.",
                len(deletions),
                stored,
                _namespaces_of(deletions),
                min(map(self._seconds_left, deletions.values())),
            )
        if unwatched := context.holds.keys() - deletions.keys():
            message = "No operator watches %d declared objects, in %s. What they declared may be stale."
            log.warning(message, len(unwatched), _namespaces_of(unwatched))

    def _seconds_left(self, hold: Hold) -> float:
        return self._context.settings.sweep_hold_seconds - (datetime.now(UTC) - hold.since).total_seconds()


def _created_at(declarer: Declarer | None) -> int | None:
    return declarer.created_at if declarer else None


def _workspace(key: Key, declarer: Declarer | None) -> str:
    return declarer.workspace if declarer else key.namespace


def _namespaces_of(keys: Collection[Key]) -> str:
    return abridged(sorted({key.namespace for key in keys}))
