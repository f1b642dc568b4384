"""The URLs that pages link to. All the state of a view is in its query string, so that any view can be shared."""

import re
from urllib.parse import quote, urlencode

from fastapi import Request

_LINKABLE = re.compile(r"(https?://|mailto:)[^\x00-\x20\x7f]+", re.IGNORECASE)


def page_url(path: str, /, **query: object) -> str:
    """A list becomes a repeated parameter, and empty values are left out."""
    pairs = [
        (name, "true" if item is True else str(item))
        for name, value in query.items()
        for item in (value if isinstance(value, list) else [value])
        if item
    ]
    return f"{path}?{urlencode(pairs, safe=':/')}" if pairs else path


def current_url(request: Request, /, **changes: object) -> str:
    """The request's URL, with some parameters changed."""
    query = {name: request.query_params.getlist(name) for name in request.query_params}
    return page_url(quote(request.url.path), **query | changes)


def is_linkable(url: str) -> bool:
    return _LINKABLE.fullmatch(url) is not None
