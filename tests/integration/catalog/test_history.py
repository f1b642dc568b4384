from tests.support.catalog import ORDERS, declarer, link, proxy, schema


def test_history_says_what_changed_and_who_did_it_and_outlives_the_asset(catalog):
    catalog.describe(proxy(), schema=schema("id integer", "old text", complete=True))
    catalog.describe(proxy(), schema=schema("id bigint", complete=True))
    catalog.connect(link(), ("x:a", ORDERS))
    catalog.retract(proxy())

    deleted, linked, updated, created = catalog.history()
    assert (created.action, created.declarer, deleted.action) == ("created", proxy().key, "deleted")
    assert [(difference.path, difference.before, difference.after) for difference in updated.differences] == [
        ("schema.columns[id].type", "integer", "bigint"),
        ("schema.columns[old]", {"name": "old", "type": "text"}, None),
    ]
    assert (linked.kind, linked.subject, linked.target, linked.declarer) == ("edge", "x:a", ORDERS, link().key)


def test_a_change_of_json_type_is_a_change(catalog):
    for value in (1, True):
        catalog.describe(declarer("orders"), properties={"audited": value})
    assert [difference.path for difference in catalog.history()[0].differences] == ["properties.audited"]


def test_repeating_a_manifest_changes_no_row(catalog):
    catalog.describe(declarer("orders"), description="Same")
    before = catalog.rows()
    catalog.describe(declarer("orders"), description="Same")
    assert catalog.rows() == before
    assert catalog.show().confirmed == {}


def test_repeating_a_run_changes_only_when_it_was_confirmed(catalog):
    catalog.describe(proxy())
    before, confirmed = catalog.rows(), catalog.show().confirmed[proxy().key]
    catalog.describe(proxy())
    assert catalog.show().confirmed[proxy().key] > confirmed
    assert catalog.rows() | {"declarers": None} == before | {"declarers": None}


def test_history_comes_in_pages(catalog):
    for number in range(5):
        catalog.describe(declarer("orders"), description=f"Version {number}")
    first = catalog.history_page(limit=3)
    rest = catalog.history_page(before=first.next, limit=3)
    assert (first.entries + rest.entries, rest.next) == (catalog.history(), None)


def test_the_change_feed_names_those_whom_somebody_elses_change_concerns(catalog):
    catalog.describe(declarer("orders"))
    catalog.describe(declarer("unrelated"), "x:other")
    seen = catalog.change_feed().latest
    catalog.describe(proxy(workspace="other"))

    feed = catalog.change_feed(seen)
    assert (feed.affected_declarers, feed.workspaces) == ([declarer("orders")], {"shop/shop", "other/other"})
    assert catalog.change_feed(feed.latest).affected_declarers == []


def test_the_change_feed_tells_of_an_emptied_catalog_even_after_a_later_write(catalog):
    for text in ("One", "Two"):
        catalog.describe(declarer("orders"), description=text)
    seen = catalog.change_feed().latest
    assert not catalog.change_feed(seen).was_rewound
    catalog.execute("DELETE FROM history", "DELETE FROM commits")
    catalog.describe(declarer("orders"), description="Three")
    assert catalog.change_feed(seen).was_rewound


def test_the_change_feed_tells_of_another_history_that_has_the_same_ids(new_catalog):
    catalog, restored = new_catalog(), new_catalog()
    catalog.describe(declarer("orders"))
    for text in ("One", "Two"):
        restored.describe(declarer("orders"), description=text)
    assert restored.change_feed(catalog.change_feed().latest).was_rewound
