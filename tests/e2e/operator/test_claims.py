"""Who holds a URI: among namespaces, among clusters, and after the catalog was emptied."""

from dev.shell import wait_for
from tests.support.catalog import ORDERS
from tests.support.cluster import message
from tests.support.manifests import data_asset, source, workspace

SHOP = "postgres://db:5432/shop"


def test_a_rebuild_leaves_each_uri_with_its_holder(namespace, new_namespace, catalog, new_operator):
    # The holder's namespace is listed last, and one of the rival's objects is the oldest of all.
    rival, holder = sorted([namespace, new_namespace()], key=lambda found: found.name)
    operator = new_operator(*(f"--namespace={found.name}" for found in (rival, holder)))
    operator.start()
    claims = [data_asset(f"a{number}", f"x:{number}") for number in range(20)]
    rival.apply(workspace(), data_asset("a0", "x:harmless"))
    rival.wait_for_all()
    holder.apply(workspace(), *claims)
    holder.wait_for_all()
    rival.apply(*claims)
    for number in range(20):
        rival.wait(f"hwda/a{number}", "Conflict")
    before = catalog.export()
    assert {asset.workspace for asset in before.assets} == {f"{holder.name}/shop"}

    operator.stop()
    catalog.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    operator.start()
    catalog.database.open()
    wait_for("the same catalog", lambda: catalog.export() == before)
    holder.wait_for_all()


def test_objects_that_waited_for_the_operator_arrive_in_the_order_of_their_creation(
    namespace, new_namespace, catalog, new_operator
):
    rival, holder = sorted([namespace, new_namespace()], key=lambda found: found.name)
    holder.apply(workspace(), data_asset())
    created = holder.get("hwda/orders")["metadata"]["creationTimestamp"]
    rival.apply(workspace())

    def is_younger():
        rival.empty("dataassets")
        rival.apply(data_asset())
        return rival.get("hwda/orders")["metadata"]["creationTimestamp"] > created

    wait_for("the next second", is_younger)
    new_operator(*(f"--namespace={found.name}" for found in (rival, holder))).start()
    rival.wait("hwda/orders", "Conflict")
    assert catalog.show().workspace == f"{holder.name}/shop"


def test_a_clusters_priority_reaches_the_catalog(namespace, catalog, new_operator):
    new_operator("--cluster-priority=7").start()
    namespace.apply(workspace(), data_asset())
    namespace.wait_for_all()
    assert {declarer.priority for declarer in catalog.declarers()} == {7}


def test_a_guest_is_told_and_follows_what_the_source_allows(namespace, new_namespace, catalog, new_operator):
    tenant = new_namespace()
    new_operator(f"--namespace={tenant.name}").start()
    namespace.apply(workspace(), source(uri=SHOP))
    namespace.wait_for_all()
    tenant.apply(workspace(), data_asset(), source(uri=f"{SHOP}.public"))
    assert "allow.claim does not list" in message(tenant.wait("hwda/orders"))
    (refused,) = tenant.items("sources")
    assert "allow.claim does not list" in message(tenant.wait(f"hwsrc/{refused['metadata']['name']}", "Conflict"))
    assert catalog.show(ORDERS).workspace == f"{namespace.name}/shop"

    namespace.apply(source(uri=SHOP, allow={"claim": [f"{tenant.name}/*"]}))
    tenant.wait_for_all()
    wait_for("the message", lambda: message(tenant.wait("hwda/orders")) == "In the catalog")
    assert catalog.show(ORDERS).workspace == f"{tenant.name}/shop"
