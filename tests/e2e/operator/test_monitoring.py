"""Metrics, logs and doctor."""

import json
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from dev import ROOT
from dev.shell import free_port, wait_for
from tests.support.manifests import data_asset, workspace


def test_metrics_count_what_happened_and_hold_all_that_the_alerts_use(namespace, operator):
    def samples():
        families = text_string_to_metric_families(operator.metrics())
        return {
            (sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples
        }

    namespace.apply(workspace(), data_asset(), data_asset("lost", "x:lost", workspace="nowhere"))
    namespace.wait("hwda/orders")
    namespace.wait("hwda/lost", "WorkspaceNotFound")
    wait_for("the first sweep", lambda: samples()["headwater_last_sweep_timestamp_seconds",])
    counts = {("headwater_reconciles_total", "DataAsset", reason) for reason in ("Synced", "WorkspaceNotFound")}
    wait_for("the counts, which follow the statuses", lambda: counts <= samples().keys())

    found = samples()
    assert (found["headwater_leader",], found["headwater_objects", "DataAsset"]) == (1, 2)
    assert found["headwater_objects_not_ready", "DataAsset", "WorkspaceNotFound"] == 1
    assert found["headwater_reconciles_total", "DataAsset", "Synced"] >= 1
    assert found["headwater_reconcile_duration_seconds_sum", "DataAsset"] > 0
    alerts = (ROOT / "charts/headwater/files/alerts.yaml").read_text()
    assert set(re.findall(r"headwater_\w+", alerts)) <= {key[0] for key in found}


def test_json_logs_name_the_object_and_no_credential(namespace, new_operator):
    operator = new_operator("--log-format=json", catalog=f"postgresql://app:hunter2@127.0.0.1:{free_port()}/x")
    operator.start()
    namespace.apply(workspace())
    namespace.wait("hwws/shop", "CatalogUnavailable")
    wait_for("the line", lambda: "CatalogUnavailable" in operator.log.read_text())
    operator.stop()

    lines = [json.loads(line) for line in operator.log.read_text().splitlines()]
    about = next(line for line in lines if line.get("object") == f"Workspace/{namespace.name}/shop")
    assert about["message"].startswith("CatalogUnavailable")
    assert "hunter2" not in str(lines)


@pytest.fixture
def doctor(cli, cluster, namespace, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.control_plane.kubeconfig))

    def run(*flags):
        result = cli(
            "doctor",
            "--cluster=prod",
            f"--namespace={namespace.name}",
            "--lease-namespace=default",
            "-o",
            "json",
            *flags,
        )
        failed = {check["check"]: check for check in json.loads(result.out) if check["result"] != "ok"}
        assert result.code == bool(failed)
        assert all(check["fix"] for check in failed.values())
        return failed

    return run


def test_doctor_says_what_to_fix(doctor, namespace, new_operator):
    assert doctor().keys() == {"Leader", "Catalog"}
    new_operator("--lease-namespace=default").start()
    wait_for("a clean bill", lambda: not doctor())

    assert f"may not patch workspaces/status in {namespace.name}" in doctor("--as=nobody")["RBAC"]["detail"]
    assert "refused" in doctor(f"--catalog=postgresql://127.0.0.1:{free_port()}/x")["Catalog"]["detail"]
