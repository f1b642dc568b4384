import httpx
import pytest

from dev.servers.opensearch import OpenSearch
from dev.shell import free_port
from tests.support.extractors.scans import assets, hits, let_in, rest_server, sign_in, types

CLUSTER = "opensearch://search:9200"
ORDER = {
    "id": {"type": "long"},
    "buyer": {"properties": {"email": {"type": "text", "fields": {"raw": {"type": "keyword"}}}}},
    "lines": {"type": "nested", "properties": {"sku": {"type": "keyword"}}},
}


@pytest.fixture
def opensearch(slow_server, tmp_path, request):
    def start():
        server = OpenSearch(tmp_path / "opensearch")
        request.addfinalizer(server.stop)
        server.start()
        return server.url

    return f"http://127.0.0.1:{slow_server('opensearch', start)}"


def test_indices_aliases_and_data_streams(cli, opensearch):
    def send(method, path, body=None):
        httpx.request(method, f"{opensearch}/{path}", json=body, timeout=60, trust_env=False).raise_for_status()

    send("PUT", "orders-1", {"mappings": {"properties": ORDER}, "aliases": {"orders": {}}})
    send("PUT", "orders-2", {"mappings": {"properties": {"id": {"type": "keyword"}}}, "aliases": {"orders": {}}})
    send("PUT", "loose", {"mappings": {"dynamic": False}})
    send("PUT", ".own")
    send("POST", "loose/_close")
    send("PUT", "_index_template/logs", {"index_patterns": ["logs"], "data_stream": {}})
    send("POST", "logs/_doc", {"@timestamp": "2024-04-06T00:00:00Z", "level": 3})
    scan = ("opensearch", "--uri", CLUSTER, "--url", opensearch)

    assert "Roles were not read" in cli("register", *scan).err
    found = {uri.removeprefix(f"{CLUSTER}/"): asset for uri, asset in assets(cli).items()}
    kinds = {"orders-1": "Index", "orders-2": "Index", "loose": "Index", "orders": "Alias", "logs": "Data stream"}
    assert {name: asset["subType"] for name, asset in found.items()} == kinds
    nested = {"buyer": "object", "buyer.email": "text", "lines": "nested", "lines.sku": "keyword"}
    assert types(found["orders"]) == nested | {"id": "keyword | long"}
    assert types(found["logs"]) == {"@timestamp": "date", "level": "long"}
    assert found["loose"]["schema"]["complete"] is False
    assert found["loose"]["properties"] == {"closed": True}
    assert hits(cli, f"{CLUSTER}/orders-1", "id") == {(f"{CLUSTER}/orders", "id"): True}
    assert not cli.json("access", f"{CLUSTER}/orders")["complete"]
    assert cli.json("register", *scan)["changes"] == []

    send("DELETE", "orders-2")
    assert cli("check", *scan).code == 1
    cli.ok("register", *scan, "--include=orders-?,logs,absent", "--exclude=orders")
    assert set(assets(cli)) == {f"{CLUSTER}/{name}" for name in ("orders-1", "logs", "loose")}


def test_roles_become_grants_and_stay_when_they_are_forbidden(cli, monkeypatch):
    def role(patterns, actions, **more):
        return {"index_permissions": [{"index_patterns": patterns, "allowed_actions": actions, **more}]}

    api = "/_plugins/_security/api"
    answers = {
        "/_resolve/index/*": {"indices": [{"name": "orders-1", "aliases": ["orders"]}, {"name": "hr"}]},
        "/*/_mapping": {"orders-1": {"mappings": {"properties": ORDER}}, "hr": {"mappings": {}}},
        f"{api}/roles": {
            "analysts": role(["orders"], ["read"], fls=["~buyer.email"]),
            "app": role(["/orders-[0-9]+/"], ["crud"]),
            "unused": role(["*"], ["*"]),
        },
        f"{api}/rolesmapping": {"analysts": {"backend_roles": ["bi"]}},
        f"{api}/actiongroups": {
            "read": {"allowed_actions": ["indices:data/read*"]},
            "crud": {"allowed_actions": ["read", "indices:data/write*"]},
        },
        f"{api}/internalusers": {
            "ann": {"backend_roles": ["bi"], "hash": ""},
            "shop": {"opendistro_security_roles": ["app"]},
        },
    }
    with rest_server(answers, "scanner:s3cret") as url:
        scan = ("register", "opensearch", "--uri", CLUSTER, "--url", url)
        sign_in(monkeypatch, "scanner", "s3cret")
        cli.ok(*scan)
        index, writers = f"{CLUSTER}/orders-1", {"role app", "shop"}
        assert let_in(cli, index, "--column=id") == writers | {"role analysts", "backend role bi", "ann"}
        assert let_in(cli, index, "--column=buyer.email") == let_in(cli, index, "--write") == writers
        assert let_in(cli, f"{CLUSTER}/hr") == set()

        before = cli.export()
        answers |= {f"{api}/roles": 403, "/hr/_mapping": 403}
        answers["/_resolve/index/*"]["indices"].pop()
        assert "may not see hr" in cli(*scan).err
        assert cli.export() == before
        assert let_in(cli, index, "--write") == writers

        sign_in(monkeypatch, "scanner", "wr0ng")
        assert "refused those given" in cli(*scan).err


def test_a_closed_port(cli):
    result = cli("register", "opensearch", f"--uri=opensearch://127.0.0.1:{free_port()}")
    assert result.code == 3
    assert "Connection refused" in result.err


def test_keys_that_dynamic_mapping_made_fields_are_no_columns(cli):
    def having(**fields):
        return {"properties": fields}

    number, address = {"type": "long"}, having(com=having(cents={"type": "long"}))
    mapping = having(
        owed=having(**{"bob@example": address, "ann": having(**{"lee@example": address})}),
        visits=having(**{"48213": having(count=number), "u-48214": having(count=number), "total": number}),
        **{"@timestamp": {"type": "date"}},
    )
    answers = {
        "/_resolve/index/*": {"indices": [{"name": "stats"}]},
        "/*/_mapping": {"stats": {"mappings": mapping}},
        "/_plugins/_security/api/roles": 403,
    }
    with rest_server(answers) as url:
        cli.ok("register", "opensearch", "--uri", CLUSTER, "--url", url)
    stats = assets(cli)[f"{CLUSTER}/stats"]
    assert list(types(stats)) == ["owed", "visits", "visits.total", "visits{}.count", "@timestamp"]
    assert not stats["schema"]["complete"]
