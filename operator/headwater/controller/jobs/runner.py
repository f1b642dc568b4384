"""Runs a Job whenever the catalog lacks the result of an object's current inputs, or the interval has passed.

The Job posts its result to the server, which stores it only if the operator has recorded that it expects this Job.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from headwater.catalog.state.jobs import Result, Run, expect_run, expected_run, forget_run
from headwater.controller.context import Context
from headwater.controller.jobs.diagnosis import Cause, diagnose_failure, diagnose_stuck
from headwater.controller.jobs.job import Job, attempt_number, create_job, job_name, list_jobs, prune_jobs
from headwater.controller.jobs.network_policy import network_policy
from headwater.controller.runtime import metrics
from headwater.controller.runtime.cache import CachedObject
from headwater.controller.runtime.conditions import Outcome, Reason, State
from headwater.controller.runtime.workqueue import backoff
from headwater.controller.settings import JobSettings
from headwater.kube import JOBS, NETWORK_POLICIES, Object
from headwater.resources.database_proxy import DatabaseProxySpec
from headwater.resources.fields import duration_seconds
from headwater.resources.git import GitSource

JOBS_NOT_CONFIGURED = Outcome(
    State.STALLED,
    Reason.JOBS_NOT_CONFIGURED,
    "The operator cannot run Jobs; start it with --job-image and --result-url.",
)

# These two are a fallback: a poller, a watch or a free slot enqueues the object sooner.
_REQUEUE_RUNNING_SECONDS = 20
_REQUEUE_QUEUED_SECONDS = 60
_FIRST_RETRY_SECONDS = 2
_RESULT_REASONS = (Reason.SYNCED, Reason.CHECKED, Reason.BREAKING_CHANGE, Reason.CONFIRMATION_NEEDED)
"""A status with one of these reasons reports the result of a Job."""


@dataclass(frozen=True)
class JobTemplate:
    """What an object's Jobs do, and how often."""

    run: Run
    """What the server is told to expect. The Job's name is filled in for each attempt."""
    build_pod: Callable[[str], Object]
    """Given the Job's name."""
    interval: str | None
    git: GitSource | None
    is_isolated: bool
    """The pod needs no more of the network than Git and the server."""
    proxy: DatabaseProxySpec | None = None
    """None for a Source's scan."""


@dataclass(frozen=True)
class JobRunner:
    context: Context
    settings: JobSettings
    owner: CachedObject
    template: JobTemplate

    async def reconcile(
        self,
        jobs: list[Job],
        stored_hash: str | None,
        result: Result | None,
        result_outcome: Callable[[], Awaitable[Outcome]],
        *,
        is_stale: bool = False,
    ) -> Outcome:
        """Report the stored result if it is current. Otherwise start, follow or retry a Job.

        `stored_hash` is the hash of the inputs that gave `result`. `is_stale` asks for a run before the interval is up.
        """
        job = await prune_jobs(self.context.kube, jobs, self.template.run.input_hash)
        if stored_hash != self.template.run.input_hash:
            return await self._run(job, result)

        current = await result_outcome()
        until_next_run = 0 if is_stale else self._seconds_until_next_run(result.at if result else None)
        if until_next_run != 0:
            await self._expect_result_of(None)
            fields = current.fields | {"job": job.name if job else None}
            return replace(current, fields=fields, requeue_after=until_next_run)

        # A run with unchanged inputs does not take Ready away, unless it fails or is stuck.
        rerun = await self._run(job, result)
        had_result = any(old["reason"] in _RESULT_REASONS for old in self.owner.status.get("conditions", ()))
        if had_result and rerun.reason in (Reason.QUEUED, Reason.RUNNING):
            fields = current.fields | rerun.fields
            return replace(rerun, state=current.state, reason=current.reason, message=current.message, fields=fields)
        return rerun

    async def _run(self, job: Job | None, result: Result | None) -> Outcome:
        """Take the next step towards a new result. `job` is the latest attempt at the current inputs."""
        if job and not job.has_finished:
            return await self._follow(job)
        if job and job.has_failed and (failure := await self._failure_outcome(job)):
            await self._expect_result_of(None)
            return failure
        last_attempt = max(attempt_number(job.name) if job else 0, attempt_number(result.job) if result else 0)
        return await self._start(last_attempt + 1, job.consecutive_failures if job else 0)

    async def _start(self, attempt: int, failures: int) -> Outcome:
        context, owner, settings, template = self.context, self.owner, self.settings, self.template
        input_hash = template.run.input_hash
        name = job_name(owner, input_hash, attempt)
        if not context.slots.try_acquire(owner.key, name):
            await self._expect_result_of(None)
            message = f"Waiting for its turn: at most {settings.max_concurrent} Jobs run at once."
            queued = Outcome(State.RECONCILING, Reason.QUEUED, message, {"job": None})
            return replace(queued, requeue_after=_REQUEUE_QUEUED_SECONDS, waits_for_slot=True)
        try:
            await self._expect_result_of(name)
            if settings.network_policy and template.is_isolated:
                policy = network_policy(owner, settings.network_policy, settings.result_url, template.git)
                await context.kube.apply(NETWORK_POLICIES, policy)
            pod, scope = template.build_pod(name), context.settings.scope.name
            await create_job(context.kube, owner, name, pod, scope=scope, input_hash=input_hash, failures=failures)
        except Exception:
            context.slots.release((owner.key.namespace, name))
            raise
        metrics.JOBS_STARTED.inc()
        return self._active_outcome(name, None)

    async def _follow(self, job: Job) -> Outcome:
        await self._expect_result_of(job.name)
        stuck = await diagnose_stuck(self.context.kube, job)
        self.context.slots.set_stuck(job.key, stuck=stuck is not None)
        return self._active_outcome(job.name, stuck)

    def _active_outcome(self, name: str, stuck: Cause | None) -> Outcome:
        if stuck:
            reason, message = stuck.reason, f"Job {name} is held up: {stuck}"
        else:
            activity = "running the migrations" if self.template.proxy else "scanning"
            reason, message = Reason.RUNNING, f"Job {name} is {activity}"
        return Outcome(State.RECONCILING, reason, message, {"job": name}, requeue_after=_REQUEUE_RUNNING_SECONDS)

    async def _failure_outcome(self, job: Job) -> Outcome | None:
        """None when it is time for another attempt."""
        cause = self._recorded_cause(job) or await diagnose_failure(self.context.kube, job, self.template.proxy)
        if cause.reason is Reason.JOB_FAILED:
            wait = _seconds_left(job.failed_at, backoff(job.consecutive_failures - 1, first=_FIRST_RETRY_SECONDS))
            if wait == 0:
                return None
            message = f"Job {job.name} failed and will be tried again: {cause}"
            return Outcome(State.RECONCILING, cause.reason, message, {"job": job.name}, requeue_after=wait)

        # The inputs are at fault. The interval still applies, since a branch or an image's tag may have been fixed.
        until_next_run = self._seconds_until_next_run(job.failed_at)
        if until_next_run == 0:
            return None
        details = {"message": cause.message, "file": cause.file, "line": cause.line}
        failure = {"inputHash": job.input_hash, "reason": cause.reason.value}
        fields = {"job": job.name, "failure": failure | {name: value for name, value in details.items() if value}}
        return Outcome(State.STALLED, cause.reason, str(cause), fields, requeue_after=until_next_run)

    def _recorded_cause(self, job: Job) -> Cause | None:
        """The cause in the owner's status. The pod that it came from may be collected before its Job is."""
        failure = self.owner.status.get("failure")
        if not failure or self.owner.status.get("job") != job.name:
            return None
        return Cause(Reason(failure["reason"]), failure["message"], failure.get("file", ""), failure.get("line", 0))

    def _seconds_until_next_run(self, last_run: datetime | None) -> float | None:
        """None if there is no interval."""
        if self.template.interval is None:
            return None
        return _seconds_left(last_run, duration_seconds(self.template.interval)) if last_run else 0

    async def _expect_result_of(self, name: str | None) -> None:
        """Tell the server which Job's result to accept, if any."""
        catalog, key = self.context.catalog, self.template.run.declarer.key
        run = self.template.run.model_copy(update={"job": name}) if name else None
        if await catalog.read(expected_run, key) != run:
            await (catalog.update(expect_run, run) if run else catalog.update(forget_run, key))


async def cancel_jobs(context: Context, owner: CachedObject, declarer_key: str) -> None:
    """Accept no further result, and delete the unfinished Jobs so that they free their slots."""
    await context.catalog.update(forget_run, declarer_key)
    for job in await list_jobs(context.kube, owner):
        if not job.has_finished:
            await context.kube.delete(JOBS, job.body)


def _seconds_left(since: datetime, seconds: float) -> float:
    return max(0, seconds - (datetime.now(UTC) - since).total_seconds())
