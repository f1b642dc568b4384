"""A question's queries depend on how deep its answer is, and never on how wide."""

import itertools

import pytest

from headwater.catalog.lineage.assets import describe_asset, lineage
from headwater.catalog.lineage.impact import impact_of
from headwater.catalog.search.query import search
from headwater.model.uri import parse_uri
from tests.support.catalog import edge, proxy, schema


@pytest.mark.parametrize("width", [1, 8])
def test_the_queries_of_each_question(catalog, width):
    layers = [[f"x:layer{depth}.t{number}" for number in range(width)] for depth in range(4)]
    catalog.declare(
        proxy(),
        assets=[{"uri": uri, "schema": schema("id")} for layer in layers for uri in layer],
        edges=[edge(*ends, "id>id") for pair in itertools.pairwise(layers) for ends in itertools.product(*pair)],
    )
    first, last = parse_uri(layers[0][0]), parse_uri(layers[-1][0])

    def queries(*question, **options):
        with catalog.recording() as sent:
            catalog.ask(*question, **options)
        return len(sent)

    assert {
        "show": queries(describe_asset, last),
        "search": queries(search, "id"),
        "lineage": queries(lineage, first, ["upstream", "downstream"], depth=5),
        "impact": queries(impact_of, first, "id"),
    } == {"show": 14, "search": 10, "lineage": 13, "impact": 14}
