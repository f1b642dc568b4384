"""The NetworkPolicy around an object's pods. An app's Secret often names production, which must stay out of reach."""

import contextlib
import ipaddress
from urllib.parse import urlsplit

from headwater.controller.jobs.attempts import OWNER_LABEL, owned_metadata
from headwater.controller.runtime.cache import Watched
from headwater.controller.settings import EgressSettings
from headwater.kube import NETWORK_POLICIES, Object

ISOLATED = {"headwater.dev/isolated": "true"}
"""Pods lack it once policies are turned off, so that those which are left select nothing."""


def network_policy(owner: Watched, settings: EgressSettings, result_url: str, git_port: int | None) -> Object:
    egress = [
        {"ports": [{"port": port, "protocol": protocol} for port in settings.dns_ports for protocol in ("UDP", "TCP")]},
        _to_server(result_url, settings),
    ]
    if git_port and settings.git_cidrs:  # With an empty list of peers, the rule would allow all.
        egress.append(
            {"to": [{"ipBlock": {"cidr": cidr}} for cidr in settings.git_cidrs], "ports": [{"port": git_port}]}
        )
    return {
        "apiVersion": NETWORK_POLICIES.api_version,
        "kind": "NetworkPolicy",
        "metadata": owned_metadata(owner, f"headwater-{owner.uid}"),
        "spec": {
            "podSelector": {"matchLabels": {OWNER_LABEL: owner.uid} | ISOLATED},
            "policyTypes": ["Ingress", "Egress"],
            "egress": egress,
        },
    }


def _to_server(result_url: str, settings: EgressSettings) -> Object:
    """A policy cannot name a host, so for one that is neither a Service nor an address it can only name the port."""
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
