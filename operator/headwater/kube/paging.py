"""Pages of bounded size. The API server counts only objects, and each may have a megabyte and a half."""

from collections.abc import AsyncIterator
from typing import Any, cast

import aiohttp
import msgspec

_MAX_PAGE_BYTES = 4 << 20
_SHRINK_FACTOR = 8


class Page(msgspec.Struct):
    metadata: dict[str, Any]
    items: list[msgspec.Raw] | None = None


class Pager:
    """An aiohttp middleware that lowers the `limit` of a list until its page is small enough to hold in memory."""

    def __init__(self) -> None:
        self._lowered: dict[tuple[str, str | None], int] = {}
        """The limit for the next page, by path and format."""

    async def __call__(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        asked = int(request.url.query.get("limit", 1))
        if asked == 1:
            return await send(request)
        key = request.url.path, request.headers.get("Accept")
        limit = min(asked, self._lowered.pop(key, asked))
        while True:
            request.url = request.url.update_query(limit=limit)
            response = await send(request)
            page = await _read_if_small(response) if limit > 1 else await response.content.read()
            if page is not None:
                break
            limit = max(1, limit // _SHRINK_FACTOR)
        if len(page) < _MAX_PAGE_BYTES // 4:
            limit *= 2
        if limit < asked:
            self._lowered[key] = limit
        replace_body(response, page)
        return response


async def _read_if_small(response: aiohttp.ClientResponse) -> bytes | None:
    page = bytearray()
    async for chunk in response.content.iter_any():
        page += chunk
        if len(page) > _MAX_PAGE_BYTES:
            response.close()
            return None
    return bytes(page)


def replace_body(response: aiohttp.ClientResponse, body: bytes | AsyncIterator[bytes]) -> None:
    """For a middleware that has read the body, or that rewrites it as it arrives."""
    response.content = cast(aiohttp.StreamReader, _Body(response.content, body))


class _Body:
    def __init__(self, original: aiohttp.StreamReader, body: bytes | AsyncIterator[bytes]) -> None:
        self._original = original
        self._body = body

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.iter_chunked()])

    async def iter_chunked(self, _: int = 0) -> AsyncIterator[bytes]:
        if isinstance(self._body, bytes):
            yield self._body
        else:
            async for chunk in self._body:
                yield chunk

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)
