"""Diagnosis of a Job: reads from its pod why it has failed, or why it is stuck."""

import contextlib
import re
from dataclasses import dataclass

from pydantic import ValidationError

from headwater.controller.jobs.database_sidecar import DATABASE_CONTAINER
from headwater.controller.jobs.error_output import find_error
from headwater.controller.jobs.guard import not_enforced
from headwater.controller.jobs.job import Job, pod_of
from headwater.controller.jobs.proxy_pod import STEP_CONTAINERS, client_container_name
from headwater.controller.runtime.conditions import Reason, find_condition
from headwater.extractors.databases.migrations.runner import read_failure
from headwater.job.contract import StepFailure
from headwater.kube import EVENTS, Kube, Object
from headwater.model.base import located
from headwater.model.redaction import redact
from headwater.resources.database_proxy import DatabaseProxySpec

_NORMAL_WAITING_REASONS = (None, "ContainerCreating", "PodInitializing")
_IMAGE_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_LOST_REASONS = ("Unknown", "ContainerStatusUnknown")
_SECRET_VARIABLE = re.compile("PASS|PWD|SECRET|TOKEN|KEY", re.IGNORECASE)
_MAX_MESSAGE_LENGTH = 1500
_LOG_TAIL_BYTES = 2048
"""How much of a log the kubelet keeps as a termination message."""
_MAX_TERMINATION_BYTES = 4096
"""And how much of one that a container writes. Only somebody else can have put a longer one into a pod's status."""


@dataclass(frozen=True)
class Cause:
    reason: Reason
    """JOB_FAILED means that the failure is transient, and worth a retry."""
    message: str
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        return located(self.message, self.file, self.line)


_POD_LOST = Cause(Reason.JOB_FAILED, "its pod was lost")


async def diagnose_failure(kube: Kube, job: Job, proxy: DatabaseProxySpec | None) -> Cause:
    """`proxy` is None if the Job is a scan."""
    pod = await pod_of(kube, job)
    if pod is None or "deletionTimestamp" in pod["metadata"]:
        return _POD_LOST
    status = pod["status"]
    if out_of_memory := _out_of_memory(pod):
        return out_of_memory
    if status.get("reason") == "DeadlineExceeded":
        return _database_crash(pod) or _timeout(pod)
    if status.get("reason") or find_condition(status, "DisruptionTarget").get("status") == "True":
        return Cause(Reason.JOB_FAILED, f"its pod was ended: {status.get('message') or 'the node needed the room'}")
    for container in _container_statuses(pod):
        if container["name"] == DATABASE_CONTAINER:
            continue
        terminated = container["state"].get("terminated", {})
        if terminated.get("reason") in _LOST_REASONS:
            break
        if terminated.get("exitCode"):
            return _database_crash(pod) or _container_failure(container["name"], terminated, pod, proxy)
    return _POD_LOST


async def diagnose_stuck(kube: Kube, job: Job) -> Cause | None:
    """Why an unfinished Job is not progressing. None if it is."""
    if job.is_suspended:
        return Cause(Reason.POD_REFUSED, "somebody has suspended it")
    pod = await pod_of(kube, job)
    if pod is None:
        return await _pod_rejection(kube, job)
    if (scheduled := find_condition(pod["status"], "PodScheduled")).get("status") == "False":
        return Cause(Reason.UNSCHEDULABLE, f"its pod cannot be scheduled: {scheduled.get('message')}")
    if crash := _out_of_memory(pod) or _database_crash(pod):
        return crash
    for container in _container_statuses(pod):
        waiting = container["state"].get("waiting", {})
        if waiting.get("reason") in _IMAGE_PULL_REASONS:
            return Cause(Reason.IMAGE_PULL_FAILED, f"cannot pull {container['image']}: {waiting.get('message')}")
        if waiting.get("reason") not in _NORMAL_WAITING_REASONS:
            message = f"container {container['name']} cannot start: {waiting.get('message') or waiting['reason']}"
            return Cause(Reason.CONTAINER_NOT_STARTED, message)
    return None


async def _pod_rejection(kube: Kube, job: Job) -> Cause | None:
    """A quota or an admission policy that rejects the pod shows only in the Job's events."""
    last = None
    async for event in kube.list(EVENTS, job.namespace, fields=f"involvedObject.uid={job.uid},reason=FailedCreate"):
        last = event.get("message", "")
    if last is None:
        return None
    # Leave out the start of the message: it has the pod's name, which differs with each try.
    return Cause(Reason.POD_REFUSED, f"its pod is refused: {last.rpartition('forbidden: ')[2]}")


def _out_of_memory(pod: Object) -> Cause | None:
    for container in _container_statuses(pod):
        for state in ("state", "lastState"):
            if container.get(state, {}).get("terminated", {}).get("reason") == "OOMKilled":
                message = f"container {container['name']} ran out of memory (OOMKilled); raise its limit in podTemplate"
                return Cause(Reason.OUT_OF_MEMORY, message)
    return None


def _database_crash(pod: Object) -> Cause | None:
    """The kubelet restarts a sidecar for ever, so its crash alone does not fail the pod."""
    database = next((status for status in _container_statuses(pod) if status["name"] == DATABASE_CONTAINER), {})
    # While it waits to restart, the kubelet may have dropped lastState, and then state has the crash.
    terminated = (database.get("lastState") or database.get("state", {})).get("terminated", {})
    if not (terminated and database["restartCount"]):
        return None
    message = f"the database ended with exit code {terminated['exitCode']}. {_termination_message(terminated, pod)}"
    return Cause(Reason.DATABASE_FAILED, message.strip())


def _timeout(pod: Object) -> Cause:
    """A timeout is the user's to fix only if it cut the migrations or the scan short."""
    seconds = pod["spec"]["activeDeadlineSeconds"]
    for container in _container_statuses(pod):
        state = container["state"].get("running") or container["state"].get("terminated", {})
        was_cut_short = state.get("startedAt") and state.get("exitCode") != 0
        if was_cut_short and container["name"] not in (DATABASE_CONTAINER, *STEP_CONTAINERS):
            message = f"container {container['name']} had not ended after {seconds} s; raise timeout"
            return Cause(Reason.TIMED_OUT, message)
    return Cause(Reason.JOB_FAILED, f"its pod did not get through in {seconds} s; if that goes on, raise timeout")


def _container_failure(name: str, terminated: Object, pod: Object, proxy: DatabaseProxySpec | None) -> Cause:
    message, code = _message_of(terminated), terminated["exitCode"]
    summary = f"container {name} ended with exit code {code}. {_termination_message(terminated, pod)}".strip()
    if name in STEP_CONTAINERS or proxy is None:  # One of Headwater's steps, which says whether to retry.
        with contextlib.suppress(ValidationError):
            failure = StepFailure.model_validate_json(message)
            if failure.cause == "network":
                return Cause(Reason.NOT_ISOLATED, not_enforced(failure.message))
            permanent = Reason.MIGRATION_FAILED if proxy else Reason.SCAN_FAILED
            reason = permanent if failure.cause == "input" else Reason.JOB_FAILED
            return Cause(reason, failure.message, failure.file, failure.line)
    elif name != client_container_name(proxy.migrations):  # One of the user's containers.
        if found := find_error(_masked(message, pod)):
            ended = f"(container {name} ended with exit code {code})"
            return Cause(
                Reason.MIGRATION_FAILED, f"{found.message[:_MAX_MESSAGE_LENGTH]} {ended}", found.file, found.line
            )
        hint = "" if message else f" See `kubectl logs {pod['metadata']['name']} -c {name}`."
        return Cause(Reason.MIGRATION_FAILED, summary + hint)
    elif error := read_failure(proxy.engine, code, message):  # The database's client, on an error in the SQL.
        return Cause(Reason.MIGRATION_FAILED, error.message, error.file, error.line)
    return Cause(Reason.JOB_FAILED, summary)


def _message_of(terminated: Object) -> str:
    return str(terminated.get("message", ""))[-_MAX_TERMINATION_BYTES:]


def _termination_message(terminated: Object, pod: Object) -> str:
    """As many of its last lines as fit."""
    message = _masked(_message_of(terminated), pod).strip()
    end = message[-_MAX_MESSAGE_LENGTH:]
    return end if end == message else end.partition("\n")[2] or end


def _masked(message: str, pod: Object) -> str:
    """Also the values of the pod's secret-looking variables."""
    if len(message.encode()) >= _LOG_TAIL_BYTES:  # The cut may have left a part of a secret, which would not be found.
        message = message.partition("\n")[2] or message.partition(" ")[2]
    secrets = {
        variable["value"]
        for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
        for variable in container.get("env", ())
        if _SECRET_VARIABLE.search(variable["name"]) and variable.get("value") and variable["value"] in message
    }
    if secrets:  # In one pass: if masks were masked again, each value `*` would triple the text.
        message = re.sub("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))), "***", message)
    return redact(message)


def _container_statuses(pod: Object) -> list[Object]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]
