from collections.abc import Mapping
from dataclasses import dataclass

from headwater.model.base import digest
from headwater.model.databases import EngineName
from headwater.resources.pods import PodTemplate


@dataclass(frozen=True)
class Scope:
    """The objects that an operator looks after. Operators with the same scope are replicas; others are shards."""

    cluster: str
    namespaces: tuple[str, ...] = ()
    """Without any, all."""
    selector: str = ""
    shard: str | None = None
    """A name that stays when the namespaces or the selector change, so that old and new pods still have one leader."""

    @property
    def name(self) -> str:
        """Names its Lease and its epoch."""
        if self.shard:
            return f"headwater.{self.cluster}.{self.shard}"
        if not (self.namespaces or self.selector):
            return f"headwater.{self.cluster}"
        return f"headwater.{self.cluster}.{digest([self.selector, *sorted(self.namespaces)])[:8]}"

    @property
    def places(self) -> tuple[str | None, ...]:
        """The namespaces to ask the API server about, where None is all of them at once."""
        return self.namespaces or (None,)


@dataclass(frozen=True)
class EgressSettings:
    server_labels: Mapping[str, str]
    """Those of the server's pods."""
    git_cidrs: tuple[str, ...]
    dns_ports: tuple[int, ...]


@dataclass(frozen=True)
class JobSettings:
    image: str
    """Headwater's own, for the steps before and after the migrations."""
    result_url: str
    """The server's address as pods see it."""
    database_images: Mapping[EngineName, str]
    pull_secrets: tuple[str, ...]
    pod_template: PodTemplate
    sets_user_ids: bool
    timeout_seconds: int
    max_at_once: int
    egress: EgressSettings | None
    """Without it, Jobs get no NetworkPolicy."""
    discovers: bool = True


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
    lease: LeaseSettings | None
    """Without it, this is the only replica."""
