import itertools
import random
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from headwater.drawing import layout
from headwater.drawing.icons import icon
from headwater.drawing.layout import _sample_curve, place
from headwater.drawing.lineage_scene import View, lineage_scene
from headwater.drawing.scene import CARD_WIDTH
from headwater.drawing.svg import render_svg
from tests.support.graphs import (
    ACCOUNTS,
    BOARD,
    CHURN,
    COMPANY,
    FILES,
    JOB,
    MODEL,
    NIGHTLY,
    ORDERS,
    REVENUE,
    TOPIC,
    asset,
    edge,
    fan_out,
    graph_of,
)


class Drawing:
    def __init__(self, graph, **view):
        self.root = ElementTree.fromstring(render_svg(lineage_scene(graph, View(**view))))
        self.cards = {element.get("data-key"): element for element in self.root.iterfind(".//*[@data-node]")}

    def marked(self, mark):
        return {key for key, card in self.cards.items() if f"hw-{mark}" in card.get("class").split()}

    def texts(self, key):
        return [element.text for element in self.cards[key].iterfind(".//{*}text")]

    def links(self, key):
        return [element.get("href") for element in self.cards[key].iterfind(".//{*}a")]

    def arrows(self, mark):
        found = self.root.iterfind(".//*[@data-from]")
        return {element[0].text.partition("\n")[0] for element in found if f"hw-{mark}" in element.get("class").split()}


def test_cards_say_what_an_asset_is_and_lead_to_it(company):
    drawing = Drawing(
        company.export(),
        focus=MODEL,
        expandable={(ORDERS, "upstream")},
        asset_link=lambda uri: f"/asset?uri={uri}&tab=1",
        expand_link=lambda _, direction: f"/{direction}",
    )
    assert drawing.texts(ORDERS) == ["orders", "Table · shop.public"]
    assert drawing.texts(TOPIC) == ["orders.v1", "Topic · broker"]
    assert drawing.links(ORDERS) == [f"/asset?uri={ORDERS}&tab=1", "/upstream"]
    assert [drawing.marked(mark) for mark in ("focus", "placeholder", "deprecated")] == [{MODEL}, {ACCOUNTS}, {FILES}]
    assert drawing.arrows("trigger") == {"nightly triggers order_facts"}
    assert not [
        element for element in drawing.root.iter() if element.get("style") or element.tag.endswith(("style", "script"))
    ]

    at = {key: [float(n) for n in re.findall(r"[-\d.]+", card.get("transform"))] for key, card in drawing.cards.items()}
    edges = company.export().edges
    assert len(edges) == len(COMPANY["edges"])
    assert all(at[link.from_][0] < at[link.to][0] for link in edges)
    assert all(abs(a[0] - b[0]) > 236 or abs(a[1] - b[1]) > 56 for a, b in itertools.combinations(at.values(), 2))


def test_a_columns_path_is_lit_and_the_rest_is_dimmed(company):
    lit = company.client.column_lineage(ORDERS, "total", downstream=True)
    drawing = Drawing(company.export(), focus=ORDERS, column_path=lit, column_link=lambda _, column: f"/{column}")
    assert drawing.marked("lit") == {ORDERS, MODEL, JOB, REVENUE}
    assert drawing.marked("possible") == {TOPIC, FILES, CHURN, BOARD}
    assert drawing.marked("dim") == drawing.cards.keys() - {view.uri for view in lit.assets} >= {NIGHTLY}
    assert (drawing.texts(MODEL)[2:], drawing.links(MODEL)) == (["amount", "tax"], ["/amount", "/tax"])
    assert {"orders.total → order_facts.tax", "order_facts.tax → revenue.gross"} < drawing.arrows("mapped")
    assert "revenue.gross → Revenue by week" in drawing.arrows("possible")
    assert set(Drawing(graph_of([asset(ORDERS)], []), focus=ORDERS, column_path=lit).cards) == {
        a.uri for a in lit.assets
    }


def test_no_arrow_passes_behind_a_card():
    chance = random.Random(1)
    uris = [f"x:{number}" for number in range(20)]
    edges = [edge(*pair) for pair in chance.sample(list(itertools.combinations(uris, 2)), 40)]
    picture = place(lineage_scene(graph_of(list(map(asset, uris)), edges), View()))
    assert max(len(arrow.points) for arrow in picture.arrows) > 10
    for x, y in (point for arrow in picture.arrows for point in _sample_curve(arrow.points)):
        for _, card, (left, top) in picture.cards:
            assert not (left + 1 < x < left + CARD_WIDTH - 1 and top < y < top + card.height)


def test_filters_dim_what_they_do_not_match(company):
    drawing = Drawing(company.export(), types=["Pipeline", "Dashboard"], name="REVENUE")
    assert drawing.cards.keys() - drawing.marked("dim") == {JOB, BOARD}


def test_a_fan_out_folds_and_opens():
    fold = f"downstream of {ORDERS}"
    folded = Drawing(fan_out(2000), focus=ORDERS, open_link=lambda _, direction: f"/open/{direction}")
    assert len(folded.cards) == 9
    assert folded.texts(fold) == ["1,993 more downstream", "and 1 beyond them"]
    assert folded.links(fold) == ["/open/downstream"]
    assert len(Drawing(fan_out(20), focus=ORDERS, opened={(ORDERS, "downstream")}).cards) == 22
    assert CHURN in Drawing(fan_out(20), focus=ORDERS, name="board-0019").cards


def test_cycles_loops_and_nothing_are_drawn():
    graph = graph_of([asset(ORDERS), asset(TOPIC)], [edge(ORDERS, TOPIC), edge(TOPIC, ORDERS), edge(TOPIC, TOPIC)])
    assert len(Drawing(graph, focus=ORDERS).arrows("edge")) == 3
    assert Drawing(graph_of([], [])).cards == {}


def test_threads_draw_at_once_without_programs_or_fonts(monkeypatch, tmp_path):
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda count: len(Drawing(fan_out(count)).cards), range(3, 7))) == [5, 6, 7, 8]


def test_what_is_past_a_limit_is_refused(monkeypatch):
    with pytest.raises(layout.TooLargeError, match="more than 500 nodes"):
        Drawing(fan_out(499))
    with pytest.raises(layout.TooLargeError, match="more than 1,000 edges"):
        layout.lay_out([(1, 1)] * 2, [(0, 1)] * 1001)
    monkeypatch.setattr(layout, "MAX_SECONDS", 0.001)
    with pytest.raises(layout.TooLargeError, match="too tangled"):
        Drawing(fan_out(77))


def test_an_icon_is_the_technologys_or_else_the_types():
    assert icon(ORDERS, "Dataset") == icon("postgres") != icon("mysql")
    assert icon("json-schema://git.acme.io/shop/order.json:Order", "Dataset") != icon("Dataset")
    assert icon("homemade://x/y", "Dashboard") == icon("Dashboard") != icon("homemade://x/y") == icon("Generic")
