"""What becomes of the declaration of an object that is gone: deleted, moved, or replaced by another of its name."""

import contextlib
import logging
import time
from collections.abc import Collection
from datetime import UTC, datetime
from http import HTTPStatus

from headwater.catalog.db.sql import uri_of
from headwater.catalog.declarers import get_declarer, get_declarers
from headwater.catalog.moves import Succession, last_statement, moved_declarers, other_claimers
from headwater.catalog.state.jobs import forget_result, forget_run
from headwater.catalog.state.sweeps import Hold
from headwater.catalog.write.replace import Write, release
from headwater.catalog.write.statements import stored_subjects
from headwater.controller.context import Context
from headwater.controller.runtime.cache import CachedObject, Key, Tombstone, resource_of
from headwater.controller.runtime.conditions import READY, Reason, find_condition
from headwater.controller.runtime.lifetimes import went_with
from headwater.controller.runtime.watches import enqueue_members
from headwater.controller.runtime.workqueue import NotYetError
from headwater.kube import KubeError, Object
from headwater.kube.decoding import decode
from headwater.model.declaration import Edge
from headwater.model.declarer import SCAN, Declarer, DeletionPolicy
from headwater.model.errors import InvalidInputError
from headwater.model.statement import Subject, subject_of
from headwater.model.uri import normalise_uri
from headwater.resources import kinds

log = logging.getLogger(__name__)

_BEFORE_FIRST_RESULT = (None, Reason.CONFLICT, Reason.QUEUED, Reason.RUNNING)


async def reconcile_deletion(context: Context, key: Key) -> None:
    """Retract or orphan the declaration of an object that is gone, unless that is to be held back."""
    tombstone = context.cache.tombstones.get(key)
    if tombstone is None:
        return
    if await _is_gone(context, key, tombstone) and await _was_meant(context, key, tombstone):
        await _release(context, key, tombstone)
    if context.cache.tombstones.get(key) is tombstone:  # Another deletion may have arrived meanwhile.
        del context.cache.tombstones[key]
    enqueue_members(context, key)


async def _is_gone(context: Context, key: Key, tombstone: Tombstone) -> bool:
    """It may be back. And a watch also reports as deleted an object that has only stopped matching its selector."""
    try:
        is_gone = await context.kube.get(resource_of(key.kind), key.namespace, key.name) is None
    except KubeError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        # The Role may have gone with the namespace. That proves nothing, so the watch or the sweep must have.
        is_gone = not (tombstone.from_watch and context.settings.scope.selector)
    if not is_gone:
        context.sweep_requested.set()
    return is_gone


async def _was_meant(context: Context, key: Key, tombstone: Tombstone) -> bool:
    """Whoever deletes an object or its namespace means that. Whoever deletes its CRD may only be reinstalling it."""
    if not tombstone.from_watch:
        return True  # The sweep has decided.
    crd = await context.lifetimes.of_crd(key.kind, as_of=tombstone.at)
    if crd is not None and not went_with(crd, tombstone.created_at):
        return True

    stored = [declarer for declarer in await stored_declarers(context, key) if not declarer.orphaned]
    for declarer in stored:
        if (
            policy := _last_policy(declarer, tombstone)
        ) != declarer.deletion_policy:  # The sweep goes by the stored one.
            await context.catalog.write(Write(declarer.model_copy(update={"deletion_policy": policy}), None))
    if stored and crd is not None:
        last = await context.catalog.read(last_statement)
        hold = Hold(cause="CrdDeleted", since=datetime.now(UTC), workspace=stored[0].workspace, last_statement=last)
        context.holds[key] = hold
    context.sweep_requested.set()
    return False


async def _release(context: Context, key: Key, tombstone: Tombstone) -> None:
    """What its Jobs found stays until a successor's Job has found it too, so that a move loses nothing in between."""
    await _forget_jobs(context, key)
    waits = False
    for declarer in await stored_declarers(context, key):
        if declarer.orphaned:
            continue  # An earlier object of this name left it, and this one never adopted it.
        may_wait = time.monotonic() - tombstone.at < context.settings.sweep_hold_seconds
        if (
            may_wait
            and declarer.key == key.job_declarer_key(context.cluster)
            and await _has_successor(context, declarer)
        ):
            waits = True
        else:
            await _release_declarer(context, declarer, _last_policy(declarer, tombstone))
    if context.holds.pop(key, None) or context.holds.has_deletions:
        context.sweep_requested.set()
    if waits:
        raise NotYetError


def _last_policy(declarer: Declarer, tombstone: Tombstone) -> DeletionPolicy:
    """An object's last policy counts even if it was never written, but only for what that object declared."""
    is_its_own = declarer.uid in (None, tombstone.uid)
    return tombstone.policy if tombstone.policy and is_its_own else declarer.deletion_policy


async def _has_successor(context: Context, job_declarer: Declarer) -> bool:
    """Whether a new object is on its way to its first result, for the same database or system."""
    subjects = None
    for obj in context.cache.of_kind(Key.from_declarer(job_declarer).kind):
        if obj.runs_jobs and find_condition(obj.status, READY).get("reason") in _BEFORE_FIRST_RESULT:
            subjects = subjects or await _stated_subjects(context, job_declarer)
            its_own = str(obj.key.job_declarer_key(context.cluster))
            if await _is_about(context, obj, subjects) and not await context.catalog.read(get_declarer, its_own):
                return True
    return False


async def take_over_if_moved(context: Context, declarer: Declarer) -> None:
    """For an object that has lost a claim. If it has only moved, release its former self and raise `NotYetError`."""
    scope, since = context.settings.scope, context.holds.last_statement
    for declarer_key in await context.catalog.read(other_claimers, declarer):
        key = Key.from_declarer_key(declarer_key)
        if context.cache.get(key) or not scope.covers(key.namespace):
            continue
        if key in context.cache.tombstones:
            raise NotYetError
        if since is not None and await moved_objects(context, [key], since) and await _is_missing(context, key):
            context.bury(key)
            raise NotYetError


async def moved_objects(context: Context, missing: Collection[Key], lived_until: int) -> set[Key]:
    """Those whose place another object has taken. `lived_until` is the `last_statement` of those without a hold."""
    cluster, gone = context.cluster, {}
    crds = {kind: await context.lifetimes.of_crd(kind) for kind in {key.kind for key in missing}}
    keys = {name for key in missing for name in (key.declarer_key(cluster), key.job_declarer_key(cluster)) if name}
    for declarer in (await context.catalog.read(get_declarers, keys)).values():
        key = Key.from_declarer(declarer)
        hold = context.holds.get(key)
        last = hold.last_statement if hold and hold.is_deletion else lived_until
        # Nobody deleted what went with its CRD, so another tenant's new object is no sign of a move.
        gone[declarer] = Succession(last, only_in_namespace=went_with(crds[key.kind], declarer.created_at))
    return set(map(Key.from_declarer, await context.catalog.read(moved_declarers, gone)))


async def _is_missing(context: Context, key: Key) -> bool:
    try:
        return await context.kube.get(resource_of(key.kind), key.namespace, key.name) is None
    except KubeError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
    stored = await context.catalog.read(get_declarer, key.declarer_key(context.cluster))
    return went_with(await context.lifetimes.of_namespace(key.namespace), stored.created_at if stored else None)


async def inherit(context: Context, obj: CachedObject) -> list[Declarer]:
    """The stored declarers that the object may keep. What an earlier object of its name left is released instead.

    The same manifest may have been applied anew, as when a cluster comes back from Git. So what is about the same URI
    is kept. With a new CRD all is kept, since a suspended or invalid spec may have named another URI for long.
    """
    stored = [declarer for declarer in await stored_declarers(context, obj.key) if not declarer.orphaned]
    if not stored:
        return []
    main = stored[-1]
    # A row from before UIDs were stored has none. But an object that has no conditions has never been written.
    is_its_own = main.uid == obj.uid if main.uid else "conditions" in obj.status
    if is_its_own or await _is_about(context, obj, await _stated_subjects(context, main)):
        return stored
    if went_with(await context.lifetimes.of_crd(obj.key.kind), main.created_at):
        return stored
    await _forget_jobs(context, obj.key)
    for declarer in stored:
        await _release_declarer(context, declarer, obj.former_policy)
    return []


async def _is_about(context: Context, obj: CachedObject, subjects: Collection[Subject]) -> bool:
    """Whether the object names these subjects, or the database that they are in. Its spec need not be valid."""
    if obj.kind is kinds.WORKSPACE:
        return True
    spec = decode(await context.spec_of(obj), Object)
    with contextlib.suppress(InvalidInputError, ValueError):
        if obj.kind is kinds.LINEAGE_LINK:
            return subject_of(Edge(from_=spec["from"], to=spec["to"], type=spec.get("type", "Data"))) in subjects
        uri = normalise_uri(spec.get("production", spec)["uri"])
        if obj.kind is kinds.DATA_ASSET:
            return Subject("asset", uri) in subjects
        assets = (subject.key for subject in subjects if subject.kind == "asset")
        return Subject("source", uri) in subjects or any(uri in uri_of(asset).prefixes() for asset in assets)
    return False


async def _stated_subjects(context: Context, declarer: Declarer) -> Collection[Subject]:
    """As the declarer wrote them, before any alias."""
    return (await context.catalog.read(stored_subjects, [declarer.key]))[declarer.key]


async def _forget_jobs(context: Context, key: Key) -> None:
    if job_declarer := key.job_declarer_key(context.cluster):
        await context.catalog.update(forget_run, job_declarer)
        await context.catalog.update(forget_result, job_declarer)


async def _release_declarer(context: Context, declarer: Declarer, policy: DeletionPolicy | None) -> None:
    written = await context.catalog.write(release(declarer, policy))
    key = Key.from_declarer(declarer)
    log.info("Orphaned" if written.declarer.orphaned else "Retracted", extra={"object": str(key)})


async def stored_declarers(context: Context, key: Key) -> list[Declarer]:
    """The object's declarers in the catalog. A Source has two: its scan comes first, and then its own."""
    keys = filter(None, [key.job_declarer_key(context.cluster), key.declarer_key(context.cluster)])
    stored = await context.catalog.read(get_declarers, set(keys))
    return sorted(stored.values(), key=lambda declarer: declarer.kind != SCAN)
