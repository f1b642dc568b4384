"""Marks each test by what it needs, and refuses one that lies in a folder that promises less."""

from pathlib import Path

import pytest

from dev import tools

TESTS = Path(__file__).parent.parent
LEVELS = ("unit", "integration", "e2e")
SERVERS = {
    *("postgres", "mysql", "mariadb", "mysql_or_mariadb", "browser"),
    *("server", "open_server", "new_server", "site", "slow_server", "network"),
}


@pytest.hookimpl(tryfirst=True)  # Before -m selects by the marks.
def pytest_collection_modifyitems(items):
    misplaced = {}
    for item in items:
        fixtures = _fixtures(item)
        if "cluster" in fixtures:
            item.add_marker("slow")
        if "slow_server" in fixtures:
            item.add_marker("recorded")
        if fixtures & SERVERS:
            item.add_marker("servers")
        if item.path.is_relative_to(TESTS):
            folder, needed = item.path.relative_to(TESTS).parts[0], _level(item, fixtures)
            if folder not in LEVELS[LEVELS.index(needed) :]:
                misplaced.setdefault(item.path, f"{item.nodeid} belongs in tests/{needed}")
    if misplaced:
        raise pytest.UsageError(*misplaced.values())


def _fixtures(item):
    """pytest lists a test's plain parameters among its fixtures, and leaves out those that are asked for late."""
    names = set(getattr(item, "fixturenames", ()))
    for mark in item.iter_markers("parametrize"):
        if not mark.kwargs.get("indirect"):
            given = mark.args[0]
            names -= set(given.replace(",", " ").split() if isinstance(given, str) else given)
    if hasattr(item, "callspec") and item.callspec.params.get("new_catalog_url") == "postgres":
        names.add("postgres")
    return names


def _level(item, fixtures):
    if "cluster" in fixtures:
        return "e2e"
    downloads = getattr(getattr(item, "module", None), "tools", None) is tools
    return "integration" if downloads or any(map(item.get_closest_marker, ("slow", "servers"))) else "unit"
