"""The operator, with its server, as a process on this machine that works on the local cluster."""

import contextlib
import signal
import sys

import httpx

from dev import images
from dev.cluster.cluster import LocalCluster
from dev.shell import free_port, http, wait_for

_HEADWATER = (sys.executable, "-m", "headwater")
_RESTART_FOREVER = ("sh", "-c", 'trap exit TERM; while :; do "$@"; sleep 0.3; done', "sh")


class LocalOperator:
    def __init__(self, cluster: LocalCluster, catalog: str, *flags: str, name: str = "operator") -> None:
        port, metrics_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.log = cluster.processes.log(name)
        self._metrics_url = f"http://127.0.0.1:{metrics_port}/metrics"
        self.cluster = cluster
        self.name = name
        addresses = (f"--listen=127.0.0.1:{port}", f"--metrics-listen=127.0.0.1:{metrics_port}")
        self._flags = [f"--catalog={catalog}", *addresses, *flags]
        if cluster.sandbox:
            probe_port = free_port()
            cluster.sandbox.admit(probe_port)
            self._flags += [
                f"--job-listen=127.0.0.1:{probe_port}",
                f"--job-probe-port={probe_port}",
                f"--result-url=http://{cluster.sandbox.admit(port)}",
                f"--job-image={images.HEADWATER}",
                f"--postgres-image={images.POSTGRES}",
                f"--mysql-image={images.MYSQL}",
                f"--mariadb-image={images.MARIADB}",
            ]

    def start(self, *flags: str, restart: bool = False) -> None:
        """With `restart`, it is started again whenever it ends, as a kubelet would."""
        arguments = ["operator", *self._flags, *flags]
        if restart:
            self.cluster.processes.start(
                self.name, *_RESTART_FOREVER, *_HEADWATER, *arguments, env=self.cluster.environment
            )
        else:
            self.launch(arguments)
        wait_for("the operator", self._answers)

    def launch(self, arguments: list[str]) -> None:
        self.cluster.processes.start(self.name, *_HEADWATER, *arguments, env=self.cluster.environment)

    def stop(self, which: signal.Signals = signal.SIGTERM) -> None:
        self.cluster.processes.stop(self.name, which)

    def is_running(self) -> bool:
        return self.cluster.processes.find(self.name) is not None

    def send(self, which: signal.Signals) -> None:
        """Signal the operator itself, and not the loop that restarts it."""
        if process := self.cluster.processes.find(self.name):
            for target in process.children() or [process]:
                target.send_signal(which)

    def metrics(self) -> str:
        """Empty while it does not answer."""
        with contextlib.suppress(httpx.TransportError):
            return http().get(self._metrics_url, timeout=10).text
        return ""

    def _answers(self) -> bool:
        if not self.is_running():
            raise RuntimeError(f"The operator ended:\n{self.log.read_text()}")
        return bool(self.metrics())
