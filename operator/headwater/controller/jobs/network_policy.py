"""The NetworkPolicy of an object's pods: they reach only DNS, the server and Git.

Migrations often run with an app's Secret, which names production. That must stay out of their reach.
"""

import contextlib
import ipaddress
from urllib.parse import urlsplit

from headwater.controller.jobs.job import OWNER_LABEL, owned_metadata
from headwater.controller.runtime.cache import CachedObject
from headwater.controller.settings import NetworkPolicySettings
from headwater.kube import NETWORK_POLICIES, Object
from headwater.resources.git import GitSource

ISOLATED_LABELS = {"headwater.dev/isolated": "true"}
"""Pods lack them once policies are turned off, so that a policy which is left over selects nothing."""


def network_policy(
    owner: CachedObject, settings: NetworkPolicySettings, result_url: str, git: GitSource | None
) -> Object:
    egress = [
        {"ports": [{"port": port, "protocol": protocol} for port in settings.dns_ports for protocol in ("UDP", "TCP")]},
        _server_rule(result_url, settings),
    ]
    if git and settings.git_cidrs:  # With an empty list of peers, the rule would allow all.
        peers = [{"ipBlock": {"cidr": cidr}} for cidr in settings.git_cidrs]
        egress.append({"to": peers, "ports": [{"port": git.port}]})
    return {
        "apiVersion": NETWORK_POLICIES.api_version,
        "kind": "NetworkPolicy",
        "metadata": owned_metadata(owner, f"headwater-{owner.uid}"),
        "spec": {
            "podSelector": {"matchLabels": {OWNER_LABEL: owner.uid} | ISOLATED_LABELS},
            "policyTypes": ["Ingress", "Egress"],
            "egress": egress,
        },
    }


def _server_rule(result_url: str, settings: NetworkPolicySettings) -> Object:
    """A policy cannot name a host. If the server is neither an IP address nor a Service, only the port is limited."""
    url = urlsplit(result_url)
    rule: Object = {"ports": [{"port": url.port or (443 if url.scheme == "https" else 80)}]}
    with contextlib.suppress(ValueError):
        return rule | {"to": [{"ipBlock": {"cidr": str(ipaddress.ip_network(str(url.hostname)))}}]}
    match str(url.hostname).split("."):
        case [_, namespace, "svc", *_]:
            peer = {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                "podSelector": {"matchLabels": dict(settings.server_labels)},
            }
            return rule | {"to": [peer]}
    return rule
