"""All that a release showed to programs is still there, and means the same. record.py records a new release."""

import pytest

from tests.integration.promises import behaviour, snapshot, surface
from tests.integration.promises.running import served

pytestmark = pytest.mark.parametrize("release", snapshot.releases())


@pytest.fixture(scope="module")
def empty_catalog(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('catalog')}/catalog.db"


@pytest.fixture(scope="module")
def server(empty_catalog):
    with served(empty_catalog) as server:
        yield server


def assert_kept(release, part, today):
    broken = snapshot.breaks(snapshot.read(snapshot.RELEASES / release / f"{part}.txt"), today)
    assert not broken, "\n".join([f"Programs written for {release} would break:", *broken])


@pytest.mark.parametrize("part", ["commands", "crds", "chart", "python"])
def test_the_released_surface_is_kept(release, part):
    assert_kept(release, part, getattr(surface, part)())


def test_exit_codes_and_json_are_kept(release):
    assert_kept(release, "outputs", behaviour.outputs())


@pytest.mark.servers
def test_routes_are_kept(release, server):
    assert_kept(release, "routes", surface.routes(server))


@pytest.mark.servers
def test_registrations_keep_their_names(release, server, empty_catalog):
    assert_kept(release, "declarers", behaviour.declarers(server, empty_catalog))
