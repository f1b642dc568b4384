from dev.shell import wait_for
from tests.e2e.faults import faults
from tests.support.cluster import condition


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
