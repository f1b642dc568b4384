"""What Sifflet's SDK cannot send: YAML, nulls, bad input and pipeline links."""

import json

import httpx
import pytest

from tests.support.manifests import workspace
from tests.support.server import app_client

MAX_YAML_BYTES = 8 * 1024 * 1024
JSON, YAML = "application/json", "application/x-yaml"


@pytest.fixture(scope="module")
def token(server):
    return server.token("ours")


@pytest.fixture
def send(server, token):
    def send(content, media_type=JSON, path="/assets/sync"):
        content = json.dumps(content) if isinstance(content, dict) else content
        headers = {"Authorization": f"Bearer {token}", "Content-Type": media_type}
        return httpx.post(f"{server.url}/api/v1{path}", content=content, headers=headers, timeout=60)

    return send


def with_asset(**fields):
    return {"workspace": "ours", "assets": [{"uri": "x:a", "type": "Dataset"} | fields]}


def link(name="nightly", platform="airflow", **dbt):
    return {
        "linkType": "pipeline",
        "automationPlatform": {"type": platform, "metadata": {"pipelineName": name}},
        "job": {"type": "dbt", "metadata": {"project": "shop", "target": "prod"} | dbt},
    }


def edges(server, token):
    graph = server.call("GET", "/export", token).json()
    return {(edge["from"], edge["to"], edge["type"]) for edge in graph["edges"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_and_json_read_alike_with_nulls_and_a_schema(send, encoding):
    as_yaml = """---
workspace: ours
sources:
assets:
  - {uri: "x:a", type: Dataset, name: Café, href: null, lineages: {from: null}, schema: {columns: [{name: id}]}}
---
""".replace("\n", "\r\n")
    as_json = json.dumps(with_asset(name="Café", tags=None, schema={"columns": [{"name": "id"}]}), ensure_ascii=False)
    for text, media_type in ((as_yaml, YAML), (as_json, f"{JSON}; charset={encoding}")):
        [change] = send(text.encode(encoding), media_type, "/assets/sync?dryRun=true").json()["changes"]
        expected = {"uri": "x:a", "type": "Dataset", "displayName": "Café", "schema": {"columns": [{"name": "id"}]}}
        assert change["change"]["to"] == expected


CUSTOM = {"customMetadataName": "a", "type": "STRING"}
SECRET = "https://app:hunter2@bi/"
INVALID = [
    ({}, JSON, "workspace: is required"),
    ({"workspace": "ours", "asets": []}, JSON, "asets: unknown field; did you mean assets?"),
    ({"workspace": "not/there"}, JSON, "workspace: namespace/name is reserved"),
    *(({"workspace": name}, JSON, "workspace: ") for name in ("", " a", "a\0", "\ud800", "a\u2215b", "A/B", "é" * 200)),
    ({"workspace": "ours", "\ud800": 1}, JSON, ""),
    (with_asset(type="Table"), JSON, "assets[0].type: must be 'Dataset'"),
    (with_asset(name="\ud800"), JSON, "assets[0].name: "),
    (with_asset(owners=[{"mail": "a"}]), JSON, "assets[0].owners[0].mail: unknown field; did you mean email?"),
    (with_asset(href=SECRET), JSON, "assets[0].href: it holds a password"),
    (with_asset(customMetadataValues=[CUSTOM]), JSON, "assets[0].customMetadataValues[0]: the type STRING needs"),
    (with_asset(customMetadataValues=[CUSTOM | {"stringValue": SECRET}]), JSON, "[0].stringValue: it holds a password"),
    (with_asset(customMetadataValues=[CUSTOM | {"customMetadataName": SECRET, "stringValue": ""}]), JSON, "assets[0]:"),
    ({"workspace": "ours", "lineages": [{"from": "x:a.*", "to": "x:b.*"}]}, JSON, "lineages[0]: only one end"),
    ("[]", JSON, "body: must be a mapping"),
    ("{", JSON, "body: not valid JSON"),
    (b"\xff\xff\xff", JSON, "body: not valid JSON"),
    ("[" * 100_000, JSON, "body: values nest too deeply"),
    ("", YAML, "body: must be one YAML document, not 0"),
    ("workspace: ours\n---\nworkspace: ours", YAML, "body: must be one YAML document, not 2"),
    ("workspace: ours\nassets: &a [*a]", YAML, "body, line 2: aliases expand"),
    ("workspace=ours", "application/x-www-form-urlencoded", "Content-Type: must be"),
]


@pytest.mark.parametrize(("content", "media_type", "detail"), INVALID, ids=[detail for _, _, detail in INVALID])
def test_invalid_input_is_a_400_that_names_the_field(send, content, media_type, detail):
    response = send(content, media_type)
    assert (response.status_code, response.headers["content-type"]) == (400, "application/problem+json")
    assert detail in response.json()["detail"]
    assert "hunter2" not in response.text


def test_bad_parameters_and_huge_yaml_are_refused(send, server, token):
    for query in ("dryrun=true", "dryRun=maybe"):
        response = send(with_asset(), path=f"/assets/sync?{query}")
        assert (response.status_code, response.json()["detail"][:6]) == (400, query[:6])
    assert server.call("DELETE", "/assets/a%00", token).status_code == 400
    assert send("#" * (MAX_YAML_BYTES + 1), YAML).status_code == 413


def test_an_accent_is_the_same_however_it_was_typed(server):
    response = server.call("POST", "/assets/sync", server.token("Caf\u00e9"), json={"workspace": "Cafe\u0301"})
    assert response.status_code == 200


def test_links_are_idempotent_and_outlive_a_sync(send, server, token, cli):
    models = {"workspace": "ours", "assets": [{"uri": f"dbt:shop.prod.{name}", "type": "Dataset"} for name in "ab"]}
    to_one, to_all = link(model="a"), link("My Flow", "other", model=None)
    for body in (to_one, to_one, to_all):
        response = send(body, path="/lineages/_create")
        assert (response.status_code, response.content) == (204, b"")
    send(models).raise_for_status()
    from_flow = {("pipeline:My Flow", f"dbt:shop.prod.{name}", "Trigger") for name in "ab"}
    assert edges(server, token) == {("airflow:nightly", "dbt:shop.prod.a", "Trigger"), *from_flow}
    shown = server.call("GET", "/asset?uri=airflow:nightly", token).json()
    assert (shown["type"], shown["workspace"]) == ("Pipeline", "ours")

    assert [send(to_one, path="/lineages/_remove").status_code for _ in range(2)] == [204, 204]
    assert edges(server, token) == from_flow
    for declarer in ("PipelineLink/ours/pipeline:My Flow/dbt:shop.prod.*", "Sync/ours/assets"):
        cli.ok("retract", declarer, "--catalog", server.catalog)
    assert cli.uris("--catalog", server.catalog) == []


def test_names_in_a_link_stay_names(send, server, token):
    body = link("//host/*", target="eu.prod", model="a")
    send(body, path="/lineages/_create").raise_for_status()
    assert edges(server, token) == {('airflow:"//host/*"', 'dbt:shop."eu.prod".a', "Trigger")}
    send(body, path="/lineages/_remove").raise_for_status()
    for body, field in (
        (link("a\0b"), "automationPlatform.metadata.pipelineName"),
        (link(platform="airfow"), "automationPlatform.type"),
        (link(model=""), "job.metadata.model"),
        (link(target=None), "job.metadata.target"),
    ):
        response = send(body, path="/lineages/_create")
        assert (response.status_code, response.json()["detail"].partition(":")[0]) == (400, field)


@pytest.mark.parametrize("path", ["/lineages/_create", "/lineages/_remove"])
def test_a_link_goes_into_the_tokens_workspace(server, path):
    several, of_manifests = server.token("one", "two"), server.token("default/shop")
    server.call("POST", "/apply", of_manifests, json={"manifests": [workspace()]}).raise_for_status()
    for token, query, status, detail in (
        (server.token(), "", 403, "may only read"),
        (several, "", 400, "several (one, two); name one with ?workspace="),
        (several, "?workspace=three", 403, "may not write to the workspace three"),
        (several, "?workspace=two&dryRun=true", 400, "dryRun"),
        (of_manifests, "", 409, "edit the Workspace default/shop"),
        (several, "?workspace=two", 204, ""),
    ):
        response = server.call("POST", path + query, token, json=link())
        assert response.status_code == status, response.text
        assert detail in response.text, response.text
    server.call("POST", "/retractions", several, json={"workspace": "two"})


def test_both_engines_store_the_longest_and_oddest_text(catalog):
    letters = "".join(chr(0x20000 + step * 7919 % 40_000) for step in range(500))  # Four bytes each, hard to compress.
    name = letters[:79]
    body = with_asset(uri=f"x:{letters}", name="a\0b", description="\0", tags=[{"name": "\0"}]) | {"workspace": name}
    with app_client(catalog.database.url.render_as_string(hide_password=False), in_process=True) as client:
        assert client.post("/api/v1/assets/sync", json=body).raise_for_status().json()["changes"][0]["status"] == "OK"
        linked = client.post("/api/v1/lineages/_create", params={"workspace": name}, json=link(letters))
        assert linked.status_code == 204
        assert client.delete(f"/api/v1/assets/{name}").json()["changes"][0]["change"]["type"] == "Delete"
