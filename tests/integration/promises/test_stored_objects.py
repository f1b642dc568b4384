"""The headwater.dev/v1alpha1 objects that 0.1.0 accepted are still valid."""

import re

import pytest
import yaml

from tests.integration.promises import snapshot
from tests.integration.promises.running import INPUTS, run

RELEASE = snapshot.RELEASES / "0.1.0"
EVERY_FIELD, EVERY_OPTION = INPUTS / "objects/every-field.yaml", INPUTS / "objects/every-option.yaml"
# Those of `register` itself, and those that a Source could not give.
NO_OPTIONS = re.compile(
    "workspace|name|dry-run|catalog|output"
    "|force|history|include|exclude|migrations|host|port|db|proxy-.*|bootstrap-.*|bucket"
)


@pytest.mark.parametrize("path", [INPUTS / "cluster", EVERY_FIELD, EVERY_OPTION], ids=lambda path: path.name)
def test_they_are_still_valid(path):
    result = run(f"validate -f '{path}'")
    assert result.code == 0, result.out + result.err


def test_they_use_every_released_field():
    def paths(name, value):
        yield name
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from paths(f"{name}.{key}", inner)
        elif isinstance(value, list):
            for inner in value:
                yield from paths(f"{name}[]", inner)

    objects = yaml.safe_load_all(EVERY_FIELD.read_bytes())
    used = {path for body in objects for path in paths(f"v1alpha1/{body['kind']}", body)}
    fields = {name for name in snapshot.read(RELEASE / "crds.txt") if re.match(r"[^.]+\.spec[^*]*$", name)}
    assert fields
    assert fields - used == set()


def test_they_use_every_released_option():
    sources = [body["spec"] for body in yaml.safe_load_all(EVERY_OPTION.read_bytes()) if body["kind"] == "Source"]
    used = {
        (source["discovery"]["type"], re.sub("([A-Z])", r"-\1", option).lower())
        for source in sources
        for option in source["discovery"]["options"]
    }
    flags = re.findall(r"^headwater register (\S+) --(\S+)", (RELEASE / "commands.txt").read_text(), re.MULTILINE)
    options = {(extractor, flag) for extractor, flag in flags if not NO_OPTIONS.fullmatch(flag)}
    assert options
    assert options - used == set()
