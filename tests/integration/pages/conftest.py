import signal

import httpx
import pytest

from tests.integration.pages.data import EXTRA_MANIFESTS
from tests.support.server import Server


class Site(Server):
    """A server that holds the example company, and the cases that it lacks."""

    def __init__(self, folder):
        self.tokens_file = folder / "tokens.yaml"
        self.tokens_file.write_text("[]")
        super().__init__(folder, f"--tokens-file={self.tokens_file}", "--trusted-user-header=X-User")
        self.load_example_company()
        self.apply(EXTRA_MANIFESTS)
        self.http = httpx.Client(base_url=self.url, headers={"X-User": "ada"}, timeout=60)

    def apply(self, manifests):
        self.call("POST", "/apply", self.token("default/shop"), json={"manifests": manifests}).raise_for_status()


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    server = Site(tmp_path_factory.mktemp("site"))
    yield server
    server.http.close()
    server.processes.stop("server", signal.SIGTERM)
    assert "Traceback" not in server.processes.log("server").read_text()


@pytest.fixture
def tab(page, site):
    """A tab behind the trusted proxy."""
    page.set_extra_http_headers({"X-User": "ada"})
    return page
