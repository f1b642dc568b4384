import time

from dev.shell import wait_for
from tests.e2e.faults import faults
from tests.support.cluster import condition
from tests.support.manifests import as_yaml, data_asset, workspace


def test_postgres_is_stopped_and_nothing_is_falsely_ready(world):
    def reasons():
        return {condition(item["status"], "Ready").get("reason") for item in world.namespace.items("headwater")}

    world.start("--resync=600")
    world.assert_recovers()
    world.postgres.stop()
    world.change(8)
    wait_for("every object to say so", lambda: reasons() == {"CatalogUnavailable"})
    with world.changing():
        world.postgres.start()
        faults.restart_postgres(world)
    world.assert_recovers()


def test_postgres_is_restored_from_an_older_dump(world):
    world.start()
    world.assert_recovers()
    with world.changing():
        faults.restore_postgres(world)
    world.assert_recovers()


def test_a_backup_with_a_longer_history_replaces_the_catalog_under_its_leader(world, cli, tmp_path):
    lost = [workspace("lost"), *(data_asset(f"a{n}", f"lost:a{n}", workspace="lost") for n in range(200))]
    cli.ok("apply", "-f", "-", stdin=as_yaml(*lost))
    cli.ok("backup", tmp_path / "backup")
    world.start("--resync=600", "--lease-seconds=3600", restart=False)
    world.assert_recovers()
    time.sleep(2)  # The operator reads history once a second, and nothing shows when it has.
    epochs, catalog = world.sql("SELECT * FROM epochs"), ("--catalog", world.postgres.url("postgres"))

    cli.ok("restore", "--replace", tmp_path / "backup", *catalog)
    cli.ok("retract", "--workspace", "default/lost", *catalog)
    world.assert_recovers()
    assert world.sql("SELECT * FROM epochs") == epochs
    assert len(cli.json("history", "lost:a0", *catalog)) == 2
