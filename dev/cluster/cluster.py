"""Starts and stops the local cluster: with a node where the machine allows, else the control plane alone."""

import contextlib
import functools
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import httpx

from dev import ROOT, tools
from dev.cluster import node
from dev.cluster.control_plane import ControlPlane
from dev.cluster.node import Node
from dev.cluster.sandbox import NODE_ADDRESS, Sandbox
from dev.processes import Processes
from dev.shell import run, succeeds, wait_for

_CLUSTER_VARIABLES = ("KUBERNETES_", "HELM_", "HEADWATER_")


class LocalCluster:
    def __init__(self, folder: Path, *, with_node: bool) -> None:
        self.folder = folder
        self.processes = Processes(folder)
        folder.chmod(0o700)  # It holds the administrator's token.
        self.sandbox = Sandbox(self.processes) if with_node else None
        self.node = Node(folder, self.sandbox) if self.sandbox else None
        self.control_plane = ControlPlane(folder, NODE_ADDRESS if with_node else "127.0.0.1")

    @property
    def environment(self) -> dict[str, str]:
        """Points kubectl and the operator at this cluster, and away from the user's own."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_CLUSTER_VARIABLES)}
        return inherited | {
            "KUBECONFIG": str(self.control_plane.kubeconfig),
            "KUBECACHEDIR": str(self.folder / "kubectl-cache"),
            "KUBERC": "off",
        }

    @functools.cached_property
    def api(self) -> httpx.Client:
        """For polling: a request costs far less than a start of kubectl."""
        return self.control_plane.client()

    def start(self, *, with_crds: bool = True) -> None:
        self.control_plane.write_credentials()
        if self.sandbox:
            self.sandbox.open()
            self.sandbox.publish(self.control_plane.port)
        self.start_program("etcd")
        self.start_api_server()
        if with_crds:
            self.install_crds()  # First, so that the garbage collector knows the kinds from its start.
        self.start_program("kube-controller-manager")
        if self.node:
            self.start_program("kube-scheduler")
            self.node.start(self.control_plane.kubeconfig)
            self._wait_for("kubelet", lambda: self._succeeds("wait", "--for=condition=Ready", f"node/{node.NAME}"))

    def install_crds(self) -> None:
        self.kubectl("apply", "-f", ROOT / "crds")
        self.kubectl("wait", "--for=condition=Established", "crd", "--all")

    def start_api_server(self) -> None:
        """It ends when one of its start-up hooks fails, and counts on being started again, as a kubelet would."""

        def is_ready() -> bool:
            if not self.processes.find("kube-apiserver"):
                self.start_program("kube-apiserver")
            with contextlib.suppress(httpx.TransportError):
                return self.api.get("/readyz").is_success
            return False

        self._wait_for("kube-apiserver", is_ready)

    def start_program(self, program: str) -> None:
        (self.sandbox or self.processes).start(program, *self.control_plane.command(program))

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        return run(tools.control_plane() / "kubectl", *arguments, env=self.environment, stdin=stdin)

    def helm(self, *arguments: str | Path) -> str:
        homes = {f"HELM_{kind}_HOME": str(self.folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
        return run(tools.control_plane() / "helm", *arguments, env=self.environment | homes)

    def destroy(self) -> None:
        groups = self.node.control_groups() if self.node and self.processes.find("containerd") else []
        self.processes.stop_all()
        for group in groups:
            with contextlib.suppress(OSError):  # Gone already, or in use by another cluster.
                group.rmdir()
        shutil.rmtree(self.folder)

    def _succeeds(self, *arguments: str) -> bool:
        return succeeds(tools.control_plane() / "kubectl", *arguments, env=self.environment)

    def _wait_for(self, program: str, is_ready: Callable[[], bool]) -> None:
        try:
            wait_for(program, is_ready, timeout=120)
        except TimeoutError as error:
            error.add_note(self.processes.log(program).read_text()[-4000:])  # The log goes with the cluster.
            raise
