import pytest

from dev import ROOT
from dev.shell import free_port
from tests.support.catalog import ORDERS
from tests.support.manifests import data_asset, lineage_link, workspace


def test_lineage_is_a_tree(cli):
    cli.ok("apply", "-f", ROOT / "manifests")
    assert cli.ok("lineage", "dbt:acme.prod.daily_revenue").splitlines() == [
        "dbt:acme.prod.daily_revenue  dbt model  [analytics@acme.io]",
        "├── upstream",
        "│   ├── airflow://airflow.acme.io:8080/nightly  Airflow DAG; trigger  [analytics@acme.io]",
        "│   └── bigquery:acme-dw.raw.orders  Table  [analytics@acme.io]",
        "│       └── postgres://db.acme.io:5432/shop.public.orders  Dataset; "
        "customer_id -> customer_id, placed_at -> placed_at, total -> total  [shop@acme.io]",
        "└── downstream",
        "    └── bigquery:acme-dw.marts.daily_revenue  Table  [analytics@acme.io]",
        "        └── metabase://bi.acme.io/revenue  Dashboard; amount -> revenue, day -> day  [finance@acme.io]",
    ]


def test_the_tree_marks_cycles_placeholders_and_patterns_that_match_nothing(apply, cli):
    apply(workspace(), data_asset("a", "x:a", lineage={"upstream": ["x:b"], "downstream": ["x:b", "y:*"]}))
    assert cli.ok("lineage", "x:a", "--downstream").splitlines()[2:] == [
        "    ├── x:b  placeholder",
        "    │   └── x:a  Dataset  (cycle)",
        "    └── y:*  matches nothing yet",
    ]
    assert cli("history", "y:never").code == 1


def test_json_has_the_fields_of_the_spec(apply, cli):
    spec = {"subType": "Table", "properties": {"days": 400, "audited": True, "none": None}, "tags": ["a"]}
    mapping = {"from": "total", "to": "amount", "transformation": "sum"}
    apply(workspace(), data_asset(**spec), lineage_link(ORDERS, "bi://x/report", columns=[mapping]))

    expected = spec | {"uri": ORDERS, "type": "Dataset", "workspace": "shop/shop", "source": "postgres://db:5432/shop"}
    expected |= {"placeholder": False, "lineage": {"upstream": [], "downstream": ["bi://x/report"]}}
    assert cli.json("show", "postgresql://DB/shop.public.Orders").items() >= expected.items()
    graph = cli.json("lineage", ORDERS)
    assert (
        graph["edges"][0].items()
        >= {"from": ORDERS, "to": "bi://x/report", "type": "Data", "columns": [mapping]}.items()
    )
    assert graph == cli.export()


def test_list_filters_and_pages(apply, cli, monkeypatch):
    monkeypatch.setattr("headwater.client._PAGE_SIZE", 2)
    apply(
        workspace(),
        data_asset(lineage={"downstream": ["x:a.1", "x:a.2", "x:b"]}),
        data_asset("d", "x:d", type="Dashboard"),
    )
    assert cli.uris() == [ORDERS, "x:a.1", "x:a.2", "x:b", "x:d"]
    assert cli.uris("--placeholders") == ["x:a.1", "x:a.2", "x:b"]
    assert cli.uris("--workspace", "shop/shop") == [ORDERS, "x:d"]
    assert cli.uris("--type", "Dashboard") == ["x:d"]
    assert cli.uris("--under", "x:a") == ["x:a.1", "x:a.2"]


@pytest.mark.parametrize("command", [["show", ORDERS], ["history", ORDERS], ["list"], ["lineage", ORDERS]])
def test_users_text_stays_text_in_the_terminal(apply, cli, command):
    apply(workspace(), data_asset())
    apply(data_asset(subType="[red]\x1b[2J:smile:"))
    printed = cli.ok(*command)
    assert "\x1b" not in printed
    assert "[2J:smile:" in printed
    assert "[red]" in printed


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["show", "x:nothing"], 1, "No asset x:nothing"),
        (["lineage", "x:nothing"], 1, "No asset x:nothing"),
        (["impact", "x:nothing"], 1, "No asset x:nothing"),
        (["impact", "x:a", "--column", ""], 2, "--column"),
        (["history", "x:nothing"], 1, "never been in the catalog"),
        (["list", "--workspace", "typo"], 1, "no workspace typo"),
        (["plan", "-f", ROOT / "manifests", "--cluster", "typo"], 1, "No cluster named typo"),
        (["show", "orders"], 2, "not a URI"),
        (["show", "postgres://app:hunter2@db/shop"], 2, "holds a password"),
        (["lineage", "x:a", "--depth", "0"], 2, "--depth"),
        (["list", "--catalog", "catalog.db"], 2, "sqlite:///FILE"),
        (["operator", "--catalog", "postgresql://127.0.0.1/x"], 2, "Give --cluster"),
        (["operator", "--cluster", "local"], 2, "reserved"),
        (["serve", "--listen", "8080"], 2, "HOST:PORT"),
        (["--catalog", f"http://app:hunter2@127.0.0.1:{free_port()}", "list"], 3, "Cannot reach the catalog"),
        (["list", "--catalog", f"postgresql://app:hunter2@127.0.0.1:{free_port()}/x"], 3, "catalog is unavailable"),
    ],
)
def test_exit_codes(cli, arguments, code, message):
    result = cli(*arguments)
    assert (result.code, result.out) == (code, "")
    assert message in result.err
    assert "hunter2" not in result.err
