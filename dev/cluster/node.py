"""containerd, the kubelet, kube-proxy and the firewall, inside the sandbox."""

import contextlib
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from dev import images, tools
from dev.cluster import firewall
from dev.cluster.sandbox import BRIDGE, NODE_ADDRESS, Sandbox
from dev.shell import CommandError, wait_for

NAME = "local"
_DOMAIN = "cluster.local"
_SOCKET = "/run/containerd/containerd.sock"


class Node:
    def __init__(self, folder: Path, sandbox: Sandbox) -> None:
        self._folder = folder
        self._sandbox = sandbox

    def start(self, kubeconfig: Path) -> None:
        self._sandbox.start("containerd", "containerd", f"--config={self._write_containerd_config()}")
        wait_for("containerd", self._containerd_answers)
        self.load([images.pause()])
        identity = (f"--kubeconfig={kubeconfig}", f"--hostname-override={NAME}")
        self._sandbox.start(
            "kubelet",
            *("kubelet", *identity, f"--config={self._write_kubelet_config()}"),
            *(f"--root-dir={self._folder}/kubelet", f"--node-ip={NODE_ADDRESS}"),
        )
        self._sandbox.start("coredns", "coredns", f"-conf={self._write_dns_config(kubeconfig)}")
        # The zeros keep kube-proxy from tuning connection tracking for the whole machine.
        self._sandbox.start(
            "kube-proxy",
            *("kube-proxy", *identity, "--proxy-mode=nftables", "--oom-score-adj=0"),
            "--conntrack-max-per-core=0",
            "--conntrack-tcp-timeout-established=0",
            "--conntrack-tcp-timeout-close-wait=0",
        )
        self._start_firewall(kubeconfig)

    @contextlib.contextmanager
    def without_firewall(self, kubeconfig: Path) -> Iterator[None]:
        """Meanwhile the network is one that accepts NetworkPolicies and ignores them."""
        self._sandbox.stop("firewall")
        self._sandbox.run("nft", f"table {firewall.TABLE}; delete table {firewall.TABLE}")
        try:
            yield
        finally:
            self._start_firewall(kubeconfig)

    def load(self, archives: Iterable[Path]) -> None:
        for archive in archives:
            self._ctr("images", "import", archive)

    def control_groups(self) -> list[Path]:
        """Those of the node's containers. They outlive the sandbox unless they are removed."""
        containers = self._ctr("containers", "list", "--quiet").split()
        groups = Path("/sys/fs/cgroup")
        parents = [*groups.glob("k8s.io"), *groups.glob("*/k8s.io")]
        return [parent / container for parent in parents for container in containers] + parents

    def _start_firewall(self, kubeconfig: Path) -> None:
        self._sandbox.start("firewall", sys.executable, "-P", firewall.__file__, kubeconfig)

    def _ctr(self, *arguments: str | Path) -> str:
        return self._sandbox.run("ctr", "--namespace=k8s.io", *arguments)

    def _containerd_answers(self) -> bool:
        with contextlib.suppress(CommandError):
            return bool(self._ctr("version"))
        return False

    def _write_containerd_config(self) -> Path:
        addresses = {"type": "host-local", "subnet": f"{NODE_ADDRESS.rpartition('.')[0]}.0/16"}
        bridge = {"type": "bridge", "bridge": BRIDGE, "isDefaultGateway": True, "hairpinMode": True}
        network = {"cniVersion": "1.0.0", "name": NAME, "plugins": [bridge | {"ipam": addresses}]}
        (self._folder / "cni").mkdir()
        (self._folder / "cni/10-local.conflist").write_text(json.dumps(network))
        path = self._folder / "containerd.toml"
        path.write_text(f"""
            version = 2
            root = "{self._folder}/containerd"
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{images.PAUSE}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            [plugins."io.containerd.grpc.v1.cri".cni]
            bin_dir = "{tools.debian_root()}/usr/lib/cni"
            conf_dir = "{self._folder}/cni"
        """)
        return path

    def _write_dns_config(self, kubeconfig: Path) -> Path:
        path = self._folder / "Corefile"
        path.write_text(f"""
            {_DOMAIN} {{
                bind {NODE_ADDRESS}
                kubernetes {_DOMAIN} {{
                    kubeconfig "{kubeconfig}" local
                }}
            }}
        """)
        return path

    def _write_kubelet_config(self) -> Path:
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{_SOCKET}",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "volumePluginDir": f"{self._folder}/volume-plugins",
            "resolvConf": "",
            "clusterDNS": [NODE_ADDRESS],
            "clusterDomain": _DOMAIN,
            # The machine is not the kubelet's own: it must not manage or judge its resources.
            "cgroupDriver": "cgroupfs",
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "oomScoreAdj": 0,
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "evictionHard": {"memory.available": "1Mi", "nodefs.available": "1Mi", "imagefs.available": "1Mi"},
            "imageGCHighThresholdPercent": 100,
        }
        path = self._folder / "kubelet.json"
        path.write_text(json.dumps(config))
        return path
