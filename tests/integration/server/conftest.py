import signal

import pytest

from dev.processes import Processes
from tests.support.server import Server


def serving(*flags):
    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        server = Server(tmp_path_factory.mktemp("server"), *flags)
        yield server
        server.processes.stop("server", signal.SIGTERM)
        assert "Traceback" not in server.processes.log("server").read_text()

    return fixture


@pytest.fixture
def new_server(tmp_path):
    yield lambda *flags, **options: Server(tmp_path, *flags, **options)
    Processes(tmp_path).stop_all()


server = serving()
open_server = serving("--anonymous-read")
