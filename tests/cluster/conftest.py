"""One real cluster for all these tests. Each has a namespace, a PostgreSQL catalog and an operator of its own."""

import uuid
from pathlib import Path

import pytest

from dev import images
from dev.cluster import sandbox
from dev.cluster.cluster import LocalCluster
from dev.local_operator import LocalOperator
from headwater.catalog.database import Database
from tests.support.catalog import Catalog
from tests.support.cluster import Namespace


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker("slow")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    cluster = LocalCluster(tmp_path_factory.mktemp("cluster"), with_node=not sandbox.why_unavailable())
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.destroy()


@pytest.fixture(scope="session")
def node(cluster):
    """For tests that run pods, from the image that the Dockerfile builds."""
    if reason := sandbox.why_unavailable():
        pytest.skip(f"This test runs pods, and {reason}")
    cluster.node.load([images.headwater(), images.postgres()])
    return cluster.node


@pytest.fixture
def namespace(cluster):
    namespace = Namespace(cluster, f"test-{uuid.uuid4().hex[:8]}")
    yield namespace
    cluster.kubectl("delete", "namespace", namespace.name, "--wait=false", "--ignore-not-found")


@pytest.fixture
def catalog_url(postgres, monkeypatch):
    url = postgres.url(postgres.create_database())
    monkeypatch.setenv("HEADWATER_CATALOG", url)
    return url


@pytest.fixture
def catalog(catalog_url):
    database = Database(catalog_url)
    database.open()
    yield Catalog(database)
    database.close()


@pytest.fixture
def new_operator(cluster, namespace, catalog_url):
    made = []

    def new(*flags, catalog=catalog_url):
        defaults = ("--cluster=prod", f"--namespace={namespace.name}", "--log-level=debug")
        made.append(LocalOperator(cluster, catalog, *defaults, *flags, name=f"{namespace.name}-{len(made)}"))
        return made[-1]

    yield new
    for operator in made:
        operator.stop()
        log = operator.log.read_text()
        print(log)
        assert "Traceback" not in log


@pytest.fixture
def operator(new_operator):
    operator = new_operator()
    operator.start()
    return operator
