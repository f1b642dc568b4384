"""Things that go wrong. Each is over when its function returns."""

import signal
import time

from dev.shell import wait_for
from tests.e2e.faults.world import DATABASE, is_leader


def kill_leader(world):
    leader = world.leader()
    time.sleep(world.chance.uniform(0, 1.5))
    leader.send(signal.SIGKILL)


def freeze_leader(world):
    """Needs a standby."""
    frozen = world.leader()
    standbys = [operator for operator in world.operators if operator is not frozen]
    frozen.send(signal.SIGSTOP)
    try:
        wait_for("the standby to lead", lambda: any(map(is_leader, standbys)))
    finally:
        frozen.send(signal.SIGCONT)


def restart_postgres(world):
    world.postgres.stop()
    time.sleep(world.chance.uniform(0, 3))
    world.postgres.start()


def restore_postgres(world):
    dump = world.postgres.client("pg_dump", DATABASE)
    time.sleep(world.chance.uniform(2, 4))
    # As an administrator would: into a new database, which then takes the old one's place.
    restored = world.postgres.create_database()
    world.postgres.client("psql", "--set=ON_ERROR_STOP=1", restored, stdin=dump)
    swap = f"""DROP DATABASE {DATABASE} WITH (FORCE);
        ALTER DATABASE {restored} SET idle_in_transaction_session_timeout = '4s';
        ALTER DATABASE {restored} RENAME TO {DATABASE};"""
    world.postgres.client("psql", "--set=ON_ERROR_STOP=1", "template1", stdin=swap)


def restart_api_server(world):
    cluster = world.namespace.cluster
    cluster.processes.stop("kube-apiserver")
    cluster.start_api_server()


ALL = [kill_leader, freeze_leader, restart_postgres, restore_postgres, restart_api_server]
