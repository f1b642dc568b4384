"""The server's settings, which decide how callers are authenticated."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from headwater.server.token_file import TokenFile


@dataclass(frozen=True)
class JobIdentity:
    cluster: str
    namespace: str


JobVerifier = Callable[[str, str], Awaitable[JobIdentity]]
"""Takes a token and a Job's name, and returns where the Job runs. Raises if the token is not that Job's."""


@dataclass(frozen=True)
class ServerSettings:
    anonymous_read: bool = False
    trusted_user_header: str | None = None
    """A request with this header may read, because a proxy in front has authenticated it."""
    in_process: bool = False
    """The caller opened the database itself, so no token could limit it."""
    token_file: TokenFile | None = None
    verify_job: JobVerifier | None = None
