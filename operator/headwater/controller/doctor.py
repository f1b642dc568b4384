"""The checks of `headwater doctor` that concern the cluster: the CRDs, RBAC and the leader."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from headwater import kube
from headwater.controller.runtime.cache import resource_of
from headwater.controller.runtime.conditions import find_condition
from headwater.controller.settings import Scope
from headwater.kube import Kube, KubeError, Object, Resource
from headwater.model.base import Record
from headwater.resources import GROUP, VERSION
from headwater.resources.crds import object_schema
from headwater.resources.kinds import KINDS

_HANDOVER_SECONDS = 6
"""Right after a rollout the Lease is free for a moment, and that is no fault."""
_FIX_KUBECONFIG = "Check KUBECONFIG, and that its user may read CRDs and Leases."


class Finding(Record):
    check: str
    result: Literal["ok", "failed", "skipped"]
    detail: str
    fix: str | None = None


async def check_cluster(
    scope: Scope, lease_namespace: str | None, user: str | None, *, with_policies: bool
) -> list[Finding]:
    """A check that cannot be made is a failed finding, and does not stop the others."""

    async def run(name: str, check: Awaitable[Finding]) -> Finding:
        try:
            return await check
        except KubeError as error:
            return Finding(check=name, result="failed", detail=str(error), fix=_FIX_KUBECONFIG)

    try:
        configuration = kube.load_configuration()
    except KubeError as error:
        return [Finding(check="Cluster", result="failed", detail=str(error), fix=_FIX_KUBECONFIG)]
    permissions = _required_permissions(scope, lease_namespace, with_policies=with_policies)
    async with Kube(configuration) as client:
        return [
            await run("CRDs", _check_crds(client)),
            await run("RBAC", _check_rbac(client, scope, permissions, user)),
            await run("Leader", _check_leader(client, scope, lease_namespace)),
        ]


async def _check_crds(client: Kube) -> Finding:
    faults = []
    for kind in KINDS.values():
        crd = await client.get(kube.CRDS, None, f"{kind.plural}.{GROUP}")
        if crd is None or find_condition(crd["status"], "Established").get("status") != "True":
            faults.append(f"{kind.name} is not installed")
            continue
        schemas = {version["name"]: version["schema"]["openAPIV3Schema"] for version in crd["spec"]["versions"]}
        if missing := set(_field_paths(object_schema(kind))) - set(_field_paths(schemas.get(VERSION, {}))):
            faults.append(f"{kind.name} is older than this Headwater, and lacks {min(missing)}")
    if faults:
        fix = "Install or upgrade the chart with crds.install=true, or run `kubectl apply -f crds/`."
        return Finding(check="CRDs", result="failed", detail="; ".join(faults), fix=fix)
    return Finding(check="CRDs", result="ok", detail=f"all {len(KINDS)} are installed and current")


def _field_paths(schema: Object, path: str = "") -> Iterator[str]:
    for name, field in schema.get("items", schema).get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _field_paths(field, f"{path}.{name}")


class _Permission(NamedTuple):
    verb: str
    resource: Resource
    namespace: str | None
    subresource: str = ""
    name: str = ""

    def __str__(self) -> str:
        if self.name:
            return f"{self.verb} {self.resource.plural}/{self.name} through a ClusterRole"
        resource = "/".join(filter(None, [self.resource.plural, self.subresource]))
        return f"{self.verb} {resource} in {self.namespace or 'all namespaces'}"


def _required_permissions(scope: Scope, lease_namespace: str | None, *, with_policies: bool) -> Iterator[_Permission]:
    """Everything that the controller does with the Kubernetes API. The chart's roles grant the same."""
    kinds = [resource_of(kind) for kind in KINDS]
    verbs: dict[Resource, tuple[str, ...]] = {
        **dict.fromkeys([*kinds, kube.CONFIG_MAPS], ("get", "list", "watch")),
        kube.JOBS: ("list", "watch", "create", "delete"),
        kube.PODS: ("list",),
        kube.EVENTS: ("create", "list"),
        # Some clusters let only those who may delete an object change its owners.
        kube.NETWORK_POLICIES: ("list", "create", "patch", "delete") if with_policies else (),
    }
    for namespace in scope.api_namespaces:
        yield from (_Permission("patch", resource, namespace, "status") for resource in kinds)
        yield from (_Permission(verb, resource, namespace) for resource in verbs for verb in verbs[resource])
        yield _Permission("get", kube.NAMESPACES, None, name=namespace or "")
    yield from (_Permission("get", kube.CRDS, None, name=f"{kind.plural}.{GROUP}") for kind in KINDS.values())
    if lease_namespace:
        yield from (_Permission(verb, kube.LEASES, lease_namespace) for verb in ("get", "create", "update"))


async def _check_rbac(client: Kube, scope: Scope, required: Iterable[_Permission], user: str | None) -> Finding:
    who = user or "the current user"
    if denied := [str(permission) for permission in required if not await _is_allowed(client, permission, user)]:
        fix = "Grant these to the controller's ServiceAccount; the chart does so with rbac.create=true."
        return Finding(check="RBAC", result="failed", detail=f"{who} may not {', '.join(denied)}", fix=fix)
    read_secrets = _Permission("get", Resource("v1", "secrets"), scope.api_namespaces[0])
    excess = ", and more: it can read Secrets" if await _is_allowed(client, read_secrets, user) else ""
    return Finding(check="RBAC", result="ok", detail=f"{who} may do all that the controller needs{excess}")


async def _is_allowed(client: Kube, permission: _Permission, user: str | None) -> bool:
    attributes = {
        "verb": permission.verb,
        "group": permission.resource.api_version.rpartition("/")[0],
        "resource": permission.resource.plural,
        "subresource": permission.subresource,
        "namespace": permission.namespace or "",
        "name": permission.name,
    }
    review = {"spec": {"resourceAttributes": attributes}}
    headers = {"Impersonate-User": user} if user else {}
    response = await client.request("POST", kube.ACCESS_REVIEWS.path(), review, headers=headers)
    return bool(response["status"]["allowed"])


async def _check_leader(client: Kube, scope: Scope, lease_namespace: str | None) -> Finding:
    if lease_namespace is None:
        return Finding(check="Leader", result="skipped", detail="without --lease-namespace there is no election")
    fix = "Read the controller's log. If it runs, give doctor the same --cluster, --shard, --namespace and --selector."
    for _ in range(_HANDOVER_SECONDS):
        spec = (await client.get(kube.LEASES, lease_namespace, scope.name) or {}).get("spec", {})
        if spec.get("holderIdentity"):
            break
        await asyncio.sleep(1)
    else:
        detail = f"nobody holds the Lease {lease_namespace}/{scope.name}"
        return Finding(check="Leader", result="failed", detail=detail, fix=fix)
    age = (datetime.now(UTC) - datetime.fromisoformat(spec["renewTime"])).total_seconds()
    detail = f"{spec['holderIdentity']} last renewed its Lease {age:.0f} s ago"
    if age > spec["leaseDurationSeconds"]:
        return Finding(check="Leader", result="failed", detail=detail, fix=fix)
    return Finding(check="Leader", result="ok", detail=detail)
