from collections import Counter

import pytest

from headwater.catalog.query import overview
from headwater.catalog.query import overview as attention
from headwater.catalog.state.operator import Trouble, store_troubles
from headwater.model.declarer import REGISTRATION, Declarer
from headwater.model.errors import NotFoundError
from tests.support.catalog import ORDERS, declarer, link, proxy, schema

BARE = Declarer(kind=REGISTRATION, name="x/y", workspace="bare", origin="derived")


def test_workspaces_with_and_without_a_manifest(catalog):
    stated = {"name": "shop/shop", "owners": ["shop@acme.io"], "repository": "https://git.acme.io/shop"}
    catalog.declare(declarer("shop", kind="Workspace"), workspaces=[stated])
    catalog.describe(proxy())
    catalog.declare(BARE, assets=[{"uri": "x:a"}, {"uri": "x:b"}], edges=[{"from": "x:a", "to": ORDERS}])

    page = catalog.ask(overview.list_workspaces, limit=1)
    rest = catalog.ask(overview.list_workspaces, limit=1, after=page.next)
    bare, shop = page.workspaces + rest.workspaces
    assert (bare.name, bare.declared, dict(bare.counts)) == ("bare", False, {"sources": 0, "assets": 2, "links": 1})
    assert (shop.declared, shop.owners, shop.repository) == (True, stated["owners"], stated["repository"])
    assert (shop.counts.assets, rest.next) == (1, None)
    assert catalog.ask(overview.get_workspace, "shop/shop") == shop
    with pytest.raises(NotFoundError):
        catalog.ask(overview.get_workspace, "typo")


def test_each_source_counts_the_assets_that_name_it(catalog):
    names = ["shop.public.a", "shop.public.b", "shop.audit.a", "shop.x.a", "shop_eu.public.a"]
    uris = [*(f"postgres://db/{name}" for name in names), "postgres://db2/crm.public.a", "s3://b/raw/a", "s3://b/raw"]
    catalog.declare(proxy(), assets=[{"uri": uri} for uri in [*uris, "dbt:shop.prod.a"]])
    catalog.describe(BARE, "s3://b/other")
    declared = ["postgres://db", "postgres://db/shop.public", "postgres://db/shop.public.b", "s3://b/raw", "x:empty"]
    catalog.declare(declarer("all", kind="Source"), sources=[{"uri": uri} for uri in declared])

    page = catalog.ask(overview.list_sources, limit=3)
    listed = page.sources + catalog.ask(overview.list_sources, after=page.next).sources
    expected = Counter(asset.source for asset in catalog.export().assets)
    assert {each.uri: each.assets for each in listed} == {**expected, "x:empty": 0}
    assert [each.uri for each in listed if not each.declared] == ["dbt:shop", "postgres://db2:5432/crm", "s3://b"]
    assert [catalog.ask(overview.get_source, each.uri) for each in listed] == listed
    of_bare = catalog.ask(overview.list_sources, workspace="bare").sources
    assert [(each.uri, each.assets) for each in of_bare] == [("s3://b", 1)]
    with pytest.raises(NotFoundError):
        catalog.ask(overview.get_source, "postgres://db/shop")


def test_what_needs_attention_comes_and_goes(catalog):
    catalog.describe(proxy(), schema=schema("id integer", complete=True))
    catalog.describe(declarer("first"), schema=schema("id text"))
    catalog.describe(declarer("second"))
    sources = [declarer(name, kind="Source") for name in "ab"]
    for source in sources:
        catalog.declare(source, sources=[{"uri": "x:s"}])
    trouble = Trouble(**dict.fromkeys(Trouble.model_fields, "x"))
    with catalog.database.writing() as connection:
        store_troubles(connection, "prod", "prod", [trouble])

    assert dict(catalog.ask(attention.count_attention)) == {
        "not_ready": 1,
        "conflicts": 2,
        "drift": 1,
        "placeholders": 0,
    }
    assert catalog.ask(attention.list_not_ready).objects == [trouble]
    page = catalog.ask(attention.list_concerns, "in_conflict", limit=1)
    conflicts = page.concerns + catalog.ask(attention.list_concerns, "in_conflict", offset=page.next).concerns
    assert [(each.kind, each.subject, each.in_conflict) for each in conflicts] == [
        ("asset", ORDERS, [declarer("second").key]),
        ("source", "x:s", [sources[1].key]),
    ]
    (drifting,) = catalog.ask(attention.list_concerns, "drifts").concerns
    assert [(each.column, each.field) for each in drifting.drift] == [("id", "type")]

    catalog.retract(declarer("first"))
    catalog.retract(sources[0])
    assert dict(catalog.ask(attention.count_attention)) == {
        "not_ready": 1,
        "conflicts": 0,
        "drift": 0,
        "placeholders": 0,
    }


def test_placeholders_have_near_misses_in_a_crowded_catalog(catalog):
    meant = "postgres://db.acme.io:5432/shop.public.orders"
    crowd = [f"postgres://db.acme.io/shop.{name}" for n in range(60) for name in (f"public.p_{n}", f"tenant{n}.orders")]
    catalog.declare(proxy(), assets=[{"uri": uri} for uri in [meant, *crowd]])
    slips = [
        *(f"postgres://db.acme.io:5432/shop.public.{name}" for name in ("order", "odrers", "rders", '"Orders"')),
        *(f"postgres://db.acme.io:5432/{name}.orders" for name in ("shop.pubic", "shpo.public", "shop")),
        *(f"postgres://{host}/shop.public.orders" for host in ("db.amce.io:5432", "db:5432", "db.acme.io:5433")),
        "postgress://db.acme.io/shop.public.orders",
    ]
    others = [
        "postgres://db.acme.io:5432/shop.public.invoices",
        "postgres://db.acme.io:5432/shop.public.p_77",
        "postgres://staging.acme.io:5432/shop.public.orders",
    ]
    catalog.connect(link(), *((meant, uri) for uri in slips + others))
    catalog.connect(link("theirs", "bi"), (slips[0], meant))

    with catalog.recording() as sent:
        found = {each.uri: each for each in catalog.ask(attention.list_placeholders).placeholders}
    assert len(sent) == 7
    assert {uri: each.near_miss for uri, each in found.items()} == dict.fromkeys(slips, meant) | dict.fromkeys(others)
    assert found[slips[0]].named_by == [link("theirs", "bi").key, link().key]
    assert catalog.ask(attention.list_placeholders, workspace="bi/bi").placeholders == [found[slips[0]]]
    with pytest.raises(NotFoundError, match=rf"Did you mean {meant}\?"):
        catalog.show("postgres://db.acme.io/shop.public.orderz")
