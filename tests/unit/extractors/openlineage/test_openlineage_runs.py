"""Which runs count."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from headwater.extractors.openlineage.current import MAX_RUNS
from headwater.extractors.openlineage.draft import Draft
from headwater.extractors.openlineage.runs import add_events, needs_superseded
from tests.support.extractors.openlineage import JOB, at, dataset, declared, event, read

STREAM = {"processingType": "STREAMING"}


def inputs(*events):
    return [_short(edge.from_, edge) for edge in declared(*events).edges if edge.to == JOB]


def outputs(*events):
    return [_short(edge.to, edge) for edge in declared(*events).edges if edge.from_ == JOB]


def _short(uri, edge):
    return uri.removeprefix("s3://lake/") + "?" * edge.possible


def runs(*sides, start=1):
    """A completed run for each text such as `ab>x`, which reads a and b and writes x."""
    return [event("COMPLETE", at, str(at), *side.split(">")) for at, side in enumerate(sides, start)]


def lineage(*events):
    return f"{''.join(inputs(*events))}>{''.join(outputs(*events))}"


def described(name, *sources, column="id"):
    fields = {
        column: {"inputFields": [{"namespace": "s3://lake", "name": source, "field": "id"} for source in sources]}
    }
    return dataset(name, schema={"fields": [{"name": column}]}, columnLineage={"fields": fields})


def dated(time, fields):
    return fields | {"eventTime": time}


def test_a_runs_events_add_up_and_a_newer_run_replaces_it_once_complete():
    first = [event("START", 1, "1", ["a"]), event("COMPLETE", 2, "1", ["b"])]
    second = event("START", 3, "2", ["c"])
    assert inputs(*first) == ["a", "b"]
    assert inputs(*first, second) == ["a", "b", "c"]
    assert inputs(*first, second, event("COMPLETE", 4, "2")) == ["c"]
    assert inputs(*first, second, event("FAIL", 4, "2")) == ["a", "b", "c?"]
    assert inputs(*first, event("ABORT", 4, "2"), second) == ["a", "b", "c?"]
    assert inputs(*first, event("START", 0, "never ended", ["z"])) == ["a", "b"]


@pytest.mark.parametrize(
    ("sides", "expected"),
    [
        (["a>x", *[">"] * 40], "a>x"),
        (["a>x", *["a>"] * 40], "a>x"),
        (["a>x", *[">x"] * 40], "a>x"),
        (["a>x", "b>", "c>"], "ac>x"),
        (["a>x", "b>", "c>y"], "c>y"),
        (["a>x", "b>x"], "b>x"),
        (["ab>x", "a>y"], "a>y"),
        (["a>", "b>"], "b>"),
        (["ab>xy", "a>x", "a>x"], "ab>xy"),
        (["ab>xy", "a>x", ">", "a>", "a>x"], "ab>xy"),
        (["ab>xy", "a>x", "a>x", "a>x"], "a>x"),
        (["ab>xy", "a>x", "a>x", "ab>xy", "a>x"], "ab>xy"),
        (["abcd>x", "e>y"], "abcde>xy"),
        (["abcd>x", "e>y", "e>y", "e>y"], "e>y"),
    ],
)
def test_a_partial_run_erases_nothing_and_a_real_change_is_followed(sides, expected):
    assert lineage(*runs(*sides)) == expected


def test_an_empty_run_does_not_end_one_that_is_still_going():
    assert lineage(event("START", 0, "long", "a", "x"), *runs(">", ">", ">", ">")) == "a>x"


def test_facets_outlast_runs_that_lack_them_until_they_are_deleted():
    facets = {"documentation": {"description": "Loads."}, "sql": {"query": "select id from a"}}
    facets |= {"airflow": {"taskInstance": {"log_url": "https://airflow/log"}}}
    first = event("COMPLETE", 0, "0", "a", [described("x", "a")], **facets)
    for later in (runs(">"), runs("a>x"), runs(*["a>x", ">"] * 40)):
        assert declared(first, *later) == declared(first)
    deleted = dataset("x", schema={"_deleted": True}, columnLineage={"_deleted": True})
    after = declared(first, event("COMPLETE", 1, "1", "a", [deleted]), *runs("a>x", start=2))
    assert (len(after.edges), [asset.uri for asset in after.assets if asset.schema_]) == (2, [])


def test_inherited_mappings_follow_the_jobs_datasets_and_doubt_another_query():
    def mapped(*later):
        first = event("COMPLETE", 0, "0", "ab", [described("x", "a", "b")], sql={"query": "select 1"})
        edges = declared(first, *later).edges
        return {edge.from_[-1]: edge.untraced_columns for edge in edges if edge.columns}

    assert mapped(*runs("ab>x")) == {"a": [], "b": []}
    assert mapped(*runs("ac>x")) == {"a": []}
    assert mapped(*runs("ab>y")) == mapped(*runs("abx>y")) == {}
    assert mapped(event("COMPLETE", 1, "1", "ab", "x", sql={"query": "select 2"})) == {"a": ["*"], "b": ["*"]}
    wider = dataset("x", schema={"fields": [{"name": "id"}, {"name": "new"}]})
    assert mapped(event("COMPLETE", 1, "1", "ab", [wider])) == {"a": ["new"], "b": ["new"]}


@pytest.mark.parametrize("end", ["FAIL", "ABORT"])
def test_a_failed_run_is_possible_until_a_later_one_completes(end):
    failed = [event("START", 5, "bad", "a"), event("RUNNING", 6, "bad", outputs="y"), event(end, 7, "bad")]
    assert lineage(*failed) == lineage(*failed, *runs(">", start=8)) == "a?>y?"
    assert lineage(*runs("a>x"), *failed) == "a>xy?"
    assert lineage(*failed, *runs("a>y", start=8)) == "a>y"
    assert lineage(*failed, *runs("a>x", start=8)) == "a>x"


def test_a_failed_run_overrides_and_removes_nothing():
    good = event("COMPLETE", 0, "0", "a", [described("x", "a")])
    dropped = dataset("x", lifecycleStateChange={"lifecycleStateChange": "DROP"}, schema={"_deleted": True})
    assert declared(good, event("FAIL", 1, "1", "a", [dropped])) == declared(good)
    after = declared(good, event("FAIL", 1, "1", "a", [described("x", "a", column="other")]))
    assert after.assets == declared(good).assets
    [edge] = [edge for edge in after.edges if edge.columns]
    assert (edge.possible, [mapping.to for mapping in edge.columns]) == (False, ["id"])
    assert "other" in edge.untraced_columns


TOMORROW = (datetime.now(UTC) + timedelta(days=1)).isoformat()


@pytest.mark.parametrize("time", ["2099-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "1970-01-01T00:00:00Z", TOMORROW])
def test_a_misdated_event_freezes_nothing_and_erases_nothing(time):
    for kind, run in (("COMPLETE", "odd"), ("START", "odd"), ("COMPLETE", "1")):
        odd = dated(time, event(kind, 0, run, "b", "y"))
        assert lineage(*runs("a>x"), odd) == "ab>xy"
        assert lineage(*runs("a>x"), odd, *runs("cd>z", start=2)) == "cd>z"
        assert lineage(*runs("a>x"), odd, *runs("cd>z", start=2), odd) == "cd>z"
        assert lineage(odd, *runs("c>z", start=2)) == "c>z"
    assert "check the producer's clock" in read(odd).notes[0]

    static = [event(second=1, run=None, inputs="a"), dated(time, event(run=None, inputs="b"))]
    assert (lineage(*static), lineage(*static, event(second=2, run=None, inputs="c"))) == ("ab>", "c>")

    def about(time, **facets):
        return {"eventTime": time, "dataset": dataset("a", **facets)}

    assert declared(about(at(0)), about(time, lifecycleStateChange={"lifecycleStateChange": "DROP"})).assets
    texts = [about(time, documentation={"description": "z"}), about(at(0), documentation={"description": "later"})]
    assert declared(*texts, texts[0]).assets[0].description == "later"


def test_a_clock_that_is_always_wrong_is_still_followed():
    assert lineage(*(dated(TOMORROW, run) for run in runs("a>x", "b>y", "b>y", "b>y"))) == "b>y"


def test_a_stream_that_ended_counts_until_its_next_run():
    stopped = [event("START", 1, "1", ["a"], jobType=STREAM), event("ABORT", 2, "1")]
    assert inputs(*stopped) == ["a"]
    assert inputs(*stopped, event("START", 3, "2", ["b"], jobType=STREAM)) == ["b"]


def test_a_job_event_replaces_the_last_and_stands_beside_runs():
    events = [event(second=2, run=None, inputs=["new"]), event(second=1, run=None, inputs=["old"])]
    assert inputs(*events, event("COMPLETE", 3, "1", ["ran"])) == ["new", "ran"]


def test_a_job_event_may_shrink_the_last_at_once_but_an_empty_one_erases_nothing():
    def job_events(*sides):
        return [event(None, at, None, *side.split(">")) for at, side in enumerate(sides)]

    assert lineage(*job_events("ab>x", "a>x")) == lineage(*job_events("a>x", *[">", "a>"] * 40)) == "a>x"


def test_a_dropped_dataset_is_no_longer_stated_until_it_comes_back():
    def about(second, **facets):
        return {"eventTime": at(second), "dataset": dataset("a", **facets)}

    drop = {"lifecycleStateChange": {"lifecycleStateChange": "DROP"}}
    assert not declared(about(2, **drop), about(1)).assets
    assert declared(about(3), about(2, **drop)).assets
    declaration = declared(event(inputs=["read"], outputs=[dataset("read", **drop), dataset("gone", **drop)]))
    assert [(edge.from_, edge.to) for edge in declaration.edges] == [("s3://lake/read", JOB)]


def test_runs_stay_bounded_and_failures_never_push_out_the_last_good_one():
    events = [event("COMPLETE", 0, "good", ["a"])]
    for number in range(1, 100):
        events += [event("START", number, str(number), ["b"]), event("FAIL", number, str(number))]
    assert len(add_events({}, [read(fields).run for fields in events])) == MAX_RUNS + 1
    assert inputs(*events, events[1]) == ["a", "b?"]


def random_events(rng, most=10, seconds=6, ids="1234"):
    def some_datasets():
        facets = [{}, {"_deleted": True}, *({"fields": [{"name": name}]} for name in "xy")]
        return [dataset(name, schema=rng.choice(facets)) for name in rng.sample("abcd", rng.randint(0, 2))]

    return [
        event(
            rng.choice(["START", "RUNNING", "OTHER", "COMPLETE", "COMPLETE", "FAIL", "ABORT"]),
            rng.randint(0, seconds),  # So that many are at the same instant.
            rng.choice([None, *ids]),
            some_datasets(),
            some_datasets(),
            documentation=rng.choice([None, *({"description": text} for text in "pq")]),
            jobType=rng.choice([None, STREAM]),
        )
        for _ in range(rng.randint(1, most))
    ]


def test_superseded_runs_are_needed_only_when_that_is_said():
    rng, spared = random.Random(3), 0
    for _ in range(150):
        events = random_events(rng, 25, 40, "123456789abcdefg")
        if rng.random() < 0.7:
            events.sort(key=lambda fields: fields["eventTime"])
        stored = {}
        for run in (read(fields).run for fields in events):
            expected = add_events(stored, [run])
            if not needs_superseded(stored.values(), [run]):
                light = {key: old._replace(facts=None) if old.superseded else old for key, old in stored.items()}
                spared += light != stored
                found = add_events(light, [run])
                assert [new.superseded for new in found.values()] == [new.superseded for new in expected.values()]
                assert Draft(found.values()).digest() == Draft(expected.values()).digest()
            stored = expected
    assert spared > 100


def test_neither_order_nor_repeats_matter():
    rng, outcomes = random.Random(7), set()
    for _ in range(60):
        events = random_events(rng)
        expected = declared(*events)
        outcomes.add(expected.compact_json())
        for _ in range(3):
            again = events + rng.choices(events, k=3)
            assert declared(*rng.sample(again, len(again))) == expected
    assert len(outcomes) > 40
