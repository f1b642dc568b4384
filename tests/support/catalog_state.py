"""Short ways to use what the operator and the server keep in the catalog: epochs, Jobs, events and shared writes."""

import asyncio
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from headwater import api
from headwater.catalog.state import jobs
from headwater.catalog.state.openlineage_runs import load_runs
from headwater.catalog.state.operator import Fence, Trouble, store_not_ready
from headwater.catalog.state.sweeps import Sweep, store_sweep
from headwater.catalog.write.replace import Write
from headwater.controller.runtime.conditions import READY, Outcome, Reason, State, find_condition, next_status
from headwater.controller.runtime.store import AsyncCatalog
from headwater.model.declaration import Asset, Declaration
from headwater.model.errors import LeadershipLostError
from headwater.server.app import create_app
from headwater.server.auth import JobIdentity, ServerSettings
from headwater.server.routes.openlineage import EventWriter
from tests.support.catalog import declarer
from tests.support.extractors.openlineage import read


class Leader:
    """An operator that believes that it leads."""

    def __init__(self, catalog, name, scope="prod", holds_lease=lambda: True):
        self._database = catalog.database
        self._fence = Fence(scope, name, holds_lease)

    def write(self):
        self._database.write(self._fence.check)

    def refusal(self):
        """Why a write is refused, which it must be."""
        with pytest.raises(LeadershipLostError) as refused:
            self.write()
        return str(refused.value)


def report_not_ready(catalog, **fields):
    """Store one object that is not Ready, and return it."""
    not_ready = Trouble(**dict.fromkeys(Trouble.model_fields, "x") | fields)
    with catalog.database.writing() as connection:
        store_not_ready(connection, "prod", "prod", [not_ready])
    return not_ready


def expect_job(catalog, who, job):
    run = jobs.Run(declarer=who, job=job, input_hash="same")
    with catalog.database.writing() as connection:
        jobs.expect_run(connection, run)
    return run


def finish_job(catalog, who, job, **fields):
    result = jobs.Result(**{"job": job, "input_hash": "same", "at": datetime.now(UTC)} | fields)
    with catalog.database.writing() as connection:
        jobs.store_result(connection, who.key, result)


def forget_job(catalog, who):
    with catalog.database.writing() as connection:
        jobs.forget_run(connection, who.key)


def finished_runs(catalog, *job_names):
    return catalog.ask(jobs.finished_runs, job_names)


def openlineage_runs(catalog, declarer_key):
    return list(catalog.ask(load_runs, [declarer_key])[declarer_key].values())


def send_together(catalog, events, after_each=lambda event: None):
    """Each OpenLineage event in a request of its own, all at once. `after_each` is called as each is answered."""
    intake = EventWriter(catalog.database)

    async def post(event):
        await intake.take("etl", [read(event)])
        after_each(event)

    async def post_all():
        await asyncio.gather(*map(post, events))

    asyncio.run(post_all())


def reconcile_together(catalog, *uris):
    """Write one asset for each unchecked URI, all at once as the operator does. Returns each result or error."""
    declarations = (Declaration.model_construct(assets=[Asset.model_construct(uri=uri)]) for uri in uris)
    writes = (Write(declarer(f"d{number}"), declaration) for number, declaration in enumerate(declarations))
    return reconcile_writes(catalog, *writes, return_exceptions=True)


def reconcile_writes(catalog, *writes, return_exceptions=False):
    async def write_all():
        return await asyncio.gather(
            *map(AsyncCatalog(catalog.database).write, writes), return_exceptions=return_exceptions
        )

    return asyncio.run(write_all())


def record_sweep(catalog, scope, *, minutes_left):
    """As the operator of this scope, such as prod.a, does. It counts as running for that long."""
    end = datetime.now(UTC) + timedelta(minutes=minutes_left)
    sweep = Sweep(scope=scope, cluster=scope.partition(".")[0], namespaces=(), selector="", expires_at=end, holds={})
    with catalog.database.writing() as connection:
        store_sweep(connection, sweep)


def post_job_result(catalog, who, **fields):
    """Hand a result to the route, as the Job of a check. Returns what is kept of it."""

    async def verify_job(_token, _job):
        return JobIdentity(cluster=who.cluster, namespace=who.namespace)

    with catalog.database.writing() as connection:
        jobs.expect_run(connection, jobs.Run(declarer=who, job="job", input_hash="same", registers=False))
    result = api.JobResult(job="job", input_hash="same", **fields)
    client = TestClient(create_app(catalog.database, ServerSettings(verify_job=verify_job), for_jobs=True))
    headers = {"Authorization": "Bearer any"}
    client.post(f"{api.PREFIX}/job-results", json=result.compact_dict(), headers=headers).raise_for_status()
    return catalog.ask(jobs.get_result, who.key)


def reported_message(text):
    """What an object's status, and so the list of what is not Ready, makes of a reconciler's message."""
    obj = SimpleNamespace(status={}, generation=1, last_request=None)
    return find_condition(next_status(obj, Outcome(State.STALLED, Reason.SCAN_FAILED, text)), READY)["message"]
