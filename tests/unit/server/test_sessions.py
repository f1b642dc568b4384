"""How long a browser's session lasts, and who needs none."""

import time

import pytest

from tests.support.server import app_client

COOKIE = "headwater_session"
DAY = 24 * 3600


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/catalog.db"


@pytest.fixture
def client(url):
    with app_client(url) as client:
        yield client


@pytest.fixture
def sign_in(client, url, cli, monkeypatch):
    """Returns the cookie that a sign-in got, so many seconds ago."""
    token = cli.ok("token", "create", "--read", "--catalog", url)

    def sign_in(age):
        then = time.time() - age
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: then)
            session = client.post("/sign-in", data={"token": token}).cookies[COOKIE]
        client.cookies.clear()
        return session

    return sign_in


def home_page_status(client, session):
    return client.get("/", headers={"Cookie": f"{COOKIE}={session}"}).status_code


def test_a_session_lasts_14_days(client, sign_in):
    assert home_page_status(client, sign_in(age=14 * DAY - 600)) == 200
    assert home_page_status(client, sign_in(age=14 * DAY + 600)) == 303


def test_a_session_from_a_replica_whose_clock_is_ahead_is_accepted(client, sign_in):
    assert home_page_status(client, sign_in(age=-600)) == 200


def test_an_edited_session_is_refused(client, sign_in):
    token_id, _, old_signature = sign_in(age=15 * DAY).split(".")
    _, new_time, new_signature = sign_in(age=0).split(".")
    assert home_page_status(client, f"{token_id}.{new_time}.{new_signature}") == 200
    for edited in (
        f"{token_id}.{new_time}.{old_signature}",
        f"{token_id}.{new_time}.",
        f"{token_id}.{'_' * 500}.{new_signature}",
        f"file.{new_time}.{new_signature}",
        f'"\\000.{new_time}.{new_signature}"',
        token_id,
    ):
        assert home_page_status(client, edited) == 303, edited


@pytest.mark.parametrize(("settings", "status"), [({}, 303), ({"anonymous_read": True}, 200)])
def test_no_header_is_trusted_by_default_and_anonymous_read_opens_the_pages(url, settings, status):
    with app_client(url, **settings) as client:
        for path in ("/", "/search", "/workspaces", "/sources", "/attention"):
            assert client.get(path, headers={"X-User": "ada", "X-Forwarded-User": "ada"}).status_code == status, path
