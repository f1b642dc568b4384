"""The status of each kind, as its CRD declares it. It follows kstatus, so that Flux and Helm can wait on it."""

from typing import Annotated, Literal

from pydantic import Field

from headwater.resources.base import ManifestModel
from headwater.resources.fields import keyed_by

_Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class Condition(ManifestModel):
    type: str
    """Ready, Reconciling, Stalled or SchemaInSync."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition holds."""
    reason: str
    """Why, as one word for programs."""
    message: str
    """Why, for people."""
    observed_generation: int
    """The generation of the spec that the condition speaks of."""
    last_transition_time: _Time
    """When its status last changed."""


class Status(ManifestModel):
    """What the operator last saw."""

    observed_generation: int = -1
    """The generation of the spec that the operator last handled; -1 before it has seen the object."""
    last_handled_reconcile_at: str = ""
    """The last value of the annotation reconcile.headwater.dev/requestedAt that the operator acted on."""
    held_since: _Time = ""
    """Its place in the order of arrival, which it takes again if the catalog is emptied."""
    conditions: Annotated[list[Condition], *keyed_by("type")] = []
    """Ready=True means that a query of the catalog finds this object's declaration now."""


class WorkspaceStatus(Status):
    """What the operator last saw."""

    sources: int = 0
    """How many sources have their home in this workspace."""
    assets: int = 0
    """How many assets have their home in this workspace."""
    links: int = 0
    """How many lineage edges this workspace states."""


class UriStatus(Status):
    """What the operator last saw."""

    uri: str = ""
    """The normalised URI, under which the catalog lists it."""


class Failure(ManifestModel):
    input_hash: str
    """The hash of the inputs that failed."""
    reason: str
    """As in the Ready condition."""
    message: str
    """What the database or the container said."""
    file: str = ""
    """The migration that failed."""
    line: int = 0
    """The line on which the failing statement ends."""


class SourceStatus(UriStatus):
    """What the operator last saw."""

    assets: int = 0
    """How many assets the catalog holds from the last good scan."""
    edges: int = 0
    """How many lineage edges it holds from that."""
    last_scan_at: _Time = ""
    """When the last good scan ended."""
    scan_held_since: _Time = ""
    """As heldSince, for what its scans find."""
    commit: str = ""
    """The commit that it read."""
    notes: list[str] = []
    """What the last scan could not read or trace."""
    job: str = ""
    """The Job of the current inputs."""
    failure: Failure | None = None
    """Why the scan of the current inputs failed."""


class CheckedChange(ManifestModel):
    id: str
    """What spec.check.allow takes to accept it."""
    message: str
    """What changes."""
    breaking: bool
    """Whether a consumer could break."""
    allowed: bool
    """Whether it has been accepted."""
    hits: list[str] = []
    """The first 20 of the assets and columns downstream of it."""
    owners: list[str] = []
    """Whom to tell."""


class CheckStatus(ManifestModel):
    passed: bool
    """Whether it passes by spec.check."""
    total: int
    """How many changes there are."""
    changes: list[CheckedChange] = []
    """The first 100, with the breaking ones first."""
    notes: list[str] = []
    """What the comparison could not see."""


class DatabaseProxyStatus(Status):
    """What the operator last saw."""

    tables: int = 0
    """How many tables and views the catalog holds from the last good run."""
    input_hash: str = ""
    """The hash of the inputs of the last good run."""
    last_run_at: _Time = ""
    """When the last good run ended."""
    commit: str = ""
    """The commit that the last good run took its migrations from."""
    notes: list[str] = []
    """The files that the last good run passed over, and the views that it could not trace."""
    check: CheckStatus | None = None
    """In the mode Check, how the migrated database differs from the catalog."""
    job: str = ""
    """The Job of the current inputs."""
    failure: Failure | None = None
    """Why the run of the current inputs failed."""
