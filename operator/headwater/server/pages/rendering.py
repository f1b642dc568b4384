"""Renders the pages' templates, and serves their static files. Everything is escaped unless it is Markup."""

import functools
from http import HTTPStatus
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from headwater.drawing.icons import icon
from headwater.drawing.svg import STATIC as DRAWING_STATIC
from headwater.model.base import digest
from headwater.model.errors import NotFoundError
from headwater.model.schema import CUT_WORDS
from headwater.server.pages import filters, git_links, urls

router = APIRouter()

THEME_COOKIE = "headwater_theme"
THEMES = ("light", "dark")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def render(request: Request, template: str, /, *, status: int = HTTPStatus.OK, **values: object) -> Response:
    theme = chosen if (chosen := request.cookies.get(THEME_COOKIE)) in THEMES else ""
    visitor = getattr(request.state, "visitor", None)
    page = _TEMPLATES.get_template(template).render(request=request, visitor=visitor, theme=theme, **values)
    return HTMLResponse(page.encode(errors="replace"), status, HEADERS)


@router.get("/static/{name}")
async def static_file(name: str, v: str = "") -> Response:
    """Needs no token, since the files hold nothing from the catalog."""
    if name not in _files():
        raise NotFoundError("There is no such file.")
    # During an upgrade a browser may ask an old replica for a new version, and must not keep the answer.
    caching = "public, max-age=31536000, immutable" if v == _version(name) else "no-cache"
    return Response(_files()[name], headers={"Cache-Control": caching}, media_type=_MEDIA_TYPES[Path(name).suffix])


@functools.cache
def _files() -> dict[str, str]:
    return {file.name: file.read_text(encoding="utf-8") for file in (*_STATIC.iterdir(), *DRAWING_STATIC.iterdir())}


@functools.cache
def _version(name: str) -> str:
    return digest([_files()[name]])[:12]


_TEMPLATES = Environment(
    loader=FileSystemLoader([Path(__file__).parent / "templates", _STATIC]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {
    "page_url": urls.page_url,
    "current_url": urls.current_url,
    "static": lambda name: f"/static/{name}?v={_version(name)}",
    "icon": icon,
    "cut_words": CUT_WORDS,
}
_TEMPLATES.tests["linkable"] = urls.is_linkable
_TEMPLATES.filters |= {
    function.__name__: function
    for function in (
        git_links.repository_url,
        filters.diff_lines,
        filters.first_paragraph,
        filters.markdown,
        filters.ago,
        filters.as_text,
        filters.counted,
        filters.facts_by_declarer,
        filters.path_parts,
        filters.short_name,
    )
}
