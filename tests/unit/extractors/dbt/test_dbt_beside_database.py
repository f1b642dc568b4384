"""A model's table, once the database has told its own schema of it."""

import pytest

from headwater.model.compatibility.stated_schemas import contradictions
from headwater.model.declaration import Asset
from headwater.model.declarer import Declarer
from headwater.model.merge.schemas import merge_schemas
from headwater.model.schema import Column, Schema
from headwater.model.statement import Statement
from headwater.model.uri import parse_uri
from tests.support.extractors.dbt import DB, extracted, generic_test, model

URI = parse_uri(f"{DB}a")
DBT = Declarer(kind="Registration", name="dbt", workspace="analytics", origin="derived")


@pytest.fixture
def tested(tmp_path):
    documented = [{"name": "id", "description": "The order", "tags": ["key"]}]
    found = extracted(
        tmp_path,
        model("a", "select 1 id, 2 x, 3 y", columns=documented, primary_key=["id"]),
        generic_test("not_null", "a", "id"),
        generic_test("unique", "a", "id"),
        generic_test("unique_combination_of_columns", "a", combination_of_columns=["x", "y"]),
        generic_test("relationships", "a", "y", to="ref('a')", field="id"),
        built={"a": "id, x, y"},
    )
    return next(asset.schema_ for asset in found.declaration.assets if asset.uri == str(URI))


def stored(x="int", is_keyed=False):
    key = Column(name="id", type="int", nullable=not is_keyed, unique=is_keyed)
    others = [Column(name=name, type=kind, nullable=True, unique=False) for name, kind in (("x", x), ("y", "int"))]
    return Schema(complete=True, columns=[key, *others], primary_key=["id"] * is_keyed)


def merged(ours, theirs, workspace="analytics"):
    scan = Declarer(kind="Registration", name="scan", workspace=workspace, origin="observed")
    said = [Statement(by, Asset(uri=str(URI), schema_=schema)) for by, schema in ((DBT, ours), (scan, theirs))]
    return merge_schemas(said, "analytics", URI)


@pytest.mark.parametrize("complete", [True, False])
@pytest.mark.parametrize("workspace", ["analytics", "platform"])
def test_what_only_a_test_holds_is_a_check_and_no_drift(tested, workspace, complete):
    schema, drift = merged(tested.model_copy(update={"complete": complete}), stored(), workspace)
    key = schema.columns[0]
    assert drift == []
    assert key.nullable is True
    assert key.checks == ["not null (tested)", "unique (tested)"]
    assert key.description == "The order"
    assert key.tags == ["key"]
    assert schema.primary_key == []
    assert schema.checks == ["unique (x, y) (tested)", f"(y) references {URI} (id) (tested)"]


def test_what_the_database_enforces_is_said_once(tested):
    schema, drift = merged(tested, stored(is_keyed=True))
    assert drift == []
    assert schema.primary_key == ["id"]
    assert schema.columns[0].nullable is False
    assert schema.columns[0].checks == []


def test_another_type_is_still_drift(tested):
    assert [(drift.column, drift.field) for drift in merged(tested, stored(x="text"))[1]] == [("x", "type")]


def test_a_migration_does_not_make_a_test_false(tested):
    assert contradictions(DBT, (tested, stored(is_keyed=True)), (tested, stored()), URI) == ([], [])
