import json

import jsonschema
import pytest
import yaml

from dev import ROOT
from tests.support import manifest_cases as cases


def errors(manifest):
    schema = json.loads((ROOT / f"schemas/{manifest['kind'].lower()}_v1alpha1.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return list(jsonschema.Draft7Validator(schema).iter_errors(manifest))


def test_the_example_manifests_pass():
    documents = [each for file in ROOT.glob("manifests/*.yaml") for each in yaml.safe_load_all(file.read_text())]
    ours = [each for each in documents if each["apiVersion"] != "v1"]
    assert len({each["kind"] for each in ours}) == 5
    assert [error for each in ours for error in errors(each)] == []


@pytest.mark.parametrize("name", ["a typo", "a nested typo", "a missing field", "an unknown type", "another version"])
def test_mistakes_are_marked(name):
    assert errors(yaml.safe_load(cases.REFUSED[name][0]))
