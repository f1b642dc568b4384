"""What depends on the stored rows: how long a home and a claim last, and orphans."""

from tests.support.catalog import ORDERS, declarer, link, proxy, stating

SHOP, RIVAL, OTHER = declarer("orders"), declarer("rival"), declarer("theirs", "other")


def standings(asset):
    return {who.name: who.standing for who in asset.declarers}


def test_a_home_lasts_until_its_last_declarer_lets_go(catalog):
    catalog.describe(proxy())
    catalog.describe(proxy(workspace="other"))
    catalog.describe(SHOP)
    catalog.retract(proxy())
    assert catalog.show().workspace == "shop/shop"
    catalog.retract(SHOP)
    assert catalog.show().workspace == "other/other"


def test_a_second_claim_loses_names_the_winner_and_takes_over(catalog):
    catalog.describe(RIVAL, description="First", tags=["first"])
    lost = catalog.describe(SHOP, description="Second", tags=["second"])

    assert lost.conflict == f"{ORDERS} is claimed by DataAsset/shop/rival"
    assert (catalog.show().description, catalog.show().tags) == ("First", ["first"])
    catalog.describe(RIVAL, description="Edited")
    assert catalog.show().description == "Edited"
    catalog.retract(RIVAL)
    assert catalog.show().description == "Second"


def test_sources_are_claimed_too(catalog):
    first, second = declarer("a", kind="Source"), declarer("b", "other", kind="Source")
    catalog.declare(first, sources=[{"uri": "postgres://db/shop"}])
    assert "Source/shop/a" in catalog.declare(second, sources=[{"uri": "postgresql://DB:5432/shop"}]).conflict


def test_an_orphan_stays_yields_to_a_live_claim_and_is_adopted(catalog):
    keeper = declarer("orders", deletion_policy="Orphan")
    catalog.describe(keeper, description="Kept")
    catalog.delete_object(keeper)
    assert (catalog.show().description, standings(catalog.show())) == ("Kept", {keeper.key: "orphaned"})

    assert catalog.describe(OTHER, description="Live").conflict is None
    assert (catalog.show().description, catalog.show().workspace) == ("Live", "other/other")

    catalog.retract(OTHER)
    catalog.describe(keeper, description="Back")
    assert (catalog.show().description, standings(catalog.show())) == ("Back", {keeper.key: "active"})


def test_editing_the_uri_leaves_others_edges_on_a_placeholder(catalog):
    catalog.describe(SHOP)
    catalog.connect(link(workspace="other"), (ORDERS, "bi://x/report"))
    catalog.describe(SHOP, "postgres://db/shop.public.purchases")

    assert catalog.show().placeholder
    assert catalog.edges() == [(ORDERS, "bi://x/report")]
    catalog.retract(link(workspace="other"))
    assert catalog.uris() == ["postgres://db:5432/shop.public.purchases"]


def test_writes_in_one_batch_act_in_order_and_history_tells_them_apart(catalog):
    results = catalog.write(*(stating(who, assets=[{"uri": ORDERS}]) for who in (RIVAL, SHOP)))
    assert [bool(result.conflict) for result in results] == [False, True]
    assert [(entry.declarer, entry.action) for entry in catalog.history()] == [
        (SHOP.key, "updated"),
        (RIVAL.key, "created"),
    ]
