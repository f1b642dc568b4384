"""Files that dbt itself wrote, for the projects in dbt_projects. The column edges are model-labelled from their SQL."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from dev.dbt import dbt
from tests.support.extractors.dbt import changes_of, columns_of, flows, hits

pytestmark = pytest.mark.slow

PROJECTS = Path(__file__).with_name("dbt_projects")
ORDERS = 'CREATE TABLE orders (id int, "Buyer" text, country text, price int, placed_at timestamp, is_test bool)'


def test_a_run_of_dbt_postgres(cli, postgres, tmp_path):
    project, database = shutil.copytree(PROJECTS / "shop", tmp_path / "shop"), postgres.create_database()
    postgres.client("psql", "--dbname", database, "--command", ORDERS)
    output = {"type": "postgres", "host": "127.0.0.1", "port": postgres.port, "user": "postgres", "password": ""}
    outputs = {name: output | {"dbname": database, "schema": name.replace("prod", "dw")} for name in ("prod", "pr_123")}
    profile = {"target": "prod", "outputs": outputs}
    (project / "profiles.yml").write_text(yaml.safe_dump({"shop": profile}))
    dbt("postgres", project, "build")
    dbt("postgres", project, "docs", "generate")

    flags = ["dbt", "--manifest", project / "target/manifest.json", "--catalog-file", project / "target/catalog.json"]
    result = cli("register", *flags, "--target", "prod", "--warehouse", "postgres://db")
    assert "Read 1 exposure, 8 models, 1 seed, 1 snapshot, 1 source. Traced 25 of 25 columns (100%)." in result.err
    export, db = cli.export(), f"postgres://db:5432/{database}"
    assert flows(export) == {
        *("orders.id > stg_orders.order_id", "orders.Buyer > stg_orders.buyer"),
        *(f"orders.{name} > stg_orders.{name}" for name in ("country", "price", "placed_at")),
        *(f"stg_orders.{name} > doubled().{name}" for name in ("order_id", "country")),
        *("stg_orders.price > doubled().doubled", "stg_orders.price > revenue.total"),
        *("countries.label > revenue.country", "buyers_v1.price > in_euros.euros", "currencies.cents > in_euros.euros"),
        *("stg_orders.placed_at > daily_orders.day", "stg_orders.order_id > daily_orders.orders"),
        *("stg_orders.buyer > buyers_v1.buyer", "stg_orders.price > buyers_v1.price"),
        "stg_orders.buyer > buyers_v2.buyer",
        *(f"stg_orders.{name} > order_history.{name}" for name in ("order_id", "price", "placed_at")),
        *(f"stg_orders.placed_at > order_history.dbt_{name}" for name in ("updated_at", "valid_from", "valid_to")),
        *(f"stg_orders.{name} > order_history.dbt_scd_id" for name in ("order_id", "placed_at")),
    }
    assert hits(cli, f"{db}.dw.countries", "label") == {
        "revenue()",
        "revenue",
        "revenue.country",
        "board()",
    }  # It groups.
    pipelines = ["buyers.v1", "buyers.v2", "currencies", "daily", "doubled", "in_euros", "order_history", "revenue"]
    assert cli.uris("--type", "Pipeline") == [f"dbt:shop.prod.{name}" for name in [*pipelines, "stg_orders"]]

    revenue, staged = (cli.json("show", f"{db}.dw.{name}") for name in ("revenue", "stg_orders"))
    assert revenue["owners"] == ["finance@acme.io"]
    assert revenue["tags"] == ["finance"]
    assert revenue["schema"]["primaryKey"] == ["country"]
    assert revenue["schema"]["columns"][1]["checks"] == ["total >= 0"]
    assert staged["schema"]["primaryKey"] == ["order_id"]
    assert [key["references"] for key in staged["schema"]["foreignKeys"]] == [f"{db}.dw.countries"]
    assert [column["checks"] for column in staged["schema"]["columns"][2:4]] == [
        ["in ('de', 'fr')"],
        ["not null where country = 'de'"],
    ]
    assert cli.json("show", f"{db}.dw.daily_orders")["schema"]["checks"] == ["passes the test no_negative_days"]
    assert cli.json("show", f"{db}.public.orders")["owners"] == ["shop@acme.io"]
    buyers = cli.json("show", f"{db}.dw.buyers_v1")
    assert "2099-01-31" in buyers["deprecated"]
    assert buyers["inherited"]["tags"][0]["tag"] == "pii"
    board = cli.json("show", "dbt-exposure:shop.prod.board")
    assert board["type"] == "Dashboard"
    assert board["owners"] == ["ana@acme.io"]

    # The database itself has the same tables, columns, types and views, so reading it adds none.
    def shapes(assets):
        listed = {asset["uri"]: asset["schema"]["columns"] for asset in assets if asset["uri"].startswith(db)}
        return {uri: [(column["name"], column["type"]) for column in columns] for uri, columns in listed.items()}

    proxy = ["--host", "db", "--db", database, "--proxy-host", "127.0.0.1", "--proxy-port", postgres.port]
    read = yaml.safe_load_all(cli.ok("register", "postgres", *proxy, "-o", "yaml"))
    assert shapes(manifest["spec"] for manifest in read if manifest["kind"] == "DataAsset") == shapes(export["assets"])
    cli.ok("register", "postgres", *proxy)
    assert len(cli.export()["assets"]) == len(export["assets"])
    assert flows(cli.export()) == flows(export)
    assert cli.json("check", *flags, "--target", "prod", "--warehouse", "postgres://db")["changes"] == []

    # A pull request is compiled for a schema of its own, where nothing is built, and reads production's models.
    def check(*arguments):
        dbt("postgres", project, "compile", "--target", "pr_123", "--target-path", "pr", *arguments)
        given = [
            *flags[:2],
            project / "pr/manifest.json",
            *flags[3:],
            "--target",
            "prod",
            "--warehouse",
            "postgres://db",
        ]
        return json.loads(cli("check", *given, "-o", "json").out)

    unchanged = check()
    assert (unchanged["changes"], unchanged["notCompared"]) == ([], [])
    for file, old, new in (
        ("daily", "count(order_id)", "count(order_id) * 100"),
        ("buyers_v2", "select", "{{ config(schema='people') }} select"),
        ("in_euros", "b.price / cents", "(b.price / cents)::text"),
        ("revenue", "c.code", "c.cod"),
    ):
        path = project / f"models/{file}.sql"
        path.write_text(path.read_text().replace(old, new))
    assert changes_of(check("--select", "state:modified", "--defer", "--state", "target")) == {
        *("expression-changed daily_orders.orders", "asset-dropped buyers_v2"),
        *("expression-changed in_euros.euros", "type-changed in_euros.euros"),
        *("reference-broken revenue", "expression-changed revenue"),
    }


def test_a_manifest_of_dbt_decodable(cli, tmp_path):
    project = shutil.copytree(PROJECTS / "streams", tmp_path / "streams")
    dbt("decodable", project, "parse", "--write-manifest")
    manifest = project / "target/manifest.json"
    flags = ["dbt", "--manifest", manifest, "--target", "dev", "--warehouse", "decodable://acme", "--materialize-tests"]
    cli.ok("register", *flags)

    export, stream = cli.export(), "decodable://acme/ana__"
    pairs = {"requests", "per_minute", "errors", "statuses", "not_null_requests_host"}
    assert {asset["uri"]: (asset.get("subType"), asset.get("displayName")) for asset in export["assets"]} == {
        **{f"{stream}{name}": ("Stream", None) for name in pairs},
        **{f"dbt:streams.dev.{name}": ("Decodable pipeline", f"ana__{name}") for name in pairs},
        "dbt:streams.dev.statuses": ("Decodable connection", "ana__statuses"),
        "decodable://acme/access_log": (None, None),
    }
    edges = {(edge["from"], edge["to"]) for edge in export["edges"]}
    assert {(f"dbt:streams.dev.{name}", f"{stream}{name}") for name in pairs} <= edges
    assert {flow.replace("ana__", "") for flow in flows(export)} == {
        *("access_log.value > requests.time", "access_log.value > requests.code", "access_log.host > requests.host"),
        *("requests.time > per_minute.minute_start", "requests.host > per_minute.hosts"),
        "statuses.label > per_minute.label",
        *(f"requests.{name} > errors.{name}" for name in ("time", "code", "host")),
    }
    assert "ana__not_null_requests_host" in hits(cli, f"{stream}requests", "host")
    assert [*columns_of(cli, f"{stream}not_null_requests_host")] == ["failures", "should_warn", "should_error"]
    requests = cli.json("show", f"{stream}requests")["schema"]
    assert requests["checks"] == ["WATERMARK FOR `time` AS `time` - INTERVAL '2' SECOND"]
    assert [column.get("type") for column in requests["columns"]] == [None, "INT", None]
    assert cli.json("show", f"{stream}per_minute")["schema"]["primaryKey"] == ["minute_start", "label"]

    assert cli.json("register", *flags)["changes"] == []
    content = json.loads(manifest.read_text())
    del content["nodes"]["model.streams.errors"]
    manifest.write_text(json.dumps(content))
    cli.ok("register", *flags)
    assert {asset["uri"] for asset in export["assets"]} - {*cli.uris()} == {f"{stream}errors", "dbt:streams.dev.errors"}
    cli.ok("retract", "Registration/default/dbt/streams.dev")
    assert cli.uris() == []
    assert cli.export()["edges"] == []
