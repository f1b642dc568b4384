import pytest

LISTS = [
    "/search",
    "/workspaces",
    "/sources",
    *(f"/attention/{kind}" for kind in ("not-ready", "conflicts", "drift", "placeholders")),
]


@pytest.fixture(scope="module")
def token(server):
    return server.token()


def test_lists_need_a_token_and_have_a_limit(server, token):
    for path in LISTS:
        assert server.call("GET", path).status_code == 401
        assert server.call("GET", path, token).json()["next"] is None
        assert server.call("GET", path, token, params={"limit": 1001}).json()["detail"].startswith("limit:")


def test_odd_input_is_answered_or_refused(server, token):
    expected = {
        "/search?text=%00%ED%A0%80%22": 200,
        "/search?tag=%00": 422,
        "/search?under=nonsense": 422,
        f"/search?offset={2**64}": 422,
        "/source?uri=x:nothing": 404,
        "/workspace?name=nothing": 404,
        "/attention": 200,
    }
    assert {path: server.call("GET", path, token).status_code for path in expected} == expected
