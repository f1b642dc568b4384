"""Middleware that decompresses gzipped request bodies, and refuses one past the limit without reading the rest."""

import asyncio
import zlib
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headwater.api import too_large

_GZIP = 16 + zlib.MAX_WBITS
_MAX_MEMBERS = 4096
_PIECE_BYTES = 256 * 1024


class BodyLimit:
    def __init__(self, app: ASGIApp, max_bytes: int) -> None:
        self._app = app
        self._max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            receive = _Body(Headers(scope=scope), receive, self._max_bytes).receive
        await self._app(scope, receive, send)


class _Body:
    def __init__(self, headers: Headers, receive: Receive, max_bytes: int) -> None:
        self._headers = headers
        self._receive = receive
        self._max_bytes = max_bytes
        self._received = self._decompressed = self._members = 0
        self._member = zlib.decompressobj(_GZIP)
        self._compressed = b""
        self._has_more = True

    async def receive(self) -> Message:
        self._check_size(int(self._headers.get("content-length", 0)))
        encoding = self._headers.get("content-encoding", "").strip().lower()
        if encoding not in ("", "identity", "gzip", "x-gzip"):
            raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Content-Encoding: only gzip is understood.")
        if self._compressed:
            await asyncio.sleep(0)  # Unpacking a large body must not hold up other requests.
        else:
            message = await self._receive()
            self._received += len(message.get("body", b""))
            self._check_size(self._received)
            if message["type"] != "http.request" or not encoding.endswith("gzip"):
                return message
            self._compressed, self._has_more = message.get("body", b""), message.get("more_body", False)
        try:
            body = self._next_piece() if self._compressed else b""
            has_more = self._has_more or bool(self._compressed)
            if not (has_more or self._member.eof):
                raise zlib.error
        except zlib.error:
            detail = "Content-Encoding says gzip, but the body is not gzip or is cut short."
            raise HTTPException(HTTPStatus.BAD_REQUEST, detail) from None
        return {"type": "http.request", "body": body, "more_body": has_more}

    def _next_piece(self) -> bytes:
        if self._member.eof:  # Gzip files may be joined end to end.
            self._member, self._members = zlib.decompressobj(_GZIP), self._members + 1
            if self._members == _MAX_MEMBERS:
                raise zlib.error
        piece = self._member.decompress(self._compressed, _PIECE_BYTES)
        self._compressed = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
        self._decompressed += len(piece)
        self._check_size(self._decompressed)
        return piece

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            detail = too_large(self._max_bytes)
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)
