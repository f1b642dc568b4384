"""Requests that wait, or take long, hold up no others."""

import asyncio
import signal
import socket

import pytest

from tests.support.load.requests import Service, registration, run, slow_layouts, until
from tests.support.load.writers import on_postgres
from tests.support.server import Server

MANY = 45  # More than FastAPI has threads, and than the database has connections.
ORDERS = {"uri": "x:orders", "type": "Dataset"}


async def reads_answer(reader):
    for path in ("/asset?uri=x:orders", "/ready", "/export", "/known-assets?under=x:orders"):
        assert (await reader.get(path)).status_code == 200
    check = {"replaces": "Registration/shop/test/x", "declaration": {"assets": [ORDERS]}}
    assert (await reader.post("/checks", json=check)).status_code == 200


@on_postgres
@pytest.mark.parametrize("is_dry", [False, True], ids=["writes", "a read token's dry runs"])
def test_reads_and_other_writes_answer_while_many_wait_for_a_lock(catalog, is_dry):
    service = Service(catalog)
    writer, reader = service.client("shop", "other"), service.client()

    async def test():
        (await writer.post("/registrations", json=registration("shop", ORDERS))).raise_for_status()
        sender, changed = reader if is_dry else writer, registration("shop", ORDERS | {"description": "New"})
        with service.locking("Registration/shop/test/x") as writes:
            requests = (sender.post("/registrations", params={"dryRun": is_dry}, json=changed) for _ in range(MANY))
            waiting = [asyncio.create_task(request) for request in requests]
            await until(lambda: len(writes) == MANY)
            await reads_answer(reader)
            other = await writer.post("/registrations", json=registration("other", {"uri": "x:other"}))
            assert other.status_code == 200
            assert not any(request.done() for request in waiting)
        assert {response.status_code for response in await asyncio.gather(*waiting)} == {200}

    run(test())


def test_reads_and_writes_answer_while_many_drawings_are_made(catalog, monkeypatch):
    service = Service(catalog)
    client = service.client("shop")

    async def test():
        (await client.post("/registrations", json=registration("shop", ORDERS))).raise_for_status()
        with slow_layouts(monkeypatch) as begun:
            drawings = [asyncio.create_task(client.get("/export?format=svg")) for _ in range(MANY)]
            await until(lambda: len(begun) >= 2 and service.arrived > MANY)
            await reads_answer(client)
            assert (await client.post("/registrations", json=registration("shop", ORDERS))).status_code == 200
            assert len(begun) == 2
        assert all("<svg" in response.text for response in await asyncio.gather(*drawings))

    run(test())


@on_postgres
def test_large_writes_take_turns_and_small_ones_pass_them(catalog):
    service = Service(catalog, memory_mib=416)  # 96 MiB for large requests, and each of these needs most of that.
    client = service.client("shop", "other")
    large = registration("shop", {"uri": "x:large", "properties": {"p": [{}] * 18_000}})

    async def test():
        with service.locking("Registration/shop/test/x") as writes:
            waiting = [asyncio.create_task(client.post("/registrations", json=large)) for _ in range(3)]
            await until(lambda: writes)
            assert (await client.post("/registrations", json=registration("other", ORDERS))).status_code == 200
            assert len(writes) == 2
        assert {response.status_code for response in await asyncio.gather(*waiting)} == {200}
        await service.capacity.large.take(service.capacity.large.size)  # All was given back.

    run(test())


def test_a_client_that_disconnects_leaves_no_traceback(tmp_path):
    server = Server(tmp_path)
    try:
        token, (host, port) = server.token("shop"), server.address.split(":")
        for path in ("/api/v1/registrations", "/api/v1/assets/sync", "/api/v1/lineage", "/sign-in"):
            with socket.create_connection((host, int(port))) as connection:
                headers = f"Host: x\r\nAuthorization: Bearer {token}\r\nContent-Length: 100\r\nExpect: 100-continue"
                connection.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
                assert b"100 Continue" in connection.recv(100)  # The server has begun to read the body.
                connection.sendall(b"{")
        assert server.call("GET", "/ready").status_code == 200
    finally:
        server.processes.stop("server", signal.SIGTERM)
    assert "Traceback" not in server.processes.log("server").read_text()
