"""The class of the routes that take a body, write, or read for long.

FastAPI reads and parses a body before it checks the token, and does that and serialises the answer on the event loop.
It also runs every route on the same 40 threads. A `TurnRoute` does none of this.
"""

import contextlib
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine
from contextvars import ContextVar
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError

from headwater.server.answers import answer, json_pieces
from headwater.server.auth import authenticate, read_bearer
from headwater.server.parsing import SMALL_BODY_BYTES, RecordBuilder, read_json
from headwater.server.turns import Lane, Turn, in_thread

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
_LaneChoice = Callable[[dict[str, Any]], Lane | None]

_TURN: ContextVar[Turn] = ContextVar("turn")
_LANES: dict[Callable[..., Any], _LaneChoice] = {}


async def _current_turn() -> Turn:
    return _TURN.get()


CurrentTurn = Annotated[Turn, Depends(_current_turn)]


def in_lane(lane: Lane | _LaneChoice) -> Callable[[Endpoint], Endpoint]:
    """Only a few requests of a lane run at once. A function chooses the lane from the route's arguments."""

    def mark(endpoint: Endpoint) -> Endpoint:
        _LANES[endpoint] = lane if callable(lane) else lambda _: lane
        return endpoint

    return mark


class TurnRoute(APIRoute):
    """A GET without a lane is a plain read, and is left as it is."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self._takes_turns = "GET" not in options["methods"] or inspect.unwrap(endpoint) in _LANES
        super().__init__(path, _off_the_loop(inspect.unwrap(endpoint)) if self._takes_turns else endpoint, **options)

    async def check_caller(self, request: Request, chunks: AsyncIterator[bytes], turn: Turn) -> None:
        await authenticate(request, await read_bearer(request))

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_in_turn(request: Request) -> Response:
            turn, chunks = Turn(request), request.stream()
            _TURN.set(turn)

            async def attempt() -> Response:
                return await handle(await self._with_body(request, turn))

            with contextlib.closing(turn.body):
                if request.method != "GET":
                    await self.check_caller(request, chunks, turn)
                    async for chunk in chunks:
                        turn.receive(chunk)
                return await turn.run(attempt)

        return handle_in_turn if self._takes_turns else handle

    async def _with_body(self, request: Request, turn: Turn) -> Request:
        if self.body_field is None:
            return request
        if turn.body.size <= SMALL_BODY_BYTES:
            return _ReadRequest(request, read_json(turn.body) if turn.body.size else None)
        model: Any = self.body_field.field_info.annotation
        return _ReadRequest(request, await in_thread(lambda: _parse(model, turn)))


class _ReadRequest(Request):
    """Hands FastAPI a body that is parsed already."""

    def __init__(self, request: Request, parsed: object) -> None:
        super().__init__(request.scope, request.receive)
        self._parsed = parsed

    async def body(self) -> bytes:
        return b"" if self._parsed is None else b"{}"

    async def json(self) -> Any:
        return self._parsed


def _parse(model: type[BaseModel], turn: Turn) -> BaseModel:
    builder = RecordBuilder()
    try:
        record = builder.build(model, read_json(turn.body))
    except ValidationError as error:
        faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors(include_input=False)]
        raise RequestValidationError(faults) from None
    turn.note_parsed(builder.saved)
    return record


def _off_the_loop(endpoint: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(endpoint)
    async def run(**arguments: Any) -> Any:
        turn = _TURN.get()

        def respond() -> Any:
            result = endpoint(**arguments)
            return answer(turn, json_pieces(result)) if isinstance(result, BaseModel) else result

        async with turn.lane(_LANES[endpoint](arguments) if endpoint in _LANES else None):
            return await in_thread(respond)

    return run
