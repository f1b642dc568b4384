"""No workspace hides another's consumers or readers."""

import itertools

import pytest

from tests.support.access import ask
from tests.support.catalog import ORDERS, declarer, edge, job, link, proxy, registration, scan, schema

SHOP = "postgres://db:5432/shop"
JOB, COPY, DASHBOARD = "job:etl/load", f"{SHOP}.public.copy", "looker://bi/sales"
VIEW = f"{SHOP}.public.recent"
TABLE = {"uri": ORDERS, "schema": schema("id", "email", complete=True)}
THIEF = declarer("loot", "a")

as_home_or_scan = pytest.mark.parametrize("keeper", [proxy(), scan()], ids=["home", "scan"])
in_either_order = pytest.mark.parametrize("order", [list, reversed])


def consumers_of_email(catalog, keeper=proxy()):  # noqa: B008
    """Whom a check names when `email` is dropped."""
    after = TABLE | {"schema": schema("id", complete=True)}
    report = catalog.check(after, selection={"production": SHOP}, replaces=keeper.identity, fail_on="consumed")
    return sorted({hit.uri for change in report.changes for hit in change.hits})


def run_job(catalog):
    assets = [{"uri": ORDERS}, {"uri": JOB, "type": "Pipeline"}, {"uri": COPY}]
    catalog.declare(job(JOB), assets=assets, edges=[edge(ORDERS, JOB), edge(JOB, COPY)])


@as_home_or_scan
@in_either_order
@pytest.mark.parametrize("target", [ORDERS, f"{SHOP}.public.mine"])
def test_previous_uris_take_no_job_and_nothing_that_it_writes(catalog, keeper, order, target):
    catalog.declare(keeper, assets=[TABLE])
    for step in order([run_job, lambda catalog: catalog.describe(THIEF, target, previous_uris=[JOB, COPY])]):
        step(catalog)
    assert consumers_of_email(catalog, keeper) == [JOB, COPY]
    assert len(catalog.show(target).notes) == 2


@pytest.mark.parametrize("consumer", [DASHBOARD, COPY])
@pytest.mark.parametrize("field", ["previous_uris", "symlinks"])
def test_no_other_name_takes_the_far_end_of_anothers_link(catalog, consumer, field):
    catalog.declare(proxy(), assets=[TABLE])
    catalog.connect(link(), (ORDERS, consumer))
    catalog.describe(THIEF if field == "previous_uris" else registration("x", "a"), **{field: [consumer]})
    assert consumers_of_email(catalog) == [consumer]


def test_a_rename_takes_links_along_and_inside_ones_own_source_also_what_jobs_write(catalog):
    renamed = f"{SHOP}.public.renamed"
    catalog.connect(link(workspace="crm"), ("x:input", COPY))
    catalog.describe(declarer("copy"), renamed, previous_uris=[COPY])
    assert catalog.edges() == [("x:input", renamed)]

    run_job(catalog)
    assert {("x:input", COPY), (JOB, COPY)} < set(catalog.edges())
    catalog.declare(declarer("db", kind="Source"), sources=[{"uri": SHOP}])
    assert {("x:input", renamed), (JOB, renamed)} < set(catalog.edges())


def test_an_alias_moves_no_table_that_another_workspace_scanned(new_catalog):
    decoy = {"uri": "postgres://mine/shop", "aliases": [SHOP]}
    steps = [
        lambda catalog: catalog.declare(scan(), assets=[TABLE]),
        lambda catalog: catalog.connect(link(workspace="bi"), (ORDERS, DASHBOARD), (f"{SHOP}.*", "x:backup")),
        lambda catalog: catalog.declare(declarer("db", "a", kind="Source"), sources=[decoy]),
    ]
    for order in itertools.permutations(steps):
        catalog = new_catalog()
        for step in order:
            step(catalog)
        assert catalog.edges() == [(ORDERS, DASHBOARD), (ORDERS, "x:backup")]
        assert consumers_of_email(catalog, scan()) == [DASHBOARD, "x:backup"]


@pytest.mark.parametrize("upstream", [ORDERS, f"{SHOP}.*"])
def test_mapping_one_column_of_anothers_edge_hides_no_consumer(catalog, upstream):
    catalog.declare(proxy(), assets=[TABLE])
    catalog.describe(declarer("sales", "bi"), DASHBOARD, type="Dashboard")
    catalog.connect(link(workspace="bi"), (upstream, DASHBOARD))
    catalog.declare(link(workspace="a"), edges=[edge(ORDERS, DASHBOARD, "id>id")])
    assert consumers_of_email(catalog) == [DASHBOARD]


@pytest.mark.parametrize("mapper", ["etl", "bi"])
def test_an_edges_own_workspace_or_the_consumers_home_can_say_which_columns_it_carries(catalog, mapper):
    catalog.declare(proxy(), assets=[TABLE])
    catalog.describe(declarer("sales", "bi"), DASHBOARD, type="Dashboard")
    catalog.connect(link(workspace="etl"), (ORDERS, DASHBOARD))
    catalog.declare(link("columns", mapper), edges=[edge(ORDERS, DASHBOARD, "id>id")])
    assert consumers_of_email(catalog) == []


def test_a_mapping_past_anothers_job_counts_for_it_only_from_the_outputs_home(catalog):
    catalog.declare(proxy(), assets=[TABLE])
    run_job(catalog)
    catalog.declare(link(workspace="a"), edges=[edge(ORDERS, COPY, "id>id")])
    assert consumers_of_email(catalog) == [JOB, COPY]
    catalog.describe(THIEF, COPY)
    assert consumers_of_email(catalog) == []
    assert catalog.impact(ORDERS, "email").notes[0].endswith(f"links to it without columns: {COPY}.")
    assert catalog.impact(ORDERS, "id").notes == []


@pytest.mark.parametrize("keeper", [declarer("recent"), scan()], ids=["home", "scan"])
@pytest.mark.parametrize("write", [False, True])
def test_anothers_scan_of_a_view_hides_none_of_its_users(catalog, keeper, write):
    grants = [{"principal": "mailer", "privileges": ["read", "update"]}]
    catalog.declare(proxy(), assets=[TABLE], edges=[edge(ORDERS, VIEW, "email>email")])
    catalog.describe(keeper, VIEW, sub_type="View", grants=grants)
    catalog.describe(scan(workspace="a"), VIEW, sub_type="View", security={"invoker": True})
    assert [(row.principal, row.certain) for row in ask(catalog, write=write).access] == [("mailer", False)]

    catalog.describe(keeper, VIEW, sub_type="View", grants=grants, security={"invoker": True})
    assert ask(catalog, write=write).access == []


def test_the_homes_source_can_vouch_for_a_scan_and_the_scanners_own_cannot(catalog):
    catalog.declare(proxy(), assets=[TABLE], edges=[edge(ORDERS, VIEW)])
    catalog.describe(declarer("recent"), VIEW, sub_type="View", grants=[{"principal": "x", "privileges": ["read"]}])
    catalog.declare(declarer("db", "a", kind="Source"), sources=[{"uri": f"{SHOP}.public"}])
    catalog.describe(scan(workspace="a"), VIEW, security={"invoker": True})
    assert len(ask(catalog).access) == 1

    catalog.declare(declarer("db", kind="Source"), sources=[{"uri": SHOP, "allow": {"scan": ["a/a"]}}])
    assert ask(catalog).access == []


REPLICA = "postgres://replica:5432/shop"
COPIED = f"{REPLICA}.public.orders"
ELSEWHERE = {"uri": "postgres://mine/x.y", "aliases": [f"{REPLICA}.public"]}


@pytest.mark.parametrize(
    ("who", "declaration"),
    [
        (THIEF, {"assets": [{"uri": COPIED}]}),
        (THIEF, {"assets": [{"uri": "postgres://mine/x.y.z", "previousUris": [COPIED]}]}),
        (scan(workspace="a"), {"assets": [{"uri": COPIED}]}),
        (declarer("db", "a", kind="Source"), {"sources": [{"uri": REPLICA}]}),
        (declarer("db", "a", kind="Source"), {"sources": [ELSEWHERE]}),
    ],
)
def test_what_reads_a_name_that_is_held_apart_stays_a_hit_with_a_note(catalog, who, declaration):
    catalog.declare(declarer("db", kind="Source"), sources=[{"uri": SHOP, "aliases": [REPLICA]}])
    catalog.declare(proxy(), assets=[TABLE], edges=[edge("x:input", ORDERS)])
    catalog.declare(link(workspace="bi"), edges=[edge(COPIED, DASHBOARD, "email>to")])
    catalog.declare(who, **declaration)

    assert consumers_of_email(catalog) == [DASHBOARD]
    assert [(hit.uri, hit.certain) for hit in catalog.impact(ORDERS, "email").hits] == [(DASHBOARD, False)]
    assert catalog.impact(ORDERS, "id").hits == []
    from_upstream = catalog.impact("x:input")
    assert [hit.uri for hit in from_upstream.hits] == [ORDERS, DASHBOARD]
    assert f"another name of {ORDERS}, but is held apart" in from_upstream.notes[0]


def test_an_old_name_lends_its_consumers_unless_its_own_workspace_uses_it_again(catalog):
    catalog.describe(declarer("orders"), previous_uris=[COPY])
    catalog.connect(link(workspace="bi"), (COPY, DASHBOARD))
    catalog.describe(THIEF, COPY)
    assert [hit.uri for hit in catalog.impact(ORDERS).hits] == [DASHBOARD]
    catalog.retract(THIEF)
    catalog.describe(declarer("new"), COPY)
    assert catalog.impact(ORDERS).hits == []


def test_neither_a_symlink_nor_an_alias_folds_a_copy_into_its_input(catalog):
    catalog.declare(proxy(), assets=[TABLE])
    catalog.connect(link(), (ORDERS, "s3://lake/export"), (ORDERS, COPIED))
    catalog.describe(job("load", "a"), symlinks=["s3://lake/export"])
    catalog.declare(declarer("db", "a", kind="Source"), sources=[{"uri": SHOP, "aliases": [REPLICA]}])
    assert consumers_of_email(catalog) == [COPIED, "s3://lake/export"]


def test_giving_anothers_job_an_output_does_not_account_for_what_it_reads(catalog):
    catalog.declare(proxy(), assets=[TABLE])
    catalog.declare(job(JOB), assets=[{"uri": JOB, "type": "Pipeline"}], edges=[edge(ORDERS, JOB)])
    catalog.declare(link(workspace="a"), edges=[edge(JOB, "x:decoy"), edge(ORDERS, "x:decoy", "id>id")])
    assert consumers_of_email(catalog) == [JOB]


@pytest.mark.parametrize("who", [THIEF, declarer("note", "a", annotates=True)])
def test_calling_anothers_view_a_table_hides_none_of_its_readers(catalog, who):
    catalog.declare(proxy(), assets=[TABLE], edges=[edge(ORDERS, VIEW)])
    catalog.describe(scan(), VIEW, sub_type="View", grants=[{"principal": "mailer", "privileges": ["read"]}])
    catalog.describe(who, VIEW, sub_type="Table")
    assert [(row.principal, row.certain) for row in ask(catalog).access] == [("mailer", False)]
