from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from headwater.server.token_file import SuppliedTokens


@dataclass(frozen=True)
class JobIdentity:
    cluster: str
    namespace: str


JobVerifier = Callable[[str, str], Awaitable[JobIdentity]]
"""Given a token and a Job's name, says where that Job runs, or raises."""


@dataclass(frozen=True)
class ServerSettings:
    anonymous_read: bool = False
    trusted_user_header: str | None = None
    """Whoever comes with this header may read: a proxy in front has checked who they are."""
    in_process: bool = False
    """The caller opened the database itself, so no token could limit it."""
    supplied_tokens: SuppliedTokens | None = None
    verify_job: JobVerifier | None = None
