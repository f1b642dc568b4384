from headwater.extractors.sdk.nested_fields import Field, Nested, flatten
from headwater.model.compatibility.base import without_unseen
from headwater.model.declarer import Declarer
from headwater.model.merge.drift import schema_drift
from headwater.model.schema import Column, Schema
from headwater.model.uri import parse_uri


def endless(*names):
    return Nested(lambda: [Field(Column(name=name), [endless(*names)]) for name in names])


def marks(root, **limits):
    return [(column.name, column.cut) for column in flatten(root, **limits)]


def test_an_endless_tree_is_cut_at_the_depth():
    assert marks(endless("a"), max_depth=3) == [("a", None), ("a.a", None), ("a.a.a", "depth")]


def test_upper_levels_get_room_first_and_the_top_level_is_whole():
    assert marks(endless("a", "b"), max_columns=5) == [("a", None), ("a.a", "size"), ("a.b", "size"), ("b", "size")]
    assert marks(endless("a", "b"), max_columns=1) == [("a", "size"), ("b", "size")]


def test_a_name_with_a_dot_is_not_taken_for_a_path():
    inner = Nested(lambda: [Field(Column(name="b"))])
    root = Nested(lambda: [Field(Column(name="a"), [inner]), Field(Column(name="a.b"))])
    assert [name for name, _ in marks(root)] == ["a", "a.b", '"a.b"']


def test_what_lies_below_a_cut_is_neither_dropped_nor_drift():
    deep, shallow = (Schema(complete=True, columns=flatten(endless("a"), max_depth=depth)) for depth in (3, 1))
    assert [[column.name for column in schema.columns] for schema in without_unseen(deep, shallow)] == [["a"], ["a"]]
    stated = Schema(columns=[Column(name="a.a"), Column(name="b")])
    declarer = Declarer(kind="DataAsset", name="a", workspace="w", origin="declared")
    assert [drift.column for drift in schema_drift(declarer, stated, shallow, parse_uri("x:y"))] == ["b"]
