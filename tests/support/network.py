"""Addresses that are not loopback, in a network namespace with no route out. Relays lead from there to test servers."""

import contextlib
import ctypes
import os
import select
import shutil
import socket
import ssl
import sys
import threading
from pathlib import Path

import pytest

from dev import tools
from dev.certificates import self_signed
from dev.shell import run, succeeds

HOST, OTHER_HOST = "192.0.2.10", "192.0.2.11"
"""Both reach every relay. The certificate names only the first."""

_NEW_NETWORK = 0x40000000
_OWN = Path("/proc/thread-self/ns/net")


class Network:
    """A namespace belongs to a thread, and to the threads and programs that it starts. So `cli` can run inside."""

    def __init__(self, namespace, certificate, key):
        self._namespace, self.certificate, self.key = namespace, certificate, key
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self._listeners = []
        self.received = bytearray()
        """All that clients have sent to the relays, after any TLS that a relay ends."""

    @contextlib.contextmanager
    def inside(self):
        with _returning():
            _call("setns", self._namespace.fileno(), _NEW_NETWORK)
            yield

    def serve(self, handle, port=0):
        """Calls `handle` with each connection, from outside the namespace. Returns the port."""
        with self.inside():
            listener = socket.create_server(("0.0.0.0", port))
        self._listeners.append(listener)

        def answer(connection):
            with connection, contextlib.suppress(OSError):
                handle(connection)

        def accept():
            with contextlib.suppress(OSError):
                while True:
                    threading.Thread(target=answer, args=(listener.accept()[0],), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        return listener.getsockname()[1]

    def relay(self, target, *, tls=False, port=0):
        """Returns a port inside that leads to this port on the machine's loopback, perhaps through TLS."""

        def handle(client):
            with (
                self.tls.wrap_socket(client, server_side=True) if tls else client as near,
                socket.create_connection(("127.0.0.1", target)) as far,
            ):
                self._copy(near, far)

        return self.serve(handle, port)

    def _copy(self, near, far):
        near.settimeout(0.05)  # What TLS has to read may hold no data.
        while True:
            for ready in select.select([near, far], [], [])[0]:
                try:
                    data = ready.recv(1 << 16)
                except TimeoutError:
                    continue
                if not data:
                    return
                self.received += data if ready is near else b""
                near.settimeout(None)
                (far if ready is near else near).sendall(data)
                near.settimeout(0.05)

    def close(self):
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()


def _call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def _returning():
    with _OWN.open() as outside:
        try:
            yield
        finally:
            _call("setns", outside.fileno(), _NEW_NETWORK)


@pytest.fixture(scope="session")
def host_certificate(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("certificate"), f"IP:{HOST}")


@pytest.fixture
def network(host_certificate, monkeypatch):
    if sys.platform != "linux" or not succeeds("unshare", "--net", "true"):
        pytest.skip("an address that is not loopback needs the right to make a network namespace")
    for name in [name for name in os.environ if name.lower().endswith(("_proxy", "_ca_bundle"))]:
        monkeypatch.delenv(name)
    environment = None if shutil.which("ip") else tools.node_environment()
    with _returning():
        _call("unshare", _NEW_NETWORK)
        commands = ["link set lo up", *(f"address add {host}/32 dev lo" for host in (HOST, OTHER_HOST))]
        run("ip", "-batch", "-", stdin="\n".join(commands) + "\n", env=environment)
        namespace = _OWN.open()
    with namespace, contextlib.closing(Network(namespace, *host_certificate)) as made:
        yield made


@pytest.fixture
def remote(network, cli):
    """Runs a command inside the namespace."""

    def inside(*arguments):
        with network.inside():
            return cli(*arguments)

    return inside
