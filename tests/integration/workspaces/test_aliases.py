"""One asset, many names."""

import itertools
import random

import pytest

from tests.support.catalog import ORDERS, declarer, job, link, on_one_engine, proxy, scan, schema, stating

SHOP, POOLER = "postgres://db:5432/shop", "postgres://pooler:6432/app"
POOLED = f"{POOLER}.public.orders"
PURCHASES = f"{SHOP}.public.purchases"
DATABASE = declarer("db", kind="Source")


def with_aliases(catalog, *aliases, who=DATABASE, uri=SHOP):
    return catalog.declare(who, sources=[{"uri": uri, "aliases": list(aliases)}])


def test_an_alias_joins_what_arrived_earlier_and_later_and_removing_it_undoes_that(catalog):
    catalog.describe(proxy(), schema=schema("id", complete=True))
    catalog.describe(job("load"), POOLED, tags=["seen"])
    catalog.connect(link(workspace="etl"), (POOLED, "x:report"), (f"{POOLER}.*", "x:backup"))
    with_aliases(catalog)
    apart = catalog.export()

    joined = with_aliases(catalog, "postgresql://Pooler:6432/App")
    assert {change.declarer for change in joined.changes + joined.propagated} == {DATABASE.key}
    catalog.connect(link("late", "bi"), (POOLED, "x:late"))
    assert catalog.uris() == [ORDERS, "x:backup", "x:late", "x:report"]
    assert catalog.edges() == [(ORDERS, "x:backup"), (ORDERS, "x:late"), (ORDERS, "x:report")]
    assert (catalog.show().tags, catalog.find(POOLED)) == (["seen"], ORDERS)

    catalog.retract(link("late", "bi"))
    with_aliases(catalog)
    assert (catalog.export(), catalog.find(POOLED)) == (apart, POOLED)


@on_one_engine
@pytest.mark.parametrize("seed", range(8))
def test_what_is_joined_depends_only_on_what_is_declared_now(new_catalog, seed):
    chance = random.Random(seed)
    prefixes = ["x:a", "x:b", "x:c"]
    uris = [f"{prefix}.{name}" for prefix in prefixes for name in "pq"]
    # No two of these contest a name, where the first to arrive would win.
    allow = {"claim": ["*"], "scan": ["*"]}
    choices = {
        declarer("ab", kind="Source"): lambda: {"sources": [{"uri": "x:b", "aliases": ["x:a"], "allow": allow}]},
        declarer("bc", kind="Source"): lambda: {"sources": [{"uri": "x:c", "aliases": ["x:b"], "allow": allow}]},
        declarer("ca", kind="Source"): lambda: {"sources": [{"uri": "x:a", "aliases": ["x:c"], "allow": allow}]},
        job("load"): lambda: {"edges": [dict(zip(("from", "to"), chance.sample(uris, 2), strict=True))]},
        declarer("renamed"): lambda: {"assets": [{"uri": "x:new", "previousUris": [chance.choice(uris)]}]},
        proxy(workspace="other"): lambda: {"assets": [{"uri": chance.choice(uris[:4])}]},
        scan(workspace="other"): lambda: {"assets": [{"uri": chance.choice(uris)}]},
        scan(): lambda: {"assets": [{"uri": uri} for uri in chance.sample(uris, 2)]},
        link(workspace="bi"): lambda: {"edges": [dict(zip(("from", "to"), chance.sample(uris, 2), strict=True))]},
        link("all", "bi"): lambda: {"edges": [{"from": f"{chance.choice(prefixes)}.*", "to": "x:backup"}]},
    }
    lived, fresh = new_catalog(), new_catalog()
    now = {}
    for who in chance.choices(list(choices), k=25):
        now[who] = choices[who]() if chance.random() < 0.7 else {}
        lived.declare(who, **now[who])
    for who in sorted(now, key=lambda who: who.key):
        fresh.declare(who, **now[who])
    assert lived.export() == fresh.export()


def test_an_alias_matches_whole_parts(catalog):
    with_aliases(catalog, POOLER)
    catalog.describe(scan(), f"{POOLER}_eu.public.orders")
    assert catalog.uris() == [f"{POOLER}_eu.public.orders"]


def test_one_declarer_may_use_both_names_and_keeps_its_input_hash(catalog):
    key = {"foreignKeys": [{"columns": ["id"], "references": f"{POOLER}.public.users"}]}
    edges = [
        {"from": POOLED, "to": "x:a", "columns": [{"from": "id", "to": "one"}]},
        {"from": ORDERS, "to": "x:a", "columns": [{"from": "id", "to": "two"}]},
        {"from": ORDERS, "to": POOLED},
    ]
    assets = [
        {"uri": POOLED, "description": "Pooled"},
        {"uri": ORDERS, "description": "Real", "schema": schema("id", **key)},
    ]
    catalog.write(stating(proxy(), "inputs", assets=assets, edges=edges))
    apart = catalog.export()

    with_aliases(catalog, POOLER)
    (edge,) = catalog.export().edges
    assert ([mapping.to for mapping in edge.columns], catalog.show().description) == (["one", "two"], "Real")
    assert catalog.show().schema_.foreign_keys[0].references == f"{SHOP}.public.users"
    rows = catalog.rows()
    assert (catalog.repeat(proxy()).input_hash, catalog.rows()) == ("inputs", rows)

    catalog.retract(DATABASE)
    assert catalog.export() == apart


def test_a_rename_carries_history_and_other_teams_edges(catalog):
    catalog.describe(declarer("orders"), description="First")
    catalog.connect(link(workspace="bi"), (ORDERS, "x:report"))
    catalog.describe(declarer("orders"), PURCHASES, previousUris=[ORDERS])
    assert catalog.uris() == [PURCHASES, "x:report"]
    assert catalog.edges() == [(PURCHASES, "x:report")]
    assert catalog.find(ORDERS) == PURCHASES
    first = catalog.history(PURCHASES)[-1]
    assert (first.subject, first.action) == (ORDERS, "created")

    # The name is put to use again, and the edges that name it go back.
    catalog.describe(declarer("new-orders"))
    assert catalog.edges() == [(ORDERS, "x:report")]
    assert ORDERS not in {entry.subject for entry in catalog.history(PURCHASES)}


def test_an_alias_and_a_rename_are_followed_in_turn(catalog):
    catalog.connect(link(workspace="bi"), (POOLED, "x:report"))
    with_aliases(catalog, POOLER)
    catalog.describe(declarer("orders"), PURCHASES, previousUris=[ORDERS])
    assert catalog.edges() == [(PURCHASES, "x:report")]


def test_aliases_that_go_round_in_a_circle_join_nothing(catalog):
    catalog.connect(link(), (POOLED, ORDERS))
    with_aliases(catalog, POOLER)
    with_aliases(catalog, SHOP, who=declarer("pooler", kind="Source"), uri=POOLER)
    assert catalog.edges() == [(POOLED, ORDERS)]


@on_one_engine
@pytest.mark.parametrize("deleted", range(3))
def test_opening_a_ring_of_aliases_gives_what_a_rebuild_gives(new_catalog, deleted):
    hosts = [f"postgres://{name}:5432/shop" for name in "abc"]
    ring = [
        stating(declarer(str(number), kind="Source"), sources=[{"uri": host, "aliases": [hosts[number - 1]]}])
        for number, host in enumerate(hosts)
    ]
    tables = [stating(job(host), assets=[{"uri": f"{host}.public.t{number}"}]) for number, host in enumerate(hosts)]
    lived, fresh = new_catalog(), new_catalog()
    for write in (*tables, *ring):
        lived.write(write)
    assert lived.uris() == [write.declaration.assets[0].uri for write in tables]

    lived.retract(ring.pop(deleted).declarer)
    fresh.write(*ring, *tables)
    assert lived.uris() == [f"{hosts[deleted - 1]}.public.t{number}" for number in range(3)]
    assert lived.export() == fresh.export()


def test_neither_captures_what_another_workspace_holds_in_any_order(new_catalog):
    mine = "postgres://mine:5432/shop"
    steps = [
        lambda catalog: catalog.describe(proxy()),
        lambda catalog: catalog.connect(link(workspace="bi"), (ORDERS, "x:report"), (f"{SHOP}.*", "x:backup")),
        lambda catalog: with_aliases(catalog, SHOP, who=declarer("db", "thief", kind="Source"), uri=mine),
        lambda catalog: catalog.describe(declarer("loot", "thief"), "x:loot", previousUris=[ORDERS]),
    ]
    for order in random.Random(1).sample(list(itertools.permutations(steps)), 6):
        catalog = new_catalog()
        for step in order:
            step(catalog)
        assert catalog.show().workspace == "shop/shop"
        assert catalog.edges() == [(ORDERS, "x:backup"), (ORDERS, "x:report")]
        assert {entry.subject for entry in catalog.history("x:loot") if entry.kind == "asset"} == {"x:loot"}


def test_another_workspaces_source_holds_what_is_only_observed_under_it(catalog):
    catalog.describe(job("load"), "kafka://b/orders")
    with_aliases(catalog, "kafka://b", who=declarer("a", "thief", kind="Source"), uri="kafka://a")
    assert catalog.uris() == ["kafka://a:9092/orders"]
    with_aliases(catalog, uri="kafka://b")
    assert catalog.uris() == ["kafka://b:9092/orders"]


def test_the_aliases_of_a_source_in_conflict_count_only_once_it_takes_over(catalog):
    catalog.describe(scan(), POOLED)
    with_aliases(catalog)
    with_aliases(catalog, POOLER, who=declarer("second", kind="Source"))
    assert catalog.uris() == [POOLED]
    catalog.retract(DATABASE)
    assert catalog.uris() == [ORDERS]


def test_a_check_under_an_alias_compares_with_the_real_tables(catalog):
    with_aliases(catalog, POOLER)
    catalog.describe(proxy(), POOLED, schema=schema("id", "email", complete=True))
    report = catalog.check({"uri": POOLED, "schema": schema("id", complete=True)}, selection={"production": POOLER})
    assert [(change.kind, change.asset) for change in report.changes] == [("column-dropped", ORDERS)]


def test_an_annotation_tags_without_claiming_and_alone_makes_no_asset(catalog):
    privacy = declarer("orders", "privacy", annotates=True)
    column = {"name": "email", "tags": ["pii"]}
    catalog.describe(privacy, description="Theirs", deprecated="No", tags=["gdpr"], schema=schema(column))
    catalog.connect(link(), (ORDERS, "x:a"))
    assert catalog.show().placeholder
    assert catalog.show().workspace is None
    assert catalog.show().tags == ["gdpr"]

    assert catalog.describe(declarer("orders"), description="Ours").conflict is None
    assert catalog.repeat(privacy).conflict is None
    orders = catalog.show()
    assert not orders.placeholder
    assert orders.workspace == "shop/shop"
    assert orders.description == "Ours"
    assert orders.deprecated is None
    assert (orders.tags, orders.schema_.columns[0].tags) == (["gdpr"], ["pii"])
