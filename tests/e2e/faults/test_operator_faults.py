import signal

from dev.shell import wait_for
from tests.e2e.faults import faults
from tests.e2e.faults.world import is_leader
from tests.support.manifests import data_asset


def test_a_lone_operator_is_killed_at_random_moments(world, new_operator):
    operator = new_operator(catalog=world.postgres.url("postgres"))  # With no election, and no resync to help.
    world.operators.append(operator)
    operator.start(restart=True)
    with world.changing():
        for _ in range(4):
            faults.kill_leader(world)
    world.assert_recovers()


def test_the_leader_of_two_is_killed(world):
    world.start(replicas=2)
    with world.changing():
        for _ in range(2):
            faults.kill_leader(world)
    world.leader()  # The catalog can be current before the next one is elected.
    world.assert_recovers()
    assert sum(map(is_leader, world.operators)) == 1
    assert int(world.sql("SELECT epoch FROM epochs")) >= 2


def test_on_sigterm_the_standby_need_not_wait_for_the_lease_to_expire(world):
    world.start("--lease-seconds=3600", replicas=2, restart=False)
    with world.changing():
        first = world.leader()
        first.stop()
        assert world.leader() is not first
    world.assert_recovers()


def test_a_leader_frozen_with_the_write_lock_loses_its_session_and_is_replaced(world):
    world.start(replicas=2)
    world.assert_recovers()
    frozen = world.leader()
    with world.catalog.database.writing(commit=False) as connection:
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
        world.apply(data_asset("late", "x:late", description="Stale"))
        wait_for("the leader to queue for the lock", lambda: world.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        frozen.send(signal.SIGSTOP)

    world.apply(data_asset("late", "x:late", description="Current"))
    world.change(5)
    world.assert_recovers()
    frozen.send(signal.SIGCONT)
    wait_for("the former leader to stop", lambda: "Stopping:" in frozen.log.read_text())
    world.assert_recovers()
    assert "Stale" not in str(world.catalog.history("x:late"))


def test_a_woken_leader_that_still_trusts_its_lease_is_refused_by_the_epoch(world):
    (frozen,) = world.start("--lease-seconds=3600", restart=False)
    world.assert_recovers()
    frozen.send(signal.SIGSTOP)
    # Its clock stood still, as a paused virtual machine's does, and it is cut off from its Lease.
    world.start("--lease-namespace=kube-public")
    world.change(5)
    world.assert_recovers()

    frozen.send(signal.SIGCONT)
    wait_for("the former leader to stop", lambda: not frozen.is_running())
    assert "A write of epoch 1 was refused" in frozen.log.read_text()
    world.assert_recovers()


def test_a_namespace_is_deleted_while_the_operator_is_down(world):
    (operator,) = world.start()
    world.assert_recovers()
    operator.stop()
    world.namespace.cluster.kubectl("delete", "namespace", world.namespace.name, "--timeout=90s")
    operator.start()
    wait_for("the sweep", lambda: world.catalog.uris() == [])
