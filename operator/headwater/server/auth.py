"""Authentication and authorization: who is calling the API, and which workspaces they may write to."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from headwater.catalog.db.engine import Database, GroupCommit
from headwater.catalog.state.tokens import find_token
from headwater.model.errors import ForbiddenError, UnauthenticatedError
from headwater.model.responses.assets import TokenInfo
from headwater.server.settings import ServerSettings

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
TokenLookups = GroupCommit[str, TokenInfo | None]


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
    settings: ServerSettings = request.app.state.settings
    if settings.in_process:
        return Permissions(is_admin=True)
    if bearer is None:
        if settings.anonymous_read or proxy_user(request, settings):
            return Permissions(is_anonymous=True)
        raise UnauthenticatedError(
            "This needs a token; make one with `headwater token create` and set HEADWATER_TOKEN."
        )
    if settings.token_file and (supplied := settings.token_file.find(bearer.credentials)):
        return Permissions(writable=frozenset(supplied.write))
    lookups: TokenLookups = request.app.state.token_lookups
    if (token := await lookups.submit(bearer.credentials)) is None:
        raise UnauthenticatedError("The token is not valid; it may have been revoked.")
    return Permissions(writable=frozenset(token.write))


Caller = Annotated[Permissions, Depends(authenticate)]


def proxy_user(request: Request, settings: ServerSettings) -> str | None:
    """The user that an authenticating proxy names, if the server trusts one."""
    header = settings.trusted_user_header
    return (request.headers.get(header, "").strip() or None) if header else None


def token_lookups(database: Database) -> TokenLookups:
    """Looks up the tokens of concurrent requests in one transaction. Nothing is cached, so revoking counts at once."""

    def find_all(secrets: list[str]) -> list[TokenInfo | None]:
        with database.reading() as connection:
            found = {secret: find_token(connection, secret) for secret in set(secrets)}
        return [found[secret] for secret in secrets]

    return GroupCommit(find_all, size=lambda _: 1)
