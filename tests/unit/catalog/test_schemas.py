"""How complete schemas, partial ones and expectations merge, and what counts as drift."""

import itertools

import pytest

from tests.support.catalog import declarer, expectation, on_one_engine, proxy, scan, schema

pytestmark = on_one_engine

SHOP = declarer("orders")
EXPECTED = expectation("id int64", {"name": "email", "type": "int64", "checks": ["> 0"]})


def columns(catalog):
    return [(column.name, column.type) for column in catalog.show().schema_.columns]


def drift(catalog):
    return [str(found).removeprefix(f"{SHOP.key} ") for found in catalog.show().drift]


def test_notes_on_two_columns_are_laid_over_a_complete_schema(catalog):
    email = {"name": "email", "type": "text", "description": "Comment", "checks": ["a"]}
    catalog.describe(proxy(), schema=schema("id integer", email, "total numeric", complete=True, primaryKey=["id"]))
    notes = {"name": "email", "description": "Buyer", "tags": ["pii"], "checks": ["b"]}
    catalog.describe(SHOP, schema=schema(notes, "id int4"))

    merged = catalog.show().schema_
    assert columns(catalog) == [("id", "integer"), ("email", "text"), ("total", "numeric")]
    assert merged.columns[1].description == "Buyer"
    assert merged.columns[1].tags == ["pii"]
    assert merged.columns[1].checks == ["b", "a"]
    assert merged.complete
    assert merged.primary_key == ["id"]
    assert drift(catalog) == []


def test_another_workspace_cannot_override_the_homes_column_comment(catalog):
    catalog.describe(proxy(), schema=schema({"name": "id", "description": "Ours"}, complete=True))
    catalog.describe(declarer("x", "other"), schema=schema({"name": "id", "description": "Theirs", "tags": ["t"]}))
    column = catalog.show().schema_.columns[0]
    assert (column.description, column.tags) == ("Ours", ["t"])


def test_disagreements_are_drift_and_the_complete_schema_stands(catalog):
    actual = {"name": "id", "type": "bigint", "nullable": False}
    catalog.describe(proxy(), schema=schema(actual, complete=True, primaryKey=["id"]))
    catalog.describe(SHOP, schema=schema({"name": "id", "type": "int", "nullable": True}, "gone", primaryKey=["gone"]))

    assert columns(catalog) == [("id", "bigint")]
    assert drift(catalog) == [
        "says type of column id is int; the catalog shows bigint",
        "says nullable of column id is true; the catalog shows false",
        "has a column gone, which the complete schema lacks",
        "says primaryKey is (gone); the catalog shows (id)",
    ]


def test_the_homes_complete_schema_wins_then_the_observed_one(catalog):
    catalog.describe(proxy(), schema=schema("derived", complete=True))
    catalog.describe(scan(workspace="other"), schema=schema("foreign", complete=True))
    assert columns(catalog) == [("derived", None)]

    catalog.retract(scan(workspace="other"))
    catalog.describe(scan(), schema=schema("derived", "hotfix", complete=True))
    assert columns(catalog) == [("derived", None), ("hotfix", None)]
    assert [(found.declarer, found.column, found.stated) for found in catalog.show().drift] == [
        (proxy().key, "hotfix", False)
    ]


def test_partial_schemas_are_united_and_prove_no_column_absent(catalog):
    catalog.describe(scan(), schema=schema("a integer", "b text"))
    catalog.describe(SHOP, schema=schema("c date", "a"))
    assert columns(catalog) == [("c", "date"), ("a", "integer"), ("b", "text")]
    assert not catalog.show().schema_.complete
    assert drift(catalog) == []


def test_hand_written_column_names_follow_the_engines_case_rule(catalog):
    catalog.describe(proxy(), schema=schema("email", "Origin", "origin", "Channel", complete=True))
    notes = [{"name": name, "tags": ["x"]} for name in ("Email", "Origin", "channel")]
    catalog.describe(SHOP, schema=schema(*notes))

    assert [column.name for column in catalog.show().schema_.columns if column.tags] == ["email", "Origin"]
    assert drift(catalog) == ["has a column channel, which the complete schema lacks"]


def test_another_workspaces_complete_schema_fills_gaps_but_removes_nothing(catalog):
    catalog.describe(SHOP, schema=schema("id int4", "total numeric", "email text", primaryKey=["id"]))
    theirs = proxy(workspace="other")
    catalog.describe(theirs, schema=schema("id integer", "extra date", "total text", complete=True))

    assert columns(catalog) == [("id", "integer"), ("extra", "date"), ("total", "numeric"), ("email", "text")]
    assert not catalog.show().schema_.complete
    assert drift(catalog) == [
        f"{theirs.key} says type of column total is text; the catalog shows numeric",
        f"{theirs.key} has no column email",
        f"{theirs.key} says primaryKey is (); the catalog shows (id)",
    ]


def test_a_stated_key_that_the_database_lacks_is_drift(catalog):
    reference = {"columns": ["a"], "references": "postgres://db:5432/shop.public.t"}
    catalog.describe(proxy(), schema=schema("a", "b", complete=True, primaryKey=["a"], foreignKeys=[reference]))
    stated = [reference | {"references": "postgresql://db/shop.public.T"}, {"columns": ["b"], "references": "x:t"}]
    catalog.describe(SHOP, schema=schema(uniqueKeys=[["a"], ["b"]], foreignKeys=stated))
    assert drift(catalog) == [
        "has (b) in uniqueKeys, which the complete schema lacks",
        "has (b, x:t) in foreignKeys, which the complete schema lacks",
    ]


@pytest.mark.parametrize("complete", [True, False])
def test_an_expectation_never_displaces_what_is_known_of_the_table(new_catalog, complete):
    statements = [
        (declarer("notes", "science"), None),
        (proxy("frames", "science"), EXPECTED),
        (scan(), schema("id bigint", "email text", complete=complete)),
    ]
    for order in itertools.permutations(statements):
        catalog = new_catalog()
        for who, stated in order:
            catalog.describe(who, schema=stated)
        shown = catalog.show()
        assert [(column.type, column.checks) for column in shown.schema_.columns] == [("bigint", []), ("text", ["> 0"])]
        assert [(found.column, found.stated) for found in shown.drift] == [("email", "int64")]
