"""Polls of a Git branch: small Jobs that only ask for its commit. The operator may not read the repository's Secret."""

import re

from headwater.controller.jobs.job import Job, pod_of
from headwater.controller.jobs.pod_spec import step_command
from headwater.kube import Kube, Object
from headwater.model.base import digest

_POLL_PREFIX = "poll-"
_COMMIT = re.compile("[0-9a-f]{40,64}")


def poll_hash(last_run: str) -> str:
    """It stands where a run has its input hash, so that a poll counts only until the next run."""
    return _POLL_PREFIX + digest([last_run])


def is_poll(job: Job) -> bool:
    return (job.input_hash or "").startswith(_POLL_PREFIX)


def poll_pod(pod: Object) -> Object:
    """A run's pod, cut down to its first container, `fetch`. So it is shaped and admitted as the run's is."""
    spec = pod["spec"]
    fetch = spec["initContainers"][0] | {"command": step_command("poll")}
    mounted = {mount["name"] for mount in fetch["volumeMounts"]}
    volumes = [volume for volume in spec["volumes"] if volume["name"] in mounted]
    return pod | {"spec": spec | {"initContainers": [], "containers": [fetch], "volumes": volumes}}


async def commit_seen_by(kube: Kube, job: Job) -> str | None:
    """The commit that a run or a poll found. None if it found none, or if its pod is gone."""
    status = (await pod_of(kube, job) or {}).get("status", {})
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        message = container["state"].get("terminated", {}).get("message", "")
        if container["name"] == "fetch" and _COMMIT.fullmatch(message):
            return str(message)
    return None
