"""Runs a Job whenever the catalog lacks the result of an object's current inputs, or that result is due again.

Wakes a running Job's object when there is news that no watch reports.

Asking is cheap. A reconcile is not: it repeats the object's whole declaration under the catalog's write lock.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace

from headwater.catalog.state.jobs import Result, answered_runs, forget_run
from headwater.controller.context import Context
from headwater.controller.jobs import attempts
from headwater.controller.jobs.attempts import Attempt, unfinished
from headwater.controller.jobs.diagnosis import what_holds_up
from headwater.controller.jobs.lifecycle import Runs
from headwater.controller.runtime.cache import Key, Watched
from headwater.controller.runtime.conditions import Outcome, Reason, State
from headwater.model.errors import UnavailableError
from headwater.resources.fields import seconds_in

NOT_CONFIGURED = Outcome(
    State.STALLED,
    Reason.JOBS_NOT_CONFIGURED,
    "The operator cannot run Jobs; start it with --job-image and --result-url.",
)
_SETTLED = (Reason.SYNCED, Reason.CHECKED, Reason.BREAKING_CHANGE, Reason.CONFIRMATION_NEEDED)

log = logging.getLogger(__name__)

_LOOK_FOR_RESULTS_SECONDS = 0.2
_LOOK_AT_PODS_SECONDS = 3


async def converge(
    runs: Runs,
    jobs: list[Attempt],
    held: str | None,
    result: Result | None,
    settle: Callable[[], Awaitable[Outcome]],
    *,
    is_outdated: bool = False,
) -> Outcome:
    """`held` is the input hash that the catalog has a result of, and `settle` gives the outcome of that result."""
    input_hash = runs.work.run.input_hash
    current = await attempts.keep_latest(runs.context.kube, jobs, input_hash)
    last_number = attempts.number_of(result.job) if result else 0
    if held != input_hash:
        return await runs.advance(current, last_number)

    settled = await settle()
    until_next = 0 if is_outdated else _seconds_until_next_run(runs.work.interval, result)
    if until_next != 0:
        await runs.expect(None)
        return replace(settled, fields=settled.fields | {"job": current.name if current else None}, again_in=until_next)

    # A run that only the interval asks for does not take Ready away, unless it fails or is held up.
    outcome = await runs.advance(current, last_number)
    was_settled = any(each["reason"] in _SETTLED for each in runs.watched.status.get("conditions", ()))
    if was_settled and outcome.reason in (Reason.QUEUED, Reason.RUNNING):
        return replace(
            outcome,
            state=settled.state,
            reason=settled.reason,
            message=settled.message,
            fields=settled.fields | outcome.fields,
        )
    return outcome


async def stop_running(context: Context, watched: Watched, declarer_key: str) -> None:
    await context.catalog.change(forget_run, declarer_key)
    await attempts.abandon(context.kube, watched)


def _seconds_until_next_run(interval: str | None, result: Result | None) -> float | None:
    if interval is None:
        return None
    return attempts.seconds_left(result.at, seconds_in(interval)) if result else 0


async def await_results_forever(context: Context) -> None:
    """A result is there seconds before its Job counts as complete, and any replica's server may have taken it."""
    woken: set[tuple[Key, str]] = set()
    while True:
        await asyncio.sleep(_LOOK_FOR_RESULTS_SECONDS)
        if jobs := [name for _, name in context.slots.occupants()]:
            with contextlib.suppress(UnavailableError):
                runs = await context.catalog.read(answered_runs, jobs)
                answered = {(Key.of(run.declarer), run.job) for run in runs}
                for key, _ in answered - woken:
                    context.queue.add(key)
                woken = answered


async def look_at_pods_forever(context: Context) -> None:
    while True:
        await asyncio.sleep(_LOOK_AT_PODS_SECONDS)
        for namespace in {namespace for namespace, _ in context.slots.occupants()}:
            try:
                await _look_at_pods(context, namespace)
            except UnavailableError as error:
                log.warning("Cannot look at the Jobs in %s: %s", namespace, error)
            except Exception:
                log.exception("Unexpected failure")


async def _look_at_pods(context: Context, namespace: str) -> None:
    for job in await unfinished(context.kube, namespace):
        if job.scope == context.settings.scope.name:
            is_stuck = await what_holds_up(context.kube, job) is not None
            if is_stuck != context.slots.is_stuck(job.place):
                for owner in job.owners:
                    context.queue.add(owner)
