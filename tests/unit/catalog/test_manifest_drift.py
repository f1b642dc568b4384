import pytest

from headwater.catalog.query.staleness import stale_notes
from tests.support.catalog import declarer, edge, job, link, on_one_engine, proxy, registration, scan, schema
from tests.support.catalog_state import report_not_ready

SHOP = "postgres://db:5432/shop"
INVOICES, CHART = f"{SHOP}.public.invoices", "superset://bi/chart/1"

pytestmark = on_one_engine


def read(catalog, who=None, tables=("public.invoices",), columns=("id int", "total int"), part=None, **fields):
    """As migrations or a scan do it."""
    fields = {"schema": schema(*columns, complete=True), "subType": "Table"} | fields
    assets = [{"uri": f"{SHOP}.{name}", **fields} for name in tables]
    catalog.declare(who or proxy(), assets=assets, selections=[{"production": SHOP, **(part or {})}])


def drift(catalog):
    """What was probably meant, by what was named."""
    found = {one.stated: one.shown for concern in catalog.drifting() for one in concern.drift}
    assert bool(found) == bool(catalog.attention()["drift"])
    return found


def test_a_column_comes_and_goes_without_an_edit_and_the_operator_hears_of_both(catalog):
    catalog.declare(link(), edges=[edge(INVOICES, CHART, "totl>a", "*>*", "ID>b")])
    seen = catalog.change_feed().latest
    for columns, expected in [(["id", "total"], {"totl": "total"}), (["id", "totl"], {}), (["totl"], {"ID": None})]:
        read(catalog, columns=columns)
        assert drift(catalog) == expected
        feed = catalog.change_feed(seen)
        seen = feed.latest
        assert feed.drifted == [link()]
        assert catalog.change_feed(seen).drifted == []
    catalog.retract(link())
    assert drift(catalog) == {}


def test_a_table_that_arrives_later_clears_it(catalog):
    catalog.declare(link(), edges=[edge(f"{SHOP}.public.refunds", CHART)])
    read(catalog)
    assert drift(catalog) == {f"{SHOP}.public.refunds": None}
    read(catalog, proxy("refunds"), ["public.refunds"])
    assert drift(catalog) == {}


@pytest.mark.parametrize(
    ("name", "how", "is_missing"),
    [
        ("public.invoice", {}, True),
        ("pubic.invoices", {}, True),
        ("billing.refunds", {}, False),
        ("billing.refunds", {"who": scan()}, True),
        ("public.invoice", {"part": {"tables": ["invoices"]}}, False),
        ("public.invoice", {"part": {"schemas": ["public"]}}, True),
        ("public.tmp_1", {"part": {"exclude": ["tmp_*"]}}, False),
        ("public.invoice", {"gaps": ["V2__Fill.java was skipped"]}, False),
        ("public.invoice", {"schema": schema("id")}, False),
        ("public.invoice", {"who": proxy(orphaned=True)}, False),
        ("public.*", {}, False),
        ("public", {}, False),
    ],
)
def test_a_table_is_missing_only_where_all_are_known(catalog, name, how, is_missing):
    read(catalog, **how)
    catalog.declare(link(), edges=[edge(f"{SHOP}.{name}", CHART)])
    assert bool(drift(catalog)) == is_missing


def test_another_service_may_describe_its_own_tables_until_a_scan_says_otherwise(catalog):
    read(catalog)
    catalog.describe(declarer("refunds", "billing"), refunds := f"{SHOP}.public.refunds")
    catalog.declare(link(), edges=[edge(refunds, CHART)])
    assert drift(catalog) == {}
    read(catalog, scan())
    assert drift(catalog) == {refunds: None}
    assert catalog.attention()["drift"] == 1


def test_a_table_that_is_only_no_longer_read_is_not_gone(catalog):
    read(catalog, tables=["public.invoices", "public.carts"])
    catalog.describe(declarer("invoices"), INVOICES)
    read(catalog, tables=["public.carts"], columns=["cart"])
    assert "is gone from" in str(catalog.drifting()[0].drift[0])
    read(catalog, tables=["public.carts"], columns=["cart"], part={"exclude": ["invoices"]})
    assert drift(catalog) == {}
    read(catalog, tables=["public.carts"], columns=["cart"])
    catalog.retract(proxy())
    assert drift(catalog) == {}


def test_a_dbt_source_does_not_keep_a_dropped_table_alive_and_a_dropped_model_is_gone(catalog):
    whole, model = schema("id", "total", complete=True), "snowflake://acme/DW.MART.REVENUE"
    source = {"uri": INVOICES, "schema": whole, "properties": {"dbt.source": "raw"}}
    read(catalog)
    catalog.declare(registration("dbt", "bi"), assets=[source, {"uri": model, "schema": whole}])
    catalog.declare(link(), edges=[edge(INVOICES, CHART), edge(model, CHART)])
    read(catalog, tables=["public.bills"])
    catalog.declare(registration("dbt", "bi"), assets=[source, {"uri": f"{model}_DAILY", "schema": whole}])
    assert drift(catalog) == {INVOICES: f"{SHOP}.public.bills", model: f"{model}_DAILY"}


def test_a_database_is_known_under_its_other_names(catalog):
    catalog.declare(declarer("db", kind="Source"), sources=[{"uri": "postgres://main/shop", "aliases": [SHOP]}])
    catalog.declare(link(), edges=[edge(f"{SHOP}.public.invoice", CHART)])
    read(catalog)
    assert drift(catalog) == {"postgres://main:5432/shop.public.invoice": "postgres://main:5432/shop.public.invoices"}


def test_the_columns_of_grants_count(catalog):
    read(catalog)
    grant = {"principal": "bi", "privileges": ["read"], "columns": ["totals"]}
    catalog.describe(declarer("invoices"), INVOICES, grants=[grant])
    assert drift(catalog) == {"totals": "total"}


def test_only_its_own_failure_makes_a_declarer_stale(catalog):
    report_not_ready(catalog, cluster="prod", kind="DatabaseProxy", namespace="shop", name="db", reason="TimedOut")
    own = [proxy().key, proxy().identity]
    others = [proxy("other").key, proxy(cluster="staging").key, scan("db").key]
    assert [len(catalog.ask(stale_notes, [name])) for name in (*own, *others)] == [1, 1, 0, 0, 0]


def test_a_job_shows_that_a_table_exists_which_no_migration_makes(catalog):
    read(catalog)
    catalog.declare(link(), edges=[edge(daily := f"{SHOP}.public.daily", CHART)])
    assert drift(catalog) == {daily: None}
    catalog.describe(job("nightly"), daily)
    assert drift(catalog) == {}
