import copy
import json

import pytest
from pydantic import ValidationError

from headwater import api
from headwater.model.declaration import Declaration
from headwater.server.answers import json_pieces
from headwater.server.parsing import RecordBuilder


def declaration(*columns):
    return {"assets": [{"uri": f"x:a{n}", "schema": {"columns": [column]}} for n, column in enumerate(columns)]}


def test_it_builds_what_pydantic_does():
    fields = declaration(*({"name": "a", "facts": {"n": value}} for value in (1, True, 1.0, 1)), {"name": "b"})
    fields["role_sets"] = [{"uri": "x:db", "roles": [{"name": "r", "members": [{"name": "m"}]}]}]
    built, expected = RecordBuilder().build(Declaration, copy.deepcopy(fields)), Declaration.model_validate(fields)
    assert built.model_dump_json() == expected.model_dump_json()
    assert built.model_dump_json(exclude_unset=True) == expected.model_dump_json(exclude_unset=True)


def test_equal_columns_are_one_object_and_a_copy_changes_no_other():
    first, same, other = RecordBuilder().build(Declaration, declaration(*[{"name": name} for name in "aab"])).assets
    assert first.schema_.columns[0] is same.schema_.columns[0]
    first.model_copy(update={"tags": ["new"]})
    assert (other.tags, other.model_fields_set) == ([], {"uri", "schema_"})


@pytest.mark.parametrize(
    "fields",
    [
        [],
        {"assets": {}},
        {"assets": None},
        {"assets": [None]},
        {"assets": [{"uri": "x:a"}, {"uri": "X:a"}]},
        {"assets": [{"uri": "x:a", "schema": []}]},
        {"assets": [{"uri": "x:a", "schema": {"uniqueKeys": [["a"], "b"]}}]},
        declaration({"name": "a"}, {"name": "a", "tags": [*["x"] * 250, 1]}),
    ],
)
def test_a_fault_is_told_as_pydantic_tells_it(fields):
    def faults(build):
        with pytest.raises(ValidationError) as raised:
            build(copy.deepcopy(fields))
        return [(fault["loc"], fault["msg"]) for fault in raised.value.errors()]

    assert faults(lambda given: RecordBuilder().build(Declaration, given)) == faults(Declaration.model_validate)


@pytest.mark.parametrize("count", [0, 50, 51, 100, 101])
def test_an_answer_in_pieces_is_the_same_json(count):
    stated = Declaration.model_validate(declaration(*[{"name": "é"}] * count))
    known = api.KnownAssets(schemas={asset.uri: asset.schema_ for asset in stated.assets})
    for record in (stated, known):
        assert b"".join(json_pieces(record)).decode() == record.model_dump_json()
    assert json.loads(b"".join(json_pieces(Declaration(), assets=stated.assets))) == stated.model_dump(mode="json")
