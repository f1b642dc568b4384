"""The operator's settings, as the flags of `headwater operator` give them."""

from collections.abc import Mapping
from dataclasses import dataclass

from headwater.model.base import digest
from headwater.model.databases import EngineName
from headwater.resources.fields import duration_seconds
from headwater.resources.pods import PodTemplate


@dataclass(frozen=True)
class Scope:
    """The objects that an operator reconciles. Operators with the same scope are replicas; others are shards."""

    cluster: str
    namespaces: tuple[str, ...] = ()
    """Empty means all namespaces."""
    selector: str = ""
    shard: str | None = None
    """A name that stays when the namespaces or the selector change, so that old and new pods still have one leader."""

    @property
    def name(self) -> str:
        """The name of the scope's Lease, and of its epoch in the catalog."""
        if self.shard:
            return f"headwater.{self.cluster}.{self.shard}"
        if not (self.namespaces or self.selector):
            return f"headwater.{self.cluster}"
        return f"headwater.{self.cluster}.{digest([self.selector, *sorted(self.namespaces)])[:8]}"

    @property
    def api_namespaces(self) -> tuple[str | None, ...]:
        """The namespaces to name in requests to the API server, where None is the whole cluster."""
        return self.namespaces or (None,)

    def covers(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces


@dataclass(frozen=True)
class NetworkPolicySettings:
    server_labels: Mapping[str, str]
    """The labels that select the server's pods."""
    git_cidrs: tuple[str, ...]
    dns_ports: tuple[int, ...]


@dataclass(frozen=True)
class JobSettings:
    image: str
    """Headwater's own image, which runs the steps of headwater.job."""
    result_url: str
    """The server's address as pods see it."""
    database_images: Mapping[EngineName, str]
    pull_secrets: tuple[str, ...]
    pod_template: PodTemplate
    sets_user_ids: bool
    timeout_seconds: int
    max_concurrent: int
    network_policy: NetworkPolicySettings | None
    requires_enforcement: bool
    """A pod that may hold production's credentials must first find its NetworkPolicy enforced."""
    probe_port: int | None
    """The server's second port for Jobs, which that check needs."""
    git_poll_seconds: int
    discovery_enabled: bool

    def timeout_or_default(self, timeout: str | None) -> int:
        return duration_seconds(timeout) if timeout else self.timeout_seconds


@dataclass(frozen=True)
class LeaseSettings:
    namespace: str
    seconds: int


@dataclass(frozen=True)
class OperatorSettings:
    scope: Scope
    resync_seconds: float
    sweep_hold_seconds: float
    jobs: JobSettings | None
    """None if the operator cannot run Jobs."""
    lease: LeaseSettings | None
    """None if this is the only replica, so that there is no election."""
    cluster_priority: int = 0
    """Where several clusters have the same object and differ, the highest wins. Among equals, the first stays."""
