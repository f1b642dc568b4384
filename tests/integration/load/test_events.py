"""OpenLineage events that are odd, many or large."""

import asyncio
import cProfile
import itertools
import json
import tracemalloc

import pytest

from headwater import api
from headwater.client import ApiClient
from headwater.extractors.openlineage.draft import Draft
from headwater.extractors.openlineage.runs import add_events
from headwater.server.routes.openlineage import EventWriter
from headwater.server.turns import Capacity
from tests.support.extractors.openlineage import JOB, dataset, event, read
from tests.support.server import app_client

ODD = {
    "high surrogate": r'"\ud83d"',
    "low surrogate in a key": r'{"\uDC00": 1}',
    "surrogate after a backslash": r'"\\\ud800\\ud800 \ud83d\ude00"',
    "NUL": r'"\u0000"',
    "deep arrays": "[" * 5000 + "]" * 5000,
    "deep objects": '{"a]":\n' * 300 + "1" + "}" * 300,
    "as deep as the parser allows": "[" * 196 + "]" * 196,
    "long number": "-" + "9" * 5000,
    "huge number": "1e999",
    "not a number": "[NaN, -Infinity]",
}
NOT_UNICODE = "An event has text that is not valid Unicode, such as a lone surrogate; U+FFFD stands in its place"


@pytest.fixture
def client(cli, tmp_path):
    with app_client(f"sqlite:///{tmp_path}/default.db", in_process=True) as client:
        yield client


def as_json(events, value):
    return json.dumps(events).replace('"VALUE"', value)


def post(client, events, value="null"):
    content = as_json(events, value).encode(errors="surrogatepass")
    return client.post("/api/v1/lineage?workspace=etl", content=content)


def ignoring_the_value(job):
    """In an unknown facet, in an unknown field of a known one, and beside the facets."""
    described = dataset("a", documentation={"description": "Kept 😀", "more": "VALUE"})
    return event(job=job, inputs=[described], custom={"setting": "VALUE"}) | {"extra": "VALUE"}


def test_what_is_ignored_cannot_refuse_an_event(client):
    for name, value in (ODD | {"surrogate as bytes": '"\ud800"'}).items():
        answer = post(client, ignoring_the_value(name), value)
        assert (answer.status_code, answer.json().get("notes")) == (200, []), (name, answer.text)
    shown = client.get("/api/v1/asset", params={"uri": "s3://lake/a"}).json()
    assert (shown["description"], len(shown["declarers"])) == ("Kept 😀", len(ODD) + 1)


def test_nor_an_event_in_a_file(cli, tmp_path):
    texts = [as_json(ignoring_the_value(name), value) for name, value in ODD.items()]
    (tmp_path / "lines.jsonl").write_text("\n".join(texts))
    (tmp_path / "array.json").write_text(f"[{','.join(texts)}]")
    cli.ok("register", "openlineage", "--files", tmp_path / "lines.jsonl")
    assert sorted(cli.uris()) == sorted(["s3://lake/a", *(f"job:etl/{name}" for name in ODD)])
    assert cli.ok("register", "openlineage", "--files", tmp_path / "array.json") == "No changes.\n"

    (tmp_path / "lines.jsonl").write_text(text := "\n".join([*texts, "{}"]))
    result = cli("register", "openlineage", "--files", tmp_path / "lines.jsonl")
    assert f"lines.jsonl:{len(text.splitlines())}: eventTime: Field required" in result.err


def test_an_odd_value_in_a_facet_that_is_read_gets_a_note(client):
    seconds = itertools.count()

    def notes(value, **facet):
        answer = post(client, event(second=next(seconds), inputs=[dataset("a", **facet)]), value)
        return [note.removeprefix(f"{JOB}: ") for note in answer.json()["notes"]]

    described = {"description": "VALUE"}
    assert notes("null", documentation=described) == []
    for value in ("NaN", ODD["long number"], ODD["deep arrays"]):
        assert notes(value, documentation=described) == [
            "Left out the documentation facet of s3://lake/a: description: Input should be a valid string"
        ]
    nested = '[{"name": "n", "fields": ' * 300 + "[]" + "}]" * 300
    assert notes(nested, schema={"fields": "VALUE"}) == [
        "Left out the schema facet of s3://lake/a: it is nested too deeply"
    ]
    for _ in range(2):  # The second time, the facet is known.
        assert notes(r'"Cut \ud83d"', documentation=described) == [NOT_UNICODE]
    assert client.get("/api/v1/asset", params={"uri": "s3://lake/a"}).json()["description"] == "Cut \ufffd"
    assert post(client, event(job="VALUE"), r'"a\ud800"').json()["notes"] == [f"job:etl/a\ufffd: {NOT_UNICODE}"]


def test_an_odd_value_in_a_field_that_every_event_needs_is_refused(client):
    for fields, value, words in [
        (event(job="VALUE"), ODD["deep arrays"], "job.name: Input should be a valid string"),
        (event() | {"eventTime": "VALUE"}, ODD["long number"], "eventTime: "),
        ([event(), event() | {"eventTime": "VALUE"}], "NaN", "1.eventTime: "),
        (event(custom="VALUE"), "[" * 5000, "Invalid JSON: "),
    ]:
        answer = post(client, fields, value)
        assert (answer.status_code, answer.json()["detail"][: len(words)]) == (422, words)
    assert client.get("/api/v1/asset", params={"uri": JOB}).status_code == 404


def test_a_request_that_cannot_be_stored_fails_no_other(catalog):
    writer = EventWriter(catalog.database)
    catalog.execute("CREATE UNIQUE INDEX one_run_of_an_id ON job_runs (id)")

    async def post_together():
        requests = [[event(job="a", run="1")], [event(job=job, run="2") for job in "bc"], [event(job="d", run="3")]]
        taking = (writer.take("etl", list(map(read, events))) for events in requests)
        return await asyncio.gather(*taking, return_exceptions=True)

    first, refused, last = asyncio.run(post_together())
    assert isinstance(refused, Exception)
    assert [change.subject for change in (*first.changes, *last.changes)] == ["job:etl/a", "job:etl/d"]
    assert [row.declarer for row in catalog.rows()["job_runs"]] == [f"OpenLineage/etl/job:etl/{job}" for job in "ad"]


def test_more_datasets_than_memory_holds_are_refused_and_fewer_wait_for_it(tmp_path):
    def jobs(count, datasets):
        return [event(job=str(job), inputs=[f"t{n}" for n in range(datasets)]) for job in range(count)]

    url = f"sqlite:///{tmp_path}/catalog.db"
    with ApiClient(url) as admin:
        headers = {"Authorization": f"Bearer {admin.create_token(api.TokenRequest(write=['etl'])).token}"}
    with app_client(url, capacity=Capacity(memory=0)) as client:
        refused = client.post("/api/v1/lineage", json=jobs(80, 100), headers=headers)
        assert (refused.status_code, "above all for its jobs and datasets" in refused.text) == (413, True)
        assert client.get("/api/v1/asset", params={"uri": "s3://lake/t0"}, headers=headers).status_code == 404
        # Its body is small, so it has to start again as a large request.
        assert len(client.post("/api/v1/lineage", json=jobs(1, 1300), headers=headers).json()["changes"]) == 2601


def linked(name):
    table = {"namespace": "hive://metastore:9083", "name": "shop.orders", "type": "TABLE"}
    return dataset(name, symlinks={"identifiers": [table]})


def described(name):
    return dataset(name, documentation={"description": name})


def mapped_from_many(size):
    sources = [{"namespace": "s3://lake", "name": f"t{number}", "field": "id"} for number in range(size)]
    lineage = {"fields": {"id": {"inputFields": sources, "transformationDescription": "a + b " * size * 5}}}
    schema = {"fields": [{"name": f"c{number}"} for number in range(size)]}
    return [event(outputs=[dataset("out", schema=schema, columnLineage=lineage)])]


GROWING = {
    "runs of a job": lambda size: [event("COMPLETE", n, str(n), [f"t{n}"]) for n in range(size)],
    "unfinished runs": lambda size: [event("START", n, str(n), [f"t{n}"]) for n in range(size)],
    "events of a run": lambda size: [event("RUNNING", n, "1", [f"t{n}"]) for n in range(size)],
    "small runs after a large one": lambda size: [
        event("COMPLETE", 0, "0", [described(f"t{n}") for n in range(size)], ["out"]),
        *(event("COMPLETE", n, str(n), [f"u{n}"]) for n in range(1, size)),
    ],
    "datasets": lambda size: [event(inputs=[described(f"t{n}") for n in range(size)], outputs=["out"])],
    "paths of one table": lambda size: [event(inputs=[linked(f"t{n}") for n in range(size)])],
    "inputs of a wide table": mapped_from_many,
}


@pytest.mark.parametrize("shape", GROWING)
def test_five_times_the_events_cost_five_times_as_much(shape):
    costs = []
    for size in (60, 300):
        events = GROWING[shape](size)
        with cProfile.Profile() as profile:
            declaration = Draft(add_events({}, [read(fields).run for fields in events]).values()).declaration()
        costs.append((sum(entry.callcount for entry in profile.getstats()), len(declaration.compact_json())))
    assert max(large / small for small, large in zip(*costs, strict=True)) < 6


def test_only_the_first_of_many_faults_in_a_facet_is_kept():
    faulty = event(inputs=[dataset("a", schema={"fields": [{}] * 50_000})])
    tracemalloc.start()
    notes = read(faulty).notes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert notes == [f"{JOB}: Left out the schema facet of s3://lake/a: fields.0.name: Field required"]
    assert peak < 2_000_000
