"""What `check dbt` says of changed SQL, hooks and settings, before anything is built."""

import json

import pytest

from tests.support.extractors.dbt import DB, changes_of, columns_of, flows, hits, model, node, source, write_project

RAW = "source.shop.raw"
STAGED = "select id, email, amount from dw.s.raw"
BUILT = {
    "raw": "id integer, email text, amount numeric(9), phone text",
    "stg": "id integer, email text, amount numeric(9)",
    "wide": "id integer, email text, amount numeric(9)",
    "mart": "email text, orders bigint",
}
MART = "select email, count(*) as orders from dw.s.wide group by email"


def project(stg=STAGED, mart=MART, *others, **of_stg):
    return [
        source("raw"),
        model("stg", stg, after=[RAW], **of_stg),
        model("wide", "select * from dw.s.stg", after=["stg"]),
        model("mart", mart, after=["wide"]),
        node("exposure", "board", type="dashboard", after=["mart"], owner={"email": "ana@acme.io"}),
        *others,
    ]


@pytest.fixture
def register(cli, tmp_path):
    return lambda nodes, built=BUILT, **more: cli.ok("register", *write_project(tmp_path, *nodes, built=built, **more))


@pytest.fixture
def check(cli, tmp_path):
    def check(nodes, *flags, built=BUILT, **more):
        result = cli("check", *write_project(tmp_path, *nodes, built=built, **more), *flags, "-o", "json")
        report = json.loads(result.out)
        assert result.code == (0 if report["passed"] else 1)
        return report

    return check


def failures(report):
    return [change for change in report["changes"] if change.get("breaking") or change.get("unverified")]


def reached(change):
    return {".".join(filter(None, [hit["uri"].rpartition(".")[2], hit.get("column")])) for hit in change["hits"]}


@pytest.mark.parametrize("registered", [BUILT, None])
@pytest.mark.parametrize("built", [BUILT, None])
def test_an_unchanged_project_shows_no_change(register, check, registered, built):
    nodes = project(columns=[{"name": "email", "data_type": "string"}])
    register(nodes, built=registered)
    report = check(nodes, built=built)
    assert (report["changes"], report["notCompared"]) == ([], [])


def test_a_catalog_file_that_is_older_than_the_registration_drops_nothing(register, check):
    register(project())
    assert check(project(), built=BUILT | dict.fromkeys(("stg", "wide"), "id integer, email text"))["changes"] == []


@pytest.mark.parametrize("built", [BUILT, None])
def test_a_cast_changes_the_type_here_and_downstream(register, check, built):
    register(project())
    report = check(project("select id::text as id, email, amount from dw.s.raw"), built=built)
    [change] = failures(report)
    assert not report["passed"]
    assert (change["kind"], change["asset"], change["column"]) == ("type-changed", f"{DB}stg", "id")
    assert "integer to text" in change["message"]
    assert "wide.id" in reached(change)


def test_a_new_type_reaches_a_dashboard_through_unchanged_models(register, check):
    register(project())
    report = check(project("select id, length(email) as email, amount from dw.s.raw"), "--fail-on", "consumed")
    [change] = failures(report)
    assert not report["passed"]
    assert reached(change) >= {"wide.email", "mart.email", "board"}


def test_without_any_catalog_file_two_casts_are_compared(register, check):
    register(project("select id::int as id, email, amount from dw.s.raw"), built=None)
    assert "type-changed stg.id" in changes_of(
        check(project("select id::text, email, amount from dw.s.raw"), built=None)
    )


@pytest.mark.parametrize(("built", "email"), [(BUILT, "tidy(email)"), (None, "email::text")])
def test_a_type_that_cannot_be_inferred_is_unverified(register, check, built, email):
    register(project(), built=built)
    report = check(project(f"select id, {email} as email, amount from dw.s.raw"), built=built)
    [change] = failures(report)
    assert (change["kind"], change["column"], change["unverified"]) == ("type-unknown", "email", True)
    assert "board" in reached(change)
    assert not report["passed"]


@pytest.mark.parametrize(
    ("expression", "kinds"),
    [("n * 100", []), ("n::int", []), ("n::varchar", ["type-changed"]), ("n * 1.1", ["type-unknown"])],
)
def test_snowflakes_numbers(register, check, expression, kinds):
    settings = {"built": {"raw": "N NUMBER", "a": "N NUMBER"}, "adapter": "snowflake", "warehouse": "snowflake://o-a"}
    register([source("raw"), model("a", "select n from dw.s.raw")], **settings)
    report = check([source("raw"), model("a", f"select {expression} as n from dw.s.raw")], **settings)
    assert [change["kind"] for change in failures(report)] == kinds


def test_a_registration_without_a_catalog_file_does_not_keep_a_changed_type(cli, register, check):
    register(project())
    changed = project("select id::text as id, email, amount from dw.s.raw")
    for _ in range(2):
        register(changed, built=None)
        for name in ("stg", "wide"):
            assert [one["type"] for one in columns_of(cli, DB + name).values()] == ["text", "text", "numeric(9)"]
    assert check(changed)["changes"] == []  # Production has not been built again yet.


def test_a_changed_expression_passes_and_lists_its_readers(register, check):
    register(project())
    report = check(project(STAGED, MART.replace("count(*)", "count(*) * 100")))
    assert report["passed"]
    assert changes_of(report) == {"expression-changed mart.orders"}
    [change] = [change for change in report["changes"] if change["kind"] == "expression-changed"]
    assert (reached(change), change["owners"]) == ({"board"}, ["ana@acme.io"])


def test_a_changed_filter_is_a_change_of_the_whole_model(register, check):
    register(project())
    report = check(project(f"{STAGED} where amount > 0"))
    assert (report["passed"], changes_of(report)) == (True, {"expression-changed stg"})


def test_layout_comments_and_aliases_are_no_change(register, check):
    register(project())
    stg = (
        'WITH source AS (SELECT * FROM "dw"."s"."raw")\n-- Tidy.\nSELECT s.ID, (s.email) AS email, amount FROM source s'
    )
    assert check(project(stg))["changes"] == []


@pytest.mark.parametrize("fail_on", ["breaking", "consumed"])
def test_a_misspelt_column_fails(register, check, fail_on):
    register(project())
    report = check(
        project(STAGED, "select t.emial as email, 1::bigint as orders from dw.s.wide t"), "--fail-on", fail_on
    )
    assert not report["passed"]
    [change] = failures(report)
    assert change["kind"] == "reference-broken"
    assert "emial" in change["message"]


def test_a_misspelt_column_fails_in_a_model_that_had_a_gap(register, check):
    register(project(f"{STAGED} where pseudo_column"))
    [change] = failures(check(project(f"{STAGED} where pseudo_column and emial")))
    assert (change["kind"], "pseudo_column" in change["message"]) == ("reference-broken", False)


def test_a_column_that_the_same_change_adds_is_not_missing(register, check):
    register(project())
    report = check(project(STAGED.replace("amount", "amount, phone"), f"{MART}, phone"))
    assert failures(report) == []
    assert changes_of(report) == {"column-added stg.phone", "column-added wide.phone", "expression-changed mart"}


def test_a_name_that_was_missing_before_is_a_gap_and_no_failure(register, check):
    nodes = project(f"{STAGED} where pseudo_column")
    register(nodes)
    report = check(nodes)
    assert report["changes"] == []
    assert "pseudo_column" in " ".join(report["notCompared"])


def test_a_sources_columns_are_known_from_its_owner(cli, register, check, tmp_path):
    owner = tmp_path / "owner"
    owner.mkdir()
    theirs = write_project(owner, model("raw", "select 1 id, 2 email, 3 amount"), project_name="loader")
    cli.ok("register", *theirs)
    register(project(), built=None)
    report = check(project(STAGED + " where emial is null"), built=None)
    assert [change["kind"] for change in failures(report)] == ["reference-broken"]


def test_a_removed_model_that_is_named_without_ref(register, check):
    others = [model("old", "select 1 as x"), model("user", "select x from dw.s.old")]
    register(project(STAGED, MART, *others))
    report = check(project(STAGED, MART, others[1]), "--fail-on", "consumed")
    assert not report["passed"]
    assert [(change["kind"], change["asset"]) for change in failures(report)] == [("asset-dropped", f"{DB}old")]


@pytest.mark.parametrize("built", [BUILT, None])
@pytest.mark.parametrize("materialized", ["table", "incremental"])
def test_one_dropped_column_is_one_failure(register, check, built, materialized):
    key = [{"type": "primary_key"}]
    settings = {
        "columns": [{"name": "email", "description": "Stale", "constraints": key}],
        "materialized": materialized,
    }
    register(project(**settings))
    report = check(project("select id, amount from dw.s.raw", **settings), "--fail-on", "consumed", built=built)
    [change] = failures(report)
    assert not report["passed"]
    assert (change["kind"], change["asset"], change["column"]) == ("column-dropped", f"{DB}stg", "email")
    assert reached(change) >= {"wide.email", "mart", "board"}


def test_a_column_that_an_ephemeral_model_loses_is_one_failure(register, check):
    def nodes(columns):
        inner = f"select {columns} from dw.s.raw"
        outer = f"with __dbt__cte__inner as ({inner}) select email from __dbt__cte__inner"
        return [
            source("raw"),
            model("inner", inner, after=[RAW], materialized="ephemeral"),
            model("a", outer, after=["inner"]),
        ]

    register(nodes("id, email"))
    [change] = failures(check(nodes("id")))
    assert (change["kind"], change["column"], change["consumed"]) == ("column-dropped", "email", True)


def test_a_model_that_appends_keeps_a_column_that_it_no_longer_fills(register, check):
    settings = {"materialized": "incremental", "config": {"on_schema_change": "append_new_columns"}}
    register(project(**settings))
    for built in (BUILT, None):
        report = check(project("select id, amount from dw.s.raw", **settings), built=built)
        assert (report["passed"], changes_of(report)) == (True, {"expression-changed stg.email"})


def test_a_seed_is_compared_by_its_file(register, check, tmp_path):
    def nodes(checksum):
        seed = node("seed", "codes", original_file_path="codes.csv", checksum={"checksum": checksum})
        return [seed, model("a", "select label from dw.s.codes", after=["seed.shop.codes"])]

    built = {"codes": "code text, label text", "a": "label text"}
    register(nodes("1"), built=built)
    for text, expected in (("code,label\nde,Germany\n", set()), ("code\nde\n", {"column-dropped codes.label"})):
        (tmp_path / "codes.csv").write_text(text)
        for given in (built, None):
            assert changes_of(check(nodes("2"), "--project-dir", tmp_path, built=given)) == expected
    assert changes_of(check(nodes("2"), built=built)) == {"not-compared codes"}


def hooked(*hooks, **more):
    return {"config": {"post-hook": [{"sql": sql, "transaction": True} for sql in hooks]} | more}


@pytest.mark.parametrize("hook", ["analyze {{ this }}", "{{ unknown_macro() }}"])
def test_a_hook_hides_no_dropped_column(register, check, hook):
    built = {"raw": "a, b, c, d, e", "m": "a, b, c, d, e"}
    register([source("raw"), model("m", "select a, b, c, d, e from dw.s.raw", **hooked(hook))], built=built)
    report = check([source("raw"), model("m", "select a from dw.s.raw", **hooked(hook))], built=built)
    assert [(one["kind"], one["column"]) for one in failures(report)] == [("column-dropped", name) for name in "bcde"]
    assert bool(report["notCompared"]) == ("macro" in hook)


def test_a_column_that_a_hook_adds_stays_and_one_that_it_drops_goes(register, check):
    adds, built = "alter table {{ this }} add column loaded_at date", BUILT | {"stg": BUILT["stg"] + ", loaded_at date"}
    built["wide"] = built["stg"]
    register(project(**hooked(adds)), built=built)
    report = check(project(f"{STAGED} where id > 0", **hooked(adds)), built=built)
    assert changes_of(report) == {"expression-changed stg"}
    assert "may alter the columns of stg" in " ".join(report["notCompared"])
    report = check(project(**hooked(adds, "alter table {{ this }} drop column amount")), built=built)
    assert "column-dropped stg.amount" in changes_of(report)


def test_a_hook_that_names_a_dropped_column_is_its_consumer(register, check):
    settings = hooked("create index on {{ this }} (amount)")
    register(project(**settings))
    [change] = failures(check(project("select id, email from dw.s.raw", **settings), "--fail-on", "consumed"))
    assert change["dependents"] == ["a hook of stg"]


@pytest.mark.parametrize("built", [BUILT, None])
def test_a_changed_python_model_is_unverified(register, check, built):
    def nodes(code):
        return project(code, language="python", raw_code=code)

    register(nodes("def model(dbt, session): return one"), built=built)
    report = check(nodes("def model(dbt, session): return one"), built=built)
    assert (report["passed"], report["changes"]) == (True, [])
    assert "written in Python" in " ".join(report["notCompared"])
    report = check(nodes("def model(dbt, session): return other"), built=built)
    assert (report["passed"], changes_of(report)) == (False, {"not-compared stg"})


def test_a_model_that_reads_itself(cli, register):
    sql = "select p.id, p.amt as total, t.total as prev_total from dw.s.pay p left join dw.s.bal t on t.id = p.id"
    register([source("pay"), model("bal", sql, after=["source.shop.pay"])], built=None)
    assert hits(cli, f"{DB}pay", "amt") >= {"bal.total", "bal.prev_total"}


def test_a_hook_that_moves_values_gives_lineage(cli, register):
    register(project(**hooked("insert into audit.log (who) select email from {{ this }}")))
    assert "stg.email > log.who" in flows(cli.export())
    assert "log.who" in hits(cli, f"{DB}raw", "email")


def test_meta_and_grants_are_kept(cli, register, check):
    columns = [{"name": "email", "meta": {"contains_pii": True}}, {"name": "id", "config": {"meta": {"key": "yes"}}}]
    hook = "grant select (id) on {{ this }} to Auditor"
    register(project(columns=columns, **hooked(hook, grants={"select": ["reporter"]}, meta={"tier": 1})))
    properties = cli.json("show", f"{DB}stg")["properties"]
    assert {name: value for name, value in properties.items() if ".meta." in name} == {
        "dbt.meta.tier": 1,
        "dbt.columns.email.meta.contains_pii": True,
        "dbt.columns.id.meta.key": "yes",
    }
    for column, readers in (("email", {"reporter"}), ("id", {"reporter", "auditor"})):
        access = cli.json("access", f"{DB}stg", "--column", column)
        assert ({row["principal"] for row in access["access"]}, access["complete"]) == (readers, False)
    report = check(project(columns=columns, **hooked(hook, grants={"select": ["public"]})))
    assert (report["passed"], changes_of(report)) == (True, {"grant-added stg"})
    [change] = failures(check(project(columns=columns, **hooked(hook))))
    assert (change["kind"], change["principals"]) == ("grant-revoked", ["reporter"])
