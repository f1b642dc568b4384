"""Fixtures for every package of tests that has a `cluster`. Each test gets a namespace and a catalog of its own."""

import contextlib
import uuid

import pytest

from dev import images
from dev.cluster import sandbox
from dev.cluster.cluster import LocalCluster
from tests.support.cluster import Namespace
from tests.support.forking import ForkedOperator


@contextlib.contextmanager
def running_cluster(folder, *, with_node, with_crds=True):
    archives = [images.headwater(), images.postgres()] if with_node else []
    cluster = LocalCluster(folder, with_node=with_node)
    try:
        cluster.start(with_crds=with_crds)
        if cluster.node:
            cluster.node.load(archives)
        yield cluster
    finally:
        cluster.destroy()


@pytest.fixture(scope="session")
def node():
    """For tests that run pods, from the image that the Dockerfile builds."""
    if reason := sandbox.why_unavailable():
        pytest.skip(f"This test runs pods, and {reason}")


@pytest.fixture
def namespace(cluster):
    namespace = Namespace(cluster, f"test-{uuid.uuid4().hex[:8]}")
    yield namespace
    if cluster.node:  # It takes hundreds of requests, and only pods do harm by staying.
        cluster.api.delete(f"/api/v1/namespaces/{namespace.name}")


@pytest.fixture
def new_namespace(cluster):
    return lambda: Namespace(cluster, f"test-{uuid.uuid4().hex[:8]}")


@pytest.fixture
def catalog_url(postgres, monkeypatch):
    url = postgres.url(postgres.create_database())
    monkeypatch.setenv("HEADWATER_CATALOG", url)
    return url


@pytest.fixture
def new_operator(cluster, namespace, catalog_url):
    made = []

    def new(*flags, catalog=catalog_url, on=cluster):
        defaults = ("--cluster=prod", f"--namespace={namespace.name}", "--log-level=debug")
        made.append(ForkedOperator(on, catalog, *defaults, *flags, name=f"{namespace.name}-{len(made)}"))
        return made[-1]

    yield new
    for operator in made:
        operator.stop()
    for operator in (started for started in made if started.log.exists()):
        log = operator.log.read_text()
        print(log[-10_000:])
        assert "Unexpected failure" not in log


@pytest.fixture
def operator(new_operator):
    operator = new_operator()
    operator.start()
    return operator
