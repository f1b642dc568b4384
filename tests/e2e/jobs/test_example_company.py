"""manifests/, the main job from end to end."""

import csv

from dev import ROOT, tools
from dev.shell import run, wait_for

SHOP = "postgres://db.acme.io:5432/shop.public"


def assert_answers_the_four_questions(cli):
    origin = cli.json("lineage", "metabase://bi.acme.io/revenue", "--column", "revenue", "--upstream")
    assert {
        edge["from"]: [mapping["from"] for mapping in edge["columns"]] for edge in origin["edges"] if edge["columns"]
    } == {
        "bigquery:acme-dw.marts.daily_revenue": ["amount"],
        "bigquery:acme-dw.raw.orders": ["total"],
        f"{SHOP}.orders": ["total"],
    }

    broken = cli.json("impact", f"{SHOP}.orders", "--column", "total")
    assert {owner["owner"]: owner["certain"] for owner in broken["owners"]} == {
        "analytics@acme.io": True,
        "finance@acme.io": True,
        "shop@acme.io": True,
        "data-science@acme.io": False,
    }

    def principals(*flags):
        rows = csv.DictReader(cli.ok("access", f"{SHOP}.customers", "--column=email", "-o", "csv", *flags).splitlines())
        return {row["principal"] for row in rows} - {""}

    assert principals("--downstream") == {"ada", "checkout", "support", "marketing", "loader"}
    assert principals("--write") == {"ada", "checkout", "support"}


def test_the_example_manifests_become_ready_and_one_graph(node, cluster, new_operator, cli):
    cluster.kubectl("apply", "-f", ROOT / "manifests")
    new_operator("--namespace=shop", "--namespace=analytics").start()
    cluster.kubectl("wait", "--for=condition=Ready", "--timeout=120s", "--all", "-n", "shop", "headwater")
    cluster.kubectl("wait", "--for=condition=Ready", "--all", "-n", "analytics", "headwater")
    cluster.kubectl("wait", "--for=condition=SchemaInSync", "-n", "shop", "dataasset/orders")

    assert cli.uris("--placeholders") == []
    upstream = {asset["uri"] for asset in cli.json("lineage", "mlflow://ml.acme.io/churn", "--upstream")["assets"]}
    assert upstream >= {"salesforce://acme/Account", "airflow://airflow.acme.io:8080/nightly"}
    assert_answers_the_four_questions(cli)
    assert "No changes" in cli.ok("plan", "-f", ROOT / "manifests", "--cluster", "prod", "--prune")

    cluster.kubectl("delete", "namespace", "shop", "analytics")
    wait_for("the retractions", lambda: cli.uris() == [])


def test_kustomizes_output_validates(cli, tmp_path):
    for file in (ROOT / "manifests").glob("*.yaml"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    (tmp_path / "kustomization.yaml").write_text(f"resources: {[file.name for file in tmp_path.glob('*.yaml')]}")
    built = run(tools.control_plane() / "kustomize", "build", tmp_path)
    assert cli.json("validate", "-f", "-", stdin=built) == {"valid": 23, "skipped": 3, "problems": []}
