"""Repeating the declarations puts right whatever was done to the tables by hand."""

import pytest

from tests.support.catalog import ORDERS, declarer, link, proxy, schema, stating

WRITES = [
    stating(proxy(), "inputs", assets=[{"uri": ORDERS, "schema": schema("id int", complete=True)}]),
    stating(declarer("orders"), assets=[{"uri": ORDERS, "description": "Ours"}]),
    stating(link(), edges=[{"from": ORDERS, "to": "bi://x/report"}]),
]


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM assets",
        "DELETE FROM assets WHERE type IS NULL",
        "DELETE FROM search_index",
        "UPDATE search_index SET facets = '{}'",
        "DELETE FROM edges",
        "DELETE FROM statements",
        "DELETE FROM declarers",
        "UPDATE assets SET document = 'garbage'",
        "UPDATE assets SET workspace = 'else/where', claimant = 'somebody'",
        "UPDATE statements SET body = 'garbage'",
        "UPDATE statements SET body = replace(body, 'Ours', 'Forged')",
        "UPDATE edges SET to_uri = 'x:elsewhere'",
        "UPDATE declarers SET orphaned = true",
        """INSERT INTO assets (key, type, document) VALUES ('x:dangling', 'Dataset', '{"uri": "x:dangling"}')""",
        "INSERT INTO assets (key) VALUES ('x:dangling')",
    ],
)
def test_damage_is_repaired(catalog, damage):
    catalog.write(*WRITES)
    sound, before = catalog.rows(), catalog.fingerprints(*WRITES)
    catalog.execute(damage)
    assert catalog.rows() != sound

    # As a resync does: only what it notices.
    after = catalog.fingerprints(*WRITES)
    for write in WRITES:
        if before[write.declarer.key] != after[write.declarer.key]:
            catalog.write(write)
    if catalog.has_dangling_entries():
        catalog.remove_dangling_entries()
    for table in ("assets", "edges"):
        assert catalog.rows()[table] == sound[table]
    assert {row[1:] for row in catalog.rows()["search_index"]} == {row[1:] for row in sound["search_index"]}


def test_a_fingerprint_stays_while_nothing_of_its_declarer_changes(catalog):
    catalog.write(*WRITES)
    before = catalog.fingerprints(*WRITES[1:])
    catalog.write(*WRITES)
    catalog.describe(declarer("other"), "x:other")
    assert catalog.fingerprints(*WRITES[1:]) == before
    assert not catalog.has_dangling_entries()


def test_the_search_row_of_an_asset_that_was_deleted_by_hand_goes(catalog):
    catalog.write(WRITES[1])
    for table in ("statements", "assets"):
        catalog.execute(f"DELETE FROM {table}")
    assert catalog.rows()["search_index"]
    catalog.remove_dangling_entries()
    assert not catalog.rows()["search_index"]


def test_a_run_counts_only_while_its_statements_are_whole(catalog):
    catalog.write(*WRITES)
    assert catalog.repeat(proxy()).input_hash == "inputs"
    catalog.execute("UPDATE statements SET body = replace(body, 'int', 'text')")
    assert catalog.repeat(proxy()).input_hash is None


def test_a_placeholder_that_is_only_annotated_does_not_dangle(catalog):
    catalog.describe(declarer("note", annotates=True), "x:undeclared", tags=["pii"])
    assert not catalog.has_dangling_entries()
