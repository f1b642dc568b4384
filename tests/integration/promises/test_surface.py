"""All that a release showed to programs is still there, and means the same. record.py records a new release."""

import pytest

from tests.integration.promises import snapshot, surface
from tests.integration.promises.serving import served

pytestmark = pytest.mark.parametrize("release", snapshot.releases())


def assert_kept(release, part, today):
    broken = snapshot.breaks(snapshot.read(snapshot.RELEASES / release / f"{part}.txt"), today)
    assert not broken, "\n".join([f"Programs written for {release} would break:", *broken])


@pytest.mark.parametrize("part", ["commands", "crds", "chart", "python"])
def test_the_released_surface_is_kept(release, part):
    assert_kept(release, part, getattr(surface, part)())


@pytest.mark.servers
def test_the_released_routes_are_kept(release, tmp_path):
    with served(f"sqlite:///{tmp_path}/catalog.db") as client:
        assert_kept(release, "routes", surface.routes(client.get("/api/v1/openapi.json").json()))
