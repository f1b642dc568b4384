"""Takes keys off the queue, reconciles them, and settles status on every way out."""

import logging

from headwater.controller.context import Context
from headwater.controller.reconcilers.base import reconcile, release_deleted
from headwater.controller.runtime import metrics
from headwater.controller.runtime.cache import Key, Watched
from headwater.controller.runtime.conditions import READY, Outcome, Reason, State, condition, next_status, write_status
from headwater.kube import KubeError
from headwater.model.errors import CatalogUnavailableError, LeadershipLostError, UnavailableError

log = logging.getLogger(__name__)


async def work_forever(context: Context) -> None:
    while True:
        key = await context.queue.take()
        outcome = None
        try:
            outcome = await _handle(context, key)
        except LeadershipLostError:
            raise
        except UnavailableError as error:
            log.warning("Will try again: %s", error, extra={"object": str(key)})
            context.queue.retry(key)
        except Exception:
            log.exception("Unexpected failure", extra={"object": str(key)})
            context.queue.retry(key)
        else:
            if outcome and outcome.state is State.RECONCILING and outcome.again_in is None:
                context.queue.retry(key)
            else:
                context.queue.finish(key, again_in=outcome.again_in if outcome else None)
        if not (outcome and outcome.waits_for_slot):
            context.slots.stop_waiting(key)


async def _handle(context: Context, key: Key) -> Outcome | None:
    watched = context.cache.get(key)
    if watched is None:
        await release_deleted(context, key)
        return None
    if watched.is_being_deleted:
        return None  # Someone's finalizer holds it. A new Job now would only delay its end.
    with metrics.RECONCILE_SECONDS.labels(key.kind).time():
        outcome = await _reconcile_to_outcome(context, watched)
        await _settle_status(context, watched, outcome)
    metrics.RECONCILES.labels(key.kind, outcome.reason).inc()
    log.debug("Reconciled", extra={"object": str(key)})
    return outcome


async def _reconcile_to_outcome(context: Context, watched: Watched) -> Outcome:
    try:
        return await reconcile(context, watched)
    except LeadershipLostError:
        raise
    except CatalogUnavailableError as error:
        return Outcome(State.RECONCILING, Reason.CATALOG_UNAVAILABLE, str(error))
    except KubeError as error:
        if not error.is_refusal:
            raise  # A passing fault of the API server says nothing about this object.
        return Outcome(State.RECONCILING, Reason.KUBERNETES_ERROR, str(error))
    except Exception as error:
        log.exception("Unexpected failure", extra={"object": str(watched.key)})
        message = f"Unexpected {type(error).__name__}; see the operator's log."
        return Outcome(State.RECONCILING, Reason.INTERNAL_ERROR, message)


async def _settle_status(context: Context, watched: Watched, outcome: Outcome) -> None:
    status = next_status(watched, outcome)
    if status == watched.status:
        return
    before, after = condition(watched.status, READY), condition(status, READY)
    patched = await write_status(context.kube, watched, status)

    # Remember what we wrote, so that its echo from the watch is no news and the next reconcile starts from it.
    latest = context.cache.get(watched.key)
    version = int(patched["metadata"]["resourceVersion"])
    if latest and latest.uid == watched.uid and latest.status_version <= version:
        latest.status, latest.status_version = status, version

    if (before.get("status"), before.get("reason")) != (after["status"], after["reason"]):
        log.info("%s: %s", after["reason"], after["message"], extra={"object": str(watched.key)})
        context.events.announce(watched, after)
