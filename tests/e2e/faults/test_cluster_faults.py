import shutil
import signal

from dev.shell import wait_for
from tests.e2e.faults import faults
from tests.support.cluster import Namespace
from tests.support.cluster_fixtures import running_cluster
from tests.support.manifests import data_asset


def test_the_api_server_is_restarted(world):
    world.start(replicas=2)
    world.assert_recovers()
    with world.changing():
        faults.restart_api_server(world)
        world.leader()
    world.assert_recovers()


def test_a_watch_that_is_too_old_misses_no_deletion(world):
    world.apply(data_asset("doomed", "x:doomed"))
    (operator,) = world.start("--resync=600", "--lease-seconds=3600", restart=False)
    world.assert_recovers()

    # A new API server has no past to replay, so the old watch can only list again.
    operator.send(signal.SIGSTOP)
    faults.restart_api_server(world)
    world.delete("doomed")
    world.change(8)
    faults.restart_api_server(world)
    operator.send(signal.SIGCONT)
    world.assert_recovers()


def test_etcd_is_lost_and_the_cluster_is_refilled_from_git(world, cluster):
    world.git |= {f"more-{number}": data_asset(f"more-{number}", f"x:more.{number}") for number in range(30)}
    world.namespace.apply(*world.git.values())
    (operator,) = world.start("--resync=1", "--lease-seconds=25")  # Long enough that a watch fails first.
    world.assert_recovers()

    for program in ("kube-controller-manager", "kube-apiserver", "etcd"):
        cluster.processes.stop(program)
    shutil.rmtree(cluster.folder / "etcd")
    cluster.start_program("etcd")
    cluster.start_api_server()
    wait_for(
        "the operator to miss its kinds",
        lambda: "Cannot list the kind" in operator.log.read_text().rpartition("Stopping")[2],
    )
    cluster.install_crds()
    cluster.start_program("kube-controller-manager")
    Namespace(cluster, world.namespace.name)

    def wait_for_hold(missing):
        warning = f"holding back: {missing} of {len(world.git)}"
        wait_for(warning, lambda: warning in operator.log.read_text().rpartition("Leading")[2], 120)

    wait_for("the operator to start afresh", lambda: operator.log.read_text().count("Leading") >= 2, 120)
    wait_for_hold(len(world.git))
    world.git["more-0"] = data_asset("more-0", "x:more.0", description="Committed during the outage")
    manifests = list(world.git.values())
    world.namespace.apply(*manifests[:-5])
    wait_for_hold(5)
    world.namespace.apply(*manifests[-5:])
    world.assert_recovers()
    assert world.sql("SELECT count(*) FROM history WHERE action = 'deleted'") == "0"


def test_two_clusters_share_one_catalog(world, tmp_path, cli):
    with running_cluster(tmp_path / "west", with_node=False) as west_cluster:
        west = Namespace(west_cluster, world.namespace.name)
        world.start()
        (west_operator,) = world.start("--cluster=west", on=west_cluster)
        world.change(5)
        world.git["shared"] = data_asset("shared", "x:shared")
        for namespace in (world.namespace, west):
            namespace.apply(*world.git.values())
        in_west = dict(world.git)
        world.assert_recovers(west=in_west)
        west.wait_for_all()

        world.delete("shared")
        world.change(5)
        world.assert_recovers(west=in_west)
        west.wait_for_all()
        assert [declarer.name.partition("/")[0] for declarer in world.catalog.show("x:shared").declarers] == ["west"]
        west_operator.stop()

    cli.ok("retract", "--cluster", "west", "--catalog", world.postgres.url("postgres"))
    world.assert_recovers()
