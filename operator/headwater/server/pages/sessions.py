"""Who is looking at the pages.

The cookie is not the token, which may be one that writes. It is an expiry time signed with the token's hash, so
every replica can check it with nothing stored, and it dies with its token.

Signing in and out, and the theme: the forms that set a cookie. None of them touches the catalog's content.
"""

import asyncio
import hmac
import re
import time
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from headwater.catalog.db.engine import Database
from headwater.catalog.state.tokens import find_token, stored_hash
from headwater.model.base import digest
from headwater.model.errors import ForbiddenError, UnauthenticatedError
from headwater.server.auth import Bearer, Catalog, Settings, authenticate, vouched_user
from headwater.server.pages import sessions
from headwater.server.pages.rendering import THEME_COOKIE, THEMES, render
from headwater.server.settings import ServerSettings

COOKIE = "headwater_session"
LIFETIME_SECONDS = 14 * 24 * 3600

_FROM_FILE = "file"
_SESSION = re.compile(r"(?P<token_id>[a-z0-9]{1,32})\.(?P<expires>[0-9]{1,12})\.[0-9a-f]{64}")

router = APIRouter()

_MAX_FORM_BYTES = 64 * 1024
_YEAR_SECONDS = 365 * 24 * 3600
# Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks before they look.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")


@dataclass(frozen=True)
class Visitor:
    name: str | None = None
    has_session: bool = False


async def admit(request: Request, bearer: Bearer, settings: Settings, catalog: Catalog) -> None:
    if await asyncio.to_thread(_is_live, request.cookies.get(COOKIE, ""), settings, catalog):
        request.state.visitor = Visitor(has_session=True)
    else:
        await authenticate(request, bearer)
        request.state.visitor = Visitor(name=vouched_user(request, settings))


def open_session(token: str, settings: ServerSettings, catalog: Database) -> str:
    if settings.supplied_tokens and settings.supplied_tokens.find(token):
        token_id = _FROM_FILE
    else:
        with catalog.reading() as connection:
            found = find_token(connection, token)
        if found is None:
            raise UnauthenticatedError("That token is not valid. It may have been revoked.")
        token_id = found.id
    return _signed(digest([token]), token_id, int(time.time()) + LIFETIME_SECONDS)


def _is_live(session: str, settings: ServerSettings, catalog: Database) -> bool:
    found = _SESSION.fullmatch(session)
    if not found or int(found["expires"]) < time.time():
        return False
    return any(
        hmac.compare_digest(session, _signed(key, found["token_id"], int(found["expires"])))
        for key in _keys(found["token_id"], settings, catalog)
    )


def _keys(token_id: str, settings: ServerSettings, catalog: Database) -> list[str]:
    if token_id == _FROM_FILE:
        return [digest([each.token]) for each in settings.supplied_tokens.read()] if settings.supplied_tokens else []
    with catalog.reading() as connection:
        key = stored_hash(connection, token_id)
    return [key] if key else []


def _signed(key: str, token_id: str, expires: int) -> str:
    claim = f"{token_id}.{expires}"
    return f"{claim}.{hmac.new(key.encode(), claim.encode(), 'sha256').hexdigest()}"


async def _fields(request: Request) -> dict[str, str]:
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise ForbiddenError("This form was sent from another site.")
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The form is larger than 64 KiB.")
    return dict(parse_qsl(body.decode(errors="replace")))


Form = Annotated[dict[str, str], Depends(_fields)]


@router.get("/sign-in")
def ask_for_token(request: Request, next: str = "/") -> Response:
    return render(request, "sign_in.html", next=_on_this_site(next))


@router.post("/sign-in")
def sign_in(request: Request, form: Form, settings: Settings, catalog: Catalog) -> Response:
    onward = _on_this_site(form.get("next", "/"))
    try:
        session = sessions.open_session(form.get("token", "").strip(), settings, catalog)
    except UnauthenticatedError as error:
        return render(request, "sign_in.html", status=HTTPStatus.UNAUTHORIZED, next=onward, complaint=str(error))
    return _setting(request, onward, sessions.COOKIE, session, sessions.LIFETIME_SECONDS)


@router.post("/sign-out")
def sign_out(request: Request, _: Form) -> Response:
    return _setting(request, "/", sessions.COOKIE, "", 0)


@router.post("/theme")
def choose_theme(request: Request, form: Form) -> Response:
    theme = form["theme"] if form.get("theme") in THEMES else ""
    return _setting(request, _on_this_site(form.get("next", "/")), THEME_COOKIE, theme, _YEAR_SECONDS if theme else 0)


def _on_this_site(path: str) -> str:
    return path if _OWN_PATH.fullmatch(path) else "/"


def _setting(request: Request, onward: str, cookie: str, value: str, seconds: int) -> Response:
    # TLS usually ends at a proxy. Believing a header here can only make the cookie stricter.
    hints = (request.url.scheme, request.headers.get("x-forwarded-proto", ""), request.headers.get("origin", ""))
    secure = any(hint.startswith("https") for hint in hints)
    response = RedirectResponse(onward, HTTPStatus.SEE_OTHER)
    response.set_cookie(cookie, value, max_age=seconds, secure=secure, httponly=True, samesite="lax")
    return response
