"""An object's Jobs. Each is one attempt at one set of inputs, and says so itself, so the operator remembers nothing."""

from dataclasses import dataclass
from datetime import UTC, datetime

from headwater.controller.objects import Watched
from headwater.controller.queue import backoff
from headwater.controller.status import condition
from headwater.kube import JOBS, Kube, Object
from headwater.model.record import digest

MANAGED = {"app.kubernetes.io/managed-by": "headwater"}
OWNER_LABEL = "headwater.dev/owner-uid"
_INPUT_HASH = "headwater.dev/input-hash"
_NUMBER = "headwater.dev/attempt"
_FIRST_RETRY_SECONDS = 2


@dataclass(frozen=True)
class Attempt:
    body: Object

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    @property
    def input_hash(self) -> str:
        return str(self.body["metadata"].get("annotations", {}).get(_INPUT_HASH))

    @property
    def number(self) -> int:
        return int(self.body["metadata"]["annotations"][_NUMBER])

    @property
    def failure(self) -> Object:
        return condition(self.body["status"], "Failed")

    @property
    def has_failed(self) -> bool:
        return self.failure.get("status") == "True"

    @property
    def has_ended(self) -> bool:
        return self.has_failed or condition(self.body["status"], "Complete").get("status") == "True"

    def seconds_until_retry(self) -> float:
        waited = datetime.now(UTC) - datetime.fromisoformat(self.failure["lastTransitionTime"])
        return max(0, backoff(self.number - 1, first=_FIRST_RETRY_SECONDS) - waited.total_seconds())


def job_name(owner: Watched, input_hash: str, number: int) -> str:
    """Short enough that Kubernetes keeps all of it in the pod's name, by which the server knows the pod."""
    readable = owner.key.name[:36].replace(".", "-").rstrip("-")
    return f"{readable}-{digest([owner.uid, input_hash])[:10]}-{number}"


async def attempts_of(kube: Kube, owner: Watched) -> list[Attempt]:
    jobs = kube.list(JOBS, owner.key.namespace, labels=f"{OWNER_LABEL}={owner.uid}")
    return [Attempt(job) async for job in jobs]


async def keep_latest(kube: Kube, attempts: list[Attempt], input_hash: str) -> Attempt | None:
    """Delete all but the latest attempt at these inputs, which stays after it ends for the sake of its logs."""
    at_these = (attempt for attempt in attempts if attempt.input_hash == input_hash)
    latest = max(at_these, key=lambda attempt: attempt.number, default=None)
    for attempt in attempts:
        if attempt is not latest:
            await kube.delete(JOBS, attempt.body)
    return latest


async def start(kube: Kube, owner: Watched, input_hash: str, number: int, pod: Object, timeout_seconds: int) -> None:
    labels = MANAGED | {OWNER_LABEL: owner.uid}
    pod["metadata"]["labels"] |= labels
    job = {
        "apiVersion": JOBS.api_version,
        "kind": "Job",
        "metadata": {
            "name": job_name(owner, input_hash, number),
            "namespace": owner.key.namespace,
            "labels": labels,
            "annotations": {_INPUT_HASH: input_hash, _NUMBER: str(number)},
            "ownerReferences": [owner.reference | {"controller": True}],
        },
        # The operator retries, not the Job: only it can tell a broken migration from a lost pod.
        "spec": {"backoffLimit": 0, "activeDeadlineSeconds": timeout_seconds, "template": pod},
    }
    await kube.create(JOBS, job)
