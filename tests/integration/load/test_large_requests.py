"""What is past the server's memory is refused before it is built, and large bodies and answers read like small ones."""

import gzip
import json
import tracemalloc

import pytest

from tests.support.load.requests import Service, registration, run

pytestmark = pytest.mark.parametrize("new_catalog_url", ["sqlite"], indirect=True)


def tables(count):
    columns = [{"name": "id", "type": "bigint"}, {"name": "note", "tags": ["pii"]}]
    schema = {"complete": True, "columns": columns}
    return [{"uri": f"postgres://db:5432/shop.public.t{n}", "type": "Dataset", "schema": schema} for n in range(count)]


def post(client, path, content, **options):
    """The response, and the most memory that was allocated at once for it."""
    responses = []

    async def send():
        await client.post(path, content=b"{}")  # What only the first request builds does not count.
        tracemalloc.start()
        responses.append(await client.post(path, content=content, **options))

    try:
        run(send())
        return responses[0], tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_read_tokens_dry_run_sync_of_17_mb_is_refused_before_it_is_built(catalog):
    lineages = ",".join(f'{{"from":"x:{n}","to":"y:{n}"}}' for n in range(500_000))
    content = f'{{"workspace":"shop","lineages":[{lineages}]}}'.encode()
    assert 17e6 < len(content) < 18e6
    response, peak = post(Service(catalog).client(), "/assets/sync?dryRun=true", content)
    assert response.status_code == 413
    assert "above all for its assets, sources and edges" in response.json()["detail"]
    assert peak < 200e6


@pytest.mark.parametrize("path", ["/registrations", "/checks", "/plan", "/assets/sync", "/lineage?workspace=shop"])
def test_millions_of_empty_objects_are_refused_as_they_arrive(catalog, path):
    packed = gzip.compress(b"[" + b"{}," * 5_000_000 + b"{}]", 1)
    response, peak = post(Service(catalog).client("shop"), path, packed, headers={"Content-Encoding": "gzip"})
    assert response.status_code == 413
    assert "more than the 704 MiB of memory" in response.json()["detail"]
    assert peak < 5e6


@pytest.mark.parametrize(
    ("asset", "detail"),
    [
        ({"tags": [*["a"] * 150, *[1] * 100_000]}, "declaration.assets.0.tags.150: Input should be a valid string"),
        ({"schema": {"columns": [{}] * 30_000}}, "declaration.assets.0.schema.columns.0.name: Field required"),
        (dict.fromkeys(map(str, range(30_000))), "declaration.assets.0.0: Extra inputs are not permitted"),
    ],
)
def test_many_faults_cost_no_more_than_the_first(catalog, asset, detail):
    content = json.dumps(registration("shop", {"uri": "x:a"} | asset))
    response, peak = post(Service(catalog).client("shop"), "/registrations", content)
    assert response.status_code == 422
    assert response.json()["detail"].startswith(detail)
    assert peak < 8e6


@pytest.mark.parametrize(
    "path", ["/registrations", "/checks", "/apply", "/plan", "/assets/sync", "/lineage", "/tokens", "/job-results"]
)
def test_no_body_is_read_before_its_token_is_checked(catalog, path):
    sent = []

    async def body():
        for chunk in (b'{"job": "scan",', b'"more": 1}'):
            sent.append(chunk)
            yield chunk

    async def test():
        assert (await Service(catalog).client(token="wrong").post(path, content=body())).status_code == 401

    run(test())
    assert len(sent) == (path == "/job-results")  # A Job's token is good only for the name that its body starts with.


def test_a_job_cannot_start_with_its_own_name_and_go_on_with_anothers(catalog):
    content = b'{"job": "mine", "job": "theirs"}'
    response, _ = post(Service(catalog).client(token="token-of-mine"), "/job-declarations", content)
    assert response.status_code == 401


def test_a_large_registration_is_read_back_whole_by_every_route(catalog):
    client, assets = Service(catalog).client("shop"), tables(400)
    uris = [asset["uri"] for asset in assets]

    async def test():
        (await client.post("/registrations", json=registration("shop", *assets))).raise_for_status()
        listed = (await client.get("/assets?limit=1000")).json()["assets"]
        assert [asset["schema"]["columns"][1]["tags"] for asset in listed] == [["pii"]] * 400
        export = await client.get("/export")
        assert export.json()["assets"] == listed
        assert int(export.headers["content-length"]) == len(export.content) > 256 * 1024
        stored = (await client.get("/registrations/declaration?declarer=Registration/shop/test/x")).json()
        assert {one["uri"]: one["schema"] for one in stored["assets"]} == {one["uri"]: one["schema"] for one in listed}
        known = (await client.get("/known-assets?under=postgres://db:5432/shop")).json()["schemas"]
        assert {uri: len(schema["columns"]) for uri, schema in known.items()} == dict.fromkeys(uris, 2)

    run(test())


def test_a_large_sync_reports_each_item_and_then_no_change(catalog):
    client = Service(catalog).client("shop")
    assets = [asset | {"schema": {"columns": asset["schema"]["columns"]}} for asset in tables(300)]

    async def test():
        for expected in ("Create", "None"):
            report = (await client.post("/assets/sync", json={"workspace": "shop", "assets": assets})).json()
            assert [one["change"]["type"] for one in report["changes"]] == [expected] * 300
            assert [one["change"]["to"] for one in report["changes"]] == assets
            assert report["errors"] == []

    run(test())
