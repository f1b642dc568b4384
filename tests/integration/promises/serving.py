import contextlib
import socket
import subprocess
import sys
import time

import httpx

from tests.integration.promises.surface import CHECKOUT


@contextlib.contextmanager
def served(catalog):
    """A client of `headwater serve`, which runs in a process of its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-m", "headwater", "serve", f"--listen={address}", f"--catalog={catalog}"]
    with (
        subprocess.Popen(command, cwd=CHECKOUT / "operator") as server,
        httpx.Client(base_url=f"http://{address}", timeout=60) as client,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _answers(client):
                assert server.poll() is None, "the server ended"
                assert time.monotonic() < deadline, "the server does not answer"
                time.sleep(0.05)
            yield client
        finally:
            server.terminate()


def _answers(client):
    with contextlib.suppress(httpx.TransportError):
        return client.get("/healthz").is_success
