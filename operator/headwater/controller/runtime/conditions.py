"""How a reconcile ends.

Writes an outcome into an object's status, by the rules of kstatus.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum, StrEnum, auto
from typing import Any, Literal, NamedTuple

from headwater.controller.runtime.cache import Watched, resource_of
from headwater.kube import Kube, Object
from headwater.model.redaction import redact

READY = "Ready"
_MAX_MESSAGE_LENGTH = 4000


class Reason(StrEnum):
    SYNCED = "Synced"
    SUSPENDED = "Suspended"
    INVALID_SPEC = "InvalidSpec"
    WORKSPACE_NOT_FOUND = "WorkspaceNotFound"
    CONFLICT = "Conflict"
    CATALOG_UNAVAILABLE = "CatalogUnavailable"
    KUBERNETES_ERROR = "KubernetesError"
    INTERNAL_ERROR = "InternalError"
    CONFIG_MAP_NOT_FOUND = "ConfigMapNotFound"
    JOBS_NOT_CONFIGURED = "JobsNotConfigured"
    EULA_NOT_ACCEPTED = "EulaNotAccepted"
    QUEUED = "Queued"
    RUNNING = "Running"
    POD_REFUSED = "PodRefused"
    UNSCHEDULABLE = "Unschedulable"
    IMAGE_PULL_FAILED = "ImagePullFailed"
    CONTAINER_NOT_STARTED = "ContainerNotStarted"
    DATABASE_FAILED = "DatabaseFailed"
    OUT_OF_MEMORY = "OutOfMemory"
    TIMED_OUT = "TimedOut"
    MIGRATION_FAILED = "MigrationFailed"
    SCAN_FAILED = "ScanFailed"
    CONFIRMATION_NEEDED = "ConfirmationNeeded"
    JOB_FAILED = "JobFailed"
    CHECKED = "Checked"
    BREAKING_CHANGE = "BreakingChange"


class State(Enum):
    READY = auto()
    RECONCILING = auto()
    """It may get there by itself."""
    STALLED = auto()
    """Only an edit will help."""
    PAUSED = auto()
    """Not Ready, and nothing is being done about it."""


class Verdict(NamedTuple):
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str


@dataclass(frozen=True)
class Outcome:
    state: State
    reason: Reason
    message: str
    fields: dict[str, Any] = field(default_factory=dict)
    """Other fields of the status. None removes one, and one that is not named stays as it is."""
    conditions: dict[str, Verdict | None] = field(default_factory=dict)
    """Other conditions, by the same rule."""
    again_in: float | None = None
    """When to look again. Without it, an object that is reconciling is retried with backoff."""
    waits_for_slot: bool = False


def condition(status: Object, condition_type: str) -> Object:
    """Empty if the status has none of that type."""
    return next((each for each in status.get("conditions", ()) if each["type"] == condition_type), {})


def is_ready(status: Object) -> bool:
    return condition(status, READY).get("status") == "True"


def next_status(watched: Watched, outcome: Outcome) -> Object:
    """Equal to the old one when the outcome says nothing new, so that nothing needs to be written."""
    old, generation = watched.status, watched.generation
    cause = Verdict("True", outcome.reason.value, outcome.message)
    verdicts = {
        READY: cause if outcome.state is State.READY else cause._replace(status="False"),
        "Reconciling": cause if outcome.state is State.RECONCILING else None,
        "Stalled": cause if outcome.state is State.STALLED else None,
        **outcome.conditions,
    }
    conditions = [
        _condition(name, verdict, generation, condition(old, name)) for name, verdict in verdicts.items() if verdict
    ]
    conditions += (each for each in old.get("conditions", ()) if each["type"] not in verdicts)
    handled = {"observedGeneration": generation, "lastHandledReconcileAt": watched.last_request}
    status = old | outcome.fields | handled | {"conditions": conditions}
    return {name: value for name, value in status.items() if value is not None}


async def write_status(kube: Kube, watched: Watched, status: Object) -> Object:
    # The test keeps this status off a new object of the same name.
    patch = [
        {"op": "test", "path": "/metadata/uid", "value": watched.uid},
        {"op": "add", "path": "/status", "value": status},
    ]
    path = resource_of(watched.key.kind).path(watched.key.namespace, watched.key.name) + "/status"
    return await kube.request("PATCH", path, patch, headers={"Content-Type": "application/json-patch+json"})


def timestamp(at: datetime | None = None) -> str:
    return (at or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")


def _condition(condition_type: str, verdict: Verdict, generation: int, old: Object) -> Object:
    return {
        "type": condition_type,
        "status": verdict.status,
        "reason": verdict.reason,
        "message": redact(verdict.message)[:_MAX_MESSAGE_LENGTH],
        "observedGeneration": generation,
        "lastTransitionTime": old["lastTransitionTime"] if old.get("status") == verdict.status else timestamp(),
    }
