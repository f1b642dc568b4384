"""Short ways to write OpenLineage events and to store them."""

import asyncio
from datetime import UTC, datetime, timedelta

from headwater.extractors.openlineage.draft import Draft
from headwater.extractors.openlineage.reading import read_event
from headwater.extractors.openlineage.runs import add_events
from headwater.server.routes.openlineage import EventWriter

JOB = "job:etl/load"


def at(second):
    return (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(seconds=second)).isoformat()


def dataset(name, namespace="s3://lake", **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def event(kind="COMPLETE", second=0, run="1", inputs=(), outputs=(), job="load", namespace="etl", **job_facets):
    """With no run, a job event. A dataset may be only its name."""
    inputs, outputs = (
        [dataset(item) if isinstance(item, str) else item for item in side] for side in (inputs, outputs)
    )
    run_facets = {name: job_facets.pop(name) for name in ("parent", "airflow") if name in job_facets}
    return {
        "eventTime": at(second),
        "job": {"namespace": namespace, "name": job, "facets": job_facets},
        "inputs": inputs,
        "outputs": outputs,
    } | ({"eventType": kind, "run": {"runId": run, "facets": run_facets}} if run else {})


def read(fields):
    return read_event(fields)[1]


def declared(*events):
    runs = {}
    for fields in events:
        runs = add_events(runs, [read(fields).run])
    return Draft(runs.values()).declaration()


def send(catalog, *events, workspace="etl"):
    """Stores each event in a transaction of its own."""
    intake = EventWriter(catalog.database)
    return [change for fields in events for change in asyncio.run(intake.take(workspace, [read(fields)])).changes]


def send_requests(catalog, *arrays):
    """All at once. Returns what became of each, or its error."""
    intake = EventWriter(catalog.database)

    async def send_all():
        taking = (intake.take("etl", list(map(read, events))) for events in arrays)
        return await asyncio.gather(*taking, return_exceptions=True)

    return asyncio.run(send_all())
