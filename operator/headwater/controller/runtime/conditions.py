"""The outcome of a reconcile, and the status conditions that it becomes by the rules of kstatus."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum, StrEnum, auto
from typing import Any, Literal, NamedTuple

from headwater.controller.runtime.cache import CachedObject
from headwater.kube import Object
from headwater.model.redaction import redact

READY = "Ready"
SCHEMA_IN_SYNC = "SchemaInSync"
_MAX_MESSAGE_LENGTH = 4000


class State(Enum):
    READY = auto()
    RECONCILING = auto()
    """Not Ready, but it may get there by itself."""
    STALLED = auto()
    """Not Ready, and only an edit will help."""
    PAUSED = auto()
    """Not Ready, and nothing is being done about it."""


class Reason(StrEnum):
    """The reason of the Ready condition."""

    SYNCED = "Synced"
    SUSPENDED = "Suspended"
    INVALID_SPEC = "InvalidSpec"
    WORKSPACE_NOT_FOUND = "WorkspaceNotFound"
    CONFLICT = "Conflict"
    CATALOG_UNAVAILABLE = "CatalogUnavailable"
    CATALOG_REFUSED = "CatalogRefused"
    KUBERNETES_ERROR = "KubernetesError"
    INTERNAL_ERROR = "InternalError"

    # Only for the kinds that run Jobs.
    CONFIG_MAP_NOT_FOUND = "ConfigMapNotFound"
    JOBS_NOT_CONFIGURED = "JobsNotConfigured"
    EULA_NOT_ACCEPTED = "EulaNotAccepted"
    NOT_ISOLATED = "NotIsolated"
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


class Condition(NamedTuple):
    """What a reconciler decides of a condition. `next_status` adds the generation and the time."""

    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str


@dataclass(frozen=True)
class Outcome:
    """What a reconciler returns. The first three fields set the conditions Ready, Reconciling and Stalled."""

    state: State
    reason: Reason
    message: str
    fields: dict[str, Any] = field(default_factory=dict)
    """Other fields of the status. None removes one, and one that is not named stays as it is."""
    conditions: dict[str, Condition | None] = field(default_factory=dict)
    """Other conditions, by type. None removes one, and one that is not named stays as it is."""
    requeue_after: float | None = None
    """Seconds until the next reconcile. If None, only an object that is RECONCILING is requeued, with backoff."""
    waits_for_slot: bool = False
    """The object keeps its place in the line for a Job."""


SYNCED = Outcome(State.READY, Reason.SYNCED, "In the catalog")


def next_status(obj: CachedObject, outcome: Outcome) -> Object:
    """The object's status after the outcome. It equals the old one if nothing is new, so that no patch is needed."""
    true = Condition("True", outcome.reason.value, outcome.message)
    updates = {
        READY: true if outcome.state is State.READY else true._replace(status="False"),
        "Reconciling": true if outcome.state is State.RECONCILING else None,
        "Stalled": true if outcome.state is State.STALLED else None,
        **outcome.conditions,
    }
    conditions = [_serialize(obj, condition_type, new) for condition_type, new in updates.items() if new]
    conditions += (old for old in obj.status.get("conditions", ()) if old["type"] not in updates)
    handled = {"observedGeneration": obj.generation, "lastHandledReconcileAt": obj.last_request}
    status = obj.status | outcome.fields | handled | {"conditions": conditions}
    return {name: value for name, value in status.items() if value is not None}


def _serialize(obj: CachedObject, condition_type: str, new: Condition) -> Object:
    old = find_condition(obj.status, condition_type)
    return {
        "type": condition_type,
        "status": new.status,
        "reason": new.reason,
        "message": as_message(new.message),
        "observedGeneration": obj.generation,
        "lastTransitionTime": old["lastTransitionTime"] if old.get("status") == new.status else timestamp(),
    }


def as_message(text: str) -> str:
    """Masked before it is cut, since half a credential is not recognised. Much longer text would only cost time."""
    return redact(text[: 16 * _MAX_MESSAGE_LENGTH])[:_MAX_MESSAGE_LENGTH]


def find_condition(status: Object, condition_type: str) -> Object:
    """The condition of this type in any Kubernetes status. Empty if there is none."""
    return next((found for found in status.get("conditions", ()) if found["type"] == condition_type), {})


def reason_in(part: Object) -> Reason | None:
    """Of a condition or a failure. None unless it is one of the operator's own."""
    try:
        return Reason(part.get("reason", ""))
    except ValueError:
        return None


def is_ready(status: Object) -> bool:
    return find_condition(status, READY).get("status") == "True"


def timestamp(at: datetime | None = None) -> str:
    """A time as Kubernetes writes it. By default, now."""
    return (at or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")
