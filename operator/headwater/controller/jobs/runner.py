"""Runs a Job whenever the catalog lacks the result of an object's current inputs, or it is time for another.

The Job posts its result to the server, which stores it only if the operator has recorded that it expects this Job.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from headwater.catalog.state.jobs import Result, Run, expect_run, expected_run, forget_run
from headwater.controller.context import Context
from headwater.controller.jobs.diagnosis import Cause, diagnose_failure, diagnose_stuck
from headwater.controller.jobs.git_poll import commit_seen_by, is_poll, poll_hash, poll_pod
from headwater.controller.jobs.guard import find_obstacle, pod_awaiting_swap
from headwater.controller.jobs.job import Job, attempt_number, create_job, delete_job, job_name, list_jobs, prune_jobs
from headwater.controller.jobs.network_policy import network_policy
from headwater.controller.runtime import metrics
from headwater.controller.runtime.cache import CachedObject
from headwater.controller.runtime.conditions import Outcome, Reason, State, reason_in
from headwater.controller.runtime.workqueue import backoff
from headwater.controller.settings import JobSettings
from headwater.job.contract import port_of
from headwater.kube import NETWORK_POLICIES, Object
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
# Nothing tells the operator that a network was repaired. To look costs a request, and to try again costs a pod.
_RECHECK_OBSTACLE_SECONDS = 30
_RETRY_NOT_ISOLATED_SECONDS = 600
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
    is_guarded: bool
    """The pod has the containers that test its NetworkPolicy."""
    polls: bool
    """The object names no interval of its own, so a Git ref that can move is polled."""
    proxy: DatabaseProxySpec | None = None
    """None for a Source's scan."""

    @property
    def follows_ref(self) -> bool:
        return self.polls and self.git is not None and not self.git.is_pinned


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
        kube, input_hash = self.context.kube, self.template.run.input_hash
        is_current = stored_hash == input_hash
        job = await prune_jobs(kube, [job for job in jobs if not is_poll(job)], input_hash)
        last_run = job.name if job else result.job if result and is_current else ""
        wanted = poll_hash(last_run if self.template.follows_ref else "")
        poll = await prune_jobs(kube, list(filter(is_poll, jobs)), wanted)
        if not is_current:
            return await self._run(job, result, poll)

        current = await result_outcome()
        # A ref that has moved is remembered only by the run that it started.
        has_moved = self.template.follows_ref and not (result and result.job == last_run)
        if not (is_stale or has_moved):
            idle = replace(current, fields=current.fields | {"job": job.name if job else None})
            ended, commit = (result.at, result.commit) if result else (None, None)
            if waiting := await self._wait(idle, last_run, ended, commit, poll):
                await self._expect_result_of(None)
                return waiting

        # A run with unchanged inputs does not take Ready away, unless it fails or is stuck.
        rerun = await self._run(job, result, poll)
        had_result = any(old["reason"] in _RESULT_REASONS for old in self.owner.status.get("conditions", ()))
        if had_result and rerun.reason in (Reason.QUEUED, Reason.RUNNING):
            fields = current.fields | rerun.fields
            return replace(rerun, state=current.state, reason=current.reason, message=current.message, fields=fields)
        return rerun

    async def _wait(
        self, idle: Outcome, last_run: str, ended: datetime | None, commit: str | None, poll: Job | None
    ) -> Outcome | None:
        """`idle`, until the interval has passed or the ref has left `commit`. None when it is time for a run."""
        until_next_run = self._seconds_until_next_run(ended)
        if until_next_run == 0:
            return None
        if not (self.template.follows_ref and ended):
            return replace(idle, requeue_after=until_next_run)

        if poll and not poll.has_finished:
            polling = await self._follow(poll)
        elif poll and (commit is None or await commit_seen_by(self.context.kube, poll) != commit):
            return None  # Also if the poll failed: the run then says why, and is tried again.
        elif until_poll := _seconds_left(poll.created_at if poll else ended, self.settings.git_poll_seconds):
            return replace(idle, requeue_after=min(until_poll, until_next_run or until_poll))
        else:
            name = job_name(self.owner, poll_hash(last_run), attempt_number(poll.name) + 1 if poll else 1)
            polling = await self._create(name, poll_pod(self.template.build_pod(name)), poll_hash(last_run))
        if polling.reason in (Reason.QUEUED, Reason.RUNNING):
            return replace(idle, requeue_after=polling.requeue_after, waits_for_slot=polling.waits_for_slot)
        return replace(polling, fields=idle.fields)

    async def _run(self, job: Job | None, result: Result | None, poll: Job | None) -> Outcome:
        """Take the next step towards a new result. `job` is the latest attempt at the current inputs."""
        if job and not job.has_finished:
            await self._expect_result_of(job.name)
            return await self._follow(job)
        if job and job.failed_at and (failure := await self._failure_outcome(job, job.failed_at, poll)):
            await self._expect_result_of(None)
            return failure
        last_attempt = max(attempt_number(job.name) if job else 0, attempt_number(result.job) if result else 0)
        return await self._start(last_attempt + 1, job.consecutive_failures if job else 0)

    async def _start(self, attempt: int, failures: int) -> Outcome:
        input_hash = self.template.run.input_hash
        name = job_name(self.owner, input_hash, attempt)
        pod = self.template.build_pod(name)
        if self.template.is_guarded and (
            fault := await find_obstacle(self.context.kube, self.owner, pod, self.settings)
        ):
            await self._expect_result_of(None)
            refused = Outcome(State.STALLED, Reason.NOT_ISOLATED, fault, {"job": None})
            return replace(refused, requeue_after=_RECHECK_OBSTACLE_SECONDS)
        return await self._create(name, pod, input_hash, failures)

    async def _create(self, name: str, pod: Object, input_hash: str, failures: int = 0) -> Outcome:
        """Create the Job of a run or of a poll, if there is a slot for it."""
        context, owner, settings, template = self.context, self.owner, self.settings, self.template
        is_run = input_hash == template.run.input_hash
        if not context.slots.try_acquire(owner.key, name):
            await self._expect_result_of(None)
            message = f"Waiting for its turn: at most {settings.max_concurrent} Jobs run at once."
            queued = Outcome(State.RECONCILING, Reason.QUEUED, message, {"job": None})
            return replace(queued, requeue_after=_REQUEUE_QUEUED_SECONDS, waits_for_slot=True)
        try:
            await self._expect_result_of(name if is_run else None)
            await self._apply_policy(settings.probe_port if is_run and template.is_guarded else None, template.git)
            scope = context.settings.scope.name
            await create_job(context.kube, owner, name, pod, scope=scope, input_hash=input_hash, failures=failures)
        except Exception:
            context.slots.release((owner.key.namespace, name))
            raise
        metrics.JOBS_STARTED.inc()
        return self._active_outcome(name, None)

    async def _follow(self, job: Job) -> Outcome:
        if pod := await pod_awaiting_swap(self.context.kube, job):
            await self._apply_policy(probe_port=None, git=None, pod=pod)
        stuck = await diagnose_stuck(self.context.kube, job)
        self.context.slots.set_stuck(job.key, stuck=stuck is not None)
        return self._active_outcome(job.name, stuck)

    async def _apply_policy(self, probe_port: int | None, git: GitSource | None, pod: Object | None = None) -> None:
        """It allows one of the server's ports: the probe port if that is given, or else the one for results."""
        settings = self.settings
        if settings.network_policy and self.template.is_isolated:
            port = probe_port or port_of(settings.result_url)
            policy = network_policy(self.owner, settings.network_policy, settings.result_url, port, git)
            if pod:  # Or deleting the object would take the policy away while the pod's containers still run.
                holder = {field: pod["metadata"][field] for field in ("name", "uid")}
                policy["metadata"]["ownerReferences"].append({"apiVersion": "v1", "kind": "Pod", **holder})
            await self.context.kube.apply(NETWORK_POLICIES, policy)

    def _active_outcome(self, name: str, stuck: Cause | None) -> Outcome:
        if stuck:
            reason, message = stuck.reason, f"Job {name} is held up: {stuck}"
        else:
            activity = "running the migrations" if self.template.proxy else "scanning"
            reason, message = Reason.RUNNING, f"Job {name} is {activity}"
        return Outcome(State.RECONCILING, reason, message, {"job": name}, requeue_after=_REQUEUE_RUNNING_SECONDS)

    async def _failure_outcome(self, job: Job, failed_at: datetime, poll: Job | None) -> Outcome | None:
        """None when it is time for another attempt."""
        cause = self._recorded_cause(job) or await diagnose_failure(self.context.kube, job, self.template.proxy)
        if cause.reason is Reason.JOB_FAILED:
            wait = _seconds_left(failed_at, backoff(job.consecutive_failures - 1, first=_FIRST_RETRY_SECONDS))
            if wait == 0:
                return None
            message = f"Job {job.name} failed and will be tried again: {cause}"
            return Outcome(State.RECONCILING, cause.reason, message, {"job": job.name}, requeue_after=wait)

        details = {"message": cause.message, "file": cause.file, "line": cause.line if 0 < cause.line < 2**31 else 0}
        failure = {"inputHash": job.input_hash, "reason": cause.reason.value}
        fields = {"job": job.name, "failure": failure | {name: value for name, value in details.items() if value}}
        stalled = Outcome(State.STALLED, cause.reason, str(cause), fields)
        if cause.reason is Reason.NOT_ISOLATED:
            wait = _seconds_left(failed_at, _RETRY_NOT_ISOLATED_SECONDS)
            return replace(stalled, requeue_after=wait) if wait else None
        # The inputs are at fault, but a branch or an image's tag may be fixed.
        commit = await commit_seen_by(self.context.kube, job) if poll else None
        return await self._wait(stalled, job.name, failed_at, commit, poll)

    def _recorded_cause(self, job: Job) -> Cause | None:
        """The cause in the owner's status. The pod that it came from may be collected before its Job is."""
        failure = self.owner.status.get("failure", {})
        if not (reason := reason_in(failure)) or self.owner.status.get("job") != job.name:
            return None
        return Cause(reason, failure["message"], failure.get("file", ""), failure.get("line", 0))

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
            await delete_job(context.kube, job)


def _seconds_left(since: datetime, seconds: float) -> float:
    return max(0, seconds - (datetime.now(UTC) - since).total_seconds())
