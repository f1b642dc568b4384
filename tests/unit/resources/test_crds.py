import pytest

from dev import ROOT
from dev.generate import generated_files
from headwater.resources.crds import object_schema
from headwater.resources.kinds import KINDS


def test_generated_files_are_current():
    files = generated_files()
    assert {path: path.read_text() for path in files} == files, "Run `make generate`."
    assert set(ROOT.glob("crds/*")) <= set(files)


def fields(node, path=""):
    for name, field in node.get("items", node).get("properties", {}).items():
        yield f"{path}.{name}", field
        yield from fields(field, f"{path}.{name}")


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_is_described(kind):
    undescribed = [path for path, field in fields(object_schema(KINDS[kind])) if not field.get("description")]
    assert undescribed == [".metadata"]  # Kubernetes allows none there.


@pytest.mark.parametrize("kind", KINDS)
def test_every_text_and_list_in_a_spec_is_bounded_and_has_no_default(kind):
    spec = dict(fields(object_schema(KINDS[kind])["properties"]["spec"]))
    assert spec
    for path, field in spec.items():
        assert "default" not in field, path
        for node in (field, field.get("items", {})):
            assert node.get("type") != "array" or "maxItems" in node, path
            assert node.get("type") != "string" or "maxLength" in node or "enum" in node, path
