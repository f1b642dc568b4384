"""Authentication and authorization: who is calling the API, and which workspaces they may write to."""

import functools
import logging
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated

import yaml
from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from headwater import api
from headwater.catalog.db.engine import Database
from headwater.catalog.db.group_commit import GroupCommit
from headwater.catalog.state.tokens import find_token, has_expired, in_utc
from headwater.model.base import Record
from headwater.model.errors import ForbiddenError, UnauthenticatedError
from headwater.model.responses.assets import TokenInfo
from headwater.server.turns import Capacity

log = logging.getLogger(__name__)

read_bearer = HTTPBearer(auto_error=False)
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(read_bearer)]
TokenLookups = GroupCommit[str, TokenInfo | None]


class FileToken(Record):
    name: str | None = None
    token: Annotated[str, Field(pattern=r"^[!-~]{24,}$")]
    write: list[api.WorkspaceName] = []
    expires_at: Annotated[datetime, AfterValidator(in_utc)] | None = None


class TokenFile:
    """Tokens from a file, such as a mounted Secret. They never enter the catalog, and an edit takes effect at once.

    While the file is faulty none of its tokens is valid. The server, and the catalog's own tokens, work on.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self.read()  # So that a fault is logged at the start.

    def find(self, presented: str) -> FileToken | None:
        matches = (entry for entry in self.read() if secrets.compare_digest(entry.token.encode(), presented.encode()))
        return next(matches, None)

    def read(self) -> list[FileToken]:
        try:
            return _parse_tokens(self._file.read_bytes())
        except OSError as error:
            log.error("Cannot read the tokens file: %s.", error.strerror)
            return []


@functools.lru_cache(maxsize=1)
def _parse_tokens(content: bytes) -> list[FileToken]:
    # The parsers' own messages are left out, since they quote the file.
    try:
        return TypeAdapter(list[FileToken]).validate_python(yaml.safe_load(content) or [])
    except ValidationError as error:
        entry = "".join(f" in entry {step + 1}" for step in error.errors()[0]["loc"][:1] if isinstance(step, int))
        log.error(
            "The tokens file has a fault%s, so none of its tokens is accepted. "
            "It must be a list of name, token (24 characters or more), write and expiresAt.",
            entry,
        )
    except (yaml.YAMLError, ValueError):  # The second is for a date that does not exist.
        log.error("The tokens file is not valid YAML, so none of its tokens is accepted.")
    return []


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
    capacity: Capacity = field(default_factory=Capacity)


@dataclass(frozen=True)
class Permissions:
    """What a caller may write. Every authenticated caller may read the whole catalog."""

    writable: frozenset[str] = frozenset()
    is_admin: bool = False
    is_anonymous: bool = False

    def require_write(self, workspace: str) -> None:
        self.require_token()
        if not self.is_admin and workspace not in self.writable:
            raise ForbiddenError(f"This token may not write to the workspace {workspace}.")

    def require_admin(self, action: str) -> None:
        self.require_token()
        if not self.is_admin:
            raise ForbiddenError(f"No token may {action}; point --catalog at the catalog's database instead.")

    def require_token(self) -> None:
        if self.is_anonymous:
            raise UnauthenticatedError("This needs a token; set HEADWATER_TOKEN.")


async def authenticate(request: Request, bearer: Bearer) -> Permissions:
    """Cookies are ignored, so no other site can make a browser call the API in its user's name."""
    settings: ServerSettings = request.state.settings
    if settings.in_process:
        return Permissions(is_admin=True)
    if bearer is None:
        if settings.anonymous_read or proxy_user(request, settings):
            return Permissions(is_anonymous=True)
        raise UnauthenticatedError(
            "This needs a token; make one with `headwater token create` and set HEADWATER_TOKEN."
        )
    if not hasattr(request.state, "token"):  # A route with a body asks twice: first before it reads that.
        request.state.token = await valid_token(request, bearer.credentials)
    return Permissions(writable=frozenset(request.state.token.write))


Caller = Annotated[Permissions, Depends(authenticate)]


async def valid_token(request: Request, presented: str) -> FileToken | TokenInfo:
    settings: ServerSettings = request.state.settings
    lookups: TokenLookups = request.state.token_lookups
    token = (settings.token_file and settings.token_file.find(presented)) or await lookups.submit(presented)
    if token is None:
        raise UnauthenticatedError("The token is not valid; it may have been revoked.")
    if has_expired(token.expires_at):
        raise UnauthenticatedError(f"The token expired at {token.expires_at:%Y-%m-%d %H:%M:%SZ}; get a new one.")
    return token


def proxy_user(request: Request, settings: ServerSettings) -> str | None:
    """The user that an authenticating proxy names, if the server trusts one."""
    header = settings.trusted_user_header
    return (request.headers.get(header, "").strip() or None) if header else None


def token_lookups(database: Database) -> TokenLookups:
    """Looks up the tokens of concurrent requests together. Nothing is cached, so revoking counts at once."""

    def find_all(presented: list[str]) -> list[TokenInfo | None]:
        found = database.look_up(lambda connection: {one: find_token(connection, one) for one in set(presented)})
        return [found[secret] for secret in presented]

    return GroupCommit(find_all, size=lambda _: 1)
