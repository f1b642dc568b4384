"""When a token or a browser's session ends, and what the database tells of either."""

import contextlib
import re
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy

from tests.support.server import app_client, file_tokens

COOKIE = "headwater_session"
FILE_TOKEN = "f" * 24
PAST = "2020-01-02 03:04:05"


@pytest.fixture
def url(new_catalog_url):
    return new_catalog_url(migrated=True)


@pytest.fixture
def tokens_file(tmp_path):
    (tmp_path / "tokens.yaml").write_text(f"[{{token: {FILE_TOKEN}}}]")
    return tmp_path / "tokens.yaml"


@pytest.fixture
def replicas(url, tokens_file):
    with app_client(url, **file_tokens(tokens_file)) as one, app_client(url, **file_tokens(tokens_file)) as other:
        yield one, other


@pytest.fixture
def create(cli, url):
    return lambda *flags: cli.json("token", "create", "--read", *flags, "--catalog", url)


@pytest.fixture
def sql(url):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg2:"))

    def run(statement):
        with engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    with contextlib.ExitStack() as stack:
        stack.callback(engine.dispose)
        yield run


def sign_in(client, token):
    cookie = client.post("/sign-in", data={"token": token}).cookies[COOKIE]
    client.cookies.clear()
    return cookie


def opens(client, cookie):
    status = client.get("/", headers={"Cookie": f"{COOKIE}={cookie}"}).status_code
    assert status in (200, 303)
    return status == 200


def read(client, token):
    return client.get("/api/v1/assets", headers={"Authorization": f"Bearer {token}"})


def test_a_session_holds_on_every_replica_until_it_is_signed_out_on_any(replicas, create):
    one, other = replicas
    for token in (create()["token"], FILE_TOKEN):
        cookie, elsewhere = sign_in(one, token), sign_in(one, token)
        assert opens(other, cookie)
        assert other.post("/sign-out", headers={"Cookie": f"{COOKIE}={cookie}"}).status_code == 303
        assert (opens(one, cookie), opens(one, elsewhere)) == (False, True)


def test_a_session_lasts_14_days_and_is_then_cleared_away(replicas, create, sql):
    client, token = replicas[0], create()["token"]
    cookie = sign_in(client, token)
    [(end,)] = sql("SELECT expires_at FROM sessions")
    end = datetime.fromisoformat(str(end))
    assert abs(end.replace(tzinfo=end.tzinfo or UTC) - datetime.now(UTC) - timedelta(days=14)) < timedelta(minutes=5)
    sql(f"UPDATE sessions SET expires_at = '{PAST}'")
    assert not opens(client, cookie)
    sign_in(client, token)
    assert len(sql("SELECT * FROM sessions")) == 1


def test_a_token_has_only_so_many_sessions(replicas, create, monkeypatch):
    monkeypatch.setattr("headwater.catalog.state.sessions.MAX_SESSIONS", 2)
    client, busy = replicas[0], create()["token"]
    cookies = [sign_in(client, token) for token in (create()["token"], busy, busy, busy)]
    assert [opens(client, cookie) for cookie in cookies] == [True, False, True, True]


def test_nothing_in_the_database_opens_the_pages(replicas, create, sql):
    client, token = replicas[0], create()["token"]
    secrets = [token, FILE_TOKEN, sign_in(client, token), sign_in(client, FILE_TOKEN)]
    stored = [str(value) for table in ("tokens", "sessions") for row in sql(f"SELECT * FROM {table}") for value in row]
    assert not [secret for secret in secrets if secret in "".join(stored)]
    words = [value for value in stored if re.fullmatch(r"[\w:]+", value)]
    assert len([word for word in words if len(word) == 64]) == 3
    for word in words:
        assert not opens(client, word)
        assert client.post("/sign-in", data={"token": word}).status_code == read(client, word).status_code == 401


def test_an_expired_token_says_so_and_ends_its_sessions(replicas, create, sql, cli, url, tokens_file):
    client = replicas[0]
    tokens_file.write_text(f"[{{token: {FILE_TOKEN}, expiresAt: 2999-01-01}}]")
    tokens = [create("--expires", "1h")["token"], FILE_TOKEN]
    cookies = [sign_in(client, token) for token in tokens]
    assert all(opens(client, cookie) for cookie in cookies)
    assert all(read(client, token).is_success for token in tokens)

    sql(f"UPDATE tokens SET expires_at = '{PAST}'")
    tokens_file.write_text(f"[{{token: {FILE_TOKEN}, expiresAt: {PAST}}}]")
    assert not any(opens(client, cookie) for cookie in cookies)
    for token in tokens:
        for answer in (read(client, token), client.post("/sign-in", data={"token": token})):
            assert (answer.status_code, "The token expired at 2020-01-02" in answer.text) == (401, True)
    create()
    listed = cli.ok("token", "list", "--catalog", url).splitlines()
    assert [line.split()[-1] for line in listed] == ["EXPIRES", "(expired)", "never"]


def test_a_date_that_does_not_exist_is_a_fault_of_the_tokens_file(replicas, tokens_file):
    for date in ("2999-02-30", "soon"):
        tokens_file.write_text(f"[{{token: {FILE_TOKEN}, expiresAt: {date}}}]")
        assert read(replicas[0], FILE_TOKEN).status_code == 401


def test_an_expiry_is_a_duration_or_a_time(create, cli, url):
    soon = datetime.fromisoformat(create("--expires", "2d1h30m")["expiresAt"]) - datetime.now(UTC)
    assert timedelta(hours=49, minutes=25) < soon <= timedelta(hours=49, minutes=30)
    for written in ("2999-01-01", "2999-01-01T02:00+02:00"):
        create("--expires", written)
    listed = cli.json("token", "list", "--catalog", url)
    assert [token["expiresAt"] for token in listed[1:]] == ["2999-01-01T00:00:00Z"] * 2
    for written in ("", "0s", "30", "-1d", "1y", "9" * 30 + "d", "2020-01-01", "9999-12-31T23:00-05:00"):
        result = cli("token", "create", "--read", f"--expires={written}", "--catalog", url)
        assert (result.code, "Give --expires" in result.err) == (2, True), written
    with app_client(url, in_process=True) as client:
        for time, status in (("2020-01-01T00:00:00Z", 422), ("9999-12-31T23:00:00-05:00", 422), ("2999-01-01", 200)):
            assert client.post("/api/v1/tokens", json={"expiresAt": time}).status_code == status
