import re

import pytest

from dev.shell import wait_for
from tests.support.catalog import ORDERS, proxy
from tests.support.cluster import held_objects, retracted_subjects
from tests.support.manifests import data_asset, database_proxy, lineage_link, source, workspace

OBJECTS = {
    "dataassets": data_asset("asset", "x:asset"),
    "workspaces": workspace(),
    "sources": source("source"),
    "lineagelinks": lineage_link("x:from", "x:to"),
    "databaseproxies": database_proxy("proxy", suspend=True),
}


@pytest.fixture
def delete_crds(cluster):
    yield lambda *plurals: cluster.kubectl("delete", "crd", *(f"{plural}.headwater.dev" for plural in plurals))
    cluster.install_crds()


def test_each_kind_is_held_and_then_watched_again(cluster, namespace, catalog, operator, delete_crds):
    namespace.create(*OBJECTS.values(), data_asset("paused", "x:before"))
    namespace.wait("hwda/paused")
    catalog.describe(proxy("proxy", namespace.name))  # As its Job would.
    namespace.apply(data_asset("paused", "x:edited", suspend=True))
    namespace.kubectl("annotate", "hwdb/proxy", "reconcile.headwater.dev/requestedAt=now")
    namespace.wait_for_all()

    for number, plurals in enumerate([("dataassets", "databaseproxies"), ("workspaces",), ("sources", "lineagelinks")]):
        delete_crds(*plurals)
        names = {f"{namespace.name}/{OBJECTS[plural]['metadata']['name']}" for plural in plurals}
        wait_for("the hold", lambda names=names: names <= set(held_objects(catalog)))
        name = f"meanwhile-{number}"
        if "dataassets" in plurals:
            namespace.create(lineage_link("x:from", f"x:{name}", name))
            namespace.wait(f"hwll/{name}")
        else:
            namespace.create(data_asset(name, f"x:{name}"))
            namespace.wait(f"hwda/{name}")
        cluster.install_crds()
        namespace.create(*(OBJECTS[plural] for plural in plurals))
        if "dataassets" in plurals:
            namespace.create(data_asset("paused", "x:edited", suspend=True))
        namespace.wait_for_all()

    wait_for("the holds to end", lambda: held_objects(catalog) == [f"{namespace.name}/meanwhile-0"])
    assert (retracted_subjects(catalog), operator.is_running()) == ([], True)
    assert {ORDERS, "x:asset", "x:before"} <= set(catalog.uris())
    namespace.kubectl("delete", "hwda/asset")
    wait_for("a deletion on purpose", lambda: "x:asset" not in catalog.uris())
    # Each start of the watches has ended the ones before it.
    ours = r'^apiserver_longrunning_requests\{.*resource="jobs",scope="namespace".*verb="WATCH".*\} (\d+)'
    wait_for("one watch", lambda: re.findall(ours, cluster.api.get("/metrics").text, re.MULTILINE) == ["1"])


def test_the_operator_starts_without_its_crds(cluster, namespace, new_namespace, catalog, new_operator, delete_crds):
    stranger = new_namespace()
    operator = new_operator(f"--namespace={stranger.name}")
    operator.start()
    namespace.create(workspace(), data_asset(), data_asset("kept", "x:kept", deletionPolicy="Orphan"))
    namespace.wait_for_all()
    operator.stop()
    delete_crds(*OBJECTS)

    operator.start()
    wait_for("the hold", lambda: len(held_objects(catalog)) == 3)
    cluster.install_crds()
    namespace.create(workspace(), source(uri="kafka://broker"))
    namespace.wait_for_all()
    stranger.create(workspace(), data_asset())
    stranger.wait("hwda/orders", "Conflict")
    wait_for("the rest of the hold", lambda: len(held_objects(catalog)) == 2)
    operator.stop()
    assert retracted_subjects(catalog) == []

    operator.start("--sweep-hold=1")
    stranger.wait("hwda/orders")
    wait_for("the end of the hold", lambda: not held_objects(catalog))
    assert catalog.show("x:kept").declarers[0].standing == "orphaned"
