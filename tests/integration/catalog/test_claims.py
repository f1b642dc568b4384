"""Homes, claims, orphans and replicas."""

from headwater.catalog.write.replace import Write
from headwater.model.declaration import Declaration
from tests.support.catalog import ORDERS, declarer, link, proxy, scan

SHOP, RIVAL, OTHER = declarer("orders"), declarer("rival"), declarer("theirs", "other")


def standings(asset):
    return {each.name: each.standing for each in asset.declarers}


def test_other_workspaces_add_tags_and_fill_gaps_but_override_nothing(catalog):
    catalog.describe(proxy(), description="From the comment", tags=["a"], properties={"x": 1})
    catalog.describe(OTHER, description="Theirs", owners=["them"], tags=["b"], properties={"x": 2, "y": False})

    asset = catalog.show()
    assert (asset.workspace, asset.description, asset.owners) == ("shop/shop", "From the comment", ["them"])
    assert (asset.tags, asset.properties) == (["a", "b"], {"x": 1, "y": False})


def test_within_the_home_declared_beats_derived_beats_observed(catalog):
    for who in (scan(), proxy(), SHOP):
        catalog.describe(who, description=who.origin)
    for who in (SHOP, proxy(), scan()):
        assert catalog.show().description == who.origin
        catalog.retract(who)
    assert catalog.uris() == []


def test_a_scan_makes_no_home(catalog):
    catalog.describe(scan(workspace="other"))
    assert catalog.show().workspace is None
    catalog.describe(SHOP)
    assert catalog.show().workspace == "shop/shop"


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


def test_the_homes_claim_beats_an_earlier_one(catalog):
    catalog.describe(proxy())
    assert catalog.describe(OTHER).conflict is None
    assert catalog.describe(SHOP).conflict is None
    assert standings(catalog.show())[OTHER.key] == "conflict"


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


def test_replicas_never_conflict_and_the_lowest_cluster_wins(catalog):
    west, east = declarer("orders", cluster="west"), declarer("orders", cluster="east")
    catalog.describe(west, description="Old")
    catalog.describe(RIVAL)
    assert catalog.describe(east, description="New").conflict is None
    assert catalog.describe(west, description="Old").conflict is None

    asset = catalog.show()
    assert asset.description == "New"
    assert [(d.declarer, d.field, d.stated, d.shown) for d in asset.drift] == [(west.key, "description", "Old", "New")]
    catalog.retract(west)
    assert (catalog.show().claimant, catalog.show().drift) == ("DataAsset/shop/orders", [])


def test_a_real_cluster_speaks_before_a_local_apply(catalog):
    catalog.describe(declarer("orders", cluster="local"), description="From a laptop")
    catalog.describe(declarer("orders", cluster="prod"), description="From Git")
    assert catalog.show().description == "From Git"


def test_editing_the_uri_leaves_others_edges_on_a_placeholder(catalog):
    catalog.describe(SHOP)
    catalog.connect(link(workspace="other"), (ORDERS, "bi://x/report"))
    catalog.describe(SHOP, "postgres://db/shop.public.purchases")

    assert catalog.show().placeholder
    assert catalog.edges() == [(ORDERS, "bi://x/report")]
    catalog.retract(link(workspace="other"))
    assert catalog.uris() == ["postgres://db:5432/shop.public.purchases"]


def test_writes_in_one_batch_act_in_order_and_history_tells_them_apart(catalog):
    results = catalog.write(*(Write(who, Declaration(assets=[{"uri": ORDERS}])) for who in (RIVAL, SHOP)))
    assert [bool(result.conflict) for result in results] == [False, True]
    assert [(entry.declarer, entry.action) for entry in catalog.history()] == [
        (SHOP.key, "updated"),
        (RIVAL.key, "created"),
    ]
