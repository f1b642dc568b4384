import gzip
import tracemalloc

import pytest
from starlette.exceptions import HTTPException

from headwater.server.body_limit import BodyLimit


def test_a_bomb_is_not_unpacked_past_the_limit():
    bomb = gzip.compress(bytes(16 << 20))

    async def receive():
        return {"type": "http.request", "body": bomb}

    async def app(_scope, receive, _send):
        await receive()

    request = BodyLimit(app, 1 << 20)({"type": "http", "headers": [(b"content-encoding", b"gzip")]}, receive, None)
    tracemalloc.start()
    with pytest.raises(HTTPException, match="413"):
        request.send(None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 << 20
