from datetime import UTC, datetime

from headwater.catalog.state.jobs import Result, Run, answered_runs, expect_run, forget_run, store_result
from tests.support.catalog import proxy


def test_a_run_is_answered_only_by_its_own_jobs_result_and_until_it_is_forgotten(catalog):
    run = Run(declarer=proxy(), job="db-2", input_hash="same")

    def answered_after(declarer, job):
        store_result(connection, declarer.key, Result(job=job, input_hash="same", at=datetime.now(UTC)))
        return answered_runs(connection, ["db-1", "db-2"])

    with catalog.database.writing() as connection:
        expect_run(connection, run)
        assert answered_after(proxy(), "db-1") == answered_after(proxy(workspace="other"), "db-2") == []
        assert answered_after(proxy(), "db-2") == [run]
        assert answered_runs(connection, ["db-3"]) == []
        forget_run(connection, proxy().key)
        assert answered_runs(connection, ["db-2"]) == []
