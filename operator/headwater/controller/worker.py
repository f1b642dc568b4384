"""The reconcile loop: take a key from the work queue, reconcile its object, update the status, and requeue."""

import gc
import logging

from headwater.controller.context import Context
from headwater.controller.reconcilers.base import reconcile
from headwater.controller.reconcilers.deletion import reconcile_deletion
from headwater.controller.runtime import metrics
from headwater.controller.runtime.cache import CachedObject, Key, Lane
from headwater.controller.runtime.conditions import READY, Outcome, Reason, State, find_condition
from headwater.controller.runtime.workqueue import NotYetError
from headwater.controller.status import update_status
from headwater.kube import KubeError
from headwater.model.errors import (
    CatalogUnavailableError,
    InvalidInputError,
    LeadershipLostError,
    RefusedError,
    UnavailableError,
)

log = logging.getLogger(__name__)


async def run_worker(context: Context, lane: Lane = Lane.SMALL) -> None:
    while True:
        key = await context.queue.get(lane)
        outcome, lacks_catalog = None, False
        try:
            outcome = await _process(context, key)
        except LeadershipLostError:
            raise
        except NotYetError:
            context.queue.retry(key)
        except (UnavailableError, RefusedError) as error:
            log.warning("Will try again: %s", error, extra={"object": str(key)})
            lacks_catalog = isinstance(error, CatalogUnavailableError)
            context.queue.retry(key)
        except Exception:
            log.exception("Unexpected failure", extra={"object": str(key)})
            context.queue.retry(key)
        else:
            lacks_catalog = outcome is not None and outcome.reason is Reason.CATALOG_UNAVAILABLE
            if outcome and outcome.state is State.RECONCILING and outcome.requeue_after is None:
                context.queue.retry(key)
            else:
                context.queue.done(key, requeue_after=outcome.requeue_after if outcome else None)
        context.outage.record(key, failed=lacks_catalog)
        if not (outcome and outcome.waits_for_slot):
            context.slots.stop_waiting(key)
        if lane is Lane.LARGE:
            gc.collect()  # The collector counts objects, and would let hundreds of megabytes of long texts pile up.


async def _process(context: Context, key: Key) -> Outcome | None:
    obj = context.cache.get(key)
    if obj is None:
        await reconcile_deletion(context, key)
        return None
    if obj.is_being_deleted:
        return None  # Somebody's finalizer holds it. A new Job would only delay the deletion.
    with metrics.RECONCILE_SECONDS.labels(key.kind).time():
        outcome = await _reconcile_catching_errors(context, obj)
        is_news = outcome.reason != find_condition(obj.status, READY).get("reason")
        await update_status(context, obj, outcome)
    if key in context.holds or (is_news and context.holds.has_deletions):
        context.sweep_requested.set()  # A held object may be back, under its own name or another.
    metrics.RECONCILES.labels(key.kind, outcome.reason).inc()
    log.debug("Reconciled", extra={"object": str(key)})
    return outcome


async def _reconcile_catching_errors(context: Context, obj: CachedObject) -> Outcome:
    """Turn an error into an outcome, so that it shows in the object's status."""
    try:
        return await reconcile(context, obj)
    except (LeadershipLostError, NotYetError):
        raise
    except CatalogUnavailableError as error:
        return Outcome(State.RECONCILING, Reason.CATALOG_UNAVAILABLE, str(error))
    except RefusedError as error:
        return Outcome(State.RECONCILING, Reason.CATALOG_REFUSED, str(error))
    except InvalidInputError as error:
        return Outcome(State.STALLED, Reason.INVALID_SPEC, str(error))
    except KubeError as error:
        if not error.is_rejection:
            raise  # A transient fault of the API server says nothing about this object.
        return Outcome(State.RECONCILING, Reason.KUBERNETES_ERROR, str(error))
    except Exception as error:
        log.exception("Unexpected failure", extra={"object": str(obj.key)})
        message = f"Unexpected {type(error).__name__}; see the operator's log."
        return Outcome(State.RECONCILING, Reason.INTERNAL_ERROR, message)
