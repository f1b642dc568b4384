"""Watches what a registration does."""

import contextlib

from headwater.catalog.db.engine import Database
from headwater.client import ApiClient
from headwater.extractors.databases import declaration


def counting_checks(monkeypatch):
    """A list of the requests to compare."""
    checks, check = [], ApiClient.check
    monkeypatch.setattr(ApiClient, "check", lambda client, request: checks.append(request) or check(client, request))
    return checks


def counting_builds(monkeypatch):
    """A list that grows each time a database's declaration is built."""
    builds, declare = [], declaration.declare

    def counted(*arguments):
        builds.append(arguments)
        return declare(*arguments)

    monkeypatch.setattr(declaration, "declare", counted)
    return builds


@contextlib.contextmanager
def holding_every_lock(catalog):
    with contextlib.closing(Database(catalog)) as database, database.writing():
        yield
