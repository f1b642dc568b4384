"""A dbt project that was compiled for a pull request: in a schema of its own, and for a first run."""

import json

import pytest

from tests.support.extractors.dbt import changes_of, extracted, hits, model, source, store, write_project

DAILY = """select id, at from {{ ref('stg') }}
{% if is_incremental() %} where seen > (select max(at) from {{ this }}) {% endif %}"""


def project(target, *, database="dw", stg="id, at, seen", deferred=None, built_before=False, **of_mart):
    """As dbt names them by default. `deferred` is the target whose stg the others read."""
    staged = f'"{database}"."{deferred or target}"."stg"'
    daily = f'"{database}"."{target}"."daily"'
    later = f" where seen > (select max(at) from {daily}) " * built_before
    custom = of_mart.setdefault("config", {"schema": "marts"}).get("schema")
    nodes = [
        source("raw", schema="raw"),
        model("stg", f'select {stg} from "{database}"."raw"."raw"', after=["source.shop.raw"], schema=target),
        model(
            "daily",
            f"select id, at from {staged}\n{later}",
            raw_code=DAILY,
            materialized="incremental",
            after=["stg"],
            schema=target,
        ),
        model(
            "mart",
            f"select id from {staged}",
            after=["stg"],
            schema=f"{target}_{custom}" if custom else target,
            **of_mart,
        ),
        model("other", f"select at from {staged}", after=["stg"], schema=f"{target}_marts", config={"schema": "marts"}),
    ]
    return [node | {"database": database} for node in nodes]


def with_naming_macro(flags, code):
    macros = {"m": {"name": "generate_schema_name", "package_name": "shop", "macro_sql": code}}
    flags[2].write_text(json.dumps(json.loads(flags[2].read_text()) | {"macros": macros}))
    return flags


@pytest.fixture(params=["registered now", "registered by 0.1.0"])
def check(request, cli, tmp_path):
    stated = extracted(tmp_path, *project("prod", built_before=True)).declaration.compact_dict()
    for asset in stated["assets"] if "0.1.0" in request.param else ():
        asset["properties"].pop("dbt.placement", None)
    stated["edges"] = [edge for edge in stated["edges"] if edge["from"] != edge["to"] or "0.1.0" not in request.param]
    store(stated)
    return lambda nodes, *flags: json.loads(cli("check", *write_project(tmp_path, *nodes), *flags, "-o", "json").out)


@pytest.mark.parametrize(
    "settings",
    [
        {"target": "pr_123"},
        {"target": "pr_123", "built_before": True},
        {"target": "pr_123", "deferred": "prod"},
        {"target": "prod", "database": "pr_123"},
        {"target": "prod"},
    ],
    ids=str,
)
def test_an_unchanged_project_passes_wherever_it_was_compiled(check, settings):
    report = check(project(**settings))
    assert (report["passed"], report["changes"], report["notCompared"]) == (True, [], [])


@pytest.mark.parametrize("target", ["pr_123", "prod"])
@pytest.mark.parametrize(
    "move",
    [{"config": {"schema": "finance"}}, {"config": {}}, {"alias": "m", "config": {"schema": "marts", "alias": "m"}}],
    ids=str,
)
def test_a_model_that_really_moves_is_a_break(check, target, move):
    report = check(project(target, **move))
    assert not report["passed"]
    assert [change["asset"] for change in report["changes"] if change["breaking"]] == [
        "postgres://db:5432/dw.prod_marts.mart"
    ]
    assert "pr_123" not in json.dumps(report)


def test_a_column_that_only_an_incremental_run_reads(check):
    report = check(project("pr_123", stg="id, at"), "--fail-on", "consumed")
    assert (report["passed"], changes_of(report)) == (False, {"column-dropped stg.seen"})


def test_a_new_model_goes_where_its_kin_are(check):
    new = model("new", "select 1 as x", schema="pr_123_marts", config={"schema": "marts"})
    added = {change["asset"] for change in check([*project("pr_123"), new])["changes"]}
    assert added == {"dbt:shop.prod.new", "postgres://db:5432/dw.prod_marts.new"}


@pytest.mark.parametrize(
    ("settings", "entries", "passed"),
    [
        ({"target": "pr_123"}, ["pr_*_marts=prod_marts", "pr_123=prod"], True),
        ({"target": "pr_123"}, ["pr_123*=prod*"], True),
        ({"target": "prod", "database": "ci"}, ["ci.*=dw.*"], True),
        ({"target": "pr_123"}, ["pr_123=prod"], False),
    ],
)
def test_a_mapping_of_schemas(check, settings, entries, passed):
    report = check(project(**settings), *(f"--schema-map={entry}" for entry in entries))
    assert (report["passed"], report["changes"] == []) == (passed, passed)


def test_a_mapping_that_is_none_is_refused(cli, tmp_path):
    result = cli("check", *write_project(tmp_path, *project("pr_123")), "--schema-map", "pr_123")
    assert (result.code, "'pr_123' is not FROM=TO" in result.err) == (2, True)


def test_a_first_run_is_registered_with_what_later_runs_read(cli, tmp_path):
    cli.ok("register", *write_project(tmp_path, *project("prod")))
    assert "daily" in hits(cli, "postgres://db/dw.prod.stg", "seen")


def test_a_catalog_file_of_the_pull_requests_own_build_gives_the_types(cli, tmp_path):
    def flags(schema, sql):
        given = write_project(tmp_path, model("a", sql, schema=schema), built={"a": "x text"})
        catalog = json.loads((tmp_path / "catalog.json").read_text())
        catalog["nodes"]["model.shop.a"]["metadata"] = {"database": "dw", "schema": schema}
        (tmp_path / "catalog.json").write_text(json.dumps(catalog))
        return given

    cli.ok("register", *flags("prod", "select 'a' as x"))
    for schema, unknown in (("pr_123", set()), ("prod", {"type-unknown a.x"})):
        report = cli.json("check", *flags(schema, "select tidy('a') as x"))
        assert changes_of(report) == {"expression-changed a.x", *unknown}


def test_one_schema_for_all_and_a_changed_naming_macro(cli, tmp_path):
    """As dbt's generate_schema_name_for_env names them."""

    def flags(schemas, macro="one"):
        models = [model(name, "select 1 as x", schema=schemas or name, config={"schema": name}) for name in "ab"]
        return with_naming_macro(write_project(tmp_path, *models), macro)

    cli.ok("register", *flags(None))
    assert cli.json("check", *flags("pr_123"))["changes"] == []
    result = cli("check", *flags("pr_123", macro="other"))
    assert (result.code, "--schema-map" in result.out) == (1, True)


def test_grants_that_depend_on_the_target_are_not_compared(cli, tmp_path):
    def flags(schema, role):
        written = {"grants": {"select": "{{ target.name }}_reader"}}
        a = model("a", "select 1 as x", schema=schema, config={"grants": {"select": role}}, unrendered_config=written)
        return write_project(tmp_path, a)

    cli.ok("register", *flags("prod", "prod_reader"))
    report = cli.json("check", *flags("pr_123", "ci_reader"))
    assert (report["changes"], "grants depend on the target" in report["notCompared"][0]) == ([], True)


def test_a_source_that_depends_on_the_target(cli, tmp_path):
    def flags(schema):
        raw = source("raw", schema=f"{schema}_raw", unrendered_schema="{{ env_var('RAW') }}")
        a = model("a", f"select x from dw.{schema}_raw.raw", schema=schema[:2], after=["source.shop.raw"])
        return write_project(tmp_path, raw, a)

    cli.ok("register", *flags("live"))
    assert cli.json("check", *flags("sample"))["changes"] == []


def test_a_model_moves_with_its_folder_where_a_macro_names_by_folder(cli, tmp_path):
    def flags(schema, folder):
        a = model("a", "select 1 as x", schema=schema, original_file_path=f"models/{folder}/a.sql")
        return with_naming_macro(write_project(tmp_path, a), "{{ node.fqn[1] }}")

    cli.ok("register", *flags("sales", "sales"))
    assert [cli("check", *flags("pr_123", folder)).code for folder in ("sales", "finance")] == [0, 1]
