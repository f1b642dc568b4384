"""Keeps the catalog holding the result of the proxy's current inputs, by running a Job whenever it does not."""

from dataclasses import replace

from headwater.catalog.runs import Run, expect_run, forget_run
from headwater.catalog.write import Write
from headwater.controller import metrics
from headwater.controller.context import Context
from headwater.controller.jobs import attempts
from headwater.controller.jobs.attempts import Attempt
from headwater.controller.jobs.diagnosis import diagnose, what_holds_up
from headwater.controller.jobs.inputs import Inputs, MissingInputError, gather_inputs
from headwater.controller.jobs.proxy_pod import proxy_pod
from headwater.controller.objects import Watched
from headwater.controller.outcome import Outcome, Reason, State
from headwater.controller.settings import JobSettings
from headwater.extractors.migrations.failure import MigrationError
from headwater.model.declarer import Declarer
from headwater.resources.database_proxy import DatabaseProxySpec

_LOOK_AT_POD_SECONDS = 5


async def reconcile(context: Context, watched: Watched, declarer: Declarer, spec: DatabaseProxySpec) -> Outcome:
    # Jobs first: one that has succeeded by now posted its result before the catalog is asked below.
    jobs = await attempts.attempts_of(context.kube, watched)
    # Repeating the last good result adopts an orphan, stores a new workspace or policy, and repairs the catalog.
    held = await context.catalog.write(Write(declarer, None, git=watched.git))
    outcome = await _converge(context, watched, declarer, spec, jobs, held.input_hash)
    if outcome.reason is not Reason.RUNNING:
        await context.catalog.change(forget_run, declarer.key)
    tables = sum(subject.kind == "asset" for subject in held.entries)
    return replace(outcome, fields={"tables": tables, "inputHash": held.input_hash, "failure": None} | outcome.fields)


async def _converge(
    context: Context,
    watched: Watched,
    declarer: Declarer,
    spec: DatabaseProxySpec,
    jobs: list[Attempt],
    held: str | None,
) -> Outcome:
    settings = context.settings.jobs
    if settings is None:
        message = "The operator cannot run Jobs; start it with --job-image and --result-url."
        return Outcome(State.STALLED, Reason.JOBS_NOT_CONFIGURED, message)
    try:
        inputs = await gather_inputs(context.kube, watched, spec, settings)
    except MissingInputError as error:
        return Outcome(State.RECONCILING, Reason.CONFIG_MAP_NOT_FOUND, str(error))

    current = await attempts.keep_latest(context.kube, jobs, inputs.hash)
    if held == inputs.hash:
        return Outcome(State.READY, Reason.SYNCED, "In the catalog", {"job": current.name if current else None})
    if current and current.has_failed and (verdict := await _after_failure(context, watched, current)):
        return verdict
    if current is None or current.has_ended:
        return await _start(context, watched, declarer, inputs, settings, after=current)

    await context.catalog.change(
        expect_run, Run(declarer=declarer, job=current.name, input_hash=inputs.hash, git=watched.git)
    )
    return _running(current.name, await what_holds_up(context.kube, current))


async def _after_failure(context: Context, watched: Watched, job: Attempt) -> Outcome | None:
    """None when it is time for another attempt."""
    # Status remembers the cause, as the pod that told it may be collected before its Job is.
    known = watched.status.get("failure", {})
    if known.get("inputHash") == job.input_hash:
        return _migration_failed(job, MigrationError(known["message"], known.get("file", ""), known.get("line", 0)))
    cause = await diagnose(context.kube, job)
    if isinstance(cause, MigrationError):
        return _migration_failed(job, cause)
    if wait := job.seconds_until_retry():
        message = f"Job {job.name} failed and will be tried again: {cause}"
        return Outcome(State.RECONCILING, Reason.JOB_FAILED, message, {"job": job.name}, again_in=wait)
    return None


async def _start(
    context: Context,
    watched: Watched,
    declarer: Declarer,
    inputs: Inputs,
    settings: JobSettings,
    *,
    after: Attempt | None,
) -> Outcome:
    number = after.number + 1 if after else 1
    name = attempts.job_name(watched, inputs.hash, number)
    await context.catalog.change(expect_run, Run(declarer=declarer, job=name, input_hash=inputs.hash, git=watched.git))
    pod = proxy_pod(name, inputs, settings)
    await attempts.start(context.kube, watched, inputs.hash, number, pod, settings.timeout_seconds)
    metrics.JOBS_STARTED.inc()
    return _running(name, None)


def _running(job: str, holdup: str | None) -> Outcome:
    message = f"Job {job} is running the migrations" + (f"; {holdup}" if holdup else "")
    return Outcome(State.RECONCILING, Reason.RUNNING, message, {"job": job}, again_in=_LOOK_AT_POD_SECONDS)


def _migration_failed(job: Attempt, error: MigrationError) -> Outcome:
    details = {"inputHash": job.input_hash, "message": error.message, "file": error.file, "line": error.line}
    failure = {name: value for name, value in details.items() if value}
    return Outcome(State.STALLED, Reason.MIGRATION_FAILED, str(error), {"job": job.name, "failure": failure})
