"""Where aliases, annotations, the sync API and the questions meet."""

import pytest

from tests.support.catalog import ORDERS
from tests.support.manifests import data_asset, lineage_link, source, workspace
from tests.support.server import app_client

POOL = "postgres://pool:6432/shop"
POOLED = f"{POOL}.public.orders"
DATABASE = ORDERS.removesuffix(".public.orders")
ALIASED = source(uri=DATABASE, aliases=[POOL])


def test_a_prefix_is_followed_through_its_alias(apply, cli):
    held = data_asset("held", f"{POOL}.public.held", workspace="other")
    apply(workspace(), workspace("other"), ALIASED, data_asset(lineage={"upstream": [f"{POOL}.public.typo"]}), held)
    expected = [ORDERS, f"{DATABASE}.public.typo", f"{POOL}.public.held"]
    assert [asset["uri"] for asset in cli.json("list", "--under", POOL)] == expected
    assert sorted(hit["asset"]["uri"] for hit in cli.json("search", "--under", POOL)["hits"]) == expected
    assert [asset["uri"] for asset in cli.json("list", "--placeholders", "--under", POOL)] == [expected[1]]


def test_search_finds_an_earlier_name(apply, cli):
    apply(workspace(), data_asset(previousUris=[f"{DATABASE}.public.purchases"]))
    assert [(hit["asset"]["uri"], hit["matched"]) for hit in cli.json("search", "purchases")["hits"]] == [
        (ORDERS, ["name"])
    ]


def test_answers_say_when_another_name_is_held_apart(apply, cli):
    apply(workspace(), ALIASED, data_asset(grants=[]), lineage_link(POOLED, "bi://x/board"))
    assert cli.json("impact", ORDERS)["notes"] == []
    assert cli.json("access", ORDERS)["complete"] is True
    apply(workspace("other"), data_asset("held", POOLED, workspace="other"))
    for question in (["impact"], ["lineage"], ["lineage", "--column=id"], ["show"], ["access"], ["access", "-ocsv"]):
        assert f"{POOLED} is listed as another name" in cli.ok(*question, ORDERS)
    assert not cli.json("access", ORDERS)["complete"]


def test_a_sync_is_warned_that_it_holds_a_name_apart(tmp_path, cli, apply):
    url = f"sqlite:///{tmp_path}/synced.db"
    apply(workspace(), ALIASED, data_asset(), flags=["--catalog", url])
    body = {"workspace": "bi", "assets": [{"uri": uri, "type": "Dataset"} for uri in (POOLED, "x:a")]}
    with app_client(url, in_process=True) as client:
        pooled, other = client.post("/api/v1/assets/sync", json=body).json()["changes"]
    assert [f"another name of {ORDERS}" in log["message"] for log in pooled["logs"]] == [True]
    assert not other["logs"]


@pytest.mark.parametrize("question", ["impact", "lineage", "access"])
def test_a_column_that_nobody_names_gets_a_warning(apply, cli, question):
    link = lineage_link(ORDERS, "bi://x/board", columns=[{"from": "total", "to": "sum"}])
    apply(workspace(), data_asset(schema={"columns": [{"name": "email"}]}), link)
    assert "Did you mean email?" in cli.ok(question, ORDERS, "--column=emial")
    assert [cli.json(question, ORDERS, "--column", name)["notes"] for name in ("Email", "total")] == [[], []]


def test_calling_a_copy_a_pipeline_does_not_hide_it(apply, cli):
    copies = [f"{DATABASE}.public.copy", "s3://lake/copy"]
    links = [lineage_link(ORDERS, copies[0]), lineage_link(*copies, name="on")]
    renamed = [data_asset(f"a{n}", uri, role="Annotate", type="Pipeline") for n, uri in enumerate(copies)]
    apply(workspace(), data_asset(grants=[]), *links, *renamed)
    assert cli.json("access", ORDERS, "--downstream")["unknown"] == copies


def test_show_lists_grants(apply, cli):
    grants = [{"principal": "ann", "privileges": ["read"], "columns": ["email"], "deny": True}]
    apply(workspace(), data_asset(grants=grants), data_asset("a", "x:a", grants=[]), data_asset("b", "x:b"))
    assert "ann denied read email declared local/DataAsset/shop/orders" in " ".join(cli.ok("show", ORDERS).split())
    assert "None (declared)." in cli.ok("show", "x:a")
    assert "Grants" not in cli.ok("show", "x:b")


def test_a_password_in_free_text_is_hidden(apply, cli):
    text = "see postgres://app:hunter2@db/shop"
    asset = data_asset(
        **dict.fromkeys(["description", "deprecated", "definition"], text),
        schema={"columns": [{"name": "id", "description": text, "default": text}]},
        grants=[{"principal": "ann", "privileges": ["read"], "scope": text}],
    )
    link = lineage_link(ORDERS, "x:a", columns=[{"from": "id", "to": "id", "transformation": text}])
    applied = apply(workspace(description=text), source(description=text), asset, link, flags=["-o", "json"])
    assert "hunter2" not in applied.out + cli.ok("export") + cli.ok("history", ORDERS, "-o", "json")
    assert cli.json("show", ORDERS)["definition"] == "see postgres://app:***@db/shop"


def test_a_plan_lists_what_an_alias_moves_last_and_counts_it_once(apply):
    apply(workspace(), data_asset("tags", POOLED, role="Annotate"))
    planned = apply(workspace(), ALIASED, data_asset(), command="plan").out.splitlines()
    assert [line[0] for line in planned if line.endswith(f"asset {ORDERS}")] == ["+", "~"]
    assert planned[-1].startswith("2 created, 1 deleted (")


@pytest.mark.parametrize("question", ["impact", "lineage", "access"])
def test_an_empty_column_is_wrong_usage(cli, question):
    assert cli(question, ORDERS, "--column=").code == 2
