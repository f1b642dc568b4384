import pytest

from dev.servers.postgres import Postgres
from tests.e2e.faults.world import World
from tests.support.cluster_fixtures import running_cluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """A control plane of their own, since these tests break it."""
    with running_cluster(tmp_path_factory.mktemp("cluster"), with_node=False) as cluster:
        yield cluster


@pytest.fixture
def world(namespace, new_operator, tmp_path, request):
    postgres = Postgres(tmp_path / "postgres")
    postgres.start()
    world = World(namespace, postgres, new_operator, tmp_path, seed=request.node.name)
    yield world
    world.stop()
    postgres.stop()
