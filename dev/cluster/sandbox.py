"""Network, mount and process namespaces that hold a cluster, with no route out."""

import os
import shutil
import sys
from pathlib import Path

from dev import tools
from dev.processes import Processes
from dev.shell import run, succeeds, wait_for

BRIDGE = "cni0"
NODE_ADDRESS = "10.244.0.1"

_UNSHARE = ("unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc")

# The kubelet sets three kernel values for the whole machine unless it finds them set, so it is shown copies.
# The closing loop makes this shell, the first process inside, collect the children that others leave behind.
_INIT_SCRIPT = f"""
set -e
for folder in /run /var/log /var/lib; do mount -t tmpfs tmpfs $folder; done
shadow_sysctl() {{ echo $2 > /run/sysctl-$2-${{1##*/}}; mount --bind /run/sysctl-$2-${{1##*/}} /proc/sys/$1; }}
shadow_sysctl vm/overcommit_memory 1
shadow_sysctl kernel/panic 10
shadow_sysctl kernel/panic_on_oops 1
mount --make-rshared /
ip link set lo up
ip link add {BRIDGE} address 02:00:0a:f4:00:01 type bridge
ip address add {NODE_ADDRESS}/16 dev {BRIDGE}
ip link set {BRIDGE} up
ip route add default dev {BRIDGE}
touch sandbox.ready
while :; do sleep 3600 & wait; done
"""


def why_unavailable() -> str | None:
    """Why this machine cannot run a node, or None if it can."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "a node needs root on Linux"
    if not shutil.which("apt-get"):
        return "a node needs containerd from Debian's or Ubuntu's packages"
    if not succeeds(*_UNSHARE, "true"):
        return "a node needs the right to make namespaces"
    return None


class Sandbox:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._environment = tools.node_environment()

    def open(self) -> None:
        self._processes.start("sandbox", *_UNSHARE, "bash", "-c", _INIT_SCRIPT, env=self._environment)
        wait_for("the namespaces", (self._processes.folder / "sandbox.ready").exists)

    def start(self, name: str, *command: str | Path) -> None:
        self._processes.start(name, *self._enter(), *command, env=self._environment)

    def stop(self, name: str) -> None:
        self._processes.stop(name)

    def run(self, *command: str | Path) -> str:
        return run(*self._enter(), *command, env=self._environment)

    def publish(self, port: int) -> None:
        """Make a loopback port inside answer on the host's loopback."""
        listener, dialer = _relay(port, "127.0.0.1")
        self.start(f"dial-{port}", *dialer)
        self._processes.start(f"listen-{port}", *listener, env=self._environment)

    def admit(self, port: int) -> str:
        """Let pods reach a port on the host's loopback, and return the address they must use."""
        listener, dialer = _relay(port, NODE_ADDRESS)
        if not self._processes.find(f"dial-{port}"):
            self._processes.start(f"dial-{port}", *dialer, env=self._environment)
            self.start(f"listen-{port}", *listener)
        return f"{NODE_ADDRESS}:{port}"

    def _enter(self) -> tuple[str, ...]:
        unshare = self._processes.find("sandbox")
        if unshare is None:
            raise RuntimeError(f"The cluster has stopped; see {self._processes.log('sandbox')}")
        first = unshare.children()[0]
        namespaces = ("--net", "--mount", "--pid", "--uts", "--ipc")
        return ("nsenter", f"--target={first.pid}", *namespaces, "--wd")


def _relay(port: int, address: str) -> tuple[list[str], list[str]]:
    """Two commands that meet at a socket file, which both network namespaces can see."""
    meeting = f"relay-{port}.sock"
    listener = f"TCP-LISTEN:{port},bind={address},fork,reuseaddr,nodelay,backlog=128"
    return (
        ["socat", listener, f"UNIX-CONNECT:{meeting}"],
        ["socat", f"UNIX-LISTEN:{meeting},fork,unlink-early,backlog=128", f"TCP:127.0.0.1:{port},nodelay"],
    )
