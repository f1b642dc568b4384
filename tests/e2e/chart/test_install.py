"""The chart on a real cluster, with the Dockerfile's image, in a `restricted` namespace and under its own RBAC."""

import re
import shutil

import pytest

from dev import ROOT, images
from dev.shell import CommandError
from tests.e2e.chart.release import CHART, ask
from tests.support.manifests import as_yaml, database_proxy, secret

ORDERS = "postgres://db.acme.io:5432/shop.public.orders"
SUPPLIED = "a-token-from-a-secret-0123456789"

EVERYTHING = {
    "controller": {"replicas": 2},
    "watch": {"namespaces": ["shop", "analytics"]},
    "server": {"trustedUserHeader": "X-User"},
    "ingress": {"enabled": True, "host": "catalog.acme.io", "tlsSecret": "tls"},
    "networkPolicy": {"enabled": True, "apiFrom": [{"podSelector": {}}], "metricsFrom": [{"namespaceSelector": {}}]},
}


def chart_with_an_older_crd(folder):
    chart = shutil.copytree(CHART, folder / "older")
    crd = chart / "files/crds/dataassets.headwater.dev.yaml"
    crd.write_text(crd.read_text().replace(" generated:", " formerName:"))
    return chart


@pytest.mark.parametrize("form", ["sqlite", "postgres"])
def test_install_use_upgrade_and_uninstall(release, cluster, tmp_path, form):
    cluster.kubectl("apply", "-f", ROOT / "manifests/00-namespaces.yaml")
    release.secret("tokens", **{"tokens.yaml": f"[{{token: {SUPPLIED}}}]"})
    release.values |= {"tokens": {"existingSecret": "tokens"}}
    if form == "sqlite":
        release.with_volume()
    else:
        release.with_postgres()
        release.values |= EVERYTHING
    release.install(chart_with_an_older_crd(tmp_path))
    with pytest.raises(CommandError, match=r"DataAsset is older than this Headwater, and lacks .*generated"):
        release.helm("test", "--logs")

    cluster.kubectl("apply", "-f", ROOT / "manifests")
    cluster.kubectl("wait", "--for=condition=Ready", "--timeout=180s", "--all", "--all-namespaces", "headwater")
    token = release.headwater("token", "create", "--read")
    with release.client(token) as client:
        assert ask(client, "/asset", uri=ORDERS)["schema"]["complete"]
        export, history = ask(client, "/export"), ask(client, "/history", uri=ORDERS)
    assert b"Restored" in release.pipe("restore", "--replace", "-", stdin=release.pipe("backup", "-"))
    assert_least_privilege(release, form)
    assert_starts_from_bytecode(release)
    if form == "postgres":
        assert_a_migration_cannot_read_by_the_trusted_header(cluster)

    release.values |= {"log": {"level": "debug"}}  # Which replaces every pod.
    release.install()
    assert "ok       CRDs" in release.helm("test", "--logs")
    assert_reconciles(cluster, "shop")
    for reader in (token, SUPPLIED):
        with release.client(reader) as client:
            assert ask(client, "/export") == export
            assert ask(client, "/history", uri=ORDERS) == history

    release.scale_controller(0)
    cluster.kubectl("delete", "namespace", "shop", "--timeout=90s")
    if form == "postgres":
        assert_works_on_without_a_watched_namespace(release, cluster)
    release.helm("uninstall", "--wait")
    assert release.namespace.items("deployments") == []
    assert len(release.namespace.items("persistentvolumeclaims")) == (form == "sqlite")
    assert "workspace.headwater.dev/analytics" in cluster.kubectl("get", "headwater", "-A", "-o", "name")


def assert_least_privilege(release, form):
    assert release.may("controller", "create", "jobs", "-n", "shop")
    assert not release.may("controller", "patch", "dataassets", "-n", "shop")
    assert release.may("controller", "list", "configmaps", "-n", "default") == (form == "sqlite")
    for namespace in ("shop", "headwater"):
        for component in ("controller", "server"):
            for verb in ("get", "list", "watch"):
                assert not release.may(component, verb, "secrets", "-n", namespace)
        assert not release.may("server", "create", "jobs", "-n", namespace)
    assert release.may("server", "create", "tokenreviews") == (form == "postgres")


def assert_a_migration_cannot_read_by_the_trusted_header(cluster):
    """It reads a Secret, so its pod also passes the guard, through the Service and the chart's own policy."""
    script = """
import httpx, sys

def answer(port):
    try:
        url = f"http://headwater.headwater.svc:{port}/api/v1/export"
        return httpx.get(url, headers={"X-User": "ann"}, timeout=httpx.Timeout(60, connect=2)).status_code
    except httpx.TransportError:
        return None

open("/dev/termination-log", "w").write(f"Answers: {[answer(port) for port in (8080, 8081, 8082)]}")
sys.exit(1)
"""
    container = {"name": "app", "image": images.HEADWATER, "command": ["python3", "-c", script]}
    proxy = database_proxy(
        "curious", migrations={"containers": [container | {"envFrom": [{"secretRef": {"name": "app"}}]}]}
    )
    cluster.kubectl("-n", "shop", "apply", "-f", "-", stdin=as_yaml(secret("app", A="b"), proxy))
    cluster.kubectl("-n", "shop", "wait", "hwdb/curious", "--for=condition=Stalled", "--timeout=120s")
    said = cluster.kubectl("-n", "shop", "get", "hwdb/curious", "-o", "jsonpath={.status.failure.message}")
    assert said.endswith("Answers: [None, 404, None]")
    cluster.kubectl("-n", "shop", "delete", "hwdb/curious")


def assert_starts_from_bytecode(release):
    """Python's -v says where the code of each module came from."""
    command = ("sh", "-c", "python3 -v -c 'import headwater.job.plan' 2>&1")
    log = release.namespace.kubectl("exec", "deploy/headwater-controller", "--", *command)
    assert set(re.findall(r"code object from '?/opt/headwater/\S+\.(pyc?)\b", log)) == {"pyc"}


def assert_reconciles(cluster, team):
    cluster.kubectl("-n", team, "annotate", f"hwws/{team}", "reconcile.fluxcd.io/requestedAt=now")
    cluster.kubectl(
        "-n", team, "wait", f"hwws/{team}", "--for=jsonpath={.status.lastHandledReconcileAt}=now", "--timeout=90s"
    )


def assert_works_on_without_a_watched_namespace(release, cluster):
    release.scale_controller(1)
    assert_reconciles(cluster, "analytics")
    assert "Not watching shop" in release.namespace.kubectl("logs", "deploy/headwater-controller")
    release.scale_controller(0)
