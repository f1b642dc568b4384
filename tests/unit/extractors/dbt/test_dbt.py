"""What `register dbt` makes of a manifest, and what `check dbt` of a change."""

import hashlib
import json

import pytest

from dev.shell import run
from tests.support.extractors.dbt import DB, columns_of, flows, generic_test, hits, model, node, source, write_project
from tests.support.manifests import as_yaml, data_asset, lineage_link, workspace

RAW = "source.shop.raw"


@pytest.mark.parametrize("adapter", ["postgres", "snowflake"])
@pytest.mark.parametrize("spelling", ["SKU", "sku"])
def test_the_manifest_and_the_catalog_spell_a_column_differently(cli, tmp_path, adapter, spelling):
    item = model("item", "select 'a' as sku", columns=[{"name": "sku", "description": "Stock code"}])
    flags = write_project(
        tmp_path, item, built={"item": f"{spelling} text"}, adapter=adapter, warehouse=f"{adapter}://db"
    )
    cli.ok("register", *flags)
    [column] = columns_of(cli, f"{adapter}://db/dw.s.item").values()
    assert column["name"] == spelling
    assert column["type"] == "text"
    assert column["description"] == "Stock code"


def test_only_a_test_of_every_row_is_a_promise(cli, tmp_path):
    tests = [
        generic_test("not_null", "a", "w", config={"severity": "warn"}),
        generic_test("unique", "a", "w", config={"error_if": ">10"}),
        generic_test("unique", "a", "x", config={"enabled": False}),
        generic_test("accepted_range", "a", "x", min_value=0, max_value=9, inclusive=False),
        generic_test("accepted_values", "a", "y", arguments={"values": ["it's", 1]}),
        generic_test("unique_combination_of_columns", "a", combination_of_columns=["X", "y"]),
        generic_test("unique", "a", "x || y"),
        generic_test("recency", "a", field="w", days=1),
    ]
    cli.ok("register", *write_project(tmp_path, model("a", "select 1 w, 2 x, 3 y", primary_key=["w"]), *tests))
    schema = cli.json("show", f"{DB}a")["schema"]
    assert [(column.get("nullable"), column.get("unique"), column["checks"]) for column in schema["columns"]] == [
        (None, None, ["not null (only warns)", "unique (fails if failures >10)"]),
        (None, None, ["> 0 and < 9"]),
        (None, None, ["in ('it''s', 1)"]),
    ]
    assert schema["primaryKey"] == []
    assert schema["uniqueKeys"] == [["x", "y"]]
    assert schema["checks"] == ["recency(days=1, field='w')", "x || y: unique"]


def test_a_manifest_of_dbt_1_0(cli, tmp_path):
    a = model("a", raw_sql="select 1 as x", package="money")
    b = model("b", compiled_sql="select x from dw.s.a", after=["model.money.a"])
    hashed = hashlib.md5(b"shop").hexdigest()
    cli.ok("register", *write_project(tmp_path, a, b, version=4, project_name=None, project_id=hashed))
    assert flows(cli.export()) == {"a.x > b.x"}
    assert cli.uris("--type", "Pipeline") == ["dbt:shop.prod.a", "dbt:shop.prod.b"]


def test_namesakes_other_projects_and_metrics(cli, tmp_path):
    nodes = [
        model("a", "select 1 as x"),
        model("a", "select 2 as x", package="money", alias="money_a"),
        model("theirs", package="crm", original_file_path=""),
        model("b", "select y from dw.s.theirs", after=["model.crm.theirs"]),
        source("again", alias="a", tags=["loaded"]),
        node("metric", "sales", after="b"),
        node("exposure", "a", type="ml", after=["metric.shop.sales"]),
    ]
    cli.ok("register", *write_project(tmp_path, *nodes))
    assert cli.uris("--type", "Pipeline") == ["dbt:shop.prod.a", "dbt:shop.prod.b", "dbt:shop.prod.money.a"]
    assert cli.uris("--placeholders") == [f"{DB}theirs"]
    assert cli.json("show", f"{DB}a")["tags"] == ["loaded"]
    exposure = cli.json("show", "dbt-exposure:shop.prod.a")
    assert exposure["type"] == "MlModel"
    assert exposure["lineage"]["upstream"] == [f"{DB}b"]


def test_a_link_leads_to_the_models_file(cli, tmp_path):
    (target := tmp_path / "analytics/target").mkdir(parents=True)
    (target.parent / "dbt_project.yml").touch()
    run("git", "init", "-q", tmp_path)
    run("git", "-C", tmp_path, "remote", "add", "origin", "git@github.com:acme/shop.git")
    cli.ok("register", *write_project(target, model("a", "select 1 x"), model("b", raw_code="select 1 x", package="p")))
    link = {"name": "code", "url": "https://github.com/acme/shop/blob/HEAD/analytics/models/a.sql"}
    assert [cli.json("show", uri)["links"] for uri in ("dbt:shop.prod.a", f"{DB}a", f"{DB}b")] == [[link], [link], []]


def test_no_credential_is_stored(cli, tmp_path):
    url = "postgres://app:hunter2@db/shop"
    meta = {
        "api_key": "hunter2",
        "password": 20240229,
        "sync": {"url": url, "password": "hunter2"},
        "owner": url,
        "tier": 1,
    }
    a = model("a", f"select dblink('{url}', x) y from s.t", description=url, meta=meta, tags=[url], columns=[])
    test = generic_test("reachable", "a", "y", url=url, token="hunter2")
    flags = write_project(tmp_path, a, test, node("exposure", "e", url="https://bi/x?token=hunter2"))
    result = cli("register", *flags, "-o", "yaml")
    assert result.code == 0
    assert "hunter2" not in result.out + result.err
    assert "20240229" not in result.out
    assert "dbt.meta.tier: 1" in result.out


@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        ({"version": 3}, 1, "manifest v3 is from before dbt 1.0"),
        (
            {"dbt_schema_version": "https://schemas.getdbt.com/dbt/run-results/v6.json"},
            1,
            "it is dbt's run-results file",
        ),
        ({"project_name": None, "project_id": "unknown"}, 2, "give --project NAME"),
        ({"warehouse": "db.acme.io"}, 2, "It takes a scheme and a host"),
        ({"warehouse": "postgres://app:hunter2@db"}, 2, "holds a password"),
        ({"warehouse": "postgres://db/other"}, 2, "nothing in other"),
        ({"warehouse": "db.acme.io:5432"}, 2, "lacks its scheme"),
        ({"warehouse": "snowflake://org-a"}, 2, "The manifest is for postgres"),
        ({"adapter": "bigquery"}, 2, "give bigquery"),
        ({"adapter": "decodable"}, 2, "give decodable://ACCOUNT"),
    ],
)
def test_bad_input_is_named_before_the_catalog_is_opened(cli, tmp_path, change, code, message):
    catalog = f"--catalog=sqlite:///{tmp_path}/new.db"
    result = cli(catalog, "register", *write_project(tmp_path, model("b", "select 1 x"), **change))
    assert result.code == code
    assert message in result.err
    assert "hunter2" not in result.err
    assert not (tmp_path / "new.db").exists()


def test_a_wrong_warehouse_is_refused_before_any_file_is_read(cli):
    result = cli("register", "dbt", "--manifest", "missing.json", "--target", "prod", "--warehouse", "db:5432")
    assert result.code == 2
    assert "--warehouse: it lacks its scheme" in result.err


def test_a_file_that_cannot_be_read_is_named_with_the_place(cli, tmp_path):
    flags = write_project(tmp_path, model("a", depends_on={"nodes": "b"}))
    assert "manifest.json: nodes > model.shop.a > depends_on > nodes: " in cli("register", *flags).err
    (tmp_path / "manifest.json").write_text('{\n"nodes": {')
    assert "manifest.json:2: not JSON" in cli("register", *flags).err


def test_links_and_openlineage_events_meet_the_models(cli, tmp_path):
    nodes = [source("raw"), model("a", "select x from dw.s.raw", after=[RAW]), node("exposure", "e", after="a")]
    cli.ok("register", *write_project(tmp_path, *nodes))
    before = cli.uris()
    event = {
        "eventType": "COMPLETE",
        "eventTime": "2026-01-01T00:00:00Z",
        "run": {"runId": "0190b7a0-0000-7000-8000-000000000000"},
        "job": {"namespace": "dbt:shop.prod", "name": "dw.s.shop.a.build.run"},
        "inputs": [{"namespace": "postgres://db:5432", "name": "dw.s.raw"}],
        "outputs": [{"namespace": "postgres://db:5432", "name": "dw.s.a"}],
    }
    (tmp_path / "event.json").write_text(json.dumps(event))
    cli.ok("register", "openlineage", "--files", tmp_path / "event.json")
    assert cli.uris() == before
    link = lineage_link("airflow://host/nightly", "dbt:shop.prod.*", type="Trigger")
    cli.ok("apply", "-n", "shop", "-f", "-", stdin=as_yaml(workspace(), link))
    assert [edge["to"] for edge in cli.export()["edges"] if edge["type"] == "Trigger"] == ["dbt:shop.prod.a"]


def _chain(folder, a="x, y", b="y as z", sources=("raw",), built=None):
    return write_project(
        folder,
        *map(source, sources),
        model("a", f"select {a} from dw.s.raw", materialized="view"),
        model("b", f"select {b} from dw.s.a", after="a", materialized="view"),
        built=built,
    )


BUILT = {"raw": "x, y", "a": "x, y", "b": "z"}


@pytest.mark.parametrize("built", [BUILT, None], ids=["old catalog file", "none"])
@pytest.mark.parametrize(("b", "hit"), [("y as z", {f"{DB}b", "dbt:shop.prod.b", "bi://x/report"}), ("x as z", set())])
def test_check_tells_whom_a_dropped_column_hits(cli, tmp_path, built, b, hit):
    cli.ok("register", *_chain(tmp_path, built=BUILT))
    report = data_asset("report", "bi://x/report", lineage={"upstream": [f"{DB}b"]})
    cli.ok("apply", "-n", "shop", "-f", "-", stdin=as_yaml(workspace(), report))
    result = cli("check", *_chain(tmp_path, a="x", b=b, built=built), "-o", "json")
    [change] = [change for change in json.loads(result.out)["changes"] if change["breaking"]]
    assert result.code == 1
    assert change["kind"] == "column-dropped"
    assert change["asset"] == f"{DB}a"
    assert change["column"] == "y"
    assert {reached["uri"] for reached in change["hits"]} == hit


def test_check_leaves_sources_to_their_owners(cli, tmp_path):
    cli.ok("register", *_chain(tmp_path, sources=["raw", "old"], built=BUILT))
    assert cli.json("check", *_chain(tmp_path, sources=["raw", "new"]))["changes"] == []


def test_a_source_that_is_registered_first_still_belongs_to_its_owner(cli, tmp_path):
    cli.ok("register", *_chain(tmp_path, built=BUILT), "--workspace", "analytics")
    assert cli.json("show", f"{DB}raw")["workspace"] is None
    assert cli.json("show", f"{DB}a")["workspace"] == "analytics"
    cli.ok("apply", "-n", "shop", "-f", "-", stdin=as_yaml(workspace(), data_asset("raw", f"{DB}raw")))
    assert cli.json("show", f"{DB}raw")["workspace"] == "shop/shop"


def test_check_sees_a_contract_change_and_a_removed_model(cli, tmp_path):
    def project(kind, constraints, *others):
        column = {"name": "x", "data_type": kind, "constraints": constraints}
        a = model("a", "select 1 x", columns=[column], config={"contract": {"enforced": True}})
        return write_project(tmp_path, a, *others, built={"a": "x bigint"})

    cli.ok("register", *project("int8", [{"type": "not_null"}], model("b", "select 1 x")))
    changes = cli.json("check", *project("int", []), "--fail-on", "never")["changes"]
    assert [(change["kind"], change["asset"]) for change in changes] == [
        ("type-narrowed", f"{DB}a"),
        ("not-null-lifted", f"{DB}a"),
        ("asset-dropped", f"{DB}b"),
    ]


@pytest.mark.parametrize(
    "config",
    [
        {"watermark": "`t` AS t - INTERVAL '1' SECOND", "primary_key": "`k`"},
        {"watermarks": [{"name": "t", "expression": "t - INTERVAL '1' SECOND"}], "primary_key": ["k"]},
        {
            "output_stream": {
                "schema_v2": {
                    "watermarks": [{"name": "t", "expression": "t - INTERVAL '1' SECOND"}],
                    "constraints": {"primary_key": ["k"]},
                }
            }
        },
    ],
    ids=["1.3", "2.0rc1", "2.0rc2"],
)
def test_each_way_to_give_a_streams_watermark_and_key(cli, tmp_path, config):
    a = model("a", "select k, t from _events", config=config)
    cli.ok("register", *write_project(tmp_path, a, adapter="decodable", warehouse="decodable://acme"))
    schema = cli.json("show", "decodable://acme/a")["schema"]
    assert schema["primaryKey"] == ["k"]
    assert schema["checks"] == ["WATERMARK FOR `t` AS t - INTERVAL '1' SECOND"]


def test_decodable_reads_a_seeds_fields_and_says_what_it_left_out(cli, tmp_path):
    seed = node("seed", "codes", original_file_path="codes.csv", config={"column_types": {"n": "INT"}})
    a = model("a", "select * from codes", after=["seed.shop.codes"])
    nodes = (seed, a, generic_test("not_null", "a", "n"))
    flags = [*write_project(tmp_path, *nodes, adapter="decodable", warehouse="decodable://acme"), "--project-dir"]
    notes = cli("register", *flags, tmp_path).err
    assert "codes: the seed's file was not found" in notes
    assert "No pipeline or stream is registered for 1 test." in notes

    (tmp_path / "codes.csv").write_bytes(b'\xef\xbb\xbfn,"label, long"\r\n1,one\r\n')
    notes = cli("register", *flags, tmp_path, "--materialize-tests").err
    assert "was not found" not in notes
    assert "No pipeline" not in notes
    columns = columns_of(cli, "decodable://acme/codes")
    assert {name: column.get("type") for name, column in columns.items()} == {"n": "INT", "label, long": None}
    assert flows(cli.export()) == {"codes.n > a.n", "codes.label, long > a.label, long"}


def test_manifests_keep_what_is_untraced(cli, tmp_path):
    flags = write_project(tmp_path, source("raw"), model("a", "select * from dw.s.raw", after=[RAW]))
    printed = cli.ok("register", *flags, "-o", "yaml", "--workspace", "shop")
    cli.ok("apply", "-n", "shop", "-f", "-", stdin=f"{as_yaml(workspace())}---\n{printed}")
    assert [edge["untracedColumns"] for edge in cli.export()["edges"] if edge["untracedColumns"]] == [["*"]]
    assert "a?" in hits(cli, f"{DB}raw", "any")
