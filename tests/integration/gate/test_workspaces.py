"""What another workspace states takes no hit and no owner out of a check."""

import json

import pytest

from tests.support.catalog import edge
from tests.support.extractors.dbt import DB, model, write_project
from tests.support.manifests import as_yaml, data_asset, database_proxy, lineage_link, source, with_metadata, workspace

ORDERS, COPY = f"{DB}orders", "postgres://dw:5432/dw.p.copy"


def of(team, manifest, namespace=None):
    spec = {} if manifest["kind"] == "Workspace" else {"workspace": team}
    return with_metadata(manifest | {"spec": manifest["spec"] | spec}, namespace=namespace or team)


def link(team, upstream, downstream, *pairs, name="link", **more):
    columns = edge(upstream, downstream, *pairs)["columns"]
    return of(team, lineage_link(upstream, downstream, name, columns=columns, **more))


def described(team, uri, *columns):
    return of(team, data_asset(uri=uri, schema={"columns": [{"name": name} for name in columns]}))


@pytest.fixture
def drop_email(cli, apply, tmp_path):
    """The report, once these manifests are applied."""
    cli.ok("register", *write_project(tmp_path, model("orders", "select 1 as id, 2 as email")), "--workspace", "shop")

    def drop_email(*manifests):
        teams = [of(name, workspace(name, owners=[f"@{name}"])) for name in ("bi", "other")]
        assert apply(*teams, *manifests).code == 0
        project = write_project(tmp_path, model("orders", "select 1 as id"))
        return json.loads(cli("check", *project, "--workspace=shop", "--fail-on=consumed", "-o", "json").out)

    return drop_email


@pytest.mark.parametrize(
    "statement",
    [
        link("other", ORDERS, COPY, ownColumns=["email"]),
        link("other", ORDERS, COPY, "id>id", ownColumns=["email"]),
        link("other", ORDERS, COPY, "id>email"),
        link("other", ORDERS, COPY, indirectColumns=[{"from": "id", "to": "email", "onlyNamed": True}]),
        link("other", "x:input", COPY, "mail>email"),
        link("other", "x:input", COPY, "*>*"),
        link("other", COPY, COPY, "id>email"),
    ],
)
@pytest.mark.parametrize("team", ["bi", "other"])
def test_only_the_link_or_the_home_rules_out_a_namesake(drop_email, statement, team):
    known = [described("bi", COPY, "id", "email"), link("bi", ORDERS, COPY, "id>id")]
    assert drop_email(*known, with_metadata(of(team, statement), name="second"))["passed"] == (team == "bi")


def test_a_third_workspaces_word_on_another_column_withholds_the_tick(drop_email):
    known = [described("bi", COPY, "id", "mail"), link("bi", ORDERS, COPY, "id>id")]
    [gap] = drop_email(*known, link("other", "x:input", COPY, "address>mail"))["notCompared"]
    assert gap.startswith("Not hit, going by what a third workspace says")
    assert drop_email(link("bi", ORDERS, COPY, "id>id", ownColumns=["mail"]))["notCompared"] == []


@pytest.mark.parametrize(("upstream", "passed"), [(ORDERS, False), (f"{DB}*", True)])
def test_a_misspelt_mapping_possibly_means_the_column_unless_it_is_a_patterns(drop_email, upstream, passed):
    assert drop_email(link("bi", upstream, "metabase://bi/1", "emial>address"))["passed"] == passed


def test_calling_a_copy_a_pipeline_tells_nothing_of_its_readers(drop_email):
    assert not drop_email(link("bi", ORDERS, COPY, "*>*"), of("other", data_asset(uri=COPY, type="Pipeline")))["passed"]


def test_a_workspace_that_only_has_the_name_is_the_last_resort(cli, drop_email, tmp_path):
    report = model("report", "select email from dw.s.orders", package="mart")
    cli.ok("register", *write_project(tmp_path, report, project_name="mart"), "--workspace", "mart")

    def owners(*manifests):
        [change] = (one for one in drop_email(*manifests)["changes"] if one["breaking"])
        [hit] = (hit for hit in change["hits"] if hit["uri"] == f"{DB}report")
        return hit["owners"], hit["ownersAssumed"]

    def called_mart(namespace):
        return of("mart", workspace("mart", owners=[f"@{namespace}"]), namespace)

    assert owners(called_mart("one")) == (["@one"], True)
    assert owners(called_mart("two")) == (["@one", "@two"], True)
    assert owners(called_mart("mart")) == (["@mart"], False)


def test_it_does_not_take_the_place_of_a_sources_owners(cli, apply, tmp_path):
    cli.ok("register", *write_project(tmp_path, model("a", "select 1 as x"), model("b", "select x from dw.s.a")))
    squatter = of("default", workspace("default", owners=["@squatter"]), "other")
    assert apply(workspace(), source(uri="postgres://db/dw", owners=["@dba"]), squatter).code == 0
    hits = cli.json("impact", f"{DB}a")["hits"]
    assert [hit["owners"] for hit in hits if hit["uri"] == f"{DB}b"] == [["@dba"]]


def test_a_correction_counts_for_its_own_workspace(cli, apply, service):
    def tagging(team, column):
        return data_asset(workspace=team, schema={"columns": [{"name": column, "tags": ["pii"]}]})

    def broken(*manifests):
        flags = [*service.proxy("create table orders (address text)"), "--fail-on=consumed", "-o", "json"]
        proxy = of("shop", database_proxy())
        result = cli("check", "-f", "-", *flags, stdin=as_yaml(proxy, *manifests))
        return [one["allowed"] for one in json.loads(result.out)["changes"] if one["kind"] == "statement-broken"]

    flags = service.proxy("create table orders (email text)")
    cli.ok("register", "postgres", "--host=db", "--db=shop", "--workspace=shop", *flags)
    assert apply(of("bi", workspace("bi")), of("bi", tagging("bi", "email"))).code == 0
    assert broken(tagging("shop", "address")) == [False]
    assert broken(tagging("bi", "address")) == broken(of("bi", tagging("bi", "address"))) == [True]
