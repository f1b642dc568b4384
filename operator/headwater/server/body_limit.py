"""Refuses a request body that is past the limit, without reading the rest of it."""

from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class BodyLimit:
    def __init__(self, app: ASGIApp, max_bytes: int) -> None:
        self._app = app
        self._max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            self._check(int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            self._check(received)
            return message

        await self._app(scope, receive_within_limit if scope["type"] == "http" else receive, send)

    def _check(self, size: int) -> None:
        if size > self._max_bytes:
            detail = f"The request is larger than {self._max_bytes >> 20} MiB; split it."
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)
