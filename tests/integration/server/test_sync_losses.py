"""A sync deletes only what it means to, and says what it could not store."""

import pytest

from tests.support.manifests import as_yaml, data_asset, source, workspace
from tests.support.server import app_client

SOURCES = [{"uri": f"x://{name}", "name": name} for name in "abc"]
LINEAGES = [{"from": "x:a", "to": f"y:{name}"} for name in "abcde"]


def assets(names, **fields):
    return [{"uri": f"x:{name}", "type": "Dataset"} | fields for name in names]


@pytest.fixture
def url(new_catalog_url):
    return new_catalog_url(migrated=True)


@pytest.fixture
def client(url):
    with app_client(url, in_process=True) as client:
        yield client


@pytest.fixture
def sync(client):
    return lambda query="", **lists: client.post(f"/api/v1/assets/sync{query}", json={"workspace": "ours"} | lists)


@pytest.fixture
def stored(client):
    """How many assets, sources and edges the workspace has synced."""

    def stored():
        kinds = [synced["kind"] for synced in client.delete("/api/v1/assets/ours?dryRun=true").json()["changes"]]
        return tuple(map(kinds.count, ("Asset", "Source", "Lineage")))

    return stored


@pytest.mark.parametrize("null", [False, True])
def test_only_an_empty_list_deletes(sync, stored, null):
    def without(*names):
        return dict.fromkeys(names) if null else {}

    sync(assets=assets("abc"), sources=SOURCES, lineages=LINEAGES).raise_for_status()
    for query in ("", "?force=true", "?dryRun=true"):
        refused = sync(query, sources=SOURCES, lineages=LINEAGES, **without("assets"))
        assert (refused.status_code, refused.json()["detail"][:26]) == (400, "assets: is missing or null")
    for _ in range(2):
        report = sync(assets=assets("abc"), **without("sources", "lineages"))
        assert (stored(), report.text.count("It stays, since the body has no")) == ((3, 3, 5), 8)

    for name, left in (("lineages", (3, 3, 0)), ("sources", (3, 0, 0)), ("assets", (0, 0, 0))):
        sync(**{"assets": assets("abc"), name: []}).raise_for_status()
        assert stored() == left


def test_a_workspace_of_lineage_alone_needs_no_assets(sync, stored):
    for lineages in (LINEAGES, LINEAGES[:4], None):
        sync(lineages=lineages).raise_for_status()
    assert stored() == (0, 0, 4)


def test_lineage_goes_with_its_asset(sync, stored):
    sync(assets=assets("ab", lineages={"to": ["y:z"]}))
    sync(assets=[*assets("a"), *assets("b", lineages={"to": ["y:z"]})])
    assert stored() == (2, 0, 1)
    sync(assets=assets("ab"), lineages=LINEAGES)
    sync(assets=[]).raise_for_status()
    assert stored() == (0, 0, 0)


@pytest.mark.parametrize(
    ("less", "words", "left"),
    [
        ({"assets": assets("a")}, "1 of the 3 assets", (1, 3, 5)),
        ({"sources": SOURCES[:1]}, "1 of the 3 sources", (3, 1, 5)),
        ({"lineages": LINEAGES[:2]}, "2 of the 5 lineage edges", (3, 3, 2)),
        ({"assets": assets("a"), "lineages": []}, "1 of the 3 assets", (1, 3, 0)),
    ],
)
def test_a_sync_that_shrinks_to_under_half_is_held_back_until_forced(sync, stored, less, words, left):
    whole = {"assets": assets("abc"), "sources": SOURCES, "lineages": LINEAGES}
    sync(**whole)
    for query in ("", "?dryRun=true"):
        held = sync(query, **whole | less)
        assert (held.status_code, words in held.text, "?force=true" in held.text) == (409, True, True), held.text
    assert stored() == (3, 3, 5)
    sync("?force=true", **whole | less).raise_for_status()
    assert stored() == left


def test_a_key_that_comes_twice_is_refused(client, sync, stored):
    sync(assets=assets("a"))
    for media_type in ("application/json", "application/x-yaml"):
        body = '{"workspace": "ours", "assets": [{"uri": "x:a", "type": "Dataset"}], "assets": []}'
        refused = client.post("/api/v1/assets/sync", content=body, headers={"Content-Type": media_type})
        assert (refused.status_code, "assets" in refused.text) == (400, True), refused.text
    assert stored() == (1, 0, 0)


def test_a_uri_in_two_spellings_and_a_lost_claim_are_errors_of_the_report(sync, cli, url):
    def table(uri, name):
        return {"uri": uri, "type": "Dataset", "name": name}

    theirs = [workspace(), data_asset(uri="x:a", previousUris=["x:old"]), source(uri="s3://lake")]
    cli.ok("apply", "-f", "-", "--catalog", url, stdin=as_yaml(*theirs))
    assert sync(assets=assets("b")).json()["errors"] == []
    spelt = [table("postgres://db/d.s.t", "One"), table("POSTGRES://DB:5432/D.S.T", "Two")]
    twice, claimed = sync(assets=[*spelt, *assets("a")]).json()["errors"]
    assert twice == "assets[1] describes postgres://db:5432/d.s.t again, and differently; it is left out."
    assert claimed.startswith("x:a is claimed by DataAsset/")

    old, _, guest = sync(assets=[table(uri, "One") for uri in ("x:old", "x:b", "s3://lake/t")]).json()["changes"][:3]
    assert "another name of x:a" in old["logs"][0]["message"]
    assert (guest["status"], "lies under the Source s3://lake," in guest["logs"][0]["message"]) == ("Error", True)
