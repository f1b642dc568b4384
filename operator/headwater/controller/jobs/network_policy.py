"""The NetworkPolicy of an object's pods: they reach only DNS, the server and Git.

Migrations often run with an app's Secret, which names production. That must stay out of their reach. So such a pod is
*guarded*: the user's containers start only once headwater.job.isolation has seen the policy work, and Git is closed.
"""

import contextlib
import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from headwater.controller.jobs.job import OWNER_LABEL, owned_metadata
from headwater.controller.runtime.cache import CachedObject
from headwater.controller.settings import NetworkPolicySettings
from headwater.kube import NETWORK_POLICIES, Object
from headwater.resources.git import GitSource

ISOLATED_LABEL = "headwater.dev/isolated"
ISOLATED_LABELS = {ISOLATED_LABEL: "true"}
"""Pods lack them once policies are turned off, so that a policy which is left over selects nothing."""


def network_policy(
    owner: CachedObject, settings: NetworkPolicySettings, result_url: str, server_port: int, git: GitSource | None
) -> Object:
    egress = [
        {"ports": [{"port": port, "protocol": protocol} for port in settings.dns_ports for protocol in ("UDP", "TCP")]},
        _server_rule(str(urlsplit(result_url).hostname), server_port, settings),
    ]
    if git and settings.git_cidrs:  # With an empty list of peers, the rule would allow all.
        peers = [{"ipBlock": {"cidr": cidr}} for cidr in settings.git_cidrs]
        egress.append({"to": peers, "ports": [{"port": git.port}]})
    return {
        "apiVersion": NETWORK_POLICIES.api_version,
        "kind": "NetworkPolicy",
        "metadata": owned_metadata(owner, policy_name(owner)),
        "spec": {
            "podSelector": {"matchLabels": {OWNER_LABEL: owner.uid} | ISOLATED_LABELS},
            "policyTypes": ["Ingress", "Egress"],
            "egress": egress,
        },
    }


def policy_name(owner: CachedObject) -> str:
    return f"headwater-{owner.uid}"


def _server_rule(host: str, port: int, settings: NetworkPolicySettings) -> Object:
    """A policy cannot name a host. If the server is neither an IP address nor a Service, only the port is limited."""
    rule: Object = {"ports": [{"port": port}]}
    with contextlib.suppress(ValueError):
        return rule | {"to": [{"ipBlock": {"cidr": str(ipaddress.ip_network(host))}}]}
    match host.split("."):
        case [_, namespace, "svc", *_]:
            peer = {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                "podSelector": {"matchLabels": dict(settings.server_labels)},
            }
            return rule | {"to": [peer]}
    return rule


def allows_more_than_dns(policy: Object, labels: Mapping[str, str], dns_ports: tuple[int, ...]) -> bool:
    """Whether a policy lets a pod with these labels out. If it opens only the way to a database, no probe shows it."""
    spec = policy["spec"]
    if "Egress" not in spec["policyTypes"] or not _selects(spec.get("podSelector", {}), labels):
        return False
    # A rule with no ports allows all of them.
    ports = (port for rule in spec.get("egress", ()) for port in rule.get("ports") or [{}])
    return any("endPort" in port or port.get("port") not in (*dns_ports, 53, "dns", "dns-tcp") for port in ports)


def _selects(selector: Object, labels: Mapping[str, str]) -> bool:
    def holds(expression: Object) -> bool:
        key, values = expression["key"], expression.get("values")
        matches = labels.get(key) in values if values else key in labels
        return matches == (expression["operator"] in ("In", "Exists"))

    has_labels = all(labels.get(key) == value for key, value in selector.get("matchLabels", {}).items())
    return has_labels and all(map(holds, selector.get("matchExpressions", ())))
