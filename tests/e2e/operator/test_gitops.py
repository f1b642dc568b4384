"""What Argo CD, Helm and kubectl conclude from real statuses."""

import pytest
import yaml
from lupa import lua51

from dev import ROOT
from dev.shell import CommandError
from tests.support.manifests import as_yaml, data_asset, database_proxy, lineage_link, source, workspace

OBJECTS = [workspace(), source(), data_asset(), lineage_link("x:a", "x:b")]


def argo_health(body):
    """Argo CD runs Lua 5.1, and gives a check no string library."""
    checks = yaml.safe_load((ROOT / "gitops/argocd/argocd-cm.yaml").read_text())["data"]
    lua = lua51.LuaRuntime()
    lua.globals().obj = lua.table_from(body, recursive=True)
    return lua.execute("string = nil\n" + checks[f"resource.customizations.health.headwater.dev_{body['kind']}"]).status


def test_argo_cds_health_follows_each_kind(namespace, new_operator):
    def health():
        return {item["metadata"]["name"] + item["kind"]: argo_health(item) for item in namespace.items("headwater")}

    namespace.apply(*OBJECTS, database_proxy())
    assert list(health().values()) == ["Progressing"] * 5

    operator = new_operator()
    operator.start()
    namespace.apply(
        source(suspend=True), database_proxy(uri="kafka://broker/x"), data_asset("lost", "x:l", workspace="no")
    )
    expected = {"hwws/shop": "Synced", "hwda/orders": "Synced", "hwll/link": "Synced", "hwsrc/db": "Suspended"}
    for name, reason in (expected | {"hwdb/db": "InvalidSpec", "hwda/lost": "WorkspaceNotFound"}).items():
        namespace.wait(name, reason)
    assert health() == {
        "shopWorkspace": "Healthy",
        "ordersDataAsset": "Healthy",
        "linkLineageLink": "Healthy",
        "dbSource": "Suspended",
        "dbDatabaseProxy": "Degraded",
        "lostDataAsset": "Progressing",
    }

    operator.stop()
    namespace.apply(data_asset(description="Not seen yet"))
    assert health()["ordersDataAsset"] == "Progressing"


def test_helm_and_kubectl_wait_only_succeed_when_it_is_true(cluster, namespace, new_operator, catalog, tmp_path):
    def install(*manifests, timeout):
        (tmp_path / "templates").mkdir(exist_ok=True)
        (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
        (tmp_path / "templates/all.yaml").write_text(as_yaml(*manifests))
        cluster.helm("upgrade", "--install", "shop", tmp_path, "-n", namespace.name, "--wait", f"--timeout={timeout}s")

    def assert_waiting_fails(*manifests):
        with pytest.raises(CommandError, match=r"not ready|deadline"):
            install(*manifests, timeout=3)
        with pytest.raises(CommandError, match=r"timed out|deadline"):
            namespace.kubectl("wait", "hwda/orders", "--for=condition=Ready", "--timeout=1s")

    assert_waiting_fails(*OBJECTS)
    operator = new_operator()
    operator.start()
    install(workspace(), data_asset(description="Seen"), timeout=60)
    assert catalog.show().description == "Seen"
    assert_waiting_fails(workspace(), data_asset(uri="postgres://db/a/b/c"))

    install(workspace(), data_asset(), timeout=60)
    operator.stop()
    assert_waiting_fails(workspace(), data_asset(description="Ready, but for an older spec"))
