"""The operator was down, or the catalog was."""

import re
import shutil

import pytest

from dev.postgres import Postgres
from dev.shell import wait_for
from headwater.catalog.db import tables
from headwater.catalog.state.operator import troubles_of
from headwater.client import ApiClient
from headwater.model.errors import CatalogUnavailableError
from tests.support.catalog import ORDERS, declarer
from tests.support.manifests import config_map, data_asset, database_proxy, lineage_link, source, workspace

OBJECTS = [workspace(), source(), data_asset(), lineage_link(ORDERS, "bi://x/report")]


def test_what_was_deleted_while_the_operator_was_down_is_swept(namespace, catalog, operator):
    namespace.apply(workspace(), data_asset(), data_asset("a", "x:gone"), data_asset("b", "x:kept"))
    namespace.wait_for_all()
    namespace.apply(data_asset("b", "x:kept", deletionPolicy="Orphan", suspend=True))
    namespace.wait("hwda/b", "Suspended")
    catalog.describe(declarer("x", "unwatched"), "x:other-namespace")
    catalog.describe(declarer("x", namespace.name, cluster="elsewhere"), "x:other-cluster")
    operator.stop()
    namespace.kubectl("delete", "hwda/a", "hwda/b")

    operator.start()
    wait_for(
        "the sweep",
        lambda: "x:gone" not in catalog.uris() and catalog.show("x:kept").declarers[0].standing == "orphaned",
    )
    assert catalog.uris() == [ORDERS, "x:kept", "x:other-cluster", "x:other-namespace"]


def test_a_sweep_of_most_objects_waits_and_says_so(namespace, catalog, operator):
    namespace.apply(workspace(), *(data_asset(f"a{number}", f"x:{number}") for number in range(21)))
    wait_for("the assets", lambda: len(catalog.uris()) == 21)
    operator.stop()
    namespace.kubectl("delete", "hwda", "--all", "--wait=false")

    operator.start("--resync=0.5", "--sweep-hold=6")
    wait_for("two warnings", lambda: operator.log.read_text().count("holding back: 21 of 22") >= 2)
    assert len(catalog.uris()) == 21
    wait_for("the end of the hold", lambda: catalog.uris() == [])


@pytest.mark.parametrize("damage", ["DROP SCHEMA public CASCADE; CREATE SCHEMA public", "DELETE FROM assets"])
def test_a_wiped_or_edited_catalog_is_repaired(namespace, catalog, new_operator, damage):
    operator = new_operator("--resync=0.3")
    operator.start()
    namespace.apply(*OBJECTS)
    namespace.wait_for_all()
    expected = catalog.export()
    # Until resyncs pass over the objects, as they do most of the time.
    wait_for("some resyncs", lambda: operator.log.read_text().count("/shop Reconciled") >= 6)
    catalog.execute(damage)

    def repaired():
        try:
            return catalog.export() == expected
        except CatalogUnavailableError:
            return False

    wait_for("the repair", repaired)
    namespace.wait_for_all()


def test_a_deleted_sqlite_file_is_made_again(namespace, new_operator, tmp_path):
    url = f"sqlite:///{tmp_path}/data/catalog.db"

    def export():
        with ApiClient(url) as client:
            return client.export()

    new_operator("--resync=1", catalog=url).start()
    namespace.apply(*OBJECTS)
    namespace.wait_for_all()
    expected = export()
    shutil.rmtree(tmp_path / "data")
    wait_for("the repair", lambda: export() == expected)


def test_while_the_catalog_is_down_nothing_is_ready(namespace, new_operator, tmp_path):
    postgres = Postgres(tmp_path / "postgres")
    url = postgres.url("postgres").replace("postgres@", "postgres:hunter2@")
    operator = new_operator(catalog=url)
    operator.start()
    namespace.apply(*OBJECTS)
    try:
        for _ in range(2):  # Down from the start, and then down after everything was Ready.
            status = namespace.wait("hwda/orders", "CatalogUnavailable")
            postgres.start()
            namespace.wait_for_all()
            postgres.stop()
    finally:
        postgres.stop()
    assert "hunter2" not in str(status) + operator.log.read_text()


def test_a_restart_writes_nothing_to_the_cluster_or_the_catalog(node, cluster, namespace, catalog, operator):
    def writes():
        """The API server's own count, which has even a patch that changed nothing; and each row's transaction."""
        lines = cluster.kubectl("get", "--raw=/metrics").splitlines()
        patches = [
            line for line in lines if re.match(r'apiserver_request_total.*headwater\.dev.*verb="(PATCH|PUT)"', line)
        ]
        made = [item["metadata"]["uid"] for item in namespace.items("jobs,events") if "headwater" in str(item)]
        with catalog.database.reading() as connection:
            rows = [
                connection.exec_driver_sql(f"SELECT xmin::text, ctid FROM {name}").all()
                for name in tables.metadata.tables
            ]
        return patches, made, rows

    def troubles():
        return [each.reason for each in catalog.ask(troubles_of)]

    waiting = [data_asset("second"), data_asset("lost", "x:lost", workspace="nowhere")]
    namespace.apply(*OBJECTS, config_map({"1.sql": "CREATE TABLE t ()"}), database_proxy())
    namespace.wait_for_all()
    namespace.apply(*waiting)
    namespace.wait("hwda/second", "Conflict")
    namespace.wait("hwda/lost", "WorkspaceNotFound")
    wait_for("the counts", lambda: namespace.get("hwws/shop")["status"]["assets"] == 2)
    wait_for("the list of troubles", lambda: troubles() == ["WorkspaceNotFound", "Conflict"])
    operator.stop()
    operator.log.write_text("")
    before = writes()
    assert all(before)

    operator.start("--resync=0.5")
    names = [f"{item['kind']}/{namespace.name}/{item['metadata']['name']}" for item in namespace.items("headwater")]

    def rounds(name):
        return operator.log.read_text().count(f"{name} Reconciled")

    wait_for("two rounds", lambda: all(rounds(name) >= 2 for name in names))
    wait_for("five resyncs", lambda: rounds("/shop") >= 6)
    assert writes() == before
    # Once at the start, and once to see that its rows are sound.
    assert (rounds("/orders"), rounds("/link")) == (2, 2)
