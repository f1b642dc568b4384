"""Kubernetes Jobs. Each is one attempt at one set of inputs.

A Job's name and annotations say which attempt it is, so the operator needs to remember nothing across a restart.
"""

from dataclasses import dataclass
from datetime import datetime

from headwater.controller.runtime.cache import CachedObject, Key
from headwater.controller.runtime.conditions import find_condition
from headwater.kube import JOBS, PODS, Kube, Object
from headwater.model.base import digest
from headwater.resources import API_VERSION

OWNER_LABEL = "headwater.dev/owner-uid"
_INPUT_HASH_ANNOTATION = "headwater.dev/input-hash"
_SCOPE_ANNOTATION = "headwater.dev/operator"
_FAILURES_ANNOTATION = "headwater.dev/failures-before"

JobKey = tuple[str, str]
"""A Job's namespace and name."""


@dataclass(frozen=True)
class Job:
    body: Object

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    @property
    def key(self) -> JobKey:
        return self.body["metadata"]["namespace"], self.name

    @property
    def owners(self) -> list[Key]:
        metadata = self.body["metadata"]
        ours = (owner for owner in metadata.get("ownerReferences", ()) if owner["apiVersion"] == API_VERSION)
        return [Key(owner["kind"], metadata["namespace"], owner["name"]) for owner in ours]

    @property
    def input_hash(self) -> str | None:
        return self._annotations.get(_INPUT_HASH_ANNOTATION)

    @property
    def scope(self) -> str | None:
        """The scope of the operator that created it."""
        return self._annotations.get(_SCOPE_ANNOTATION)

    @property
    def has_finished(self) -> bool:
        return self.has_failed or find_condition(self.body["status"], "Complete").get("status") == "True"

    @property
    def has_failed(self) -> bool:
        return find_condition(self.body["status"], "Failed").get("status") == "True"

    @property
    def failed_at(self) -> datetime:
        return datetime.fromisoformat(find_condition(self.body["status"], "Failed")["lastTransitionTime"])

    @property
    def created_at(self) -> datetime:
        return datetime.fromisoformat(self.body["metadata"]["creationTimestamp"])

    @property
    def consecutive_failures(self) -> int:
        """How many attempts in a row have failed, including this one."""
        return int(self._annotations.get(_FAILURES_ANNOTATION, 0)) + 1 if self.has_failed else 0

    @property
    def _annotations(self) -> dict[str, str]:
        annotations: dict[str, str] = self.body["metadata"].get("annotations", {})
        return annotations


def job_name(owner: CachedObject, input_hash: str, attempt: int) -> str:
    """Short enough that Kubernetes keeps all of it in the pod's name, by which the server knows the pod."""
    prefix = owner.key.name[:36].replace(".", "-").rstrip("-")
    return f"{prefix}-{digest([owner.uid, input_hash])[:10]}-{attempt}"


def attempt_number(name: str) -> int:
    return int(name.rpartition("-")[2])


def owned_metadata(owner: CachedObject, name: str) -> Object:
    """The metadata of something that Kubernetes deletes together with its owner."""
    return {
        "name": name,
        "namespace": owner.key.namespace,
        "labels": {"app.kubernetes.io/managed-by": "headwater", OWNER_LABEL: owner.uid},
        "ownerReferences": [owner.reference | {"controller": True}],
    }


async def create_job(
    kube: Kube, owner: CachedObject, name: str, pod: Object, *, scope: str, input_hash: str, failures: int
) -> None:
    annotations = {_SCOPE_ANNOTATION: scope, _INPUT_HASH_ANNOTATION: input_hash, _FAILURES_ANNOTATION: str(failures)}
    metadata = owned_metadata(owner, name) | {"annotations": annotations}
    pod["metadata"]["labels"] |= metadata["labels"]
    # The operator retries, not the Job: only it can tell a broken migration from a lost pod.
    spec = {"backoffLimit": 0, "template": pod}
    await kube.create(JOBS, {"apiVersion": JOBS.api_version, "kind": "Job", "metadata": metadata, "spec": spec})


async def list_jobs(kube: Kube, owner: CachedObject) -> list[Job]:
    return [Job(body) async for body in kube.list(JOBS, owner.key.namespace, labels=f"{OWNER_LABEL}={owner.uid}")]


async def list_active_jobs(kube: Kube, namespace: str | None) -> list[Job]:
    """The unfinished Jobs of all owners."""
    jobs = [Job(body) async for body in kube.list(JOBS, namespace, labels=OWNER_LABEL, fields="status.successful=0")]
    return [job for job in jobs if not job.has_finished]


async def pod_of(kube: Kube, job: Job) -> Object | None:
    metadata = job.body["metadata"]
    labels = f"batch.kubernetes.io/controller-uid={metadata['uid']}"
    pods = [pod async for pod in kube.list(PODS, metadata["namespace"], labels=labels)]
    return pods[0] if pods else None


async def prune_jobs(kube: Kube, jobs: list[Job], input_hash: str) -> Job | None:
    """Delete all but the latest attempt at these inputs, and return that. It stays when finished, for its logs."""
    attempts = (job for job in jobs if job.input_hash == input_hash)
    latest = max(attempts, key=lambda job: attempt_number(job.name), default=None)
    for job in jobs:
        if job is not latest:
            await kube.delete(JOBS, job.body)
    return latest
