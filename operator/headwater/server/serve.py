"""Runs an application with uvicorn, as one task among those of the process."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp

from headwater.model.errors import UnavailableError

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are for whoever runs the process, who then cancels `serve`."""
        yield


async def serve(app: ASGIApp, host: str, port: int) -> None:
    """Runs until it is cancelled, and then lets requests that are under way finish."""
    dual_stack = not host and socket.has_dualstack_ipv6()  # An empty host means every IPv4 and IPv6 address.
    family = socket.AF_INET6 if dual_stack or ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=dual_stack)
    except OSError as error:
        raise UnavailableError(f"Cannot listen on {host}:{port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    log.info("Serving on %s:%d", *listener.getsockname()[:2])
    # No access log: a query string could hold a URI with a password in it.
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=5)
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
