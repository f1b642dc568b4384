"""Browser sessions, and the forms that set a cookie: signing in, signing out and choosing a theme.

The session cookie is not the token, which may be one that writes. It is the token's id and the time, signed with the
token's hash. So every replica can check it with nothing stored, and it ends when the token is revoked.
"""

import asyncio
import hashlib
import re
import time
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from itsdangerous import BadSignature, TimestampSigner
from starlette.exceptions import HTTPException

from headwater.catalog.db.engine import Database
from headwater.catalog.state.tokens import find_token, stored_hash
from headwater.model.base import digest
from headwater.model.errors import ForbiddenError, UnauthenticatedError
from headwater.server.auth import Bearer, ServerSettings, authenticate, proxy_user
from headwater.server.dependencies import Catalog, Settings
from headwater.server.pages.rendering import THEME_COOKIE, THEMES, render

router = APIRouter()

COOKIE = "headwater_session"
LIFETIME_SECONDS = 14 * 24 * 3600

_FILE_TOKEN_ID = "file"  # Tokens from the tokens file have no id of their own.
_TOKEN_ID = re.compile(r"[a-z0-9]{1,32}")
_MAX_FORM_BYTES = 64 * 1024
_YEAR_SECONDS = 365 * 24 * 3600
# Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks before they look.
_LOCAL_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")


@dataclass(frozen=True)
class Visitor:
    name: str | None = None
    has_session: bool = False


async def authenticate_visitor(request: Request, bearer: Bearer, settings: Settings, catalog: Catalog) -> None:
    if await asyncio.to_thread(_is_valid, request.cookies.get(COOKIE, ""), settings, catalog):
        request.state.visitor = Visitor(has_session=True)
    else:
        await authenticate(request, bearer)
        request.state.visitor = Visitor(name=proxy_user(request, settings))


def _open_session(token: str, settings: ServerSettings, catalog: Database) -> str:
    if settings.token_file and settings.token_file.find(token):
        token_id = _FILE_TOKEN_ID
    else:
        with catalog.reading() as connection:
            found = find_token(connection, token)
        if found is None:
            raise UnauthenticatedError("That token is not valid. It may have been revoked.")
        token_id = found.id
    return _signer([digest([token])]).sign(token_id).decode()


def _is_valid(session: str, settings: ServerSettings, catalog: Database) -> bool:
    token_id = session.partition(".")[0]
    if not (_TOKEN_ID.fullmatch(token_id) and (keys := _signing_keys(token_id, settings, catalog))):
        return False
    try:
        _, signed_at = _signer(keys).unsign(session, return_timestamp=True)
    except BadSignature:
        return False
    # Not `max_age`, which would also refuse a new cookie from a replica whose clock is ahead.
    return time.time() - signed_at.timestamp() <= LIFETIME_SECONDS


def _signing_keys(token_id: str, settings: ServerSettings, catalog: Database) -> list[str]:
    if token_id == _FILE_TOKEN_ID:
        return [digest([entry.token]) for entry in settings.token_file.read()] if settings.token_file else []
    with catalog.reading() as connection:
        key = stored_hash(connection, token_id)
    return [key] if key else []


def _signer(keys: list[str]) -> TimestampSigner:
    return TimestampSigner(keys, salt=COOKIE, key_derivation="hmac", digest_method=hashlib.sha256)


async def _read_form(request: Request) -> dict[str, str]:
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise ForbiddenError("This form was sent from another site.")
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The form is larger than 64 KiB.")
    return dict(parse_qsl(body.decode(errors="replace")))


_Form = Annotated[dict[str, str], Depends(_read_form)]


@router.get("/sign-in")
def sign_in_page(request: Request, next: str = "/") -> Response:
    return render(request, "sign_in.html", next=_local_path(next))


@router.post("/sign-in")
def sign_in(request: Request, form: _Form, settings: Settings, catalog: Catalog) -> Response:
    target = _local_path(form.get("next", "/"))
    try:
        session = _open_session(form.get("token", "").strip(), settings, catalog)
    except UnauthenticatedError as error:
        return render(request, "sign_in.html", status=HTTPStatus.UNAUTHORIZED, next=target, error=str(error))
    return _redirect_with_cookie(request, target, COOKIE, session, LIFETIME_SECONDS)


@router.post("/sign-out")
def sign_out(request: Request, _: _Form) -> Response:
    return _redirect_with_cookie(request, "/", COOKIE, "", 0)


@router.post("/theme")
def choose_theme(request: Request, form: _Form) -> Response:
    theme = form["theme"] if form.get("theme") in THEMES else ""
    target = _local_path(form.get("next", "/"))
    return _redirect_with_cookie(request, target, THEME_COOKIE, theme, _YEAR_SECONDS if theme else 0)


def _local_path(path: str) -> str:
    return path if _LOCAL_PATH.fullmatch(path) else "/"


def _redirect_with_cookie(request: Request, target: str, cookie: str, value: str, seconds: int) -> Response:
    # TLS usually ends at a proxy. Believing a header here can only make the cookie stricter.
    hints = (request.url.scheme, request.headers.get("x-forwarded-proto", ""), request.headers.get("origin", ""))
    secure = any(hint.startswith("https") for hint in hints)
    response = RedirectResponse(target, HTTPStatus.SEE_OTHER)
    response.set_cookie(cookie, value, max_age=seconds, secure=secure, httponly=True, samesite="lax")
    return response
