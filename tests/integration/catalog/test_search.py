import pytest

from headwater import InvalidInputError
from tests.support.catalog import ORDERS, catalog_at_revision, declarer, limit_search, link, proxy, schema

SHOP = "postgres://db:5432/shop.public."
EMAIL = {"name": "emailAddress", "tags": ["pii"], "description": "Where receipts go"}
ASSETS = [
    {"uri": ORDERS, "schema": schema("id", "total", "customer_id"), "owners": ["shop@acme.io"], "tags": ["tier-1"]},
    {"uri": "postgres://db:5432/shop.old.orders", "deprecated": "Gone soon"},
    {"uri": SHOP + "order_items", "schema": schema("id", "order_id", "line_total")},
    {"uri": SHOP + "customers", "schema": schema("id", EMAIL, "last_order"), "terms": ["Buyer"]},
    {"uri": SHOP + "categories", "description": 'Each ORDER has one. 100% of GitHub\'s \x00 "stock"'},
    {"uri": "kafka://broker:9092/orders.paid", "tags": ["PII"]},
    {
        "uri": "bi://x/1",
        "type": "Dashboard",
        "displayName": "Café Größe Łódź",
        "description": "顧客注文表 Заказы ग्राहक",
    },
]


def found(catalog, text="", **filters):
    return [hit.asset.uri.removeprefix(SHOP) for hit in catalog.search(text, **filters).hits]


@pytest.fixture
def shop(catalog):
    catalog.declare(proxy(), assets=ASSETS)
    catalog.connect(link(), (ORDERS, "a://x/orders"))
    return catalog


def test_better_kinds_of_match_come_first(shop):
    exact = ["orders", "a://x/orders", "postgres://db:5432/shop.old.orders"]
    expected = [*exact, "order_items", "kafka://broker:9092/orders.paid", "customers", "categories"]
    assert found(shop, "orders") == found(shop, "Order") == expected
    first = {
        "postgresql://DB/shop.public.Orders": "orders",
        "a://x/orders": "a://x/orders",
        "old.orders": "postgres://db:5432/shop.old.orders",
        "public.orders": "orders",
        "orders.total": "orders",
        "order_items.id": "order_items",
        "public.orders.customer_id": "orders",
    }
    assert {text: found(shop, text)[0] for text in first} == first


def test_words_meet_in_any_spelling_and_signs_are_only_text(shop):
    expected = {
        **{text: ["order_items"] for text in ("OrderItems", "orderitems", "item ord", "line_total")},
        **{text: ["customers"] for text in ("email addresses", "EMAILADDRESS", "receipt", "buyers", "pii id")},
        **{text: ["categories"] for text in ("category", "github", "hub", "100%", '"stock', "\x00stock:* & !(")},
        **{text: ["bi://x/1"] for text in ("cafe", "CAFE\u0301", "grosse", "lodz", "注文", "表", "заказ", "ग्राहक")},
        **{text: [] for text in ("%", "_", "'", "*", "\\", "total OR cafe", "total NOT id", "ord%rs", "文注", "ग्रह")},
        "shop@acme.io": ["orders"],
    }
    assert {text: found(shop, text) for text in expected} == expected
    with pytest.raises(InvalidInputError, match="at most 32 words"):
        found(shop, " ".join(map(str, range(33))))


def test_hits_say_what_matched_and_facets_count_what_filters_find(shop):
    def matched(text, **filters):
        return [(hit.name, hit.matched, hit.columns) for hit in shop.search(text, **filters).hits]

    assert matched("pii") == [("paid", ["tag"], []), ("customers", ["column"], ["emailAddress"])]
    assert matched("orders.total")[0] == ("orders", ["name", "column"], ["total"])
    assert matched("", tag="pii", technology="postgres") == [("customers", [], ["emailAddress"])]

    facets = {name: {facet.value: facet.count for facet in counts} for name, counts in shop.search().facets.items()}
    assert facets == {
        "type": {"Dataset": 6, "Dashboard": 1, "Placeholder": 1},
        "technology": {"postgres": 5, "a": 1, "bi": 1, "kafka": 1},
        "workspace": {"shop/shop": 7},
        "tag": {"PII": 2, "tier-1": 1},
        "owner": {"shop@acme.io": 1},
    }
    for name, counts in facets.items():
        assert {value: len(found(shop, **{name: value})) for value in counts} == counts
    assert found(shop, "orders", under="postgres://db/shop.old") == ["postgres://db:5432/shop.old.orders"]
    assert found(shop, under="postgres://db/sho") == []


def test_past_the_bound_the_best_are_kept_in_a_few_queries(catalog, monkeypatch):
    limit_search(monkeypatch, 5)
    tables = [{"uri": f"x:t.{number:02}", "schema": schema("id")} for number in range(30)]
    catalog.declare(proxy(), assets=[*tables, {"uri": "x:z.id"}])
    with catalog.recording() as sent:
        page = catalog.search("id", limit=3)
    assert len(sent) == (9 if catalog.database.is_sqlite else 4)
    rest = catalog.search("id", limit=3, offset=page.next)
    assert [hit.name for hit in page.hits + rest.hits] == ["id", "00", "01", "02", "03"]
    assert page.total == 5
    assert page.truncated
    assert rest.next is None


def test_the_index_follows_writes_and_is_repaired_by_them(shop):
    with shop.recording() as sent:
        shop.declare(proxy(), assets=ASSETS)
        shop.connect(link(), (ORDERS, "a://x/orders"))
    assert not [
        statement for statement, _ in sent if "search_index" in statement and not statement.startswith("SELECT")
    ]

    sound = found(shop, "orders")
    for damage in ("DELETE FROM search_index", "DELETE FROM assets", "UPDATE search_index SET tokens = 'njunk'"):
        shop.execute(damage)
        assert found(shop, "orders") == []
        shop.declare(proxy(), assets=ASSETS)
        shop.connect(link(), (ORDERS, "a://x/orders"))
        assert (found(shop, "orders"), found(shop, "junk")) == (sound, [])

    shop.retract(proxy())
    assert found(shop, "total") == []
    assert found(shop, "orders") == found(shop, type="Placeholder") == ["a://x/orders", "orders"]
    shop.retract(link())
    assert shop.rows()["search_index"] == []


def test_an_asset_with_more_words_than_the_index_holds_keeps_its_names(catalog):
    prose = " ".join(f"{number}{'ж' * 70}" for number in range(9000))
    catalog.describe(proxy(), description=prose, schema=schema("zebra"))
    assert found(catalog, "orders zebra") == ["orders"]


def test_the_migration_fills_the_index_and_the_flags(shop, new_catalog_url):
    shop.describe(declarer("one"), schema=schema({"name": "missing"}))
    shop.describe(declarer("two"))
    shop.describe(proxy("full"), schema=schema("id", complete=True))
    rows = [{"key": row.key, "type": row.type, "document": row.document} for row in shop.rows()["assets"]]
    with catalog_at_revision(new_catalog_url(), "0004") as old:
        old.insert("assets", rows)
        old.database.open()
        assert old.search("orders") == shop.search("orders")
        assert old.attention() == {"not_ready": 0, "conflicts": 1, "drift": 1, "placeholders": 1}
