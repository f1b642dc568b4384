import httpx
import pytest

from tests.support.extractors.recording import recording, replaying
from tests.support.extractors.scans import rest_server


def get(url):
    response = httpx.get(url, trust_env=False)
    return response.status_code, response.json()


@pytest.fixture
def recorded(tmp_path):
    answers = {"/job": {"broker": "127.0.0.1:90", "other": "127.0.0.1:9000"}}
    with rest_server(answers) as real, recording(tmp_path / "file.json", real, {"broker": "127.0.0.1:90"}) as url:
        assert get(f"{url}/job") == (200, answers["/job"])
        answers["/job"] = 404
        assert get(f"{url}/job") == (404, 404)
    return tmp_path / "file.json"


def test_answers_are_replayed_in_order_with_this_runs_addresses(recorded):
    with replaying(recorded, {"broker": "127.0.0.1:91"}) as url:
        first = (200, {"broker": "127.0.0.1:91", "other": "127.0.0.1:9000"})
        assert [get(f"{url}/job") for _ in range(3)] == [first, (404, 404), (404, 404)]


def test_a_request_that_was_not_recorded_fails_the_test(recorded):
    with pytest.raises(AssertionError, match="make slow-servers"), replaying(recorded, {}) as url:
        get(f"{url}/job?details=true")
