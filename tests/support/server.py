"""The server under test: in a process of its own, or in the test's."""

import contextlib
import os
from urllib.parse import urlencode

import pytest
from fastapi.testclient import TestClient

from dev import ROOT
from dev.processes import Processes
from dev.shell import answers, free_port, http, wait_for
from headwater import api
from headwater.catalog.db.engine import Database
from headwater.catalog.state.operator import Trouble, store_not_ready
from headwater.cli.main import main
from headwater.client import ApiClient
from headwater.server.app import create_app
from headwater.server.auth import ServerSettings, TokenFile
from headwater.server.pages import assets, browse, lineage
from tests.support.forking import fork_headwater


class Server:
    """`headwater serve` in a process of its own."""

    def __init__(self, folder, *flags, catalog=None):
        self.catalog = catalog or f"sqlite:///{folder}/catalog.db"
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.processes = Processes(folder)
        arguments = ["serve", f"--listen={self.address}", f"--catalog={self.catalog}", *map(str, flags)]
        fork_headwater(self.processes, "server", arguments, os.environ)
        wait_for("the server", lambda: answers(f"{self.url}/healthz"))

    def token(self, *workspaces):
        return self.new_token(*workspaces).token

    def new_token(self, *workspaces):
        """Has an `id` as well as the `token`."""
        with ApiClient(self.catalog) as client:
            return client.create_token(api.TokenRequest(write=list(workspaces)))

    def load_example_company(self):
        with pytest.raises(SystemExit, match="0"):
            main(["apply", "-f", str(ROOT / "manifests"), "--catalog", self.catalog])

    def report_not_ready(self, **fields):
        """Stores what an operator would about an object that is not Ready."""
        with contextlib.closing(Database(self.catalog)) as database, database.writing() as connection:
            store_not_ready(connection, fields["cluster"], fields["cluster"], [Trouble(**fields)])

    def call(self, method, path, token=None, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return http().request(method, f"{self.url}/api/v1{path}", headers=headers, **options)


@contextlib.contextmanager
def app_client(catalog, **settings):
    """An HTTP client of the application, with no socket. With `in_process=True` it needs no token."""
    with contextlib.closing(Database(catalog)) as database:
        database.open()
        yield TestClient(create_app(database, ServerSettings(**settings)), follow_redirects=False)


def file_tokens(file):
    """The settings for `app_client` that add a tokens file."""
    return {"token_file": TokenFile(file)}


def catalog_pages():
    """The path of every page that shows something of the catalog."""
    return [route.path for pages in (assets, browse, lineage) for route in pages.router.routes]


def page_url(path, **query):
    return f"{path}?{urlencode(query, safe=':/')}"
