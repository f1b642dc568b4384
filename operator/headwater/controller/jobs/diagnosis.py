"""Reads from a Job's pod why it failed, or why it is not getting on."""

import contextlib
import re
from dataclasses import dataclass

from pydantic import ValidationError

from headwater.controller.jobs.attempts import Attempt
from headwater.controller.jobs.proxy_pod import DATABASE, STEPS, runner_name
from headwater.controller.runtime.conditions import Reason, condition
from headwater.extractors.databases.migrations.runner import read_failure
from headwater.job.contract import StepFailure
from headwater.kube import EVENTS, PODS, Kube, Object
from headwater.model.base import located
from headwater.model.redaction import redact
from headwater.resources.database_proxy import DatabaseProxySpec

_ORDINARY_WAITS = (None, "ContainerCreating", "PodInitializing")
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_LOST = ("Unknown", "ContainerStatusUnknown")
_SOUNDS_SECRET = re.compile("PASS|PWD|SECRET|TOKEN|KEY", re.IGNORECASE)
_LAST_WORDS = 1500


@dataclass(frozen=True)
class Cause:
    reason: Reason
    """JobFailed for what may pass by itself."""
    message: str
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        return located(self.message, self.file, self.line)


async def diagnose(kube: Kube, job: Attempt, spec: DatabaseProxySpec | None) -> Cause:
    """Without `spec`, the Job is a scan."""
    pod = await _pod_of(kube, job)
    if pod is None or "deletionTimestamp" in pod["metadata"]:
        return Cause(Reason.JOB_FAILED, "its pod was lost")
    status = pod["status"]
    if killed := _out_of_memory(pod):
        return killed
    if status.get("reason") == "DeadlineExceeded":
        return _database_failure(pod) or _timed_out(pod)
    if status.get("reason") or condition(status, "DisruptionTarget").get("status") == "True":
        return Cause(Reason.JOB_FAILED, f"its pod was ended: {status.get('message') or 'the node needed the room'}")
    for container in _containers(pod):
        ended = container["state"].get("terminated", {})
        if container["name"] != DATABASE and ended.get("reason") in _LOST:
            break
        if container["name"] != DATABASE and ended.get("exitCode"):
            return _database_failure(pod) or _failure_of(container["name"], ended, pod, spec)
    return Cause(Reason.JOB_FAILED, "its pod was lost")


async def what_holds_up(kube: Kube, job: Attempt) -> Cause | None:
    pod = await _pod_of(kube, job)
    if pod is None:
        return await _refusal(kube, job)
    if (scheduled := condition(pod["status"], "PodScheduled")).get("status") == "False":
        return Cause(Reason.UNSCHEDULABLE, f"its pod cannot be scheduled: {scheduled.get('message')}")
    if crash := _out_of_memory(pod) or _database_failure(pod):
        return crash
    for container in _containers(pod):
        waiting = container["state"].get("waiting", {})
        if waiting.get("reason") in _PULL_FAILURES:
            return Cause(Reason.IMAGE_PULL_FAILED, f"cannot pull {container['image']}: {waiting.get('message')}")
        if waiting.get("reason") not in _ORDINARY_WAITS:
            message = f"container {container['name']} cannot start: {waiting.get('message') or waiting['reason']}"
            return Cause(Reason.CONTAINER_NOT_STARTED, message)
    return None


async def _refusal(kube: Kube, job: Attempt) -> Cause | None:
    """A quota or an admission policy that refuses the pod shows only in the Job's events."""
    metadata = job.body["metadata"]
    fields = f"involvedObject.uid={metadata['uid']},reason=FailedCreate"
    messages = [event["message"] async for event in kube.list(EVENTS, metadata["namespace"], fields=fields)]
    # From the cause on, as the pod's name before it differs with each try.
    return (
        Cause(Reason.POD_REFUSED, f"its pod is refused: {messages[-1].rpartition('forbidden: ')[2]}")
        if messages
        else None
    )


def _out_of_memory(pod: Object) -> Cause | None:
    for container in _containers(pod):
        if any(
            container.get(state, {}).get("terminated", {}).get("reason") == "OOMKilled"
            for state in ("state", "lastState")
        ):
            message = f"container {container['name']} ran out of memory (OOMKilled); raise its limit in podTemplate"
            return Cause(Reason.OUT_OF_MEMORY, message)
    return None


def _database_failure(pod: Object) -> Cause | None:
    """The kubelet restarts a sidecar for ever, so the pod does not fail by that alone."""
    database = next((each for each in _containers(pod) if each["name"] == DATABASE), {})
    ended = database.get("lastState", {}).get("terminated", {})
    if not (ended and database["restartCount"]):
        return None
    message = f"the database ended with exit code {ended['exitCode']}. {_last_words(ended, pod)}"
    return Cause(Reason.DATABASE_FAILED, message.strip())


def _timed_out(pod: Object) -> Cause:
    seconds = pod["spec"]["activeDeadlineSeconds"]
    for container in _containers(pod):
        state = container["state"].get("running") or container["state"].get("terminated", {})
        was_cut_short = state.get("startedAt") and state.get("exitCode") != 0
        if was_cut_short and container["name"] not in (DATABASE, *STEPS):
            return Cause(
                Reason.TIMED_OUT, f"container {container['name']} had not ended after {seconds} s; raise timeout"
            )
    return Cause(Reason.JOB_FAILED, f"its pod did not get through in {seconds} s; if that goes on, raise timeout")


def _failure_of(name: str, ended: Object, pod: Object, spec: DatabaseProxySpec | None) -> Cause:
    message, code = ended.get("message", ""), ended["exitCode"]
    in_words = f"container {name} ended with exit code {code}. {_last_words(ended, pod)}".strip()
    if name in STEPS or spec is None:
        with contextlib.suppress(ValidationError):
            failure = StepFailure.model_validate_json(message)
            for_good = Reason.MIGRATION_FAILED if spec else Reason.SCAN_FAILED
            reason = for_good if failure.cause == "input" else Reason.JOB_FAILED
            return Cause(reason, failure.message, failure.file, failure.line)
    elif name != runner_name(spec.migrations):
        logs = "" if message else f" See `kubectl logs {pod['metadata']['name']} -c {name}`."
        return Cause(Reason.MIGRATION_FAILED, in_words + logs)
    elif error := read_failure(spec.engine, code, message):
        return Cause(Reason.MIGRATION_FAILED, error.message, error.file, error.line)
    return Cause(Reason.JOB_FAILED, in_words)


def _last_words(ended: Object, pod: Object) -> str:
    words = ended.get("message", "")
    for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]):
        for variable in container.get("env", ()):
            if _SOUNDS_SECRET.search(variable["name"]) and variable.get("value"):
                words = words.replace(variable["value"], "***")
    return redact(words)[-_LAST_WORDS:].strip()


async def _pod_of(kube: Kube, job: Attempt) -> Object | None:
    metadata = job.body["metadata"]
    pods = kube.list(PODS, metadata["namespace"], labels=f"batch.kubernetes.io/controller-uid={metadata['uid']}")
    return next(iter([pod async for pod in pods]), None)


def _containers(pod: Object) -> list[Object]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]
