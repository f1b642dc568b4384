"""On PostgreSQL, writes wait only for those in their way, and leave what they would have left one after another."""

import random

import pytest

from tests.support.catalog import declarer, edge, job, link, opened, proxy, scan, schema, stating
from tests.support.load.writers import (
    contents,
    gets_through,
    new_leader,
    on_postgres,
    reconcile_around,
    uncommitted,
    write_at_once,
)

pytestmark = on_postgres

SHOP, OLD = "postgres://db:5432/shop", "postgres://old:5432/shop"
A, B, C = (f"{SHOP}.public.{name}" for name in "abc")
CHART, ELSEWHERE = "superset://bi/chart/1", "mysql://db:3306/x.b"


@pytest.fixture
def serial(tmp_path):
    with opened(f"sqlite:///{tmp_path}/default.db") as catalog:
        catalog.database.open()
        yield catalog


def table(uri, *columns):
    return {"uri": uri, "subType": "Table", "schema": schema(*columns or ["id int"], complete=True)}


def asset(name, uri, workspace="shop", **fields):
    return stating(declarer(name, workspace), assets=[{"uri": uri, **fields}])


def tables(name, *assets, **more):
    return stating(proxy(name), assets=assets, **more)


def linking(name, *edges):
    return stating(link(name), edges=edges)


def source(uri=SHOP, **fields):
    return stating(declarer("db", kind="Source"), sources=[{"uri": uri, **fields}])


def test_a_write_of_any_size_keeps_no_write_of_other_subjects_waiting(catalog):
    catalog.write(source(aliases=[OLD]))
    many = [{"uri": f"{SHOP}.public.t{number}"} for number in range(1500)]
    others = [
        *(asset(f"d{number}", f"{SHOP}.public.u{number}") for number in range(20)),
        asset("through-an-alias", f"{OLD}.public.v"),
        linking("l", edge(A, CHART)),
        source(aliases=[OLD], description="Its rule stays"),
        stating(declarer("other", "crm", kind="Source"), sources=[{"uri": "postgres://db:5432/crm"}]),
        tables("second-service", table(B), selections=[{"production": SHOP}]),
    ]
    with uncommitted(catalog, tables("large", *many)):
        assert [write.declarer.name for write in others if not gets_through(catalog, write)] == []
        assert catalog.show(B).sub_type == "Table"
        assert not catalog.assets(many[0]["uri"])
    assert catalog.assets(many[0]["uri"])


# What is there before, and two writes of which neither may miss the other.
RACES = {
    "one declarer": ([], tables("p", table(A)), tables("p", table(B))),
    "one asset": ([], asset("x", A, tags=["x"]), tables("p", table(A))),
    "one edge": ([], linking("x", edge(A, B, "id>id")), linking("y", edge(A, B, "no>no"))),
    "a new placeholder": ([], linking("x", edge(A, B)), linking("y", edge(A, C))),
    "a placeholder's last edges": ([linking("x", edge(A, B)), linking("y", edge(A, C))], linking("x"), linking("y")),
    "an asset that goes and its new edge": ([tables("p", table(A))], tables("p"), linking("x", edge(A, B))),
    "a new copy of a schema": (
        [tables("p", table(A))],
        tables("p", table(A, "new int")),
        asset("copy", B, schemaFrom=A),
    ),
    "a note on a copy of a schema": (
        [tables("p", table(A)), asset("copy", B, schemaFrom=A)],
        tables("p", table(A, "new int")),
        stating(declarer("note", annotates=True), assets=[{"uri": B, "tags": ["pii"]}]),
    ),
    "a new alias": ([], source(aliases=[OLD]), linking("x", edge(f"{OLD}.public.a", CHART))),
    "a previous URI": ([], asset("x", A, previousUris=[B]), linking("y", edge(B, CHART))),
    "an old name that is claimed again": (
        [asset("x", A, previousUris=[B])],
        asset("y", B),
        linking("z", edge(B, CHART)),
    ),
    "a new rule": ([], source(), asset("guest", A, "other")),
    "a new rule over one of very many folders": (
        [],
        source("s3://lake/7"),
        stating(scan(workspace="other"), assets=[{"uri": f"s3://lake/{number}/x"} for number in range(300)]),
    ),
    "one of very many new rules": (
        [],
        stating(declarer("all", kind="Source"), sources=[{"uri": f"s3://lake/{number}"} for number in range(300)]),
        asset("guest", "s3://lake/7/x", "other"),
    ),
    "a changed rule": ([source()], source(allow={"claim": ["other/*"]}), asset("guest", A, "other")),
    "a listed database and a name in it": (
        [],
        tables("p", table(A), selections=[{"production": SHOP}]),
        linking("x", edge(B, CHART)),
    ),
    "two tables of one manifest": (
        [tables("p", table(A)), tables("q", table(ELSEWHERE)), linking("x", edge(A, ELSEWHERE, "id>id"))],
        tables("p", table(A, "key int")),
        tables("q", table(ELSEWHERE, "key int")),
    ),
}


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize("race", RACES)
def test_the_second_of_two_writes_that_bear_on_each_other_waits(catalog, serial, race, is_swapped):
    before, *pair = RACES[race]
    first, second = reversed(pair) if is_swapped else pair
    for write in before:
        catalog.write(write)
    with uncommitted(catalog, first):
        assert not gets_through(catalog, second)
    catalog.write(second)
    for write in (*before, first, second):
        serial.write(write)
    assert contents(catalog) == contents(serial)


def random_story(chance, team):
    """One team's transactions. All teams speak of the same few tables, by their names and by their aliases."""
    names = [f"{SHOP}.public.t{number}" for number in range(8)]

    def mention():
        uri = chance.choice(names)
        return chance.choice([uri, uri, uri, uri.replace(SHOP, OLD), f"{uri}_before"])

    def columns():
        return [f"{name} int" for name in chance.sample(["id", "total", "email"], 2)]

    def edges():
        targets = [mention(), CHART, f"{SHOP}.public.*"]
        return [edge(mention(), chance.choice(targets), chance.choice(["id>id", "total>id"])) for _ in range(2)]

    def migrations():
        found = [table(uri, *columns()) for uri in chance.sample(names, 3)]
        return stating(proxy(team), assets=found, selections=[{"production": SHOP}])

    own = names[int(team[-1])]
    makers = [
        migrations,
        lambda: stating(scan(team), assets=[table(mention(), *columns())]),
        lambda: stating(job(team), assets=[{"uri": mention()}], edges=edges()),
        lambda: linking(team, *edges()),
        lambda: linking(team, *edges()),
        lambda: asset(team, own, previousUris=[f"{own}_before"] * chance.randint(0, 1)),
        lambda: asset(f"{team}-copy", f"kafka://bus:9092/{team}", schemaFrom=mention()),
        lambda: stating(declarer(f"{team}-note", annotates=True), assets=[{"uri": mention(), "tags": [team]}]),
        lambda: source(aliases=[OLD] * chance.randint(0, 1)),
    ]

    def write(make):
        return make() if chance.random() < 0.85 else stating(make().declarer)

    return [[write(make) for make in chance.sample(makers, chance.randint(1, 2))] for _ in range(8)]


@pytest.mark.parametrize("seed", range(2))
def test_many_writers_at_once_leave_what_a_serial_rebuild_has(catalog, serial, seed):
    chance = random.Random(seed)
    order, errors = write_at_once(catalog, [random_story(chance, f"team{number}") for number in range(8)])
    assert errors <= {"LockNotAvailable"}  # And so no deadlock.
    assert len(order) == 64
    for writes in order:
        serial.write(*writes)
    assert contents(catalog) == contents(serial)
    assert not catalog.has_dangling_entries()


def test_the_feed_misses_no_change_or_drift_of_a_write_that_commits_after_a_later_one(catalog):
    catalog.write(tables("p", table(A)), asset("orders", A), linking("x", edge(A, CHART, "id>id")))
    seen = catalog.change_feed().latest
    with uncommitted(catalog, tables("p", table(A, "key int"))):
        catalog.write(asset("later", "x:later", "crm"))
        first = catalog.change_feed(seen)
    second = catalog.change_feed(first.latest)
    assert (first.workspaces, first.affected_declarers, first.drifted) == ({"crm/crm"}, [], [])
    assert (second.workspaces, second.affected_declarers) == ({"shop/shop"}, [declarer("orders")])
    assert second.drifted == [link("x")]


def test_a_new_leader_waits_for_the_last_write_of_the_old_one(catalog):
    old, new = new_leader("old"), new_leader("new")
    assert gets_through(catalog, leader=old)
    with uncommitted(catalog, asset("x", A), leader=old):
        assert gets_through(catalog, asset("y", B), leader=old)
        assert not gets_through(catalog, asset("z", C), leader=new)
    assert gets_through(catalog, asset("z", C), leader=new)


def test_an_object_that_must_wait_holds_up_no_other_in_its_group(catalog):
    free = [asset(f"free{number}", f"x:{number}") for number in range(5)]
    reconcile_around(catalog, tables("p", table(A), table(B)), [asset("a", A, tags=["a"]), asset("b", B)], free)
    assert (len(catalog.uris()), catalog.show(A).tags, catalog.show(A).sub_type) == (7, ["a"], "Table")


def test_connections_that_the_server_has_closed_fail_no_read_write_or_probe(catalog, postgres):
    for name in ("before", "after"):
        catalog.write(asset(name, f"x:{name}"))
        assert catalog.database.is_ready()
        assert catalog.show(f"x:{name}")
        ours = f"FROM pg_stat_activity WHERE datname = '{catalog.database.url.database}'"
        assert postgres.client("psql", "-At", stdin=f"SELECT pg_terminate_backend(pid, 60000) {ours}").split() == [
            *"ttt"
        ]
