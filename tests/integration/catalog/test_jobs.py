from tests.support.catalog import proxy
from tests.support.catalog_state import expect_job, finish_job, finished_runs, forget_job


def test_a_run_is_finished_only_by_its_own_jobs_result_and_until_it_is_forgotten(catalog):
    run = expect_job(catalog, proxy(), "db-2")
    finish_job(catalog, proxy(), "db-1")
    finish_job(catalog, proxy(workspace="other"), "db-2")
    assert finished_runs(catalog, "db-1", "db-2") == []

    finish_job(catalog, proxy(), "db-2")
    assert finished_runs(catalog, "db-1", "db-2") == [run]
    assert finished_runs(catalog, "db-3") == []
    forget_job(catalog, proxy())
    assert finished_runs(catalog, "db-2") == []
