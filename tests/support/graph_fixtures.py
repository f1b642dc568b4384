import pytest

from headwater.catalog.db.engine import Database
from headwater.client import ApiClient
from tests.support.catalog import Catalog, declarer
from tests.support.graphs import COMPANY, awkward


def _catalog_of(declaration, folder):
    url = f"sqlite:///{folder}/catalog.db"
    catalog = Catalog(Database(url))
    catalog.database.open()
    catalog.declare(declarer("all"), **declaration)
    with ApiClient(url) as client:
        catalog.url, catalog.client = url, client
        yield catalog
    catalog.database.close()


@pytest.fixture(scope="session")
def company(tmp_path_factory):
    yield from _catalog_of(COMPANY, tmp_path_factory.mktemp("company"))


@pytest.fixture(scope="session")
def awkward_names(tmp_path_factory):
    yield from _catalog_of(awkward(), tmp_path_factory.mktemp("awkward"))
