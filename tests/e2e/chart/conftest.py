import pytest

from tests.e2e.chart.release import Release
from tests.support.cluster_fixtures import running_cluster


@pytest.fixture(scope="package")
def cluster(node, tmp_path_factory):
    """Without CRDs: the chart brings them."""
    with running_cluster(tmp_path_factory.mktemp("cluster"), with_node=True, with_crds=False) as cluster:
        yield cluster


@pytest.fixture
def release(cluster, postgres, tmp_path):
    release = Release(cluster, postgres, tmp_path)
    yield release
    release.clean_up()
