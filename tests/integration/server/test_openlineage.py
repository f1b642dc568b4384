"""The real openlineage-python client against the real server."""

import gzip
import json
import uuid

import httpx
import pytest
from openlineage.client import OpenLineageClient
from openlineage.client import event_v2 as events
from openlineage.client.facet_v2 import column_lineage_dataset as lineage
from openlineage.client.facet_v2 import schema_dataset as schema
from openlineage.client.transport.http import HttpConfig, HttpTransport

from tests.support.extractors.openlineage import at, event


@pytest.mark.parametrize("packing", ["plain", "gzip"])
def test_run_job_and_dataset_events(server, packing):
    token = server.token(packing)
    config = {"url": server.url, "auth": {"type": "api_key", "apiKey": token}}
    config |= {"compression": "gzip"} if packing == "gzip" else {}
    client = OpenLineageClient(transport=HttpTransport(HttpConfig.from_dict(config)))
    database, run, job = f"postgres://{packing}:5432", events.Run(str(uuid.uuid4())), events.Job(packing, "load")
    mapping = lineage.ColumnLineageDatasetFacet({"sum": lineage.Fields([lineage.InputField(database, "d.s.a", "n")])})
    columns = {"schema": schema.SchemaDatasetFacet([schema.SchemaDatasetFacetFields("n", "integer")])}
    a = events.InputDataset(database, "d.s.a")
    b = events.OutputDataset(database, "d.s.b", facets={"columnLineage": mapping})
    start = events.RunEvent(eventType=events.RunState.START, eventTime=at(0), run=run, job=job, inputs=[a])
    for sent in (
        events.RunEvent(eventType=events.RunState.COMPLETE, eventTime=at(1), run=run, job=job, outputs=[b]),
        start,
        start,
        events.JobEvent(eventTime=at(2), job=events.Job(packing, "audit"), inputs=[a]),
        events.DatasetEvent(eventTime=at(3), dataset=events.StaticDataset(database, "d.s.a", facets=columns)),
    ):
        client.emit(sent)
    client.close()

    first, second = f"{database}/d.s.a", f"{database}/d.s.b"
    graph = server.call("GET", "/lineage", token, params={"uri": first}).json()
    assert {(edge["from"], edge["to"]): [pair["to"] for pair in edge["columns"]] for edge in graph["edges"]} == {
        (first, f"job:{packing}/load"): [],
        (first, f"job:{packing}/audit"): [],
        (f"job:{packing}/load", second): [],
        (first, second): ["sum"],
    }
    shown = server.call("GET", "/asset", token, params={"uri": first}).json()
    assert [(column["name"], column["type"]) for column in shown["schema"]["columns"]] == [("n", "integer")]
    assert {(declarer["workspace"], declarer["origin"]) for declarer in shown["declarers"]} == {(packing, "observed")}


def test_the_workspace_is_the_tokens(server):
    def post(token, **options):
        return server.call("POST", "/lineage", token, json=event(), **options)

    several = server.token("one", "two", "shop/shop")
    assert [post(token).status_code for token in (None, server.token(), several)] == [401, 403, 422]
    statuses = [post(several, params={"workspace": name}).status_code for name in ("one", "three", "shop/shop")]
    assert statuses == [200, 403, 422]
    headers = {"Authorization": f"Bearer {several}", "Headwater-Workspace": "two"}
    answer = httpx.post(f"{server.url}/api/v1/lineage", json=event(), headers=headers, timeout=60)
    assert answer.json()["outcomes"][0]["declarer"] == "OpenLineage/two/job:etl/load"


def test_bad_bodies_get_a_4xx_that_names_the_fault(server):
    token, good = server.token("bad"), json.dumps(event()).encode()
    for path, body, encoding, status, words in [
        ("lineage", b"{", "", 422, "Invalid JSON"),
        ("lineage", b"[" * 5000, "", 422, "Invalid JSON"),
        ("lineage", json.dumps(event() | {"eventTime": "soon"}), "", 422, "eventTime"),
        ("lineage", json.dumps([event(), event() | {"job": None}]), "", 422, "1: job"),
        ("lineage", json.dumps(event(job="x" * 3000)), "", 422, "job: the URI is longer"),
        ("lineage", good, "gzip", 400, "not gzip"),
        ("lineage", gzip.compress(good)[:-4], "gzip", 400, "cut short"),
        ("lineage", good, "br", 415, "only gzip"),
        ("lineage", gzip.compress(good[:9]) + gzip.compress(good[9:]), "gzip", 200, "Synced"),
        ("lineage", json.dumps(event(job="a\0b", inputs=["\0"], run="\0")), "", 200, "Synced"),
        ("retractions", gzip.compress(b'{"workspace": "bad"}'), "gzip", 200, "Retracted"),
        ("retractions", gzip.compress(bytes(1 << 20)) * 65, "gzip", 413, "larger than 64 MiB"),
    ]:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Content-Encoding": encoding}
        answer = httpx.post(f"{server.url}/api/v1/{path}", content=body, headers=headers, timeout=60)
        assert answer.status_code == status, answer.text
        assert words in answer.text, answer.text


def test_a_revoked_token_fails_at_once(server, cli):
    made = server.new_token("revoked")
    assert server.call("POST", "/lineage", made.token, json=event()).status_code == 200
    cli.ok("token", "revoke", made.id, "--catalog", server.catalog)
    answer = server.call("POST", "/lineage", made.token, json=event())
    assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_wrong_parameters_are_named_but_only_to_a_caller_with_a_token(server):
    token = server.token("strict")
    for params, words in [({"dryrun": "true"}, "dryrun: "), ({"dryRun": "perhaps"}, "dryRun: ")]:
        answer = server.call("POST", "/lineage", token, json=event(), params=params)
        assert (answer.status_code, answer.json()["detail"][: len(words)]) == (422, words)
        assert server.call("POST", "/lineage", json=event(), params=params).status_code == 401
    for _ in range(2):
        report = server.call("POST", "/lineage", token, json=event(job="tried"), params={"dryRun": "1"}).json()
        assert (report["dryRun"], [change["action"] for change in report["changes"]]) == (True, ["created"])
