"""The first to arrive stays: between clusters, and when an emptied catalog is filled again."""

import random

import pytest

from tests.support.catalog import ORDERS, declarer, edge, link, on_one_engine, proxy, registration, stating

PROD, DEV = declarer("orders", cluster="prod"), declarer("orders", cluster="dev")


def test_of_equal_clusters_the_first_stays_and_the_other_is_told(catalog):
    catalog.describe(PROD, description="Production's")
    assert catalog.describe(DEV, description="Production's").warning is None
    overruled = catalog.describe(DEV, description="An experiment")

    assert (catalog.show().description, catalog.attention()["drift"]) == ("Production's", 1)
    assert overruled.warning == "The cluster prod declares this differently, and its version counts"
    assert catalog.repeat(PROD).warning is None


def test_a_link_that_another_cluster_overrules_is_told_too(catalog):
    catalog.declare(link(), edges=[edge(ORDERS, "x:report", "id>id")])
    dev = declarer("link", kind="LineageLink", cluster="dev")
    assert "The cluster prod" in catalog.declare(dev, edges=[edge(ORDERS, "x:report", "total>total")]).warning


@pytest.mark.parametrize("dev", [DEV, declarer("other", cluster="dev"), declarer("orders", "shop-dev", cluster="dev")])
def test_a_higher_priority_wins_whenever_it_arrives(catalog, dev):
    catalog.describe(dev, description="An experiment")
    assert catalog.describe(declarer("orders", priority=10), description="Production's").conflict is None
    assert (catalog.show().description, catalog.show().workspace) == ("Production's", "shop/shop")


def test_a_priority_takes_nothing_from_a_registration(catalog):
    catalog.describe(registration("db", "ci"))
    catalog.describe(declarer("orders", priority=10))
    assert catalog.show().workspace == "ci"


def test_an_older_object_takes_nothing_by_being_edited(catalog):
    old = declarer("old", "a")
    since = catalog.describe(old, "x:harmless").held_since
    catalog.describe(PROD)
    assert catalog.write(stating(old, held_since=since, assets=[{"uri": ORDERS}]))[0].conflict


@on_one_engine
@pytest.mark.parametrize("seed", range(12))
def test_a_rebuild_in_any_order_gives_what_the_running_catalog_gave(new_catalog, seed):
    chance = random.Random(seed)
    uris = ["x:db.a.t", "x:db.b.t"]

    def source():
        return {
            "sources": [{"uri": chance.choice(["x:db", "x:db.a"]), "allow": {"claim": [chance.choice("bz") + "/*"]}}]
        }

    def asset():
        return {"assets": [{"uri": chance.choice(uris), "description": str(chance.random())}]}

    makers = {}
    for workspace in "bmz":
        makers[declarer("db", workspace, kind="Source")] = source
        makers[proxy(workspace=workspace)] = asset
        makers |= {declarer(name, workspace, cluster=cluster): asset for name in "12" for cluster in ("dev", "prod")}
    lived, now = new_catalog(), {}
    for who in chance.choices(list(makers), k=30):
        now[who] = makers[who]() if chance.random() < 0.8 else {}
        lived.declare(who, **now[who])
    # The operator reconciles whatever a change concerns, and keeps what it learns in each status.
    writes = [stating(who, held_since=lived.repeat(who).held_since, **now[who]) for who in now if now[who]]

    rebuilt = new_catalog()
    for write in chance.sample(writes, len(writes)):
        rebuilt.write(write)
    assert rebuilt.export() == lived.export()
