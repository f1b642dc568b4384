import pytest

from tests.support.cluster import open_catalog


@pytest.fixture
def catalog(catalog_url):
    """The one that the test's operators write to."""
    with open_catalog(catalog_url) as catalog:
        yield catalog
