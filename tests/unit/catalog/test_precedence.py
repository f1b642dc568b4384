"""Whose statement wins: by home, origin and cluster."""

from tests.support.catalog import declarer, link, on_one_engine, proxy, scan

pytestmark = on_one_engine

SHOP, RIVAL, OTHER = declarer("orders"), declarer("rival"), declarer("theirs", "other")


def standings(asset):
    return {who.name: who.standing for who in asset.declarers}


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


def test_the_homes_claim_beats_an_earlier_one(catalog):
    catalog.describe(proxy())
    assert catalog.describe(OTHER).conflict is None
    assert catalog.describe(SHOP).conflict is None
    assert standings(catalog.show())[OTHER.key] == "conflict"


def test_replicas_never_conflict_and_the_higher_priority_wins(catalog):
    west, east = declarer("orders", cluster="west"), declarer("orders", cluster="east", priority=1)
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


def test_nobody_overrides_anybodys_transformation(catalog):
    for name, transformation in {"a": "max", "b": "sum", "c": None}.items():
        mapping = {"from": "total", "to": "amount", "transformation": transformation}
        catalog.declare(link(name, name), edges=[{"from": "x:a", "to": "x:b", "columns": [mapping]}])
    assert [mapping.transformation for mapping in catalog.export().edges[0].columns] == ["max", "sum"]
