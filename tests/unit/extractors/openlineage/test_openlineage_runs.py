"""Which runs count."""

import random

from headwater.extractors.openlineage.runs import MAX_RUNS, add_events
from tests.support.extractors.openlineage import JOB, at, dataset, declared, event, read

STREAM = {"processingType": "STREAMING"}


def inputs(*events):
    return [edge.from_.removeprefix("s3://lake/") for edge in declared(*events).edges if edge.to == JOB]


def test_a_runs_events_add_up_and_a_newer_run_replaces_it_once_complete():
    first = [event("START", 1, "1", ["a"]), event("COMPLETE", 2, "1", ["b"])]
    second = event("START", 3, "2", ["c"])
    assert inputs(*first) == ["a", "b"]
    assert inputs(*first, second) == ["a", "b", "c"]
    assert inputs(*first, second, event("COMPLETE", 4, "2")) == ["c"]
    assert inputs(*first, second, event("FAIL", 4, "2")) == ["a", "b"]
    assert inputs(*first, event("ABORT", 4, "2"), second) == ["a", "b"]
    assert inputs(*first, event("START", 0, "never ended", ["z"])) == ["a", "b"]


def test_a_job_that_only_failed_has_no_lineage_unless_it_is_a_stream():
    assert [asset.uri for asset in declared(event("FAIL", 1, "1", ["a"])).assets] == [JOB]
    stopped = [event("START", 1, "1", ["a"], jobType=STREAM), event("ABORT", 2, "1")]
    assert inputs(*stopped) == ["a"]
    assert inputs(*stopped, event("START", 3, "2", ["b"], jobType=STREAM)) == ["b"]


def test_a_job_event_replaces_the_last_and_stands_beside_runs():
    events = [event(second=2, run=None, inputs=["new"]), event(second=1, run=None, inputs=["old"])]
    assert inputs(*events, event("COMPLETE", 3, "1", ["ran"])) == ["new", "ran"]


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
    assert inputs(*events, events[1]) == ["a"]


def test_neither_order_nor_repeats_matter():
    rng = random.Random(7)

    def some_datasets():
        facets = [{}, {"_deleted": True}, *({"fields": [{"name": name}]} for name in "xy")]
        return [dataset(name, schema=rng.choice(facets)) for name in rng.sample("abcd", rng.randint(0, 2))]

    outcomes = set()
    for _ in range(60):
        events = [
            event(
                rng.choice(["START", "RUNNING", "OTHER", "COMPLETE", "FAIL", "ABORT"]),
                rng.randint(0, 6),  # So that many are at the same instant.
                rng.choice([None, *"1234"]),
                some_datasets(),
                some_datasets(),
                documentation={"description": rng.choice("pq")},
                jobType=rng.choice([None, STREAM]),
            )
            for _ in range(rng.randint(1, 10))
        ]
        expected = declared(*events)
        outcomes.add(expected.compact_json())
        for _ in range(3):
            again = events + rng.choices(events, k=3)
            assert declared(*rng.sample(again, len(again))) == expected
    assert len(outcomes) > 40
