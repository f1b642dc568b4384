"""What is stored can always be read back."""

import json
import random

import pytest

from tests.support.catalog import ORDERS, declarer, store_unmasked
from tests.support.load.odd_input import (
    LATEST_REVISION,
    OddInput,
    checked,
    nested,
    read_everything,
    unreadable_statements,
)
from tests.support.manifests import source, workspace
from tests.support.server import app_client

LONGEST_URI = 2048


@pytest.fixture
def url(catalog):
    return catalog.database.url.render_as_string(hide_password=False)


@pytest.fixture
def writer(url):
    with app_client(url, in_process=True) as client:
        yield client


@pytest.fixture
def reader(url):
    with app_client(url, anonymous_read=True) as client:
        yield client


def register(client, *assets, workspace="shop"):
    body = {"workspace": workspace, "type": "own", "name": "a", "declaration": {"assets": assets}}
    return client.post("/api/v1/registrations", json=body)


def test_whatever_is_accepted_reads_back(catalog, writer, reader, cli, url, tmp_path):
    odd, accepted = OddInput(random.Random(2)), set()
    for _ in range(3):
        registration = odd.registration()
        bodies = {"registrations": registration, "apply": odd.manifests(), "lineage?workspace=shop": odd.event()}
        for route, body in bodies.items():
            response = writer.post(f"/api/v1/{route}", json=body)
            assert response.status_code in (200, 422), response.text
            if response.is_success:
                accepted.add(route)
                if body is registration:
                    checked(writer, odd.registration()["declaration"], response.json()["outcomes"][0]["declarer"])
    assert accepted == set(bodies)
    assert len(read_everything(reader)) > 5
    assert unreadable_statements(catalog) == []
    cli.ok("backup", tmp_path / "backup", "--catalog", url)
    cli.ok("restore", tmp_path / "backup")
    assert cli.export() == reader.get("/api/v1/export").json()


def test_an_asset_whose_source_or_host_is_odd(writer, reader):
    assert register(writer, *({"uri": uri} for uri in ("file:/data/a", "x:.a", "x:a*.b", "x://İ/a"))).is_success
    assert len(read_everything(reader)) == 4
    sources = reader.get("/api/v1/sources").json()["sources"]
    assert [(one["uri"], one["technology"], one["assets"]) for one in sources] == [
        ("file://", "file", 1),
        ("x:", "x", 1),
        ("x://i\u0307", "x", 1),
        ("x:a*", "x", 1),
    ]


def test_the_source_of_local_files_opens(writer, reader, cli, url):
    assert register(writer, {"uri": "file:/data/a"}, {"uri": "file://host/b"}).is_success
    assert reader.get("/api/v1/source", params={"uri": "file://"}).json()["assets"] == 1
    pages = [reader.get("/source", params={"uri": "file://"}), reader.get("/search", params={"under": "file://"})]
    for text in (*(page.text for page in pages), cli.ok("list", "--under=file://", "--catalog", url)):
        assert "data/a" in text
        assert "host/b" not in text
    for path in ("/asset", "/asset/history", "/asset/access", "/api/v1/asset", "/api/v1/lineage", "/api/v1/impact"):
        assert reader.get(path, params={"uri": "file://"}).is_client_error


@pytest.mark.parametrize("field", ["symlinks", "previousUris"])
def test_a_uri_that_its_mask_would_spoil_is_refused(catalog, writer, field):
    response = register(writer, {"uri": ORDERS, field: ["s3://lake/password=x7/".ljust(LONGEST_URI, "a")]})
    assert response.status_code == 422
    assert response.json()["detail"].startswith("s3://lake/password=redacted/aaa")
    assert response.json()["detail"].endswith("With a mask in its place: the URI is longer than 2048 bytes")
    assert catalog.rows()["statements"] == []


def test_a_name_that_an_alias_would_make_too_long_stays_as_it_is(writer, reader):
    long = "s3://old/".ljust(LONGEST_URI, "a")
    assert register(writer, {"uri": long}, {"uri": "s3://old/b"}, workspace="lake").is_success
    lineage = {"from": long, "to": "s3://old/c"}
    body = {"workspace": "bi", "type": "own", "name": "a", "declaration": {"edges": [lineage]}}
    assert writer.post("/api/v1/registrations", json=body).is_success
    manifests = [workspace(), source(uri="s3://newer", aliases=["s3://old"])]
    assert writer.post("/api/v1/apply", json={"manifests": manifests}).is_success
    assert {asset.uri for asset in read_everything(reader)} == {long, "s3://old/b", "s3://newer/c"}


@pytest.mark.parametrize("new_catalog_url", ["postgres"], indirect=True)
def test_annotators_that_add_up_to_more_than_one_may_state(writer, reader):
    """Together they pass every limit of a manifest's lists, and what one row of PostgreSQL's search index holds."""
    noise = random.Random(1)
    for team in "abc":
        words = [noise.randbytes(32).hex() for _ in range(6000)]
        asset = {"uri": ORDERS, "tags": words[:500], "properties": dict.fromkeys(words[:500], 1)}
        asset["schema"] = {"columns": [{"name": team, "description": " ".join(words)}]}
        assert register(writer, asset, workspace=team).is_success
    shown = reader.get("/api/v1/asset", params={"uri": ORDERS}).json()
    assert (len(shown["tags"]), len(shown["properties"])) == (1500, 1500)
    assert reader.get("/api/v1/search", params={"text": "orders"}).json()["total"] == 1


@pytest.mark.parametrize(
    ("uri", "facts"), [("json-schema://h/a:b", {"shapes": "?"}), ("protobuf://h/a.proto:M", {"reserved": "?"})]
)
def test_facts_that_are_not_those_of_their_format_cannot_be_compared(writer, uri, facts):
    (outcome,) = register(writer, {"uri": uri, "schema": {"complete": True, "facts": facts}}).json()["outcomes"]
    changed = {"uri": uri, "schema": {"complete": True, "facts": dict.fromkeys(facts, "!")}}
    report = checked(writer, {"assets": [changed]}, outcome["declarer"])
    assert (report.passed, [change.kind for change in report.changes]) == (False, ["columns-unknown"])


def test_the_upgrade_mends_what_a_release_stored_and_could_not_read(catalog, reader, monkeypatch):
    values = {"fine": nested(170), "deep": nested(194, {"password": "hunter2"}), "long": 1 - 10**4300}
    with monkeypatch.context() as patch:
        store_unmasked(patch)
        catalog.describe(declarer("orders"), properties={"a": 1})
        catalog.describe(declarer("orders"), properties={"deep": values["deep"]})
        catalog.describe(declarer("orders"), properties=values, schema={"columns": [{"name": "a", "facts": values}]})
    catalog.set_revision("0008")
    catalog.database.migrate("0009")
    catalog.set_revision(LATEST_REVISION)
    (asset,) = read_everything(reader)
    as_text = {"deep": json.dumps(nested(194, {"password": "***"})), "long": "-" + "9" * 4300}
    assert asset.properties == asset.schema_.columns[0].facts == values | as_text
    assert unreadable_statements(catalog) == []
