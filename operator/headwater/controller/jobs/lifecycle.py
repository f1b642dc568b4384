"""Takes an object from inputs without a result to a Job that has posted one."""

from collections.abc import Callable
from dataclasses import dataclass

from headwater.catalog.state.jobs import Run, expect_run, expected_run, forget_run
from headwater.controller.context import Context
from headwater.controller.jobs import attempts
from headwater.controller.jobs.attempts import Attempt
from headwater.controller.jobs.diagnosis import Cause, diagnose, what_holds_up
from headwater.controller.jobs.network_policy import network_policy
from headwater.controller.runtime import metrics
from headwater.controller.runtime.cache import Watched
from headwater.controller.runtime.conditions import Outcome, Reason, State
from headwater.controller.settings import JobSettings
from headwater.kube import NETWORK_POLICIES, Object
from headwater.resources.database_proxy import DatabaseProxySpec
from headwater.resources.fields import seconds_in
from headwater.resources.git import GitSource

_LOOK_AT_JOB_SECONDS = 20
"""News wakes the object sooner: see `following`."""
_LOOK_AT_QUEUE_SECONDS = 60


@dataclass(frozen=True)
class Work:
    """What an object's Jobs are to do."""

    run: Run
    """With no Job's name yet."""
    pod: Callable[[str], Object]
    """For the Job of a name."""
    interval: str | None
    git: GitSource | None
    is_isolated: bool
    """It needs no more of the network than Git and the server."""
    proxy: DatabaseProxySpec | None = None
    """Without it, this is a Source's scan."""


@dataclass(frozen=True)
class Runs:
    context: Context
    settings: JobSettings
    watched: Watched
    work: Work

    async def advance(self, current: Attempt | None, last_number: int) -> Outcome:
        """`current` is the latest Job of these inputs, and `last_number` that of the last one that had a result."""
        if current and not current.has_ended:
            return await self._follow(current)
        if current and current.has_failed and (verdict := await self._after_failure(current)):
            await self.expect(None)
            return verdict
        return await self._start(
            max(last_number, current.number if current else 0) + 1, current.failures if current else 0
        )

    async def expect(self, job: str | None) -> None:
        """Tell the server whose result to take."""
        catalog, key = self.context.catalog, self.work.run.declarer.key
        run = self.work.run.model_copy(update={"job": job}) if job else None
        if await catalog.read(expected_run, key) != run:
            await (catalog.change(expect_run, run) if run else catalog.change(forget_run, key))

    async def _follow(self, job: Attempt) -> Outcome:
        await self.expect(job.name)
        holdup = await what_holds_up(self.context.kube, job)
        self.context.slots.mark(job.place, stuck=holdup is not None)
        return self._under_way(job.name, holdup)

    async def _after_failure(self, job: Attempt) -> Outcome | None:
        """None when it is time for another attempt."""
        cause = self._known_cause(job) or await diagnose(self.context.kube, job, self.work.proxy)
        if cause.reason is Reason.JOB_FAILED:
            message = f"Job {job.name} failed and will be tried again: {cause}"
            wait = job.seconds_until_retry()
            return Outcome(State.RECONCILING, cause.reason, message, {"job": job.name}, again_in=wait) if wait else None

        # A branch or a tag may have been mended meanwhile.
        interval = self.work.interval
        until_next = attempts.seconds_left(job.failed_at, seconds_in(interval)) if interval else None
        if until_next == 0:
            return None
        details = {"inputHash": job.input_hash, "reason": cause.reason.value} | {
            name: value for name in ("message", "file", "line") if (value := getattr(cause, name))
        }
        return Outcome(
            State.STALLED, cause.reason, str(cause), {"job": job.name, "failure": details}, again_in=until_next
        )

    def _known_cause(self, job: Attempt) -> Cause | None:
        """Status remembers it, as the pod that told it may be collected before its Job is."""
        known = self.watched.status.get("failure")
        if not known or self.watched.status.get("job") != job.name:
            return None
        return Cause(Reason(known["reason"]), known["message"], known.get("file", ""), known.get("line", 0))

    async def _start(self, number: int, failures: int) -> Outcome:
        context, watched, settings = self.context, self.watched, self.settings
        name = attempts.job_name(watched, self.work.run.input_hash, number)
        if not context.slots.take(watched.key, name):
            await self.expect(None)
            message = f"Waiting for its turn: at most {settings.max_at_once} Jobs run at once."
            return Outcome(
                State.RECONCILING,
                Reason.QUEUED,
                message,
                {"job": None},
                again_in=_LOOK_AT_QUEUE_SECONDS,
                waits_for_slot=True,
            )
        try:
            await self.expect(name)
            if settings.egress and self.work.is_isolated:
                git = self.work.git
                policy = network_policy(watched, settings.egress, settings.result_url, git.port if git else None)
                await context.kube.apply(NETWORK_POLICIES, policy)
            await attempts.start(
                context.kube,
                watched,
                name,
                self.work.pod(name),
                scope=context.settings.scope.name,
                input_hash=self.work.run.input_hash,
                failures=failures,
            )
        except Exception:
            context.slots.free((watched.key.namespace, name))
            raise
        metrics.JOBS_STARTED.inc()
        return self._under_way(name, None)

    def _under_way(self, job: str, holdup: Cause | None) -> Outcome:
        reason = holdup.reason if holdup else Reason.RUNNING
        doing = "running the migrations" if self.work.proxy else "scanning"
        message = f"Job {job} is held up: {holdup}" if holdup else f"Job {job} is {doing}"
        return Outcome(State.RECONCILING, reason, message, {"job": job}, again_in=_LOOK_AT_JOB_SECONDS)
