import functools

import pytest

from tests.support.catalog import ORDERS, declarer, edge, link, proxy, scan, schema

SHOP = "postgres://db:5432/shop"
BOARD = "metabase://bi/revenue"


def table(name, *columns, **more):
    return {"uri": f"{SHOP}.public.{name}", "subType": "Table", "schema": schema(*columns, complete=True, **more)}


def view(name, *columns):
    return table(name, *columns) | {"subType": "View"}


@pytest.fixture
def check(catalog):
    return functools.partial(catalog.check, selection={"production": SHOP})


def breaking(report):
    return [change.id for change in report.changes if change.breaking]


def test_the_replaced_declarer_is_the_baseline_in_any_cluster(catalog, check):
    catalog.declare(proxy(cluster="eu"), assets=[table("orders", "id int"), table("old")])
    catalog.declare(proxy("other"), assets=[table("invoices")])
    rows = catalog.rows()
    report = check(table("orders", "id bigint"))
    assert [change.id for change in report.changes] == ["asset-dropped:public.old", "type-widened:public.orders.id"]
    assert not report.passed
    assert report.summary == "Failed: 1 breaking change, 1 harmless change."
    assert catalog.rows() == rows


def test_without_it_the_declarer_that_shares_tables_is(catalog, check):
    catalog.declare(proxy(), assets=[table("orders"), table("old"), table("schema_migrations")])
    catalog.declare(proxy("billing"), assets=[table("invoices"), table("schema_migrations")])
    catalog.declare(scan(), assets=[table(name) for name in ("orders", "old", "invoices", "schema_migrations", "x")])
    report = check(table("orders"), table("schema_migrations"), replaces="DatabaseProxy/preview/db")
    assert (breaking(report), report.baseline) == (["asset-dropped:public.old"], ["DatabaseProxy/shop/db"])
    assert "public.invoices" in report.notes[0]


def test_renaming_the_only_table_does_not_pass_for_another_service(catalog, check):
    catalog.declare(proxy(), assets=[table("orders")])
    report = check(table("purchases"), replaces="Registration/default/x")
    assert breaking(report) == ["asset-dropped:public.orders"]
    assert "No table is in common" in report.notes[0]


def test_only_the_selection_counts(catalog, check):
    catalog.declare(proxy(), assets=[table("orders"), table("tmp_1")])
    report = check(table("orders"), selection={"production": SHOP, "exclude": ["tmp_*"]})
    assert report.passed
    assert report.changes == []
    assert "public.tmp_1" in report.notes[0]


def test_an_unknown_database_fails_and_says_so(check):
    report = check(table("orders"))
    assert not report.passed
    assert "nothing to compare with" in report.summary
    assert f"knows nothing of {SHOP}" in report.notes[0]


def test_without_a_selection(catalog, check):
    topics = [{"uri": f"kafka://broker/{name}", "schema": schema("id long", complete=True)} for name in "ab"]
    catalog.declare(proxy(), assets=topics)
    catalog.describe(declarer("b"), "kafka://broker/b", schema=schema("id"))
    report = check(topics[0], selection=None, replaces="Registration/default/x")
    assert breaking(report) == ["asset-dropped:kafka://broker:9092/b", "statement-broken:kafka://broker:9092/b"]


def test_a_statement_that_was_already_false_is_only_a_note(catalog, check):
    catalog.declare(proxy(), assets=[table("orders", "id int", "email varchar(20)", "data jsonb")])
    stated = schema("id text", "Email varchar(20)", "never", "data.city")
    catalog.describe(declarer("orders"), owners=["ann"], schema=stated)
    catalog.describe(declarer("planned"), f"{SHOP}.public.planned", schema=schema("id"))
    report = check(table("orders", "id bigint", "email text", "data jsonb"), fail_on="consumed")
    change = report.changes[0]
    assert not report.passed
    assert breaking(report) == ["statement-broken:public.orders.email"]
    assert (change.declarer, change.owners) == ("DataAsset/shop/orders", ["ann"])
    assert len(report.notes) == 2
    for note in report.notes:
        assert note.startswith("Already untrue")
        assert "city" not in note


def test_a_table_that_only_a_data_asset_knows(catalog, check):
    catalog.describe(declarer("orders"), schema=schema("id int", "email"))
    assert check(table("orders", "id int", "email text")).passed
    assert breaking(check(table("orders", "id int"))) == ["statement-broken:public.orders.email"]
    assert breaking(check(table("other"))) == ["statement-broken:public.orders"]


def test_own_views_are_not_consumers_but_the_readers_of_their_changed_columns_are(catalog, check):
    recent = f"{SHOP}.public.recent"
    email = {"name": "email", "type": "text", "nullable": False}
    catalog.declare(
        proxy(), assets=[table("orders", email), view("recent", "email")], edges=[edge(ORDERS, recent, "email>email")]
    )
    dropped = [table("orders"), view("recent")]
    assert check(*dropped, fail_on="consumed").passed
    assert check(table("orders"), fail_on="consumed").passed

    catalog.declare(link(), edges=[edge(recent, BOARD, "email>email")])
    assert [hit.uri for hit in check(*dropped).changes[0].hits] == [recent, BOARD]
    assert not check(*dropped, fail_on="consumed").passed
    renamed_behind_the_view = [table("orders", "mail text"), view("recent", "email")]
    assert check(*renamed_behind_the_view, fail_on="consumed").passed
    nulls_show_through = [table("orders", email | {"nullable": True}), view("recent", "email")]
    assert not check(*nulls_show_through, fail_on="consumed").passed
    unreadable = [table("orders"), view("recent") | {"schema": None}]
    assert "columns-unknown:public.recent" in breaking(check(*unreadable))


def test_a_table_of_the_same_database_that_a_job_fills_is_a_consumer(catalog, check):
    catalog.declare(proxy(), assets=[table("orders", "total"), table("daily", "total")])
    catalog.declare(link(), edges=[edge(ORDERS, f"{SHOP}.public.daily", "total>total")])
    assert not check(table("orders"), table("daily", "total"), fail_on="consumed").passed
