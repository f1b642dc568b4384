"""Repeating the declarations puts right whatever was done to the tables by hand."""

import pytest

from headwater.catalog.write.repair import fingerprints, has_strays, remove_strays
from headwater.catalog.write.replace import Write
from headwater.model.declaration import Declaration
from tests.support.catalog import ORDERS, declarer, link, proxy, schema

WRITES = [
    Write(proxy(), Declaration(assets=[{"uri": ORDERS, "schema": schema("id int", complete=True)}]), "inputs"),
    Write(declarer("orders"), Declaration(assets=[{"uri": ORDERS, "description": "Ours"}])),
    Write(link(), Declaration(edges=[{"from": ORDERS, "to": "bi://x/report"}])),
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
        """INSERT INTO assets (key, type, document) VALUES ('x:stray', 'Dataset', '{"uri": "x:stray"}')""",
        "INSERT INTO assets (key) VALUES ('x:stray')",
    ],
)
def test_damage_is_repaired(catalog, damage):
    catalog.write(*WRITES)
    keys = [write.declarer.key for write in WRITES]
    sound, before = catalog.rows(), catalog.ask(fingerprints, keys)
    catalog.execute(damage)
    assert catalog.rows() != sound

    # As a resync does: only what it notices.
    after = catalog.ask(fingerprints, keys)
    for write in (each for each in WRITES if before[each.declarer.key] != after[each.declarer.key]):
        catalog.write(write)
    if catalog.ask(has_strays):
        with catalog.database.writing() as connection:
            remove_strays(connection)
    for table in ("assets", "edges"):
        assert catalog.rows()[table] == sound[table]
    assert {row[1:] for row in catalog.rows()["search_index"]} == {row[1:] for row in sound["search_index"]}


def test_a_fingerprint_stays_while_nothing_of_its_declarer_changes(catalog):
    catalog.write(*WRITES)
    keys = [write.declarer.key for write in WRITES[1:]]
    before = catalog.ask(fingerprints, keys)
    catalog.write(*WRITES)
    catalog.describe(declarer("other"), "x:other")
    assert (catalog.ask(fingerprints, keys), catalog.ask(has_strays)) == (before, False)


def test_the_search_row_of_an_asset_that_was_deleted_by_hand_goes(catalog):
    catalog.write(WRITES[1])
    for table in ("statements", "assets"):
        catalog.execute(f"DELETE FROM {table}")
    assert catalog.rows()["search_index"]
    with catalog.database.writing() as connection:
        remove_strays(connection)
    assert not catalog.rows()["search_index"]


def test_a_run_counts_only_while_its_statements_are_whole(catalog):
    catalog.write(*WRITES)
    assert catalog.write(Write(proxy(), None))[0].input_hash == "inputs"
    catalog.execute("UPDATE statements SET body = replace(body, 'int', 'text')")
    assert catalog.write(Write(proxy(), None))[0].input_hash is None
