"""A manifest's condition follows the schema, and the object stays Ready."""

from dev.shell import wait_for
from tests.support.catalog import ORDERS, registration, schema
from tests.support.cluster import condition, message, types
from tests.support.manifests import data_asset, lineage_link, workspace

SHOP = "postgres://db:5432/shop"


def test_a_name_that_leads_nowhere_shows_in_kubectl_and_clears_by_itself(namespace, catalog, operator):
    def migrate(column, *more):
        assets = [{"uri": uri, "schema": schema(column, complete=True)} for uri in (ORDERS, *more)]
        catalog.declare(registration("postgres/shop", "ci"), assets=assets, selections=[{"production": SHOP}])

    migrate("total int")
    link = lineage_link(ORDERS, "x:chart", columns=[{"from": "total", "to": "sum"}])
    own = lineage_link(ORDERS, ORDERS, "own", columns=[{"from": "*", "to": "*"}])
    namespace.apply(workspace(), link, own, data_asset("typo", f"{SHOP}.public.order"))
    assert f"did you mean {ORDERS}?" in message(namespace.wait("hwda/typo", "Drift", of="SchemaInSync"), "SchemaInSync")
    assert "SchemaInSync" not in types(namespace.wait("hwll/link"))

    migrate("amount int")
    assert condition(namespace.wait("hwll/link", "Drift", of="SchemaInSync"))["status"] == "True"
    header, row = namespace.kubectl("get", "hwll/link").splitlines()
    assert row[header.index("INSYNC") :].startswith("False")
    assert row.count("it may now be amount") == 1
    assert catalog.attention()["drift"] == 2

    migrate("total int", f"{SHOP}.public.order")
    for what in ("hwll/link", "hwda/typo"):
        wait_for("the drift to clear", lambda what=what: "SchemaInSync" not in types(namespace.get(what)["status"]))
        assert message(namespace.get(what)["status"]) == "In the catalog"
