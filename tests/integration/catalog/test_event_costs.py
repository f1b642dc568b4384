"""What events cost, counted in queries and in what those read."""

from tests.support.catalog_state import openlineage_runs, send_together
from tests.support.extractors.openlineage import JOB, dataset, event, send


def table(name, *columns):
    return dataset(name, schema={"fields": [{"name": column} for column in columns]})


def queries(catalog, jobs, kind, second, run, columns=("id",)):
    """For one event of each job, in requests that arrive together."""
    events = [event(kind, second, run, [table("hub", "id")], [table(job, *columns)], job=job) for job in jobs]
    with catalog.recording() as sent:
        send_together(catalog, events)
    return len(sent)


def test_a_batch_of_events_takes_a_fixed_number_of_queries(catalog):
    queries(catalog, [f"earlier{number}" for number in range(30)], "COMPLETE", 0, "0")
    costs = []
    for count in (2, 50):
        jobs = [f"j{count}_{number}" for number in range(count)]
        new = queries(catalog, jobs, "START", 0, "1")
        unchanged = queries(catalog, jobs, "COMPLETE", 1, "1"), queries(catalog, jobs, "START", 2, "2")
        changed = queries(catalog, jobs, "COMPLETE", 3, "2", columns=("id", "total"))
        costs.append((new, unchanged, changed))
    assert costs[0] == costs[1]
    # With the beginning of the transaction and, on PostgreSQL, its locks.
    assert max(unchanged) <= (5 if catalog.database.is_sqlite else 7)
    assert max(new, changed) <= (26 if catalog.database.is_sqlite else 32)


def test_the_facts_of_a_superseded_run_are_read_only_when_an_event_of_it_comes(catalog):
    send(catalog, *(event("COMPLETE", second, str(second), [f"t{second}"]) for second in range(5)))
    runs = openlineage_runs(catalog, f"OpenLineage/etl/{JOB}")
    assert (len(runs), [run.last_at for run in runs if run.facts]) == (5, [max(run.last_at for run in runs)])

    send(catalog, event("START", -1, "0", ["late"]))
    assert catalog.edges() == [("s3://lake/t4", JOB)]
    send(catalog, event("COMPLETE", 9, "0"))
    assert sorted(catalog.edges()) == [("s3://lake/late", JOB), ("s3://lake/t0", JOB)]
