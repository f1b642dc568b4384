from pathlib import Path

from tests.support.catalog import ORDERS
from tests.support.manifests import as_yaml, data_asset, workspace


def registration(workspace_name):
    return {"workspace": workspace_name, "type": "test", "name": "x", "declaration": {"assets": [{"uri": "x:a"}]}}


def test_without_a_valid_token_every_route_is_closed(server):
    paths = server.call("GET", "/openapi.json").json()["paths"]
    routes = [(method, path.removeprefix("/api/v1")) for path, methods in paths.items() for method in methods]
    assert len(routes) >= 9
    for method, path in [*routes, ("get", "/tokens"), ("post", "/tokens")]:
        for token in (None, "hw_wrong"):
            response = server.call(method, path, token)
            assert (response.status_code, response.headers["content-type"]) == (401, "application/problem+json"), path


def test_anonymous_read_allows_reading_only(open_server):
    assert open_server.call("GET", "/assets").status_code == 200
    assert open_server.call("GET", "/assets", "hw_wrong").status_code == 401
    assert open_server.call("POST", "/registrations", json=registration("shop")).status_code == 401
    assert open_server.call("POST", "/apply", json={"manifests": [workspace()]}).status_code == 401


def test_a_read_token_may_plan_but_not_apply(server, cli, monkeypatch):
    token = cli.ok("token", "create", "--read", "--catalog", server.catalog)
    monkeypatch.setenv("HEADWATER_CATALOG", server.url)
    assert cli("list").code == 3

    monkeypatch.setenv("HEADWATER_TOKEN", token)
    manifests = as_yaml(workspace(), data_asset())
    assert f"+ asset {ORDERS}" in cli.ok("plan", "-f", "-", stdin=manifests)
    refused = cli("apply", "-f", "-", stdin=manifests)
    assert refused.code == 3
    assert "may not write to the workspace default/shop" in refused.err
    assert ORDERS not in cli.uris()


def test_a_write_token_is_held_to_its_workspaces(server):
    ours, theirs = server.token("ours"), server.token("theirs")
    assert server.call("POST", "/registrations", theirs, json=registration("theirs")).status_code == 200
    assert server.call("POST", "/registrations", ours, json=registration("theirs")).status_code == 403
    both = {"registrations": [registration("ours") | {"name": "in-batch"}, registration("theirs")]}
    assert server.call("POST", "/registrations/batch", ours, json=both).status_code == 403
    assert "in-batch" not in server.call("GET", "/registrations?workspace=ours&type=test", ours).json()["names"]
    for target in ({"workspace": "theirs"}, {"declarer": "Registration/theirs/test/x"}, {"cluster": "prod"}):
        assert server.call("POST", "/retractions", ours, json=target).status_code == 403
    assert server.call("POST", "/tokens", ours, json={"write": ["theirs"]}).status_code == 403
    assert server.call("POST", "/retractions", theirs, json={"workspace": "theirs"}).status_code == 200


def test_an_object_cannot_be_pulled_out_of_somebody_elses_workspace(server):
    def apply(name):
        manifests = [workspace(name), data_asset("prize", "x:prize", workspace=name)]
        return server.call("POST", "/apply", server.token(f"default/{name}"), json={"manifests": manifests}).status_code

    assert (apply("owner"), apply("thief")) == (200, 403)


def test_tokens_are_stored_hashed_and_can_be_revoked(server, cli):
    created = cli.json("token", "create", "--write", "ci", "--name", "CI", "--catalog", server.catalog)
    stored = b"".join(file.read_bytes() for file in Path(server.processes.folder).glob("catalog.db*"))
    assert created["id"].encode() in stored
    assert created["token"].encode() not in stored
    assert created["id"] in cli.ok("token", "list", "--catalog", server.catalog)

    assert server.call("GET", "/assets", created["token"]).status_code == 200
    cli.ok("token", "revoke", created["id"], "--catalog", server.catalog)
    assert server.call("GET", "/assets", created["token"]).status_code == 401


def test_tokens_from_a_file_follow_its_edits_and_are_never_quoted(new_server, tmp_path):
    file, old, new = tmp_path / "tokens.yaml", "o" * 24, "n" * 24
    file.write_text(f"[{{name: CI, token: {old}, write: [ci]}}]")
    server = new_server(f"--tokens-file={file}")
    assert [
        server.call("POST", "/registrations", old, json=registration(name)).status_code for name in ("ci", "x")
    ] == [200, 403]

    file.write_text(f"[{{token: {new}}}]")
    assert [server.call("GET", "/assets", token).status_code for token in (old, new)] == [401, 200]
    file.write_text(f"[{{token: {new}}}, {{token: hunter2}}]")
    assert [server.call("GET", "/assets", token).status_code for token in (new, server.token())] == [401, 200]
    log = server.processes.log("server").read_text()
    assert "fault in entry 2" in log
    assert "hunter2" not in log
