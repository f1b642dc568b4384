"""The operator, with its server, as a process on this machine that works on the local cluster."""

import contextlib
import signal
import sys

import httpx

from dev import images
from dev.cluster.cluster import LocalCluster
from dev.shell import free_port, wait_for


class LocalOperator:
    def __init__(self, cluster: LocalCluster, catalog: str, *flags: str, name: str = "operator") -> None:
        port = free_port()
        self.catalog = catalog
        self.url = f"http://127.0.0.1:{port}"
        self.log = cluster.processes.log(name)
        self._cluster = cluster
        self._name = name
        self._flags = [f"--catalog={catalog}", f"--listen=127.0.0.1:{port}", *flags]
        if cluster.sandbox:
            self._flags += [
                f"--result-url=http://{cluster.sandbox.admit(port)}",
                f"--job-image={images.HEADWATER}",
                f"--postgres-image={images.POSTGRES}",
            ]

    def start(self, *flags: str) -> None:
        command = (sys.executable, "-m", "headwater", "operator", *self._flags, *flags)
        self._cluster.processes.start(self._name, *command, env=self._cluster.environment)
        wait_for("the operator", self._answers)

    def stop(self, which: signal.Signals = signal.SIGTERM) -> None:
        self._cluster.processes.stop(self._name, which)

    def _answers(self) -> bool:
        if self._cluster.processes.find(self._name) is None:
            raise RuntimeError(f"The operator ended:\n{self.log.read_text()}")
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", trust_env=False).is_success
        return False
