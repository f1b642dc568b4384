import re

from dev.shell import wait_for
from tests.support.catalog import ORDERS
from tests.support.cluster import not_ready_objects
from tests.support.manifests import config_map, data_asset, database_proxy, lineage_link, source, workspace

OBJECTS = [workspace(), source(), data_asset(), lineage_link(ORDERS, "bi://x/report")]


def test_a_restart_writes_nothing_to_the_cluster_or_the_catalog(node, cluster, namespace, catalog, operator):
    def writes():
        """The API server's own count, which has even a patch that changed nothing; and each row's transaction."""
        lines = cluster.kubectl("get", "--raw=/metrics").splitlines()
        patches = [
            line for line in lines if re.match(r'apiserver_request_total.*headwater\.dev.*verb="(PATCH|PUT)"', line)
        ]
        made = [item["metadata"]["uid"] for item in namespace.items("jobs,events") if "headwater" in str(item)]
        tables = [name for name in catalog.rows() if name != "sweeps"]  # There an operator shows that it still runs.
        with catalog.database.reading() as connection:
            rows = [connection.exec_driver_sql(f"SELECT xmin::text, ctid FROM {name}").all() for name in tables]
        return patches, made, rows

    waiting = [data_asset("second"), data_asset("lost", "x:lost", workspace="nowhere")]
    namespace.apply(*OBJECTS, config_map({"1.sql": "CREATE TABLE t (); CREATE TABLE orders ()"}), database_proxy())
    namespace.wait_for_all()
    namespace.apply(*waiting)
    namespace.wait("hwda/second", "Conflict")
    namespace.wait("hwda/lost", "WorkspaceNotFound")
    wait_for("the counts", lambda: namespace.get("hwws/shop")["status"]["assets"] == 2)
    listed = [("lost", "WorkspaceNotFound"), ("second", "Conflict")]
    wait_for("the catalog to list both", lambda: not_ready_objects(catalog) == listed)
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
