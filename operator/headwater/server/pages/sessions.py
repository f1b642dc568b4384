"""Browser sessions, and the forms that set a cookie: signing in, signing out and choosing a theme.

The session cookie is random, and is not the token, which may be one that writes. The catalog keeps its hash, so every
replica can check it.
"""

import contextlib
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Annotated, TypeVar
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from headwater.catalog.db.engine import Database
from headwater.catalog.state.sessions import delete_session, store_session, token_of_session
from headwater.catalog.state.tokens import get_token, has_expired
from headwater.model.base import digest
from headwater.model.errors import ForbiddenError, UnauthenticatedError
from headwater.model.responses.assets import TokenInfo
from headwater.server.auth import Bearer, FileToken, ServerSettings, authenticate, proxy_user, valid_token
from headwater.server.dependencies import Catalog, Settings
from headwater.server.pages.rendering import THEME_COOKIE, THEMES, render
from headwater.server.turns import Turn, in_thread

T = TypeVar("T")

router = APIRouter()

COOKIE = "headwater_session"
LIFETIME_SECONDS = 14 * 24 * 3600

_FILE_TOKEN = "file:"  # Tokens from the tokens file have no id of their own, so they go by their names.
_COOKIE_VALUE = re.compile(r"[0-9a-f]{64}")
_MAX_FORM_BYTES = 64 * 1024
_YEAR_SECONDS = 365 * 24 * 3600
# Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks before they look.
_LOCAL_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")


@dataclass(frozen=True)
class Visitor:
    name: str | None = None
    has_session: bool = False


async def authenticate_visitor(request: Request, bearer: Bearer, settings: Settings, catalog: Catalog) -> None:
    if await run_in_threadpool(_is_valid, request.cookies.get(COOKIE, ""), settings, catalog):
        request.state.visitor = Visitor(has_session=True)
    else:
        await authenticate(request, bearer)
        request.state.visitor = Visitor(name=proxy_user(request, settings))


def _open_session(token: FileToken | TokenInfo, catalog: Database) -> str:
    cookie = secrets.token_hex(32)
    if isinstance(token, FileToken):
        session_hash, owner = digest([cookie, token.token]), f"{_FILE_TOKEN}{digest([token.name or ''])}"
    else:
        session_hash, owner = digest([cookie]), token.id
    expires_at = datetime.now(UTC) + timedelta(seconds=LIFETIME_SECONDS)
    catalog.write(lambda connection: store_session(connection, session_hash, owner, expires_at))
    return cookie


def _is_valid(cookie: str, settings: ServerSettings, catalog: Database) -> bool:
    if not (hashes := _hashes(cookie, settings)):
        return False
    with catalog.reading() as connection:
        if (owner := token_of_session(connection, hashes)) is None:
            return False
        if owner.startswith(_FILE_TOKEN):
            return True
        token = get_token(connection, owner)
    return token is not None and not has_expired(token.expires_at)


def _hashes(cookie: str, settings: ServerSettings) -> list[str]:
    """The hashes under which a cookie's session may be stored.

    A token of the tokens file is hashed with the cookie. So the session is found only while the token is valid, and
    the catalog holds nothing against which that token could be guessed.
    """
    if not _COOKIE_VALUE.fullmatch(cookie):
        return []
    entries = settings.token_file.read() if settings.token_file else []
    return [
        digest([cookie]),
        *(digest([cookie, entry.token]) for entry in entries if not has_expired(entry.expires_at)),
    ]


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
async def sign_in(request: Request, form: _Form, catalog: Catalog) -> Response:
    target = _local_path(form.get("next", "/"))
    try:
        token = await valid_token(request, form.get("token", "").strip())
    except UnauthenticatedError as error:
        return render(request, "sign_in.html", status=HTTPStatus.UNAUTHORIZED, next=target, error=str(error))
    session = await _write_in_turn(request, lambda: _open_session(token, catalog))
    return _redirect_with_cookie(request, target, COOKIE, session, LIFETIME_SECONDS)


@router.post("/sign-out")
async def sign_out(request: Request, _: _Form, settings: Settings, catalog: Catalog) -> Response:
    cookie = request.cookies.get(COOKIE, "")
    if await run_in_threadpool(_is_valid, cookie, settings, catalog):  # Or a stranger could cause a write.
        hashes = _hashes(cookie, settings)
        await _write_in_turn(request, lambda: catalog.write(lambda connection: delete_session(connection, hashes)))
    return _redirect_with_cookie(request, "/", COOKIE, "", 0)


@router.post("/theme")
def choose_theme(request: Request, form: _Form) -> Response:
    theme = form["theme"] if form.get("theme") in THEMES else ""
    target = _local_path(form.get("next", "/"))
    return _redirect_with_cookie(request, target, THEME_COOKIE, theme, _YEAR_SECONDS if theme else 0)


async def _write_in_turn(request: Request, write: Callable[[], T]) -> T:
    turn = Turn(request)
    with contextlib.closing(turn.body):
        return await turn.run(lambda: in_thread(write))


def _local_path(path: str) -> str:
    return path if _LOCAL_PATH.fullmatch(path) else "/"


def _redirect_with_cookie(request: Request, target: str, cookie: str, value: str, seconds: int) -> Response:
    # TLS usually ends at a proxy. Believing a header here can only make the cookie stricter.
    hints = (request.url.scheme, request.headers.get("x-forwarded-proto", ""), request.headers.get("origin", ""))
    secure = any(hint.startswith("https") for hint in hints)
    response = RedirectResponse(target, HTTPStatus.SEE_OTHER)
    response.set_cookie(cookie, value, max_age=seconds, secure=secure, httponly=True, samesite="lax")
    return response
