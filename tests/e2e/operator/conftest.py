import pytest

from tests.support.cluster_fixtures import running_cluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """A control plane alone: these tests run no pod, so they need not wait for an image."""
    with running_cluster(tmp_path_factory.mktemp("cluster"), with_node=False) as cluster:
        yield cluster
