"""The guard against shrinking, as programs meet it over HTTP."""

import pytest

from tests.support.server import app_client


@pytest.fixture
def http(tmp_path):
    with app_client(f"sqlite:///{tmp_path}/catalog.db", in_process=True) as client:
        client.base_url = client.base_url.join("/api/v1")
        yield client


def registration(name, assets="", edges=0, **more):
    declaration = {
        "assets": [{"uri": f"x:{letter}"} for letter in assets],
        "edges": [{"from": f"x:in{number}", "to": "x:a"} for number in range(edges)],
    }
    return {"workspace": "shop", "type": "test", "name": name, "declaration": declaration} | more


def post(http, *registrations, **query):
    if len(registrations) == 1:
        return http.post("/registrations", json=registrations[0], params=query)
    return http.post("/registrations/batch", json={"registrations": registrations}, params=query)


def stored(http):
    return "".join(asset["uri"][2:] for asset in http.get("/assets").json()["assets"])


@pytest.mark.parametrize("kind", [{}, {"scan": {}}])
def test_under_half_is_held_back_until_it_is_forced(http, kind):
    post(http, registration("one", "abcde", **kind))
    for query in ({}, {"dryRun": True}):
        held = post(http, registration("one", "ab", **kind), **query)
        assert (held.status_code, "only 2 of the 5 assets" in held.json()["detail"]) == (409, True)
    assert stored(http) == "abcde"
    post(http, registration("one", "ab", force=True, **kind))
    assert stored(http) == "ab"


def test_an_empty_declaration_retracts_only_with_force_but_may_be_tried(http):
    post(http, registration("one", "a", inputs=["/a.txt"]))
    assert post(http, registration("one"), dryRun=True).status_code == 200
    assert post(http, registration("one")).status_code == 409
    assert http.get("/registrations/inputs?workspace=shop&type=test").json() == {"inputs": {"one": ["/a.txt"]}}
    post(http, registration("one", force=True, inputs=["/a.txt"]))
    assert http.get("/registrations?workspace=shop&type=test").json() == {"names": []}


def test_lineage_counts_where_it_is_the_greater_part(http):
    post(http, registration("links", "a", 10), registration("tables", "bcd", 1, type="other"))
    assert "only 4 of the 10 lineage edges" in post(http, registration("links", "a", 4)).json()["detail"]
    assert post(http, registration("links", "a", 5)).status_code == 200
    assert post(http, registration("tables", "bcd", type="other")).status_code == 200


def test_a_batch_is_measured_as_a_whole(http):
    post(http, registration("one", "abc"), registration("two", "def"))
    assert post(http, registration("one"), registration("two", "abcdef")).status_code == 200
    unrelated = registration("three", "uvwxyz", type="other")
    assert post(http, unrelated, registration("one", "a"), registration("two", "b")).status_code == 409
    assert stored(http) == "abcdef"


def test_what_lies_outside_the_replaced_part_stays_and_does_not_count(http):
    post(http, registration("one", "abcwxyz"))
    only = registration("one", "abc")["declaration"]
    assert "only 1 of the 3" in post(http, registration("one", "a", only=only)).json()["detail"]
    post(http, registration("one", "ab", only=only))
    assert stored(http) == "abwxyz"
