"""Answers that may be large. They are written out in pieces, and hold no memory while a slow client reads them."""

import contextlib
import functools
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel, TypeAdapter
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from headwater.server.spool import IN_MEMORY_BYTES, Spool
from headwater.server.turns import Turn

JSON = "application/json"
_MANY = 50


def answer(
    turn: Turn, pieces: Iterable[bytes], media_type: str = JSON, headers: Mapping[str, str] | None = None
) -> Response:
    spool = turn.new_spool()
    with contextlib.ExitStack() as unless_sent:
        unless_sent.callback(spool.close)
        for piece in pieces:
            spool.write(piece)
        if spool.size <= IN_MEMORY_BYTES:
            return Response(spool.read(), media_type=media_type, headers=headers)
        unless_sent.pop_all()
    return _SpooledResponse(spool, media_type, {**(headers or {}), "Content-Length": str(spool.size)})


def json_pieces(record: BaseModel, **lazy: Iterable[Any]) -> Iterator[bytes]:
    """A record's JSON. `lazy` has the items of some of its lists, or the pairs of its mappings, made on demand.

    Fields are written in their order, so a later one may be filled while an earlier one is made.
    """
    for name, value in record:
        if isinstance(value, list | dict) and len(value) > _MANY:
            lazy.setdefault(name, value.items() if isinstance(value, dict) else value)
    if not lazy:
        yield record.model_dump_json().encode()
        return
    model, separator = type(record), b"{"
    for name in (*model.model_fields, *model.model_computed_fields):
        if name in lazy:
            yield separator
            yield from _item_by_item(record, name, lazy[name])
        elif field := _field(record, name):
            yield separator + field
        separator = b","
    yield b"}"


def _item_by_item(record: BaseModel, name: str, items: Iterable[Any]) -> Iterator[bytes]:
    container, adapter = type(getattr(record, name)), _adapter(type(record), name)
    empty = _field(record.model_copy(update={name: container()}), name)
    yield empty[:-1]
    separator = b""
    for item in items:
        yield separator + adapter.dump_json(container([item]))[1:-1]
        separator = b","
    yield empty[-1:]


@functools.cache
def _adapter(model: type[BaseModel], name: str) -> TypeAdapter[Any]:
    kind: Any = model.model_fields[name].annotation
    return TypeAdapter(kind)


def _field(record: BaseModel, name: str) -> bytes:
    return record.model_dump_json(include={name}).encode()[1:-1]


class _SpooledResponse(StreamingResponse):
    def __init__(self, spool: Spool, media_type: str, headers: Mapping[str, str]) -> None:
        async def chunks() -> AsyncIterator[bytes]:
            for chunk in spool.chunks():
                yield chunk

        super().__init__(chunks(), media_type=media_type, headers=headers)
        self._spool = spool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with contextlib.closing(self._spool):
            await super().__call__(scope, receive, send)
