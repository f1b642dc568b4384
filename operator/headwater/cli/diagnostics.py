"""Runs the checks of `headwater doctor`. One that cannot be made is a finding, and does not stop the others."""

from collections.abc import Awaitable

from headwater.catalog.db import migrations
from headwater.catalog.db.engine import Database
from headwater.client import ApiClient
from headwater.controller import doctor
from headwater.controller.doctor import Finding, needed_permissions
from headwater.controller.settings import Scope
from headwater.kube import Kube, KubeError, load_configuration
from headwater.model.errors import CatalogUnavailableError

_REACH_CLUSTER = "Check KUBECONFIG, and that its user may read CRDs and Leases."


async def check_cluster(
    scope: Scope, lease_namespace: str | None, user: str | None, *, with_policies: bool
) -> list[Finding]:
    async def attempt(name: str, check: Awaitable[Finding]) -> Finding:
        try:
            return await check
        except KubeError as error:
            return Finding(check=name, result="failed", detail=str(error), fix=_REACH_CLUSTER)

    try:
        configuration = load_configuration()
    except KubeError as error:
        return [Finding(check="Cluster", result="failed", detail=str(error), fix=_REACH_CLUSTER)]
    needed = needed_permissions(scope, lease_namespace, with_policies=with_policies)
    async with Kube(configuration) as kube:
        return [
            await attempt("CRDs", doctor.check_crds(kube)),
            await attempt("RBAC", doctor.check_rbac(kube, scope, needed, user)),
            await attempt("Leader", doctor.check_leader(kube, scope, lease_namespace)),
        ]


def check_catalog(url: str) -> Finding:
    try:
        if url.startswith(("http://", "https://")):
            with ApiClient(url) as client:
                client.check_ready()
            return Finding(check="Catalog", result="ok", detail="the server answers, and so does its database")
        with Database(url).reading() as connection:
            if migrations.is_current(connection):
                return Finding(check="Catalog", result="ok", detail="the database answers, and its tables are current")
    except CatalogUnavailableError as error:
        fix = "Check --catalog or the chart's database.existingSecret, and that the database is up."
        return Finding(check="Catalog", result="failed", detail=str(error), fix=fix)
    fix = "Check that --catalog names the operator's. If so, start the operator: it migrates them."
    return Finding(check="Catalog", result="failed", detail="its tables are missing or out of date", fix=fix)
