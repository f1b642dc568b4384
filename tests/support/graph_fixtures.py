import pytest

from tests.support.graphs import COMPANY, awkward, catalog_of


@pytest.fixture(scope="session")
def company(tmp_path_factory):
    with catalog_of(tmp_path_factory.mktemp("company"), COMPANY) as catalog:
        yield catalog


@pytest.fixture(scope="session")
def awkward_names(tmp_path_factory):
    with catalog_of(tmp_path_factory.mktemp("awkward"), awkward()) as catalog:
        yield catalog
