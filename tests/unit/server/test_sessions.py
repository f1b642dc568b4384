"""Who needs no session."""

import pytest

from tests.support.server import app_client


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/catalog.db"


@pytest.mark.parametrize(("settings", "status"), [({}, 303), ({"anonymous_read": True}, 200)])
def test_no_header_is_trusted_by_default_and_anonymous_read_opens_the_pages(url, settings, status):
    with app_client(url, **settings) as client:
        for path in ("/", "/search", "/workspaces", "/sources", "/attention"):
            assert client.get(path, headers={"X-User": "ada", "X-Forwarded-User": "ada"}).status_code == status, path
