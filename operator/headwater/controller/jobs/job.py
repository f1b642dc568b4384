"""Kubernetes Jobs. Each is one attempt at one set of inputs.

A Job's name and annotations say which attempt it is, so the operator needs to remember nothing across a restart.
"""

import contextlib
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from headwater.controller.runtime.cache import CachedObject, Key
from headwater.controller.runtime.conditions import find_condition
from headwater.kube import JOBS, PODS, Kube, Object
from headwater.model.base import digest
from headwater.resources import API_VERSION
from headwater.resources.kinds import KINDS

OWNER_LABEL = "headwater.dev/owner-uid"
_INPUT_HASH_ANNOTATION = "headwater.dev/input-hash"
_SCOPE_ANNOTATION = "headwater.dev/operator"
_FAILURES_ANNOTATION = "headwater.dev/failures-before"
_MAX_TEXT_LENGTH = 1024
AFTER_SWAP = "headwater-isolation"
"""The second container of a guarded pod's test."""

JobKey = tuple[str, str]
"""A Job's namespace and name."""


@dataclass(frozen=True)
class Job:
    """Only what the operator needs. Anybody can give a Job our label, and then anything may be in the rest."""

    namespace: str
    name: str
    uid: str
    created_at: datetime
    owner: Key | None = None
    owner_uid: str | None = None
    input_hash: str | None = None
    scope: str | None = None
    """The scope of the operator that created it."""
    failures_before: int = 0
    failed_at: datetime | None = None
    is_complete: bool = False
    is_suspended: bool = False
    is_guarded: bool = False
    """Its pod has the containers that test its NetworkPolicy."""

    @classmethod
    def from_body(cls, body: Object) -> Self:
        metadata, spec = body["metadata"], body["spec"]
        annotations = {name: text[:_MAX_TEXT_LENGTH] for name, text in metadata.get("annotations", {}).items()}
        owners = (
            Key(owner["kind"], metadata["namespace"], owner["name"][:_MAX_TEXT_LENGTH])
            for owner in metadata.get("ownerReferences", ())
            if owner["apiVersion"] == API_VERSION and owner["kind"] in KINDS
        )
        created_at, failed_at = datetime.fromisoformat(metadata["creationTimestamp"]), None
        if (failed := find_condition(body["status"], "Failed")).get("status") == "True":
            failed_at = created_at
            with contextlib.suppress(ValueError):
                failed_at = datetime.fromisoformat(failed.get("lastTransitionTime") or "")
        return cls(
            namespace=metadata["namespace"],
            name=metadata["name"],
            uid=metadata["uid"],
            created_at=created_at,
            owner=next(owners, None),
            owner_uid=metadata.get("labels", {}).get(OWNER_LABEL),
            input_hash=annotations.get(_INPUT_HASH_ANNOTATION),
            scope=annotations.get(_SCOPE_ANNOTATION),
            failures_before=_number(annotations.get(_FAILURES_ANNOTATION, "")),
            failed_at=failed_at,
            is_complete=find_condition(body["status"], "Complete").get("status") == "True",
            is_suspended=spec.get("suspend", False) or spec.get("parallelism") == 0,
            is_guarded=any(one["name"] == AFTER_SWAP for one in spec["template"]["spec"].get("initContainers", ())),
        )

    @property
    def key(self) -> JobKey:
        return self.namespace, self.name

    @property
    def has_finished(self) -> bool:
        return self.is_complete or self.failed_at is not None

    @property
    def consecutive_failures(self) -> int:
        """How many attempts in a row have failed, including this one."""
        return self.failures_before + 1 if self.failed_at else 0


def _number(text: str) -> int:
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else 0


def job_name(owner: CachedObject, input_hash: str, attempt: int) -> str:
    """Short enough that Kubernetes keeps all of it in the pod's name, by which the server knows the pod."""
    prefix = owner.key.name[:36].replace(".", "-").rstrip("-")
    return f"{prefix}-{digest([owner.uid, input_hash])[:10]}-{attempt}"


def attempt_number(name: str) -> int:
    return _number(name.rpartition("-")[2])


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
    bodies = kube.list(JOBS, owner.key.namespace, labels=f"{OWNER_LABEL}={owner.uid}")
    return [Job.from_body(body) async for body in bodies]


async def list_active_jobs(kube: Kube, namespace: str | None) -> list[Job]:
    """The unfinished Jobs of all owners."""
    bodies = kube.list(JOBS, namespace, labels=OWNER_LABEL, fields="status.successful=0")
    return [job async for body in bodies if not (job := Job.from_body(body)).has_finished]


async def delete_job(kube: Kube, job: Job) -> None:
    await kube.delete(JOBS, {"metadata": {"namespace": job.namespace, "name": job.name, "uid": job.uid}})


async def pod_of(kube: Kube, job: Job) -> Object | None:
    return await anext(kube.list(PODS, job.namespace, labels=f"batch.kubernetes.io/controller-uid={job.uid}"), None)


async def prune_jobs(kube: Kube, jobs: list[Job], input_hash: str) -> Job | None:
    """Delete all but the latest attempt at these inputs, and return that. It stays when finished, for its logs."""
    attempts = (job for job in jobs if job.input_hash == input_hash)
    latest = max(attempts, key=lambda job: attempt_number(job.name), default=None)
    for job in jobs:
        if job is not latest:
            await delete_job(kube, job)
    return latest
