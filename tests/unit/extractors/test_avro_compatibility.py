"""The rules are held against what the library really can and cannot read."""

import io
import itertools

import fastavro
import pytest
from fastavro.read import SchemaResolutionError

from headwater.model.compatibility.versions import compare_versions
from headwater.model.declaration import Asset
from headwater.model.schema import Column, Schema
from headwater.model.uri import parse_uri
from tests.support.extractors.avro import array, enum, only_asset, record

PLAIN = {
    "null": None,
    "boolean": True,
    "int": 1,
    "long": 2**40,
    "float": 0.5,
    "double": 0.1,
    "string": "a",
    "bytes": b"a",
}
TYPES = [
    *PLAIN,
    ["null", "int"],
    ["long", "null"],
    ["int", "string"],
    array("int"),
    array(["null", "long"]),
    {"type": "map", "values": "int"},
    {"type": "map", "values": "double"},
    enum("E", "AB"),
    enum("E", "BAC"),
    enum("E", "AD", default="A"),
    enum("F", "AB"),
    enum("G", "AB", aliases=["E"]),
    {"type": "fixed", "name": "X", "size": 2},
    {"type": "fixed", "name": "X", "size": 3},
    record("R", a="int"),
    record("R", a="long"),
    record("R", a="int", b="string"),
    record("R", b=("string", {"default": ""}), a="int"),
    record("R", z=("int", {"aliases": ["a"]})),
    record("R", z=("int", {"aliases": ["a"], "default": 0})),
    record("R", a=("int", {"default": 0})),
    record("S", a="int") | {"aliases": ["R"]},
    ["null", record("R", a="long")],
    [record("T", t="int"), record("R", a="int")],
    array(record("R", a="int")),
    array(record("R", a="string")),
]


def samples(schema):
    """Values that together take every branch and symbol."""
    if isinstance(schema, list):
        kinds = [branch if isinstance(branch, str) else branch.get("name", branch["type"]) for branch in schema]
        return [(kind, value) for kind, branch in zip(kinds, schema, strict=True) for value in samples(branch)]
    match schema if isinstance(schema, str) else schema["type"]:
        case "array":
            return [samples(schema["items"])]
        case "map":
            return [{"k": value} for value in samples(schema["values"])]
        case "enum":
            return schema["symbols"]
        case "fixed":
            return [b"x" * schema["size"]]
        case "record":
            names = [field["name"] for field in schema["fields"]]
            rows = itertools.product(*(samples(field["type"]) for field in schema["fields"]))
            return [dict(zip(names, row, strict=True)) for row in rows]
    return [PLAIN[schema]]


def can_read(writer, reader):
    for sample in samples(writer):
        stream = io.BytesIO()
        fastavro.schemaless_writer(stream, writer, sample)
        try:
            fastavro.schemaless_reader(io.BytesIO(stream.getvalue()), writer, reader)
        except SchemaResolutionError:
            return False
    return True


def test_each_direction_breaks_exactly_when_the_library_cannot_read(tmp_path):
    schemas = [record("Top", value=type_) for type_ in TYPES]
    versions = [(schema, only_asset(tmp_path, schema)) for schema in schemas]
    for (old, before), (new, after) in itertools.product(versions, repeat=2):
        changes = compare_versions(parse_uri(before.uri), before, after)
        said = " ".join(change.message for change in changes if change.breaking)
        backward, forward = ("neither" not in said and f"{who} readers cannot" not in said for who in ("new", "old"))
        assert backward == can_read(old, new), (old, new, said)
        assert forward == can_read(new, old), (old, new, said)


@pytest.fixture
def changes(tmp_path):
    def between(old, new):
        before, after = only_asset(tmp_path, old), only_asset(tmp_path, new)
        found = compare_versions(parse_uri(before.uri), before, after)
        return [(change.kind, change.column, change.breaking) for change in found]

    return between


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


@pytest.mark.parametrize(
    ("old", "new", "kind", "breaking"),
    [
        ("int", "long", "type-widened", True),
        ("long", "int", "type-narrowed", True),
        ("string", "bytes", "type-changed", False),
        ("int", ["null", "int"], "not-null-lifted", True),
        (["null", "int"], "int", "not-null-added", True),
        (enum("E", "A"), enum("E", "AB"), "values-added", True),
        (enum("E", "A", default="A"), enum("E", "AB", default="A"), "values-added", False),
        (enum("E", "AB"), enum("E", "A"), "values-removed", True),
        (record("x.R"), record("y.R"), "type-changed", False),
        (record("x.R") | {"aliases": ["S"]}, record("x.S") | {"aliases": ["R"]}, "type-changed", False),
        (record("x.R") | {"aliases": ["S"]}, record("y.S") | {"aliases": ["R"]}, "type-changed", True),
        ("long", logical("long", "timestamp-millis"), "type-changed", False),
        (logical("long", "timestamp-millis"), logical("long", "timestamp-micros"), "type-changed", True),
        (
            logical("bytes", "decimal", precision=9),
            logical("bytes", "decimal", precision=9, scale=2),
            "type-changed",
            True,
        ),
        (("int", {"default": 1}), ("int", {"default": 2}), "default-changed", False),
        ("int", ("int", {"doc": "Pieces."}), "comment-changed", False),
    ],
)
def test_kinds_of_change_to_a_field(changes, old, new, kind, breaking):
    assert changes(record("A", a=old), record("A", a=new)) == [(kind, "a", breaking)]


def test_fields_come_and_go_freely_only_with_a_default(changes):
    old = record("A", a="int", b=("int", {"default": 0}), c="int")
    new = record("A", d=("int", {"aliases": ["c"]}), e="int", f=(["null", "int"], {"default": None}))
    assert changes(old, new) == [
        ("column-dropped", "a", True),
        ("column-dropped", "b", False),
        ("column-renamed", "c", True),
        ("required-added", "e", True),
        ("column-added", "f", False),
    ]


def test_a_shared_record_is_reported_at_each_of_its_columns_and_a_cycle_once(changes):
    def order(zip):
        return record("Order", billing=record("Address", zip=zip), stops=array("Address"), next=["null", "Order"])

    assert changes(order("int"), order("string")) == [
        ("type-changed", "billing.zip", True),
        ("type-changed", "stops[].zip", True),
    ]


def test_a_change_below_the_cut_is_found(changes):
    def chain(last):
        for level in range(15):
            last = record(f"R{level}", a=last)
        return last

    assert changes(chain("int"), chain("string")) == [("type-changed", ".".join("a" * 15), True)]


def test_a_schema_from_another_tool_is_not_passed_unseen():
    before, after = (Asset(uri="avro:a", schema_=Schema(complete=True, columns=[Column(name=n)])) for n in "ab")
    (change,) = compare_versions(parse_uri("avro:a"), before, after)
    assert change.kind == "columns-unknown"
    assert change.breaking
