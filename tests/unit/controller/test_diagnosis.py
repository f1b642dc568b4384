"""The statuses here are those that a kubelet gives a sidecar which keeps crashing."""

import asyncio
from types import SimpleNamespace

import pytest

from headwater.controller.jobs.diagnosis import diagnose_failure, diagnose_stuck
from headwater.controller.jobs.job import Job

JOB = Job({"metadata": {"namespace": "shop", "uid": "1"}})
CRASHED = {"terminated": {"exitCode": 2, "reason": "Error", "message": "No room"}}
STOPPED = {"terminated": {"exitCode": 137, "reason": "Error"}}


def cluster_with_database(restarts, state, last_state, **status):
    database = {"name": "database", "restartCount": restarts, "state": state, "lastState": last_state}

    async def pods(*_, **__):
        yield {"metadata": {}, "spec": {"containers": []}, "status": {"initContainerStatuses": [database], **status}}

    return SimpleNamespace(list=pods)


@pytest.mark.parametrize(
    ("state", "last_state"),
    [({"running": {}}, CRASHED), (CRASHED, {}), (STOPPED, CRASHED)],
    ids=["restarted", "between restarts", "stopped with its pod"],
)
def test_a_crashed_database_shows_at_every_moment(state, last_state):
    stuck = diagnose_stuck(cluster_with_database(1, state, last_state), JOB)
    timed_out = diagnose_failure(cluster_with_database(1, state, last_state, reason="DeadlineExceeded"), JOB, None)
    for cause in map(asyncio.run, (stuck, timed_out)):
        assert (cause.reason.value, cause.message) == ("DatabaseFailed", "the database ended with exit code 2. No room")


def test_a_database_that_stops_with_its_pod_has_not_crashed():
    assert asyncio.run(diagnose_stuck(cluster_with_database(0, STOPPED, {}), JOB)) is None
