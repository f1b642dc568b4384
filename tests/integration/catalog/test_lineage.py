import pytest

from headwater import NotFoundError
from tests.support.catalog import ORDERS, declarer, link


def pairs(graph):
    return [f"{edge.from_[2:]}{edge.to[2:]}" for edge in graph.edges]


def chain(catalog, *edges):
    catalog.connect(link(), *((f"x:{edge[0]}", f"x:{edge[1]}") for edge in edges))


def test_an_edge_lives_while_anybody_states_it_and_mappings_add_up(catalog):
    for name, column in (("one", "a"), ("two", "b")):
        catalog.declare(
            link(name, name), edges=[{"from": "x:a", "to": "x:b", "columns": [{"from": column, "to": "c"}]}]
        )
    assert [mapping.from_ for mapping in catalog.export().edges[0].columns] == ["a", "b"]
    catalog.retract(link("one", "one"))
    assert [mapping.from_ for mapping in catalog.export().edges[0].columns] == ["b"]
    catalog.retract(link("two", "two"))
    assert (catalog.edges(), catalog.uris()) == ([], [])


def test_direction_and_depth_limit_the_walk_and_siblings_stay_out(catalog):
    chain(catalog, "ab", "bc", "cd", "de", "bs", "od")
    assert pairs(catalog.lineage("x:c")) == ["ab", "bc", "cd", "de"]
    assert pairs(catalog.lineage("x:c", "upstream")) == ["ab", "bc"]
    assert pairs(catalog.lineage("x:c", depth=1)) == ["bc", "cd"]


def test_a_walk_through_a_cycle_ends(catalog):
    chain(catalog, "ab", "bc", "ca")
    assert pairs(catalog.lineage("x:a")) == ["ab", "bc", "ca"]


def test_a_walk_that_is_cut_off_says_so(catalog):
    chain(catalog, "ab", "ac", "ad", "de")
    graph = catalog.lineage("x:a", limit=3)
    assert graph.truncated
    assert len(graph.assets) == 3
    assert pairs(graph) == ["ab", "ac"]
    assert not catalog.lineage("x:a", limit=5).truncated


def test_an_unknown_asset_is_not_an_empty_answer(catalog):
    with pytest.raises(NotFoundError):
        catalog.lineage("x:nothing")


def test_a_pattern_picks_up_later_assets_by_whole_segments(catalog):
    catalog.connect(link(), ("airflow://host/nightly", "dbt:shop.prod.*"))
    assert [edge.to for edge in catalog.lineage("airflow://host/nightly").unmatched] == ["dbt:shop.prod.*"]

    for name in ("prod.orders", "prod.deep.model", "prod_eu.orders", "prod"):
        catalog.describe(declarer(name), f"dbt:shop.{name}")
    assert [to for _, to in catalog.edges()] == ["dbt:shop.prod.deep.model", "dbt:shop.prod.orders"]
    assert catalog.export().unmatched == []
    assert catalog.show("dbt:shop.prod.orders").lineage.upstream == ["airflow://host/nightly"]
    assert catalog.show("dbt:shop.prod_eu.orders").lineage.upstream == []


def test_a_pattern_skips_the_other_end_and_merges_with_a_plain_edge(catalog):
    catalog.connect(link("all"), ("x:p.*", "x:p.total"))
    catalog.declare(link("one"), edges=[{"from": "x:p.a", "to": "x:p.total", "columns": [{"from": "n", "to": "n"}]}])
    (edge,) = catalog.export().edges
    assert (edge.from_, len(edge.columns), len(edge.declarers)) == ("x:p.a", 1, 2)
    assert catalog.lineage("x:p.a").edges == catalog.lineage("x:p.total").edges == [edge]


def test_an_asset_belongs_to_the_source_with_the_longest_whole_prefix(catalog):
    other = "postgres://db:5432/shop_eu.public.orders"
    catalog.connect(link(), (ORDERS, other))
    assert catalog.show(other).source == "postgres://db:5432/shop_eu"

    for name, uri in {"server": "postgres://db", "shop": "postgres://db/shop"}.items():
        catalog.declare(declarer(name, kind="Source"), sources=[{"uri": uri}])
    assert (catalog.show().source, catalog.show(other).source) == ("postgres://db:5432/shop", "postgres://db:5432")
    assert [asset.uri for asset in catalog.list_assets(under="postgres://db/shop")] == [ORDERS]
