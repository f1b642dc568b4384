import pytest

from dev.cluster import sandbox
from tests.support.cluster_fixtures import running_cluster
from tests.support.git_server import GitServer


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster"), with_node=not sandbox.why_unavailable()) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def git(node, cluster, tmp_path_factory):
    return GitServer(cluster, tmp_path_factory.mktemp("git"))
