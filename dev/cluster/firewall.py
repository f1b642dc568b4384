"""Enforces the cluster's NetworkPolicies with nftables, in place of a network plugin. It runs inside the sandbox.

Like a plugin, it learns of a pod only after that has started. It knows IPv4, and ports by number.
"""

import base64
import contextlib
import json
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

Object = dict[str, Any]

TABLE = "inet network_policies"
_PODS, _NAMESPACES = "/api/v1/pods", "/api/v1/namespaces"
_POLICIES = "/apis/networking.k8s.io/v1/networkpolicies"
# For each direction: the field with a rule's peers, and which address of a packet is the pod's and which the peer's.
_DIRECTIONS = {"Egress": ("to", "saddr", "daddr"), "Ingress": ("from", "daddr", "saddr")}


class Rules:
    def __init__(self, policies: list[Object], pods: list[Object], namespaces: list[Object]) -> None:
        self._policies = policies
        self._pods = [
            pod for pod in pods if "podIP" in pod["status"] and pod["status"]["phase"] in ("Pending", "Running")
        ]
        self._namespaces = namespaces

    def script(self) -> str:
        """Packets to the node come in at `input`. Those from it pass neither hook, so the kubelet's probes work."""
        replies = "ct state established,related accept"
        chains = {
            **{direction: list(self._chain(direction)) for direction in _DIRECTIONS},
            "forward": ["type filter hook forward priority 0", replies, "jump Egress", "jump Ingress"],
            "input": ["type filter hook input priority 0", replies, "jump Egress"],
        }
        body = "".join(f"chain {name} {{\n" + "".join(f"{line};\n" for line in chains[name]) + "}\n" for name in chains)
        return f"table {TABLE}\nflush table {TABLE}\ntable {TABLE} {{\n{body}}}\n"

    def _chain(self, direction: str) -> Iterator[str]:
        field, own, other = _DIRECTIONS[direction]
        isolated = set()
        for policy in (policy for policy in self._policies if direction in policy["spec"]["policyTypes"]):
            spec, namespace = policy["spec"], policy["metadata"]["namespace"]
            for address in self._addresses({"podSelector": spec.get("podSelector", {})}, namespace):
                isolated.add(address)
                for rule in spec.get(direction.lower(), ()):
                    for peer in self._peers(rule.get(field), namespace, other):
                        yield from (f"ip {own} {address} {peer} {port} return" for port in _ports(rule))
        yield from (f"ip {own} {address} drop" for address in sorted(isolated))

    def _peers(self, peers: list[Object] | None, namespace: str, side: str) -> Iterator[str]:
        for peer in peers or [{"ipBlock": {"cidr": "0.0.0.0/0"}}]:
            if block := peer.get("ipBlock"):
                yield f"ip {side} {block['cidr']}" + "".join(f" ip {side} != {no}" for no in block.get("except", ()))
            else:
                yield from (f"ip {side} {address}" for address in self._addresses(peer, namespace))

    def _addresses(self, peer: Object, namespace: str) -> list[str]:
        selector = peer.get("namespaceSelector", {"matchLabels": {"kubernetes.io/metadata.name": namespace}})
        names = {found["metadata"]["name"] for found in self._namespaces if _matches(selector, found)}
        pods = (pod for pod in self._pods if pod["metadata"]["namespace"] in names)
        return [pod["status"]["podIP"] for pod in pods if _matches(peer.get("podSelector", {}), pod)]


def _ports(rule: Object) -> list[str]:
    return [
        f"{port['protocol'].lower()} dport {port.get('port', 1)}-{port.get('endPort', port.get('port', 65535))}"
        for port in rule.get("ports", ())
    ] or [""]


def _matches(selector: Object, obj: Object) -> bool:
    labels = obj["metadata"].get("labels", {})
    for term in selector.get("matchExpressions", ()):
        value, values = labels.get(term["key"]), term.get("values", ())
        holds = {"In": value in values, "NotIn": value not in values, "Exists": value is not None}
        if not holds.get(term["operator"], value is None):
            return False
    return bool(selector.get("matchLabels", {}).items() <= labels.items())


def _watch(api: httpx.Client, path: str, changed: threading.Event) -> None:
    while True:
        with contextlib.suppress(httpx.HTTPError), api.stream("GET", path, params={"watch": True}) as events:
            for _ in events.iter_lines():
                changed.set()
        time.sleep(1)


def main(kubeconfig: Path) -> None:
    config = json.loads(kubeconfig.read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    trust = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    headers = {"Authorization": f"Bearer {user['token']}"}
    api = httpx.Client(base_url=cluster["server"], headers=headers, verify=trust, timeout=None, trust_env=False)
    changed, applied = threading.Event(), None
    for path in (_POLICIES, _PODS):
        threading.Thread(target=_watch, args=(api, path, changed), daemon=True).start()
    while changed.wait():
        changed.clear()
        try:
            lists = [api.get(path).raise_for_status().json()["items"] for path in (_POLICIES, _PODS, _NAMESPACES)]
        except httpx.HTTPError:
            changed.set()
        else:
            if (script := Rules(*lists).script()) != applied:
                subprocess.run(["nft", "--file=-"], input=script, text=True, check=False)
                applied = script
        time.sleep(0.3)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
