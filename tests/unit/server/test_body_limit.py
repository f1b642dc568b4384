import asyncio
import gzip

import pytest
from starlette.exceptions import HTTPException

from headwater.server.body_limit import BodyLimit


def unpack(compressed, limit, pieces):
    async def receive():
        return {"type": "http.request", "body": compressed}

    async def app(_scope, receive, _send):
        while True:
            message = await receive()
            pieces.append(message["body"])
            if not message["more_body"]:
                return

    asyncio.run(BodyLimit(app, limit)({"type": "http", "headers": [(b"content-encoding", b"gzip")]}, receive, None))


def test_a_bomb_is_not_unpacked_past_the_limit():
    pieces = []
    with pytest.raises(HTTPException, match="413"):
        unpack(gzip.compress(bytes(16 << 20)), 1 << 20, pieces)
    assert sum(map(len, pieces)) <= 1 << 20


@pytest.mark.parametrize("size", [0, 1, (1 << 18) - 1, 1 << 18, (1 << 18) + 1, 1 << 20])
def test_a_body_is_unpacked_whole_in_small_pieces(size):
    pieces = []
    unpack(gzip.compress(bytes(size)) + gzip.compress(b"x" * size), 2 << 20, pieces)
    assert b"".join(pieces) == bytes(size) + b"x" * size
    assert max(map(len, pieces)) <= 1 << 18
