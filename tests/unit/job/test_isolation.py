"""A closed port stands for a policy that refuses. tests/e2e/jobs has real policies, which drop."""

import contextlib
import socket
import threading

import pytest

from dev.shell import free_port
from headwater.job.contract import NotEnforcedError
from headwater.job.isolation import await_policy
from headwater.model.errors import UnavailableError


@pytest.fixture
def listen():
    with contextlib.ExitStack() as stack:
        yield lambda port: stack.enter_context(socket.create_server(("127.0.0.1", port)))


@pytest.fixture
def ports():
    return {"allowed": free_port(), "forbidden": free_port()}


def test_a_forbidden_port_that_answers_fails(listen, ports):
    for port in ports.values():
        listen(port)
    with pytest.raises(NotEnforcedError, match=f"reached 127.0.0.1:{ports['forbidden']}"):
        await_policy("127.0.0.1", **ports, grace=0.1)


def test_a_policy_that_comes_late_passes(listen, ports, capsys):
    listen(ports["allowed"])
    forbidden = listen(ports["forbidden"])
    threading.Timer(0.5, forbidden.close).start()
    await_policy("127.0.0.1", **ports)
    assert forbidden.fileno() == -1
    assert f":{ports['forbidden']} does not" in capsys.readouterr().out


@pytest.mark.parametrize("listening", [[], ["forbidden"]], ids=["the server is down", "a firewall on its side"])
def test_silence_proves_nothing_while_the_allowed_port_is_silent_too(listen, ports, listening):
    for name in listening:
        listen(ports[name])
    with pytest.raises(UnavailableError, match=f"127.0.0.1:{ports['allowed']} does not answer"):
        await_policy("127.0.0.1", **ports, wait=0.1)


def test_a_server_that_goes_down_during_the_test_proves_nothing(listen, ports):
    server = listen(ports["allowed"])
    threading.Thread(target=lambda: (server.accept()[0].close(), server.close())).start()
    with pytest.raises(UnavailableError, match="cannot tell"):
        await_policy("127.0.0.1", **ports, wait=0.1)


def test_a_failure_of_dns_proves_nothing(ports, monkeypatch):
    def fail(*_, **__):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    with pytest.raises(UnavailableError, match="DNS does not know headwater"):
        await_policy("headwater", **ports, wait=0)
