"""Records what a release promises. In a checkout of the release, run this and commit the new folder in releases/:

    python -m tests.integration.promises.record

The tests hold today's code to every folder there. None is recorded a second time: where a promise is broken on
purpose, edit its line, and give the upgrade step in CHANGELOG.md.
"""

import tempfile

import headwater
from tests.integration.promises import snapshot, surface
from tests.integration.promises.serving import served


def main():
    folder = snapshot.RELEASES / headwater.__version__
    folder.mkdir(parents=True)
    for part in (surface.commands, surface.crds, surface.chart, surface.python):
        snapshot.write(folder / f"{part.__name__}.txt", part())
    with tempfile.TemporaryDirectory() as scratch, served(f"sqlite:///{scratch}/catalog.db") as client:
        snapshot.write(folder / "routes.txt", surface.routes(client.get("/api/v1/openapi.json").json()))


if __name__ == "__main__":
    main()
