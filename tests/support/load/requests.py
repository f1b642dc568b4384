"""A server in the test's own event loop, so that a test can send many requests and know when all of them wait."""

import asyncio
import contextlib
import threading

import httpx

from headwater import api
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.state.tokens import create_token
from headwater.drawing import layout
from headwater.server.app import create_app
from headwater.server.auth import JobIdentity, ServerSettings
from headwater.server.turns import MIB, Capacity

NEVER = 60
"""Seconds after which a test has hung."""


class Service:
    def __init__(self, catalog, memory_mib=1024):
        self._database = catalog.database
        self.capacity = Capacity(memory_mib * MIB)
        self.arrived = 0
        self._app = create_app(self._database, ServerSettings(capacity=self.capacity, verify_job=_verify_job))

    def client(self, *workspaces, token=None):
        """With a new token that may write to these."""
        options = {"name": None, "write": list(workspaces), "expires_at": None}
        token = token or self._database.write(lambda connection: create_token(connection, **options))[0]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        transport = httpx.ASGITransport(self._counting)
        return httpx.AsyncClient(transport=transport, base_url=f"http://server{api.PREFIX}", headers=headers)

    async def _counting(self, scope, receive, send):
        self.arrived += 1
        await self._app(scope, receive, send)

    @contextlib.contextmanager
    def locking(self, declarer_key):
        """As a long write of that declarer does. Yields the threads of the writes that have begun since."""
        held, may_end, writers, write = threading.Event(), threading.Event(), set(), self._database.write

        def hold(connection):
            lock(connection, Level.DECLARER, [declarer_key])
            held.set()
            may_end.wait(NEVER)

        def counted(*arguments, **options):
            writers.add(threading.get_ident())
            return write(*arguments, **options)

        holder = threading.Thread(target=write, args=[hold])
        holder.start()
        assert held.wait(NEVER)
        self._database.write = counted
        try:
            yield writers
        finally:
            may_end.set()
            holder.join()
            del self._database.write


async def _verify_job(token, job):
    if token != f"token-of-{job}":
        raise api.ERRORS[401]("The token does not belong to a pod of that Job.")
    return JobIdentity("prod", "shop")


@contextlib.contextmanager
def slow_layouts(monkeypatch):
    """No drawing ends before the block does. Yields a list that grows as they begin."""
    may_end, begun, lay_out = threading.Event(), [], layout.lay_out

    def wait(*arguments):
        begun.append(arguments)
        assert may_end.wait(NEVER)
        return lay_out(*arguments)

    monkeypatch.setattr(layout, "lay_out", wait)
    try:
        yield begun
    finally:
        may_end.set()


async def until(condition):
    while not condition():  # noqa: ASYNC110 (other threads make it true)
        await asyncio.sleep(0.01)


def run(test):
    asyncio.run(asyncio.wait_for(test, NEVER))


def registration(workspace, *assets, **fields):
    return {"workspace": workspace, "type": "test", "name": "x", "declaration": {"assets": list(assets)}, **fields}
