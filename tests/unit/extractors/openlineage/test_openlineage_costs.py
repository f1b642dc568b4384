"""What many or large events cost, counted in calls and bytes."""

import cProfile
import tracemalloc

import pytest

from headwater.extractors.openlineage.draft import Draft
from headwater.extractors.openlineage.runs import add_events
from tests.support.extractors.openlineage import JOB, dataset, event, read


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
