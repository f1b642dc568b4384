import pytest

from dev.cluster import sandbox
from headwater.catalog.db.engine import Database
from tests.support.catalog import Catalog
from tests.support.cluster_fixtures import running_cluster
from tests.support.git_server import GitServer


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster"), with_node=not sandbox.why_unavailable()) as cluster:
        yield cluster


@pytest.fixture
def catalog(catalog_url):
    database = Database(catalog_url)
    database.open()
    yield Catalog(database)
    database.close()


@pytest.fixture(scope="package")
def git(node, cluster, tmp_path_factory):
    return GitServer(cluster, tmp_path_factory.mktemp("git"))
