"""The statuses here are those that a kubelet gives a sidecar which keeps crashing."""

import asyncio
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from headwater.controller.jobs.diagnosis import diagnose_failure, diagnose_stuck
from headwater.controller.jobs.job import Job
from headwater.resources.database_proxy import DatabaseProxySpec
from tests.support.manifests import database_proxy

JOB = Job("shop", "orders-1", "1", datetime.now(UTC))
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


FRAME = '  File "/usr/lib/python3/site-packages/sqlalchemy/engine/base.py", line 1967, in _exec\n    self.run(\n'
MISSING = 'relation "invoices" does not exist'


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            f"{FRAME * 30}sqlalchemy.exc.ProgrammingError: {MISSING}\n\n[SQL: select 1]\n(Background on this error: x)",
            f"sqlalchemy.exc.ProgrammingError: {MISSING}",
        ),
        (
            f"{FRAME}psycopg.errors.UndefinedTable: first\n\nThe above exception was the direct cause:\n\n"
            f'Traceback (most recent call last):\n  File "/app/shop/migrations/0002_b.py", line 7, in fill\n{FRAME}'
            "shop.models.DoesNotExist: not in postgres://app:hunter2@db/shop with s3cr3t",
            "/app/shop/migrations/0002_b.py:7: shop.models.DoesNotExist: not in postgres://app:***@db/shop with ***",
        ),
        (
            "StandardError: An error has occurred, this and all later migrations canceled:\n\n"
            f"PG::UndefinedTable: ERROR:  {MISSING}\n/app/db/migrate/2_add.rb:3:in `change'\nTasks: TOP => db:migrate",
            f"/app/db/migrate/2_add.rb:3: PG::UndefinedTable: ERROR:  {MISSING}",
        ),
        (
            f"ERROR: Migration V2__b.sql failed\nSQL State  : 42P01\nError Code : 0\nMessage    : ERROR: {MISSING}"
            "\nLocation   : /flyway/sql/V2__b.sql (/flyway/sql/V2__b.sql)\nLine       : 4\nStatement  : select 1\n",
            f"/flyway/sql/V2__b.sql:4: ERROR: {MISSING}",
        ),
        (
            'Exception in thread "main" java.lang.RuntimeException: failed\n\tat A.main(A.java:1)\n'
            f"Caused by: java.sql.SQLException: {MISSING}\n  Hint: Create it.\n\t... 1 more",
            f"java.sql.SQLException: {MISSING} Hint: Create it.",
        ),
        (
            f"\x1b[31merror: {MISSING}\x1b[0m\n    at up (/app/migrations/2_b.js:1:9) {{\n  severity: 'ERROR'\n}}\n"
            "npm error command failed",
            f"/app/migrations/2_b.js:1: error: {MISSING}",
        ),
        (
            f"panic: pq: {MISSING}\n\ngoroutine 1 [running]:\nmain.main()\n\t/app/main.go:9 +0x25\nexit status 2",
            f"panic: pq: {MISSING}",
        ),
    ],
    ids=["alembic", "django", "rails", "flyway", "jvm", "node", "go"],
)
def test_a_failed_container_is_known_by_its_exception(output, expected):
    state = {"terminated": {"exitCode": 1, "message": output[-2048:]}}
    spec = {"containers": [{"env": [{"name": "API_TOKEN", "value": "s3cr3t"}]}]}

    async def pods(*_, **__):
        yield {"metadata": {}, "spec": spec, "status": {"containerStatuses": [{"name": "app", "state": state}]}}

    proxy = DatabaseProxySpec.model_validate(database_proxy()["spec"])
    cause = asyncio.run(diagnose_failure(SimpleNamespace(list=pods), JOB, proxy))
    assert str(cause) == f"{expected} (container app ended with exit code 1)"


def test_masks_are_not_masked_again():
    state = {"terminated": {"exitCode": 1, "message": "Error: * is no s3cr3t"}}
    values = ["s3", "s3cr3t", *"*" * 10]
    spec = {"containers": [{"env": [{"name": "KEY", "value": value} for value in values]}]}

    async def pods(*_, **__):
        yield {"metadata": {}, "spec": spec, "status": {"containerStatuses": [{"name": "app", "state": state}]}}

    proxy = DatabaseProxySpec.model_validate(database_proxy()["spec"])
    cause = asyncio.run(diagnose_failure(SimpleNamespace(list=pods), JOB, proxy))
    assert cause.message == "Error: *** is no *** (container app ended with exit code 1)"


def test_a_job_that_somebody_else_has_written_is_read_all_the_same():
    failed = {"type": "Failed", "status": "True", "lastTransitionTime": "0000-01-01T00:00:00Z"}
    metadata = {"namespace": "shop", "name": "theirs", "uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    metadata["annotations"] = {"headwater.dev/failures-before": "9" * 5000}
    spec = {"suspend": True, "template": {"spec": {}}}
    job = Job.from_body({"metadata": metadata, "spec": spec, "status": {"conditions": [failed]}})
    assert (job.failed_at, job.consecutive_failures) == (job.created_at, 1)
    assert asyncio.run(diagnose_stuck(None, job)).message == "somebody has suspended it"
