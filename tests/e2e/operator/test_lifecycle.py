"""Objects come, change and go while the operator runs."""

import pytest

from dev.shell import wait_for
from tests.support.catalog import ORDERS, proxy, schema
from tests.support.cluster import condition, message, not_ready_objects, types
from tests.support.manifests import data_asset, lineage_link, source, workspace

pytestmark = pytest.mark.usefixtures("operator")


def test_create_edit_and_delete(namespace, catalog):
    namespace.apply(workspace(), source(), data_asset(uri="postgresql://DB/shop.public.Orders", description="One"))
    created = namespace.wait("hwda/orders")
    assert (created["uri"], catalog.show().description) == (ORDERS, "One")
    assert catalog.show().workspace == f"{namespace.name}/shop"

    namespace.apply(data_asset(description="Two"))
    edited = namespace.wait("hwda/orders")
    assert catalog.show().description == "Two"
    assert condition(edited, "Ready")["lastTransitionTime"] == condition(created, "Ready")["lastTransitionTime"]

    namespace.apply(data_asset(uri="x:moved"))
    namespace.wait("hwda/orders")
    assert catalog.uris() == ["x:moved"]

    namespace.kubectl("delete", "hwda/orders")
    wait_for("the retraction", lambda: catalog.uris() == [])


def test_the_operator_writes_only_status_and_announces_only_transitions(namespace):
    namespace.apply(data_asset())
    namespace.wait("hwda/orders", "WorkspaceNotFound")
    namespace.apply(workspace())
    namespace.wait("hwda/orders")
    namespace.apply(data_asset(description="No transition"))
    namespace.wait("hwda/orders")
    namespace.apply(data_asset(suspend=True))

    def reasons():
        return sorted(
            event["reason"] for event in namespace.items("events", fieldSelector="involvedObject.name=orders")
        )

    wait_for("the last Event", lambda: "Suspended" in reasons())
    assert reasons() == ["Suspended", "Synced", "WorkspaceNotFound"]
    metadata = namespace.get("hwda/orders")["metadata"]
    assert [fields.get("subresource") for fields in metadata["managedFields"] if fields["manager"] == "headwater"] == [
        "status"
    ]
    assert "finalizers" not in metadata
    assert len(metadata["annotations"]) == 1


def test_the_catalog_knows_what_is_not_ready_for_as_long_as_it_is_not(namespace, catalog):
    namespace.apply(workspace(), data_asset(), data_asset("lost", "x:a", workspace="typo"))
    wait_for("the object to be listed", lambda: not_ready_objects(catalog) == [("lost", "WorkspaceNotFound")])
    namespace.kubectl("delete", "hwda/lost")
    wait_for("the list to be empty", lambda: not_ready_objects(catalog) == [])


def test_an_alias_moves_an_objects_uri_and_says_what_it_could_not_join(namespace, catalog):
    pooler = "postgres://pooler:6432/shop"
    catalog.describe(proxy(workspace="other"), f"{pooler}.public.theirs")
    namespace.apply(workspace(), data_asset(uri=f"{pooler}.public.orders"))
    namespace.wait("hwda/orders")
    namespace.apply(source(aliases=[pooler]))
    assert message(namespace.wait("hwsrc/db")).endswith(f"such as {pooler}.public.theirs")
    namespace.kubectl("wait", "hwda/orders", f"--for=jsonpath={{.status.uri}}={ORDERS}")


def test_deleting_a_workspace_does_not_cascade(namespace, catalog):
    namespace.apply(workspace(), data_asset())
    namespace.wait_for_all()
    namespace.kubectl("delete", "hwws/shop")
    assert "Reconciling" in types(namespace.wait("hwda/orders", "WorkspaceNotFound"))
    assert catalog.uris() == [ORDERS]


def test_a_workspace_counts_what_it_holds_and_a_pattern_reaches_later_assets(namespace, catalog):
    def counts():
        return [namespace.get("hwws/shop")["status"].get(name) for name in ("sources", "assets", "links")]

    trigger = lineage_link("airflow://host/nightly", "dbt:shop.prod.*", type="Trigger")
    namespace.apply(trigger, source(), workspace())
    namespace.wait_for_all()
    namespace.apply(data_asset("model", "dbt:shop.prod.revenue", lineage={"upstream": [ORDERS]}))
    wait_for("the counts", lambda: counts() == [1, 1, 2])
    assert catalog.show("dbt:shop.prod.revenue").lineage.upstream == ["airflow://host/nightly", ORDERS]

    namespace.apply(workspace("other"), source(workspace="other"))
    wait_for("the counts", lambda: counts() == [0, 1, 2])
    namespace.kubectl("delete", "hwda/model")
    wait_for("the counts", lambda: counts() == [0, 0, 1])


def test_conflict_and_takeover(namespace, catalog):
    namespace.apply(workspace(), workspace("other"), data_asset("first", description="First"))
    namespace.wait_for_all()
    namespace.apply(data_asset("second", description="Second", workspace="other"))
    assert f"DataAsset/{namespace.name}/first" in message(namespace.wait("hwda/second", "Conflict"))
    assert catalog.show().description == "First"

    namespace.apply(data_asset("third", suspend=False))
    namespace.wait("hwda/third", "Conflict")
    namespace.apply(data_asset("third", suspend=True))
    assert condition(namespace.wait("hwda/third", "Suspended"), "Ready")["status"] == "False"

    namespace.kubectl("delete", "hwda/third")
    wait_for("the retraction", lambda: len(catalog.show().declarers) == 2)
    namespace.kubectl("delete", "hwda/first")
    namespace.wait("hwda/second")
    assert (catalog.show().description, catalog.show().workspace) == ("Second", f"{namespace.name}/other")


def test_an_orphan_stays_and_is_adopted(namespace, catalog):
    def standing():
        return catalog.show().declarers[0].standing

    namespace.apply(workspace(), data_asset(deletionPolicy="Orphan"))
    namespace.wait_for_all()
    namespace.kubectl("delete", "hwda/orders")
    wait_for("the orphan", lambda: standing() == "orphaned")

    namespace.apply(data_asset())
    namespace.wait("hwda/orders")
    assert standing() == "active"
    namespace.kubectl("delete", "hwda/orders")
    wait_for("the retraction", lambda: catalog.uris() == [])


def test_suspend_stops_writes_but_not_deletion(namespace, catalog):
    namespace.apply(workspace(), data_asset(description="Before"), data_asset("new", "x:new", suspend=True))
    namespace.wait("hwda/orders")
    assert condition(namespace.wait("hwda/new", "Suspended"), "Ready")["status"] == "False"

    namespace.apply(data_asset(description="During", suspend=True))
    assert condition(namespace.wait("hwda/orders", "Suspended"), "Ready")["status"] == "True"
    assert (catalog.uris(), catalog.show().description) == ([ORDERS], "Before")

    namespace.apply(data_asset(description="After"))
    namespace.wait("hwda/orders")
    assert catalog.show().description == "After"

    namespace.apply(data_asset(suspend=True))
    namespace.kubectl("delete", "hwda/orders")
    wait_for("the retraction", lambda: catalog.uris() == [])


def test_a_policy_set_while_suspended_still_counts(namespace, catalog):
    namespace.apply(workspace(), data_asset())
    namespace.wait_for_all()
    namespace.apply(data_asset(suspend=True, deletionPolicy="Orphan"))
    namespace.kubectl("delete", "hwda/orders")
    wait_for("the orphan", lambda: catalog.show().declarers[0].standing == "orphaned")


def test_an_invalid_edit_stalls_keeps_the_last_declaration_and_delays_nobody(namespace, catalog, operator):
    namespace.apply(workspace(), data_asset(description="Good"))
    namespace.wait_for_all()
    namespace.apply(data_asset(lineage={"upstream": ["x://app:hunter2@db/a"]}), data_asset("next", "x:next"))

    status = namespace.wait("hwda/orders", "InvalidSpec")
    namespace.wait("hwda/next")
    assert "Stalled" in types(status)
    assert catalog.show().description == "Good"
    assert message(status).startswith("spec.lineage.upstream[0]: the URI holds a password")
    assert "hunter2" not in str(status) + operator.log.read_text()


def test_drift_shows_as_soon_as_somebody_else_causes_it_and_leaves_ready_alone(namespace, catalog):
    namespace.apply(workspace(), data_asset(schema={"columns": [{"name": "id", "type": "int4"}]}))
    namespace.wait("hwda/orders", "NothingToCompare", of="SchemaInSync")
    catalog.describe(proxy(cluster="elsewhere"), schema=schema("id integer", complete=True))
    namespace.wait("hwda/orders", "InSync", of="SchemaInSync")
    catalog.describe(proxy(cluster="elsewhere"), schema=schema("id bigint", complete=True))

    status = namespace.wait("hwda/orders", "Drift", of="SchemaInSync")
    assert message(status, "SchemaInSync").endswith("type of column id is bigint; the catalog shows int4")
    assert condition(status, "Ready")["status"] == "True"
