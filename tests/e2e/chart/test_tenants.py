"""A tenant who may edit only their own namespace cannot change, remove or forge another workspace's content."""

import httpx
import pytest

from dev.shell import CommandError, wait_for
from tests.e2e.chart.release import ask
from tests.support.catalog import ORDERS
from tests.support.cluster import Namespace
from tests.support.manifests import as_yaml, config_map, data_asset, database_proxy, lineage_link, workspace

MAPPING = {"from": "total", "to": "amount", "transformation": "sum"}


def test_a_tenant_cannot_touch_another_workspace(release, cluster):
    release.with_postgres()
    release.install()
    shop, other = Namespace(cluster, "shop"), Namespace(cluster, "other")
    other.kubectl("create", "rolebinding", "tenant", "--clusterrole=edit", "--user=tenant")
    columns = [{"name": "total", "type": "numeric", "description": "Ours"}]
    ours = data_asset(description="Ours", owners=["shop"], schema={"columns": columns})
    shop.apply(workspace(), ours, lineage_link(ORDERS, "x:report", columns=[MAPPING]))
    shop.wait_for_all()

    with release.client(release.headwater("token", "create", "--write", "other/shop", "--write", "other")) as client:
        try_by_manifest(shop, other)
        try_by_token(client)
        try_by_job_result(release, shop, other)

        asset = ask(client, "/asset", uri=ORDERS)
        assert (asset["workspace"], asset["description"], asset["owners"]) == ("shop/shop", "Ours", ["shop"])
        (total,) = (column for column in asset["schema"]["columns"] if column["name"] == "total")
        assert (total["type"], total["description"]) == ("numeric", "Ours")
        mappings = ask(client, "/lineage", uri=ORDERS)["edges"][0]["columns"]
        assert MAPPING in [{key: mapping[key] for key in MAPPING} for mapping in mappings]
        others = [declarer["name"] for declarer in asset["declarers"] if declarer["workspace"] != "shop/shop"]
        assert {name.split("/")[2] for name in others} == {"other", "test"}
        assert "x:forged" not in [exported["uri"] for exported in ask(client, "/export")["assets"]]


def as_tenant(namespace, *arguments, stdin=""):
    return namespace.kubectl("--as=tenant", *arguments, stdin=stdin)


def try_by_manifest(shop, other):
    with pytest.raises(CommandError, match="Forbidden"):
        as_tenant(shop, "delete", "hwda/orders")
    with pytest.raises(CommandError, match=r"spec\.workspace"):
        as_tenant(other, "apply", "-f", "-", stdin=as_yaml(data_asset(workspace="shop/shop")))

    same_names = [workspace(), data_asset(description="Theirs"), database_proxy()]
    same_names.append(
        config_map({"1.sql": "CREATE TABLE orders (total text); COMMENT ON COLUMN orders.total IS 'Theirs'"})
    )
    same_names.append(lineage_link(ORDERS, "x:report", columns=[MAPPING | {"transformation": "max"}]))
    as_tenant(other, "apply", "-f", "-", stdin=as_yaml(*same_names))
    other.wait("hwda/orders", "Conflict")
    other.wait("hwdb/db")
    with pytest.raises(CommandError, match="Forbidden"):
        as_tenant(other, "patch", "hwda/orders", "--subresource=status", "--type=merge", "-p", '{"status": {}}')


def try_by_token(client):
    declaration = {"assets": [{"uri": ORDERS, "description": "Theirs", "owners": ["them"]}]}
    registration = {"type": "test", "name": "x", "declaration": declaration}
    client.post("/registrations", json=registration | {"workspace": "other"}).raise_for_status()
    assert client.post("/registrations", json=registration | {"workspace": "shop/shop"}).status_code == 409
    theirs = data_asset() | {"metadata": {"name": "orders", "namespace": "shop"}}
    assert client.post("/apply", json={"manifests": [theirs]}).status_code == 403
    for target in ({"workspace": "shop/shop"}, {"declarer": "prod/DataAsset/shop/orders"}, {"cluster": "prod"}):
        assert client.post("/retractions", json=target).status_code == 403, target


def try_by_job_result(release, shop, other):
    """With all that could leak about a Job of the other team, and a pod of the same name."""
    shop.apply(config_map({"1.sql": "SELECT pg_sleep(600)"}), database_proxy(uri="postgres://db/billing"))
    job = shop.wait("hwdb/db", "Running")["job"]
    (pod,) = wait_for("the pod", lambda: shop.items("pods"))
    input_hash = shop.get(f"jobs/{job}")["metadata"]["annotations"]["headwater.dev/input-hash"]

    name = pod["metadata"]["name"]
    twin = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod["spec"] | {"nodeName": None}}
    twin["spec"]["schedulingGates"] = [{"name": "never"}]
    as_tenant(other, "create", "-f", "-", stdin=as_yaml(twin))
    binding = (f"--audience=headwater.dev/jobs/{job}", "--bound-object-kind=Pod", f"--bound-object-name={name}")
    token = as_tenant(other, "create", "token", "default", *binding).strip()

    body = {"job": job, "inputHash": input_hash, "declaration": {"assets": [{"uri": "x:forged"}]}}
    response = httpx.post(
        f"{release.url}/api/v1/job-results", json=body, headers={"Authorization": f"Bearer {token}"}, timeout=60
    )
    assert response.status_code == 409
