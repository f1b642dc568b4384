"""An object's Jobs. Each is one attempt at one set of inputs, and says so itself, so the operator remembers nothing."""

from dataclasses import dataclass
from datetime import UTC, datetime

from headwater.controller.runtime.cache import Key, Watched
from headwater.controller.runtime.conditions import condition
from headwater.controller.runtime.workqueue import backoff
from headwater.kube import JOBS, Kube, Object
from headwater.model.base import digest
from headwater.resources import API_VERSION

MANAGED = {"app.kubernetes.io/managed-by": "headwater"}
OWNER_LABEL = "headwater.dev/owner-uid"
_INPUT_HASH = "headwater.dev/input-hash"
_SCOPE = "headwater.dev/operator"
_FAILURES = "headwater.dev/failures-before"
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
        return number_of(self.name)

    @property
    def place(self) -> tuple[str, str]:
        return self.body["metadata"]["namespace"], self.name

    @property
    def owners(self) -> list[Key]:
        metadata = self.body["metadata"]
        ours = (owner for owner in metadata.get("ownerReferences", ()) if owner["apiVersion"] == API_VERSION)
        return [Key(owner["kind"], metadata["namespace"], owner["name"]) for owner in ours]

    @property
    def scope(self) -> str | None:
        """Of the operator that started it."""
        scope: str | None = self.body["metadata"].get("annotations", {}).get(_SCOPE)
        return scope

    @property
    def failures(self) -> int:
        """How many attempts in a row have failed, up to this one."""
        return int(self.body["metadata"]["annotations"].get(_FAILURES, 0)) + 1 if self.has_failed else 0

    @property
    def failure(self) -> Object:
        return condition(self.body["status"], "Failed")

    @property
    def has_failed(self) -> bool:
        return self.failure.get("status") == "True"

    @property
    def has_ended(self) -> bool:
        return self.has_failed or condition(self.body["status"], "Complete").get("status") == "True"

    @property
    def failed_at(self) -> datetime:
        return datetime.fromisoformat(self.failure["lastTransitionTime"])

    def seconds_until_retry(self) -> float:
        return seconds_left(self.failed_at, backoff(self.failures - 1, first=_FIRST_RETRY_SECONDS))


def seconds_left(since: datetime, seconds: float) -> float:
    return max(0, seconds - (datetime.now(UTC) - since).total_seconds())


def number_of(job: str) -> int:
    return int(job.rpartition("-")[2])


def job_name(owner: Watched, input_hash: str, number: int) -> str:
    """Short enough that Kubernetes keeps all of it in the pod's name, by which the server knows the pod."""
    readable = owner.key.name[:36].replace(".", "-").rstrip("-")
    return f"{readable}-{digest([owner.uid, input_hash])[:10]}-{number}"


async def attempts_of(kube: Kube, owner: Watched) -> list[Attempt]:
    jobs = kube.list(JOBS, owner.key.namespace, labels=f"{OWNER_LABEL}={owner.uid}")
    return [Attempt(job) async for job in jobs]


async def unfinished(kube: Kube, namespace: str | None) -> list[Attempt]:
    jobs = [Attempt(job) async for job in kube.list(JOBS, namespace, labels=OWNER_LABEL, fields="status.successful=0")]
    return [job for job in jobs if not job.has_ended]


async def keep_latest(kube: Kube, attempts: list[Attempt], input_hash: str) -> Attempt | None:
    """Delete all but the latest attempt at these inputs, which stays after it ends for the sake of its logs."""
    at_these = (attempt for attempt in attempts if attempt.input_hash == input_hash)
    latest = max(at_these, key=lambda attempt: attempt.number, default=None)
    for attempt in attempts:
        if attempt is not latest:
            await kube.delete(JOBS, attempt.body)
    return latest


async def abandon(kube: Kube, owner: Watched) -> None:
    """A Job whose result nobody will take must not keep its slot."""
    for attempt in await attempts_of(kube, owner):
        if not attempt.has_ended:
            await kube.delete(JOBS, attempt.body)


def owned_metadata(owner: Watched, name: str) -> Object:
    return {
        "name": name,
        "namespace": owner.key.namespace,
        "labels": MANAGED | {OWNER_LABEL: owner.uid},
        "ownerReferences": [owner.reference | {"controller": True}],
    }


async def start(
    kube: Kube, owner: Watched, name: str, pod: Object, *, scope: str, input_hash: str, failures: int
) -> None:
    metadata = owned_metadata(owner, name) | {
        "annotations": {_SCOPE: scope, _INPUT_HASH: input_hash, _FAILURES: str(failures)}
    }
    pod["metadata"]["labels"] |= metadata["labels"]
    # The operator retries, not the Job: only it can tell a broken migration from a lost pod.
    spec = {"backoffLimit": 0, "template": pod}
    await kube.create(JOBS, {"apiVersion": JOBS.api_version, "kind": "Job", "metadata": metadata, "spec": spec})
