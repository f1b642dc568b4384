"""Manifests stay true: what they name is held against the schema, as that changes."""

import json

import pytest

from tests.support.catalog import edge, link, opened, proxy, scan, schema
from tests.support.catalog_state import report_not_ready
from tests.support.manifests import data_asset, lineage_link, workspace

PUBLIC = "postgres://db:5432/shop.public"
DASHBOARD = "superset://bi/dashboard/1"


def drift(cli, table):
    return cli.json("show", f"{PUBLIC}.{table}")["drift"]


def said(result):
    assert result.code == 0, result
    return {one["declarer"].rpartition("/")[2]: one["message"] for one in json.loads(result.out)["outcomes"]}


def test_a_link_maps_a_column_that_is_then_renamed(service, apply):
    manifests = workspace(), lineage_link(f"{PUBLIC}.orders", DASHBOARD, columns=[{"from": "total", "to": "sum"}])
    service.merge("create table orders (id int, total numeric)")
    assert said(apply(*manifests, flags=["-o", "json"]))["link"] == ""
    service.merge("alter table orders rename total to amount")
    assert f"It names the column total, which {PUBLIC}.orders lacks; it may now be amount" in apply(*manifests).out


def test_a_table_is_renamed_under_its_tags(cli, service, apply):
    service.merge("create table purchases (id int, email text); create table carts (id int)")
    columns = {"columns": [{"name": "email", "tags": ["pii"]}]}
    apply(workspace(), data_asset(uri=f"{PUBLIC}.purchases", tags=["tier-1"], schema=columns))
    assert drift(cli, "purchases") == []

    renamed = service.proxy("alter table purchases rename to orders")
    cli.ok("register", "postgres", "--host", "db", "--db", "shop", "--name", "postgres://db:5432/shop", *renamed)
    (found,) = drift(cli, "purchases")
    assert found["shown"] == f"{PUBLIC}.orders"
    assert "previousUris" in cli.ok("show", f"{PUBLIC}.purchases")

    moved = data_asset(uri=f"{PUBLIC}.orders", previousUris=[f"{PUBLIC}.purchases"], tags=["tier-1"], schema=columns)
    assert said(apply(moved, flags=["-o", "json"])) == {"orders": ""}
    assert drift(cli, "orders") == []


def test_misspelt_tables_name_the_near_miss(service, apply):
    service.merge("create table invoices (id int)")
    manifests = data_asset(uri=f"{PUBLIC}.invoice"), lineage_link(f"{PUBLIC}.invoicez", DASHBOARD)
    messages = said(apply(workspace(), *manifests, flags=["-o", "json"]))
    for name in ("orders", "link"):
        assert messages[name].endswith(f"; did you mean {PUBLIC}.invoices?")


@pytest.mark.parametrize(("kind", "reason"), [("DatabaseProxy", "MigrationFailed"), ("Source", "ScanFailed")])
def test_the_tables_of_a_failing_run_may_be_stale(cli, service, tmp_path, kind, reason):
    orders, who = f"{PUBLIC}.orders", proxy("db") if kind == "DatabaseProxy" else scan("db")
    with opened(f"sqlite:///{tmp_path}/default.db") as catalog:
        catalog.describe(who, orders, schema=schema("id integer", complete=True))
        assert "stale" not in cli.ok("show", orders)
        fields = {"cluster": "prod", "namespace": "shop", "name": "db", "message": "2.sql:1: no such table"}
        report_not_ready(catalog, kind=kind, reason=reason, **fields)
    checked = service.check("create table orders (id int)").out
    for answer in (cli.ok("show", orders), cli.ok("impact", orders), checked):
        assert f"{kind} shop/db may be stale" in " ".join(answer.split())
        assert "2.sql:1: no such table" in " ".join(answer.split())


def test_each_engine_keeps_the_drift(catalog):
    def migrate(*tables):
        assets = [{"uri": f"{PUBLIC}.{name}", "schema": schema("id", complete=True)} for name in tables]
        catalog.declare(proxy(), assets=assets, selections=[{"production": "postgres://db/shop"}])
        return {one.stated: one.shown for concern in catalog.drifting() for one in concern.drift}

    catalog.declare(link(), edges=[edge(f"{PUBLIC}.invoice", DASHBOARD)])
    assert migrate("invoices") == {f"{PUBLIC}.invoice": f"{PUBLIC}.invoices"}
    assert migrate("invoices", "invoice") == {}
    assert migrate("invoices", "bills") == {f"{PUBLIC}.invoice": f"{PUBLIC}.bills"}
