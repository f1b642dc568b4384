"""The exported file, in Chromium."""

import itertools
import json
import random

import pytest

from tests.support.graphs import (
    AWKWARD,
    BOARD,
    CHURN,
    FILES,
    JOB,
    MODEL,
    NIGHTLY,
    ORDERS,
    REVENUE,
    TOPIC,
    asset,
    catalog_of,
    edge,
)


@pytest.fixture
def show(page, tmp_path):
    file, requests = tmp_path / "lineage.html", set()
    page.on("request", lambda request: requests.add(request.url.partition("#")[0]))

    def opened(content):
        file.write_bytes(content)
        page.goto(file.as_uri())

    yield opened
    assert requests == {file.as_uri()}


def keys(page, selector):
    return set(page.locator(f".hw-node{selector}").evaluate_all("cards => cards.map(card => card.dataset.key)"))


def card(page, uri):
    return page.locator(f'[data-key="{uri}"] .hw-head')


def test_a_reader_filters_opens_an_asset_and_lights_a_column(company, page, show):
    show(company.client.export_as("html"))
    page.get_by_label("Filter by type").select_option("Pipeline")
    assert keys(page, ":not(.hw-dim)") == {JOB, NIGHTLY}
    page.get_by_label("Filter by name").fill("Reven")
    assert keys(page, ":not(.hw-dim)") == {JOB}
    page.get_by_label("Filter by type").select_option("")
    page.get_by_label("Filter by name").fill("")

    card(page, ORDERS).hover()
    assert keys(page, ".hw-near") == {ORDERS, MODEL, TOPIC}
    card(page, ORDERS).click()
    assert "One row per order." in page.get_by_label("Details").inner_text()
    page.get_by_role("button", name="total").press("Enter")
    page.reload()
    assert keys(page, ".hw-lit") == {ORDERS, MODEL, JOB, REVENUE}
    assert keys(page, ".hw-possible") == {TOPIC, FILES, CHURN, BOARD}
    assert card(page, MODEL).locator(".hw-caption").text_content() == "amount, tax"
    page.keyboard.press("Escape")
    assert keys(page, ":is(.hw-lit, .hw-dim)") == set()

    fill = "head => getComputedStyle(head.querySelector('.hw-card')).fill"
    assert card(page, MODEL).evaluate(fill) == "rgb(255, 255, 255)"
    page.get_by_label("Light or dark").click()
    assert card(page, MODEL).evaluate(fill) == "rgb(26, 32, 44)"


def test_the_viewer_pans_and_zooms_by_mouse_and_keyboard(company, page, show):
    show(company.client.export_as("html"))
    box = card(page, MODEL).bounding_box
    fitted = box()
    card(page, MODEL).hover()
    page.mouse.down()
    page.mouse.move(fitted["x"] + fitted["width"] / 2 + 100, fitted["y"], steps=4)
    page.mouse.up()
    assert box()["x"] == pytest.approx(fitted["x"] + 100, abs=2)
    assert page.get_by_label("Details").is_hidden()

    before = page.locator(".hw-graph").get_attribute("viewBox")
    page.mouse.wheel(0, -300)
    page.locator(f'.hw-graph:not([viewBox="{before}"])').wait_for()
    assert box()["width"] > fitted["width"] * 1.5
    page.get_by_label("Fit (0)").click()
    assert box() == pytest.approx(fitted, abs=1)
    page.keyboard.press("ArrowRight")
    assert box()["x"] == pytest.approx(fitted["x"] - 80, abs=1)

    for _ in range(5):
        page.keyboard.press("+")
    assert card(page, BOARD).bounding_box()["x"] > page.viewport_size["width"]
    card(page, BOARD).press("Enter")
    assert 0 < card(page, BOARD).bounding_box()["x"] < page.viewport_size["width"]
    assert page.get_by_role("heading", level=2).inner_text() == "Revenue by week"


def test_users_text_stays_text(awkward_names, page, show):
    show(awkward_names.client.export_as("html", detail="full"))
    shown = page.evaluate(
        """() => [...document.querySelectorAll('[data-key^="s3:"] .hw-head')].map((head) => {
            head.dispatchEvent(new Event("click"));
            document.querySelector(".column").click();
            return ["h2", "aside p", ".column.lit code"].map((part) => document.querySelector(part).textContent);
        })"""
    )
    assert sorted(shown) == sorted([text] * 3 for text in AWKWARD)
    assert page.evaluate("window.ran") is None
    assert page.locator("img, b").count() == 0
    assert page.locator("script").count() == 2


def random_declaration(seed, islands=12):
    """Small graphs with cycles, pipelines, nested fields, and every kind of edge and mapping."""
    chance, columns, assets, edges = random.Random(seed), ["a", "b", "b.c"], [], []
    for island in range(islands):
        uris = [f"app://host/{island}-{number}" for number in range(5)]
        for uri in uris:
            listed = {"columns": [{"name": name} for name in columns], "complete": chance.random() < 0.5}
            assets.append(asset(uri, schema=listed, type=chance.choice(["Dataset", "Dataset", "Pipeline"])))
        for near, far in sorted({tuple(chance.choices(uris, k=2)) for _ in range(9)}):
            mappings = [chance.choices([*columns, "*"], k=2) for _ in range(chance.choice([0, 0, 1, 2]))]
            mappings += [("*", "*")] * (chance.random() < 0.1)
            indirect = [{"from": chance.choice(columns), "only_named": chance.random() < 0.5}] * (chance.random() < 0.2)
            untraced = [chance.choice(columns)] * (chance.random() < 0.15)
            edges.append(edge(near, far, *mappings, indirect_columns=indirect, untraced_columns=untraced))
    return {"assets": assets, "edges": edges}


def test_the_file_lights_what_the_catalog_answers(page, show, tmp_path):
    assets, edges = random_declaration(seed=1).values()
    expected = {}
    with catalog_of(tmp_path, {"assets": assets, "edges": edges[::3]}, [edges[1::3], edges[2::3]]) as catalog:
        for uri, column in itertools.product(catalog.uris(), ("a", "b.c")):
            expected[f"{uri} {column}"] = {
                found.uri: [found.certain, {step.name: step.certain for step in found.path_columns}]
                for found in catalog.client.column_lineage(uri, column).assets
            }
        show(catalog.client.export_as("html"))
    assert len(expected) == 2 * len(assets)

    answers = page.evaluate(
        """() => {
            const { nodes, flows } = JSON.parse(document.getElementById("data").textContent);
            const answer = (start, column) => Object.fromEntries(
                [...columnPath(flows, (node) => nodes[node].type === "Pipeline", start, column).nodes].map(
                    ([node, { certain, columns }]) => [nodes[node].id, [certain, Object.fromEntries(columns)]]));
            return JSON.stringify(Object.fromEntries(nodes.flatMap(
                (node, start) => ["a", "b.c"].map((column) => [`${node.id} ${column}`, answer(start, column)]))));
        }"""
    )
    assert json.loads(answers) == expected
