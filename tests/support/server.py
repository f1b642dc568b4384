import contextlib
import sys

import httpx

from dev.processes import Processes
from dev.shell import free_port, wait_for
from headwater import api
from headwater.client import ApiClient


class Server:
    """`headwater serve` in a process of its own."""

    def __init__(self, folder, *flags, catalog=None):
        self.catalog = catalog or f"sqlite:///{folder}/catalog.db"
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.processes = Processes(folder)
        command = (sys.executable, "-m", "headwater", "serve", f"--listen={self.address}", f"--catalog={self.catalog}")
        self.processes.start("server", *command, *flags)
        wait_for("the server", self._answers)

    def token(self, *workspaces):
        with ApiClient(self.catalog) as client:
            return client.create_token(api.TokenRequest(write=list(workspaces))).token

    def call(self, method, path, token=None, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.request(method, f"{self.url}/api/v1{path}", headers=headers, **options)

    def _answers(self):
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz").is_success
