from tests.support.catalog import ORDERS
from tests.support.manifests import data_asset, workspace


def test_search_prints_hits_and_how_to_narrow_them(apply, cli):
    columns = [{"name": "email\x1b[2J", "tags": ["pii"]}]
    apply(workspace(), data_asset(schema={"columns": columns}), data_asset("d", "x:d", type="Dashboard", tags=["pii"]))
    printed = cli.ok("search", "pii")
    assert r"column email\x1b[2J" in printed
    assert printed.endswith("2 assets.\n")
    assert "Dashboard (1), Dataset (1)" in cli.ok("search", "pii", "--limit", 1)
    assert [hit["asset"]["uri"] for hit in cli.json("search", "--tag=pii", "--type=Dataset")["hits"]] == [ORDERS]
    assert cli.json("search", "--technology=postgresql")["total"] == 1
    assert cli.ok("search", "pii", "nothing") == "No asset matches.\n"
    assert cli("search", "pii", "--workspace=typo").code == 1
    refused = cli("search", "postgres://app:hunter2@db/shop")
    assert refused.code == 2
    assert "hunter2" not in refused.err


def test_placeholders_come_with_the_near_miss_and_who_named_them(apply, cli):
    typo = ORDERS.replace("orders", "odrers")
    apply(workspace(), data_asset(), data_asset("d", "x:d", lineage={"upstream": [typo]}))
    assert cli.ok("list", "--placeholders").splitlines() == [
        typo,
        f"  did you mean  {ORDERS}",
        "  named by      local/DataAsset/shop/d",
    ]
    (found,) = cli.json("list", "--placeholders")
    assert (found["nearMiss"], found["namedBy"]) == (ORDERS, ["local/DataAsset/shop/d"])
