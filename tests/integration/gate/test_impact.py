"""Impact as an alarm that people read: what breaks, what changes, and what is not known."""

import json
import os
import re

import pytest

from tests.support.catalog import edge, schema
from tests.support.extractors.openlineage import event
from tests.support.manifests import data_asset, lineage_link, workspace
from tests.support.server import app_client

SHOP = "postgres://db:5432/shop.public"
STAR = {"from": "*", "to": "*"}


def post(path, body):
    with app_client(os.environ["HEADWATER_CATALOG"], in_process=True) as client:
        client.post(path, json=body).raise_for_status()


def page(path):
    with app_client(os.environ["HEADWATER_CATALOG"], trusted_user_header="X-User") as client:
        return client.get(path, headers={"X-User": "ada"}).raise_for_status().text


@pytest.fixture
def register(cli):
    """As an extractor does. A table is given by its columns."""

    def register(name="tables", *, assets=(), edges=(), **tables):
        listed = [{"uri": f"x:{uri}", "schema": schema(*text.split(), complete=True)} for uri, text in tables.items()]
        declaration = {"assets": [*listed, *assets], "edges": edges}
        body = {"workspace": "db", "type": "test", "name": name, "declaration": declaration}
        post("/api/v1/registrations", body)

    return register


@pytest.fixture
def link(apply):
    def link(upstream, downstream, *pairs, **more):
        columns = edge(upstream, downstream, *pairs)["columns"]
        name = re.sub(r"\W+", "-", f"{upstream}-{downstream}".lower())
        assert apply(workspace(), lineage_link(upstream, downstream, name, columns=columns, **more)).code == 0

    return link


def short(uri, column, certain=True):
    return re.split("[.:/]", uri)[-1] + (f".{column}" if column else "") + "?" * (not certain)


@pytest.fixture
def effects(cli):
    """Such as {"b.total?": "values"}, with a ? for a hit that is only possible."""

    def of(uri, column):
        hits = cli.json("impact", uri, "--column", column)["hits"]
        return {short(hit["uri"], hit["column"], hit["certain"]): hit["effect"] for hit in hits}

    return of


@pytest.fixture
def inputs(cli):
    def of(uri, column):
        steps = cli.json("lineage", uri, "--column", column, "--upstream")["steps"]
        return {short(step["far"]["uri"], step["far"]["column"], step["certain"]) for step in steps}

    return of


def test_a_generated_column_passes_its_input_on(service, cli, effects, inputs):
    service.merge(
        """create table users (id int, email text, email_lower text generated always as (lower(email)) stored);
        create view contacts as select id, email_lower from users; grant select on contacts to mailer"""
    )
    assert effects(f"{SHOP}.users", "email") == {"users.email_lower": "breaks", "contacts.email_lower": "values"}
    assert inputs(f"{SHOP}.contacts", "email_lower") == {"users.email_lower", "users.email"}
    assert "mailer" in {row["principal"] for row in cli.json("access", f"{SHOP}.users", "--column", "email")["access"]}


def test_an_edge_within_an_asset_is_followed_by_columns_and_by_nothing_else(register, apply, cli, effects, inputs):
    within = edge("x:t", "x:t", "a>b", "b>c", "c>b")
    register(t="a b c", u="c", edges=[within, edge("x:t", "x:u", "c>c"), edge("x:u", "x:u")])
    apply(workspace(), data_asset("t", "x:t", schema={"columns": [{"name": "a", "tags": ["pii"]}]}))
    assert effects("x:t", "a") == {"t.b": "breaks", "t.c": "values", "u.c": "values"}
    assert inputs("x:u", "c") == {"t.c", "t.b", "t.a"}
    assert [tag["column"] for tag in cli.json("show", "x:t")["inherited"]["tags"]] == ["b", "c"]

    assert [hit["uri"] for hit in cli.json("impact", "x:t")["hits"]] == ["x:u"]
    assert cli.json("show", "x:t")["lineage"] == {"upstream": [], "downstream": ["x:u"]}
    for graph in (cli.export(), cli.json("lineage", "x:t"), cli.json("lineage", "x:t", "--column", "a")):
        assert [(one["from"], one["to"]) for one in graph["edges"]] == [("x:t", "x:u")]
        assert [one["to"] for one in graph["selfEdges"]] == ["x:t"]
    assert cli.ok("export", "--format", "dot").count("->") == 1
    assert cli.ok("export", "--format", "dot", "--detail", "full").count('kind="mapped"') == 4
    assert "<svg" in page("/asset/lineage?uri=x:t&column=a")


def test_an_alias_moves_an_edge_within_an_asset_and_makes_none(register, apply, cli, effects):
    register(edges=[edge("x:old", "x:old", "a>b"), edge("x:old", "x:replica", "a>c")])
    assert apply(workspace(), data_asset("new", "x:new", previousUris=["x:old"])).code == 0
    assert effects("x:new", "a") == {"new.b": "breaks", "replica.c": "breaks"}

    apply(
        workspace(), data_asset("one", "x:one", previousUris=["x:two"]), lineage_link("x:one", "x:two", columns=[STAR])
    )
    assert [one["to"] for one in cli.export()["selfEdges"]] == ["x:new"]


def test_a_column_that_is_only_named_breaks_its_query_and_changes_nothing(service, link, cli, effects):
    service.merge(
        """create table t (id int, version int);
        create view v as with a as (select id, version from t) select id from a"""
    )
    link(f"{SHOP}.v", "x:board", "id>id")
    assert effects(f"{SHOP}.t", "version") == {"v": "breaks", "board": "names"}
    assert {hit["how"] for hit in cli.json("impact", f"{SHOP}.t", "--column", "version")["hits"]} == {"names"}
    assert "t.version  Table; is only named" in cli.ok("lineage", f"{SHOP}.v", "--column", "id")
    assert not service.report("alter table t drop version cascade")["passed"]


def test_a_join_key_hits_the_columns_that_it_feeds_and_other_assets_once(cli, public_data, effects):
    folder = public_data / "dbt/jaffle-shop-postgres-v12"
    files = ["--manifest", folder / "manifest.json", "--catalog-file", folder / "catalog.json"]
    cli.ok("register", "dbt", *files, "--target", "prod", "--warehouse", "postgres://db")
    (supplies,) = (uri for uri in cli.uris() if uri.startswith("postgres") and uri.endswith(".raw_supplies"))
    hits = [hit for hit in cli.json("impact", supplies, "--column", "sku")["hits"] if hit["type"] == "Dataset"]

    def having(effect):
        return sorted(short(hit["uri"], hit["column"]) for hit in hits if hit["effect"] == effect)

    assert having("breaks") == ["stg_supplies.product_id", "stg_supplies.supply_uuid"]
    assert having("values") == ["supplies.product_id", "supplies.supply_uuid"]
    assert having("rows") == ["customers", "downstream_report", "order_items", "orders", "orders_snapshot", "report"]
    assert len(hits) == 10


def test_the_answer_leads_with_what_breaks_and_with_dashboards(register, cli):
    def owned(name, kind, *owners):
        return {"uri": f"x:{name}", "type": kind, "owners": owners}

    register(
        t="key",
        assets=[
            *(owned(name, "Dataset", "data") for name in ("fed", "joined", "summed")),
            *(owned("kpi", "Dashboard", "bi"), owned("wall", "Dashboard", "ops"), owned("cohorts", "Dataset", "ops")),
        ],
        edges=[
            edge("x:t", "x:fed", "key>key"),
            edge("x:fed", "x:summed", indirectColumns=[{"from": "key", "to": "n"}]),
            edge("x:summed", "x:kpi", "n>n"),
            edge("x:fed", "x:joined", "a>a", indirectColumns=[{"from": "key"}]),
            edge("x:joined", "x:cohorts", "a>a", "b>b"),
            edge("x:cohorts", "x:wall", "a>a", "b>b"),
        ],
    )
    assert cli.ok("impact", "x:t", "--column", "key").splitlines() == [
        "x:t.key reaches 6 assets.",
        "",
        "Breaks",
        "STEPS  ASSET  COLUMN  TYPE     HOW    OWNERS  VIA",
        "1      x:fed  key     Dataset  flows  data    x:t.key",
        "",
        "Values change",
        "STEPS  ASSET     COLUMN  TYPE       HOW               OWNERS  VIA",
        "3      x:kpi     n       Dashboard  joins or filters  bi      x:summed.n",
        "2      x:summed  n       Dataset    joins or filters  data    x:fed.key",
        "",
        "Only rows could change",
        "STEPS  ASSET      TYPE       HOW               OWNERS  VIA",
        "4      x:wall     Dashboard  joins or filters  ops     x:cohorts",
        "2      x:joined   Dataset    joins or filters  data    x:fed.key",
        "3      x:cohorts  Dataset    joins or filters  ops     x:joined",
        "",
        "Tell",
        "  Breaks",
        "    data: x:fed, x:summed, x:joined",
        "  Values change",
        "    bi: x:kpi",
        "  Only rows could change",
        "    ops: x:wall, x:cohorts",
    ]
    report = cli.json("impact", "x:t", "--column", "key")
    assert (report["complete"], report["hits"][-1]["columns"]) == (True, ["a", "b"])
    shown = page("/asset/impact?uri=x:t&column=key")
    assert re.findall('"What is hit: (.*?)"', shown) == ["Breaks", "Values change", "Only rows could change"]


def test_routines_that_name_a_column_on_the_way_are_listed(register, cli):
    def table(name, *dependents):
        return {"uri": f"x:{name}", "owners": [name], "dependents": dependents}

    register(
        assets=[
            table("t", {"name": "trigger audit", "columns": ["a"]}, {"name": "policy own", "columns": ["other"]}),
            table("u", {"name": "function f", "columns": ["b", "c"]}, {"name": "function dynamic", "possible": True}),
            table("joined", {"name": "function g", "columns": ["d"]}),
        ],
        edges=[edge("x:t", "x:u", "a>b"), edge("x:t", "x:joined", indirectColumns=[{"from": "a"}])],
    )
    report = cli.json("impact", "x:t", "--column", "a")
    assert [(one["name"], one["columns"], one["certain"]) for one in report["dependents"]] == [
        ("trigger audit", ["a"], True),
        ("function f", ["b"], True),
        ("function dynamic", [], False),
    ]
    assert report["gaps"] == ["These may use it too, but could not be traced: function dynamic."]
    assert [owner["owner"] for owner in report["owners"]] == ["joined", "t", "u"]
    only_a_policy = cli.ok("impact", "x:t", "--column", "other")
    assert "policy own" in only_a_policy
    assert "Nothing" not in only_a_policy
    assert "policy own" in page("/asset/impact?uri=x:t&column=other")


@pytest.mark.parametrize(
    ("stated", "flags", "gap"),
    [
        ({"assets": [{"uri": "x:t", "gaps": ["V2.java was skipped."]}]}, (), "x:t: V2.java was skipped."),
        ({"assets": [{"uri": "x:u", "gaps": ["A hook."]}], "edges": [edge("x:t", "x:u", "b>b")]}, (), "x:u: A hook."),
        ({"edges": [edge("x:t", "x:u")]}, (), "What these use is not fully traced: x:u."),
        ({"edges": [edge("x:t", "x:u.*", "a>a")]}, (), "Links lead to patterns that match no asset yet: x:u.*."),
        ({"edges": [edge("x:t", "x:u", "*>*")]}, (), "Nothing shows who reads these copies: x:u."),
        (
            {"edges": [edge("x:t", "x:u", "a>a"), edge("x:u", "x:v", "a>a")]},
            ("--depth", "1"),
            "Lineage goes on beyond the depth that was asked for.",
        ),
    ],
)
def test_an_answer_is_complete_only_when_that_is_known(register, cli, stated, flags, gap):
    question = ("impact", "x:t", "--column", "a", *flags)
    register(t="a")
    assert cli.json(*question)["complete"]
    assert cli.ok(*question) == "Nothing in the catalog is known to depend on x:t.a.\n"

    register("more", **stated)
    report = cli.json(*question)
    assert (report["complete"], report["gaps"]) == (False, [gap])
    assert "Nothing in the catalog" not in cli.ok(*question)
    assert gap in cli.ok(*question)
    if not flags:
        shown = page("/asset/impact?uri=x:t&column=a")
        assert (gap in shown, "Nothing in the catalog" in shown) == (True, False)


def test_a_star_makes_each_column_flow_into_its_namesake_as_schemas_change(register, link, effects, inputs):
    register(a="id total", b="id total loaded")
    link("x:a", "x:b", "*>*")
    link("x:b", "x:board", "total>revenue", "phone>phone")
    assert effects("x:a", "total") == {"b.total": "carries", "board.revenue": "breaks"}
    assert inputs("x:board", "revenue") == {"b.total", "a.total"}

    link("x:a", "x:b", "*>*", ownColumns=["loaded"])
    register(a="id total phone", b="id total loaded")
    assert effects("x:a", "phone") == {}
    register(a="id total phone", b="id total loaded phone")
    assert effects("x:a", "phone") == {"b.phone": "carries", "board.phone": "breaks"}


def test_a_copy_breaks_if_its_own_trigger_names_the_column(register, link, effects):
    register(a="id total", assets=[{"uri": "x:b", "dependents": [{"name": "trigger t", "columns": ["total"]}]}])
    link("x:a", "x:b", "*>*")
    assert (effects("x:a", "id"), effects("x:a", "total")) == ({"b.id": "carries"}, {"b.total": "breaks"})


def test_a_star_needs_no_schema_and_passes_tags_on(apply, link, cli, effects, inputs):
    apply(workspace(), data_asset("a", "x:a", schema={"columns": [{"name": "ssn", "tags": ["pii"]}]}))
    link("x:a", "x:b", "*>*")
    link("x:b", "x:c", "*>*", "total>amount")
    assert effects("x:a", "unlisted") == {"b.unlisted": "carries", "c.unlisted": "carries"}
    assert effects("x:a", "total") == {"b.total": "carries", "c.amount": "breaks", "c.total?": "breaks"}
    assert inputs("x:c", "ssn") == {"b.ssn", "a.ssn"}
    shown = cli.json("show", "x:b")
    assert ([tag["column"] for tag in shown["inherited"]["tags"]], shown["unknownColumns"]) == (["ssn"], [])


def test_namesakes_are_found_across_engines(register, link, effects, inputs):
    source, target = f"{SHOP}.orders", "snowflake://acme/DW.RAW.ORDERS"
    tables = {source: ["id", "Total"], target: ["ID", "TOTAL"], "x:topic": ["id", "total"]}
    register(assets=[{"uri": uri, "schema": schema(*names, complete=True)} for uri, names in tables.items()])
    link(source, target, "*>*")
    link(target, "x:topic", "*>*")
    assert set(effects(source, "Total")) == {"ORDERS.TOTAL", "topic.total"}
    assert inputs("x:topic", "total") == {"ORDERS.TOTAL", "orders.Total"}


def test_a_star_at_one_end_stands_for_every_column(register, link, effects, inputs):
    register(a="id total", b="payload", c="x y")
    link("x:a", "x:b", "*>payload")
    link("x:b", "x:c", "payload>*")
    assert effects("x:a", "total") == {"b.payload": "breaks", "c.x": "values", "c.y": "values"}
    assert inputs("x:c", "y") == {"b.payload", "a.id", "a.total"}


def test_a_sync_and_a_job_can_map_stars(register, cli, tmp_path, effects):
    register(a="id total", c="id total")
    lineages = [{"from": "x:a", "to": "x:b", "columns": [STAR]}]
    post("/api/v1/assets/sync?dryRun=false", {"workspace": "synced", "lineages": lineages})
    assert set(effects("x:a", "total")) == {"b.total"}

    facets = {
        "schema": {"fields": [{"name": "id"}, {"name": "total"}]},
        "columnLineage": {"fields": {"*": {"inputFields": [{"namespace": "s3://lake", "name": "in", "field": "*"}]}}},
    }
    output = {"namespace": "s3://lake", "name": "out", "facets": facets}
    (tmp_path / "run.json").write_text(json.dumps(event(inputs=["in"], outputs=[output], job="copy")))
    cli.ok("register", "openlineage", "--files", tmp_path / "run.json")
    assert set(effects("s3://lake/in", "total")) == {"copy", "out.total"}


def test_a_new_column_that_no_mapping_accounts_for_is_a_possible_hit(register, link, effects, inputs):
    register(a="id", b="id")
    link("x:a", "x:b", "id>id")
    link("x:b", "x:board", "phone>phone")
    register(a="id phone notes", b="id")
    assert effects("x:a", "phone") == {}

    register(a="id phone notes", b="id phone")
    assert effects("x:a", "phone") == {"b.phone?": "breaks", "board.phone?": "values"}
    assert inputs("x:b", "phone") == {"a.phone?"}
    assert (effects("x:a", "notes"), effects("x:a", "id")) == ({}, {"b.id": "breaks"})

    register(a="id phone notes", b="id mobile")
    assert effects("x:a", "phone") == effects("x:a", "notes") == {"b.mobile?": "breaks"}
    assert inputs("x:b", "mobile") == {"a?"}


def test_another_input_or_the_link_itself_can_account_for_a_column(register, link, effects):
    register(a="id phone", b="id phone loaded lower", edges=[edge("x:b", "x:b", "phone>lower")])
    link("x:a", "x:b", "id>id")
    link("x:crm", "x:b", "tel>phone")
    assert effects("x:a", "phone") == {"b.loaded?": "breaks"}
    link("x:a", "x:b", "id>id", ownColumns=["loaded"])
    assert effects("x:a", "phone") == {}


def test_only_mappings_written_by_hand_can_fall_behind(register, link, effects):
    tables = {"a": "id phone", "traced": "id phone", "linked": "id phone"}
    register(**tables, edges=[edge("x:a", "x:traced", "id>id"), edge("x:a", "x:linked")])
    link("x:a", "x:traced")
    link("x:a", "x:linked", "id>id")
    assert "linked.phone?" in effects("x:a", "phone")
    assert not any(name.startswith("traced.") for name in effects("x:a", "phone"))
