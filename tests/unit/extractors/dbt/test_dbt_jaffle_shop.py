"""The public jaffle-shop files. The expected column edges are model-labelled from the compiled SQL."""

import json
import re

import pytest

from tests.support.extractors.dbt import flows

_ORDERS = "order_id location_id customer_id subtotal_cents TAX_PAID_CENTS order_total_cents subtotal tax_paid"
_ORDERS += " order_total ordered_at"
_ALL_ORDERS = f"{_ORDERS} order_cost order_items_subtotal count_food_items count_drink_items count_order_items"
_ALL_ORDERS += " is_food_order is_drink_order customer_order_number updated_at"
_CUSTOMERS = "customer_id customer_name hardcoded_name count_lifetime_orders first_ordered_at last_ordered_at"
_CUSTOMERS += " lifetime_spend_pretax lifetime_tax_paid lifetime_spend customer_type"
_LOCATIONS = "location_id location_name tax_rate opened_date"

# For each pair of tables, the columns that flow: `name` keeps its name, and `from>to` does not. + is a space.
FLOWS = {
    ("raw_products", "stg_products"): "sku>product_id name>product_name type>product_type price>product_price"
    " description>product_description type>is_food_item type>is_drink_item",
    ("raw_orders", "stg_orders"): "id>order_id store_id>location_id customer>customer_id subtotal>subtotal_cents"
    " tax_paid>TAX_PAID_CENTS order_total>order_total_cents subtotal tax_paid order_total ordered_at",
    ("raw_items", "stg_order_items"): "id>order_item_id order_id sku>product_id",
    ("raw_stores", '"STG_LOCATIONS"'): "id>location_id name>location_name tax_rate opened_at>opened_date",
    ('"RAW_CUSTOMERS"', "stg_customer_alias"): "id>customer_id name>customer_name",
    ("customers_hardcoded", "stg_customer_alias"): "name>hardcoded_name",
    ("raw_supplies", "stg_supplies"): "id>supply_uuid sku>supply_uuid id>supply_id sku>product_id name>supply_name"
    " cost>supply_cost perishable>is_perishable_supply",
    ("stg_order_items", "order_items"): "order_item_id order_id product_id",
    ("stg_orders", "order_items"): "ordered_at",
    ("stg_products", "order_items"): "product_name product_price is_food_item is_drink_item",
    ("stg_supplies", "order_items"): "supply_cost",
    ("stg_orders", "orders"): f"{_ORDERS} customer_id>customer_order_number ordered_at>customer_order_number",
    ("order_items", "orders"): "supply_cost>order_cost product_price>order_items_subtotal"
    " order_item_id>count_order_items is_food_item>count_food_items is_drink_item>count_drink_items"
    " is_food_item>is_food_order is_drink_item>is_drink_order",
    ("stg_customer_alias", "customers"): "customer_id customer_name hardcoded_name",
    ("orders", "customers"): "order_id>count_lifetime_orders ordered_at>first_ordered_at ordered_at>last_ordered_at"
    " subtotal>lifetime_spend_pretax tax_paid>lifetime_tax_paid order_total>lifetime_spend order_id>customer_type",
    ("customers", "report"): _CUSTOMERS,
    ("report", "downstream_report"): _CUSTOMERS,
    ('"STG_LOCATIONS"', "locations"): _LOCATIONS,
    ("locations", "unioned_macro"): _LOCATIONS,
    ("stg_products", "products"): "product_id product_name product_type product_description product_price"
    " is_food_item is_drink_item",
    ("stg_supplies", "supplies"): "supply_uuid supply_id product_id supply_name supply_cost is_perishable_supply",
    ("orders", "orders_snapshot"): f"{_ALL_ORDERS} order_id>dbt_scd_id updated_at>dbt_scd_id"
    " updated_at>dbt_updated_at updated_at>dbt_valid_from updated_at>dbt_valid_to",
    ("raw_items", "model_with_white_space_in_col"): "id>order+item_id order_id sku>product_id",
    ("model_with_white_space_in_col", "child_of_col_with_space"): "order+item_id>orderitem+id order_id product_id",
    ("stg_customer_alias", "versioned_model_v1"): "customer_id customer_name",
    ("stg_customer_alias", "versioned_model_v2"): "customer_id",
    ("versioned_model_v1", "child_of_versioned_model"): "customer_id customer_name",
    ("versioned_model_v2", "child_of_versioned_new"): "customer_id",
}
EXPECTED = {
    f"{from_}.{pair.split('>')[0]} > {to}.{pair.split('>')[-1]}".replace("+", " ")
    for (from_, to), pairs in FLOWS.items()
    for pair in pairs.split()
}


@pytest.fixture
def folder(public_data):
    return public_data / "dbt/jaffle-shop-postgres-v12"


@pytest.fixture
def flags(folder):
    return ["dbt", "--manifest", folder / "manifest.json", "--target", "prod", "--warehouse", "postgres://db"]


def test_with_the_catalog_file(cli, folder, flags):
    flags += ["--catalog-file", folder / "catalog.json"]
    result = cli("register", *flags)
    export = cli.export()
    assert flows(export) == EXPECTED
    # The snapshot keeps a column that its query no longer gives.
    assert {name for edge in export["edges"] for name in edge.get("untracedColumns", [])} == {"tax_paid_cents"}
    assert float(re.search(r"Traced \d+ of \d+ columns \(([\d.]+)%\)", result.err)[1]) >= 95

    catalog = json.loads((folder / "catalog.json").read_text())
    assert {
        asset["properties"]["dbt.id"]: [(column["name"], column["type"]) for column in asset["schema"]["columns"]]
        for asset in export["assets"]
        if asset.get("schema")
    } == {
        key: [(column["name"], column["type"]) for column in relation["columns"].values()]
        for key, relation in (catalog["nodes"] | catalog["sources"]).items()
    }
    assert cli.json("register", *flags)["changes"] == []
    assert cli.json("check", *flags)["changes"] == []
    assert cli.json("check", *flags[:-2])["changes"] == []
    cli.ok("validate", "-f", "-", stdin=cli.ok("register", *flags, "-o", "yaml"))


@pytest.mark.parametrize("is_registered_with_types", [True, False])
def test_a_pull_requests_own_schema(cli, folder, flags, tmp_path, is_registered_with_types):
    types = ["--catalog-file", folder / "catalog.json"]
    cli.ok("register", *flags, *types * is_registered_with_types)
    text = (folder / "manifest.json").read_text()
    text = text.replace('"analytics"', '"pr_123"').replace('\\"analytics\\"', '\\"pr_123\\"')
    (own := tmp_path / "manifest.json").write_text(text)
    for given in (types, []):
        assert cli.json("check", *flags[:2], own, *flags[3:], *given)["changes"] == []


def test_without_it_the_sql_gives_the_same_lineage(cli, flags):
    cli.ok("register", *flags, "--dry-run")
    assert cli.uris() == []
    cli.ok("register", *flags)
    assert flows(cli.export()) == EXPECTED
