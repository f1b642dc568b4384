"""All that the controller does with the Kubernetes API. The chart grants this, and `headwater doctor` checks it.

The checks of `headwater doctor` that concern the cluster.
"""

import asyncio
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from headwater.controller.runtime.cache import resource_of
from headwater.controller.runtime.conditions import condition
from headwater.controller.settings import Scope
from headwater.kube import (
    ACCESS_REVIEWS,
    CONFIG_MAPS,
    CRDS,
    EVENTS,
    JOBS,
    LEASES,
    NETWORK_POLICIES,
    PODS,
    Kube,
    Object,
    Resource,
)
from headwater.model.base import Record
from headwater.resources import GROUP, VERSION
from headwater.resources.crds import object_schema
from headwater.resources.kinds import KINDS

_READ = ("get", "list", "watch")

_HAND_OVER_SECONDS = 6
"""Right after a rollout the Lease is free for a moment, and that is no fault."""
_INSTALL_CRDS = "Install or upgrade the chart with crds.install=true, or run `kubectl apply -f crds/`."


class Permission(NamedTuple):
    verb: str
    resource: Resource
    namespace: str | None
    subresource: str = ""

    def __str__(self) -> str:
        resource = "/".join(filter(None, [self.resource.plural, self.subresource]))
        return f"{self.verb} {resource} in {self.namespace or 'all namespaces'}"


def needed_permissions(scope: Scope, lease_namespace: str | None, *, with_policies: bool) -> Iterator[Permission]:
    verbs = {resource_of(kind): _READ for kind in KINDS}
    others: dict[Resource, tuple[str, ...]] = {
        CONFIG_MAPS: _READ,
        JOBS: ("list", "watch", "create", "delete"),
        PODS: ("list",),
        EVENTS: ("create", "list"),
    }
    others |= {NETWORK_POLICIES: ("create", "patch")} if with_policies else {}
    for namespace in scope.places:
        yield from (Permission("patch", resource, namespace, "status") for resource in verbs)
        for resource, allowed in (verbs | others).items():
            yield from (Permission(verb, resource, namespace) for verb in allowed)
    if lease_namespace:
        yield from (Permission(verb, LEASES, lease_namespace) for verb in ("get", "create", "update"))


class Finding(Record):
    check: str
    result: Literal["ok", "failed", "skipped"]
    detail: str
    fix: str | None = None


async def check_crds(kube: Kube) -> Finding:
    faults = []
    for kind in KINDS.values():
        crd = await kube.get(CRDS, None, f"{kind.plural}.{GROUP}")
        if crd is None or condition(crd["status"], "Established").get("status") != "True":
            faults.append(f"{kind.name} is not installed")
            continue
        served = (each["schema"]["openAPIV3Schema"] for each in crd["spec"]["versions"] if each["name"] == VERSION)
        if missing := sorted(set(_fields(object_schema(kind))) - set(_fields(next(served, {})))):
            faults.append(f"{kind.name} is older than this Headwater, and lacks {missing[0]}")
    if faults:
        return Finding(check="CRDs", result="failed", detail="; ".join(faults), fix=_INSTALL_CRDS)
    return Finding(check="CRDs", result="ok", detail=f"all {len(KINDS)} are installed and current")


async def check_rbac(kube: Kube, scope: Scope, needed: Iterable[Permission], user: str | None) -> Finding:
    who = user or "the current user"
    if denied := [str(permission) for permission in needed if not await _is_allowed(kube, permission, user)]:
        fix = "Grant these to the controller's ServiceAccount; the chart does so with rbac.create=true."
        return Finding(check="RBAC", result="failed", detail=f"{who} may not {', '.join(denied)}", fix=fix)
    secrets = Permission("get", Resource("v1", "secrets"), scope.places[0])
    excess = ", and more: it can read Secrets" if await _is_allowed(kube, secrets, user) else ""
    return Finding(check="RBAC", result="ok", detail=f"{who} may do all that the controller needs{excess}")


async def check_leader(kube: Kube, scope: Scope, lease_namespace: str | None) -> Finding:
    if lease_namespace is None:
        return Finding(check="Leader", result="skipped", detail="without --lease-namespace there is no election")
    for _ in range(_HAND_OVER_SECONDS):
        spec = (await kube.get(LEASES, lease_namespace, scope.name) or {}).get("spec", {})
        if spec.get("holderIdentity"):
            break
        await asyncio.sleep(1)
    fix = "Read the controller's log. If it runs, give doctor the same --cluster, --shard, --namespace and --selector."
    if not spec.get("holderIdentity"):
        detail = f"nobody holds the Lease {lease_namespace}/{scope.name}"
        return Finding(check="Leader", result="failed", detail=detail, fix=fix)
    age = (datetime.now(UTC) - datetime.fromisoformat(spec["renewTime"])).total_seconds()
    detail = f"{spec['holderIdentity']} last renewed its Lease {age:.0f} s ago"
    if age > spec["leaseDurationSeconds"]:
        return Finding(check="Leader", result="failed", detail=detail, fix=fix)
    return Finding(check="Leader", result="ok", detail=detail)


async def _is_allowed(kube: Kube, permission: Permission, user: str | None) -> bool:
    attributes = {
        "verb": permission.verb,
        "group": permission.resource.api_version.rpartition("/")[0],
        "resource": permission.resource.plural,
        "subresource": permission.subresource,
        "namespace": permission.namespace or "",
    }
    headers = {"Impersonate-User": user} if user else {}
    review = await kube.request(
        "POST", ACCESS_REVIEWS.path(), {"spec": {"resourceAttributes": attributes}}, headers=headers
    )
    return bool(review["status"]["allowed"])


def _fields(schema: Object, path: str = "") -> Iterator[str]:
    for name, field in schema.get("items", schema).get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _fields(field, f"{path}.{name}")
