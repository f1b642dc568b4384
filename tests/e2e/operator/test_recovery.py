"""The operator was down, or the catalog was."""

import contextlib
import shutil

import pytest

from dev.servers.postgres import Postgres
from dev.shell import wait_for
from headwater import UnavailableError
from tests.support.catalog import ORDERS, declarer
from tests.support.manifests import data_asset, lineage_link, source, workspace

OBJECTS = [workspace(), source(), data_asset(), lineage_link(ORDERS, "bi://x/report")]


def test_what_was_deleted_while_the_operator_was_down_is_swept(namespace, catalog, operator):
    namespace.apply(workspace(), data_asset(), data_asset("a", "x:gone"), data_asset("b", "x:kept"))
    namespace.wait_for_all()
    namespace.apply(data_asset("b", "x:kept", deletionPolicy="Orphan", suspend=True))
    namespace.wait("hwda/b", "Suspended")
    catalog.describe(declarer("x", "unwatched"), "x:other-namespace")
    catalog.describe(declarer("x", namespace.name, cluster="elsewhere"), "x:other-cluster")
    operator.stop()
    namespace.kubectl("delete", "hwda/a", "hwda/b")

    operator.start()
    wait_for(
        "the sweep",
        lambda: "x:gone" not in catalog.uris() and catalog.show("x:kept").declarers[0].standing == "orphaned",
    )
    assert catalog.uris() == [ORDERS, "x:kept", "x:other-cluster", "x:other-namespace"]


def test_a_sweep_of_most_objects_waits_and_says_so(namespace, catalog, operator):
    namespace.apply(workspace(), *(data_asset(f"a{number}", f"x:{number}") for number in range(21)))
    wait_for("the assets", lambda: len(catalog.uris()) == 21)
    operator.stop()
    namespace.kubectl("delete", "hwda", "--all", "--wait=false")

    operator.start("--resync=0.5")
    wait_for("two warnings", lambda: operator.log.read_text().count("holding back: 21 of 22") >= 2)
    assert len(catalog.uris()) == 21
    operator.stop()

    operator.start("--resync=0.5", "--sweep-hold=6")
    wait_for("the end of the hold", lambda: catalog.uris() == [])


@pytest.mark.parametrize("damage", ["DROP SCHEMA public CASCADE; CREATE SCHEMA public", "DELETE FROM assets"])
def test_a_wiped_or_edited_catalog_is_repaired(namespace, catalog, new_operator, damage):
    operator = new_operator("--resync=0.3")
    operator.start()
    namespace.apply(*OBJECTS)
    namespace.wait_for_all()
    expected = catalog.export()
    # Until resyncs pass over the objects, as they do most of the time.
    wait_for("some resyncs", lambda: operator.log.read_text().count("/shop Reconciled") >= 6)

    def damaged():
        with contextlib.suppress(UnavailableError):  # Dropping the tables can deadlock with a resync that reads them.
            catalog.execute(damage)
            return True

    wait_for("the damage to be done", damaged)

    def repaired():
        try:
            return catalog.export() == expected
        except UnavailableError:
            return False

    wait_for("the repair", repaired)
    namespace.wait_for_all()


def test_a_deleted_sqlite_file_is_made_again(namespace, new_operator, tmp_path, cli, monkeypatch):
    url = f"sqlite:///{tmp_path}/data/catalog.db"
    monkeypatch.setenv("HEADWATER_CATALOG", url)
    new_operator("--resync=1", catalog=url).start()
    namespace.apply(*OBJECTS)
    namespace.wait_for_all()
    expected = cli.export()
    shutil.rmtree(tmp_path / "data")
    wait_for("the repair", lambda: cli.export() == expected)


def test_while_the_catalog_is_down_nothing_is_ready(namespace, new_operator, tmp_path):
    postgres = Postgres(tmp_path / "postgres")
    url = postgres.url("postgres").replace("postgres@", "postgres:hunter2@")
    operator = new_operator(catalog=url)
    operator.start()
    namespace.apply(*OBJECTS)
    try:
        for _ in range(2):  # Down from the start, and then down after everything was Ready.
            status = namespace.wait("hwda/orders", "CatalogUnavailable")
            postgres.start()
            namespace.wait_for_all()
            postgres.stop()
    finally:
        postgres.stop()
    assert "hunter2" not in str(status) + operator.log.read_text()


# Sessions keep the setting that they began with, just as they stay on a server that a failover has made a standby.
READ_ONLY = (
    """ALTER DATABASE {database} SET default_transaction_read_only = on;
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{database}' AND pid <> pg_backend_pid()""",
    "SET default_transaction_read_only = off; ALTER DATABASE {database} RESET default_transaction_read_only",
)
DISK_FULL = (
    """CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
    CREATE TRIGGER full_disk BEFORE INSERT ON history FOR EACH ROW EXECUTE FUNCTION full_disk()""",
    "DROP FUNCTION full_disk CASCADE",
)


@pytest.mark.parametrize(("begin", "end"), [READ_ONLY, DISK_FULL], ids=["read-only", "disk full"])
def test_when_writes_work_again_nothing_waits_for_its_backoff(namespace, catalog, postgres, operator, begin, end):
    def sql(script):
        database = catalog.database.url.database
        postgres.client("psql", "--set=ON_ERROR_STOP=1", database, stdin=script.format(database=database))

    names = ("a", "b", "c")
    namespace.create(workspace(), *(data_asset(name, f"x:{name}") for name in names))
    namespace.wait_for_all()
    sql(begin)
    headers = {"Content-Type": "application/merge-patch+json"}
    for edit in range(10):  # Each failure doubles the backoff, so ten are like an outage of several minutes.
        for name in names:
            change = {"spec": {"description": f"Edit {edit}"}}
            namespace.cluster.api.patch(f"{namespace.path('hwda')}/{name}", json=change, headers=headers)
        for name in names:
            namespace.wait(f"hwda/{name}", "CatalogUnavailable")
    sql(end)
    for name in names:
        namespace.wait(f"hwda/{name}")
        assert catalog.show(f"x:{name}").description == "Edit 9"
