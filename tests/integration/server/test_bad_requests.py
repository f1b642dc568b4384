import http.client

import pytest

from tests.support.manifests import data_asset


def registering(declaration):
    return {"json": {"workspace": "shop", "type": "test", "name": "x", "declaration": declaration}}


@pytest.mark.parametrize(
    ("method", "path", "options", "detail"),
    [
        ("GET", "/asset", {}, "uri: Field required"),
        ("GET", "/asset", {"params": {"uri": "x://app:hunter2@db/a"}}, "holds a password"),
        ("GET", "/impact", {"params": {"uri": "x:a", "column": "\x00"}}, "column"),
        ("GET", "/impact", {"params": {"uri": "x:a", "depth": 2**63}}, "depth"),
        ("GET", "/lineage", {"params": {"uri": "x:a", "column": ""}}, "column"),
        ("GET", "/assets", {"params": {"limit": 5000}}, "limit"),
        ("GET", "/assets", {"params": {"after": "\x00"}}, "after"),
        ("POST", "/retractions?dry_run=true", {"json": {"workspace": "shop"}}, "dry_run"),
        ("GET", "/access?uri=x:a&colum=email", {}, "did you mean column?"),
        ("POST", "/apply", {"json": {"manifests": [data_asset(tagz=[])]}}, "manifests[0]: spec.tagz"),
        ("POST", "/registrations", registering({"assets": [{"uri": "x://app:hunter2@db/a"}]}), "assets.0.uri"),
        ("POST", "/registrations", registering({"assets": [{"uri": "x:a"}, {"uri": "X:a"}]}), "declared twice"),
        ("POST", "/registrations", registering({"workspaces": [{"name": "a/b"}]}), "not workspaces"),
    ],
)
def test_a_bad_request_names_its_fault(server, method, path, options, detail):
    response = server.call(method, path, server.token("shop"), **options)
    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    assert detail in response.json()["detail"]
    assert "hunter2" not in response.text + server.processes.log("server").read_text()


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server):
    connection = http.client.HTTPConnection(server.address, timeout=10)
    headers = {"Authorization": f"Bearer {server.token()}", "Content-Length": str(64 * 1024 * 1024 + 1)}
    connection.request("POST", "/api/v1/plan", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()
