"""HTTP servers that take too long to start. With --record they run, and otherwise their answers are replayed."""

import collections
import contextlib
import json
import re
from urllib.parse import urlsplit

import httpx
import pytest

from dev import ROOT
from tests.support.extractors.scans import json_server

RECORDINGS = ROOT / "tests/recordings"


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="run the slow servers, and write their answers down")


@pytest.fixture
def slow_server(request):
    """Gives the port of a server. `start` returns the real one's URL, and is called only to record.

    `varying` names the parts of the answers that differ from run to run, such as another server's address.
    """
    with contextlib.ExitStack() as stack:

        def serve(name, start, **varying):
            file = RECORDINGS / f"{name}.json"
            server = recording(file, start(), varying) if request.config.option.record else replaying(file, varying)
            return urlsplit(stack.enter_context(server)).port

        yield serve


@contextlib.contextmanager
def recording(file, url, varying):
    exchanges = []

    def forward(request):
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        response = client.request(request.command, request.path, content=request.body, headers=headers)
        exchanges.append({"request": _describe(request), "status": response.status_code, "answer": response.json()})
        return response.status_code, response.json()

    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client, json_server(forward) as own_url:
        yield own_url
    text = json.dumps(exchanges, indent=1)
    for name, value in varying.items():
        text = re.sub(rf"\b{re.escape(str(value))}\b", f"<{name}>", text)
    file.write_text(f"{text}\n")


@contextlib.contextmanager
def replaying(file, varying):
    """A request gets its answers in their order, and then the last one again."""
    text = file.read_text()
    for name, value in varying.items():
        text = text.replace(f"<{name}>", str(value))
    answers, unknown = collections.defaultdict(list), []
    for exchange in json.loads(text):
        answers[exchange["request"]].append((exchange["status"], exchange["answer"]))

    def answer(request):
        if left := answers.get(_describe(request)):
            return left.pop(0) if len(left) > 1 else left[0]
        unknown.append(_describe(request))
        return 501, {}

    with json_server(answer) as url:
        yield url
    assert not unknown, f"{file.name} lacks these requests; run `make slow-servers`"


def _describe(request):
    return f"{request.command} {request.path} {request.body.decode()}".strip()
