"""OpenLineage events that are odd, many or large."""

import asyncio
import itertools
import json

import pytest

from tests.support.extractors.openlineage import JOB, dataset, event, send_requests
from tests.support.load.requests import Service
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
    catalog.execute("CREATE UNIQUE INDEX one_run_of_an_id ON job_runs (id)")
    first, refused, last = send_requests(
        catalog, [event(job="a", run="1")], [event(job=job, run="2") for job in "bc"], [event(job="d", run="3")]
    )
    assert isinstance(refused, Exception)
    assert [change.subject for change in (*first.changes, *last.changes)] == ["job:etl/a", "job:etl/d"]
    assert [row.declarer for row in catalog.rows()["job_runs"]] == [f"OpenLineage/etl/job:etl/{job}" for job in "ad"]


@pytest.mark.parametrize("new_catalog_url", ["sqlite"], indirect=True)
def test_more_datasets_than_memory_holds_are_refused_and_fewer_wait_for_it(catalog):
    client = Service(catalog, memory_mib=0).client("etl")

    def post_jobs(count, datasets):
        events = [event(job=str(job), inputs=[f"t{n}" for n in range(datasets)]) for job in range(count)]
        return asyncio.run(client.post("/lineage", json=events))

    refused = post_jobs(80, 100)
    assert (refused.status_code, "above all for its jobs and datasets" in refused.text) == (413, True)
    assert catalog.edges() == []
    # Its body is small, so it has to start again as a large request.
    assert len(post_jobs(1, 1300).json()["changes"]) == 2601
