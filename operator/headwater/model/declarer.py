"""The declarer: the Kubernetes object, registration or job that states a declaration."""

from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator

from headwater.model.base import Record, digest
from headwater.model.redaction import redact

Origin = Literal["declared", "derived", "observed"]
DeletionPolicy = Literal["Delete", "Orphan"]

LOCAL_CLUSTER = "local"
"""The cluster that `headwater apply` acts as."""
REGISTRATION = "Registration"
SYNC = "Sync"
SCAN = "Scan"
"""What a Source's discovery found, beside what its manifest says; or a scan from the command line."""

_CLAIMING_KINDS = frozenset({"Workspace", "Source", "DataAsset", SYNC})
_MAX_KEY_LENGTH = 512

OPENLINEAGE = "OpenLineage"
"""The kind of the declarer of a job, or of a dataset that has events of its own."""


class Declarer(Record):
    """An object in a cluster, or a registration, which has neither cluster nor namespace."""

    kind: str
    name: Annotated[str, AfterValidator(lambda name: redact(name))]
    workspace: str
    origin: Origin
    cluster: str | None = None
    namespace: str | None = None
    deletion_policy: DeletionPolicy = "Delete"
    orphaned: bool = False
    annotates: bool = False
    """It only adds notes to what is somebody else's."""
    uid: str | None = None
    """Tells an object from an earlier one of its name."""
    created_at: int | None = None
    """When its object was created, in seconds since 1970 by its cluster's clock."""
    priority: int = 0
    """Its cluster's. Among the objects of several clusters, the highest counts first."""

    @property
    def identity(self) -> str:
        """The same for an object's replicas in every cluster."""
        identity = f"{self.kind}/{self.namespace or self.workspace}/{self.name}"
        if len(identity) <= _MAX_KEY_LENGTH:
            return identity
        return f"{identity[:_MAX_KEY_LENGTH]}~{digest([identity])[:16]}"

    @property
    def key(self) -> str:
        return f"{self.cluster}/{self.identity}" if self.cluster else self.identity

    @property
    def claims(self) -> bool:
        """Whether it claims what it states. Only one declarer at a time holds the claim to a subject."""
        return self.kind in _CLAIMING_KINDS and not self.annotates

    @property
    def scans(self) -> bool:
        """Whether it has looked at a running system. A job's events only name what it touched."""
        return self.origin == "observed" and self.kind != OPENLINEAGE

    @property
    def is_in_a_cluster(self) -> bool:
        return self.cluster not in (None, LOCAL_CLUSTER)

    @property
    def makes_home(self) -> bool:
        """Whether its workspace can become the home of what it states. Scans and annotations make no home."""
        return self.origin != "observed" and not self.annotates


class GitLocation(NamedTuple):
    """Where in Git a declaration comes from, as far as its object says."""

    file: str | None = None
    revision: str | None = None


def object_key(cluster: str, kind: str, namespace: str, name: str) -> str:
    """The key of an object's declarer, for when the object itself is gone."""
    return f"{cluster}/{kind}/{namespace}/{name}"
