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
    files = ROOT.glob("manifests/*.yaml")
    documents = [document for file in files for document in yaml.safe_load_all(file.read_text())]
    manifests = [document for document in documents if document["apiVersion"] != "v1"]
    assert len({manifest["kind"] for manifest in manifests}) == 5
    assert [error for manifest in manifests for error in errors(manifest)] == []


@pytest.mark.parametrize("name", ["a typo", "a nested typo", "a missing field", "an unknown type", "another version"])
def test_mistakes_are_marked(name):
    assert errors(yaml.safe_load(cases.REFUSED[name][0]))
