import json

import fastavro
import pytest
from fastavro.schema import UnknownType, parse_schema

from headwater.model.errors import InvalidInputError
from tests.support.extractors.avro import array, enum, extract, only_asset, read, record


def shapes(asset):
    return {column.name: (column.type, column.nullable) for column in asset.schema_.columns}


def cuts(asset):
    return {column.name: column.cut for column in asset.schema_.columns if column.cut}


def test_a_record_inside_its_own_optional_union_stops_at_the_cycle(tmp_path):
    staff = record("Staff", name="string", boss=(["null", "hr.Staff"], {"default": None})) | {"namespace": "hr"}
    asset = only_asset(tmp_path, staff)
    assert asset.uri == "avro://github.com/acme/shop/a.avsc:hr.Staff"
    assert shapes(asset) == {"name": ("string", False), "boss": ("hr.Staff", True)}
    assert cuts(asset) == {"boss": "cycle"}


def test_logical_types_are_kept(tmp_path):
    fee = record(
        "Fee",
        due={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 3},
        paid_at=["null", {"type": "long", "logicalType": "timestamp-millis"}],
        whole={"type": "fixed", "name": "Whole", "size": 8, "logicalType": "decimal", "precision": 18},
        hash={"type": "fixed", "name": "Md5", "size": 16},
        ignored=("long", {"logicalType": "date"}),  # On the field, Avro gives it no meaning.
    )
    assert shapes(only_asset(tmp_path, fee)) == {
        "due": ("decimal(9,3)", False),
        "paid_at": ("timestamp-millis", True),
        "whole": ("decimal(18,0)", False),
        "hash": ("fixed(16)", False),
        "ignored": ("long", False),
    }


def test_arrays_maps_and_unions_become_paths(tmp_path):
    order = record(
        "shop.Order",
        lines=array(array(["null", record("Line", sku="string")])),
        prices={"type": "map", "values": record("pay.Money", cents="long")},
        payment=["null", record("Card", iin="int"), {"type": "pay.Money"}, "string"],
    )
    assert shapes(only_asset(tmp_path, order)) == {
        "lines": ("array<array<null | shop.Line>>", False),
        "lines[][].sku": ("string", False),
        "prices": ("map<string, pay.Money>", False),
        "prices{}.cents": ("long", False),
        "payment": ("shop.Card | pay.Money | string", True),
        "payment.Card.iin": ("int", False),
        "payment.Money.cents": ("long", False),
    }


def test_docs_defaults_and_symbols_are_kept_and_credentials_are_not(tmp_path):
    url = "amqp://app:hunter2@mq/orders"
    order = record(
        "Order", state=(enum("State", "AB", doc="How far it got."), {"default": "A"}), to=("string", {"default": url})
    )
    asset = only_asset(tmp_path, order | {"doc": f"Sent to {url}", "aliases": ["Sale"]})
    state = asset.schema_.columns[0]
    assert state.type == "enum State"
    assert state.default == '"A"'
    assert state.checks == ["one of A, B"]
    assert state.description == "How far it got."
    assert asset.description == "Sent to amqp://app:***@mq/orders"
    assert asset.properties == {"aliases": ["Sale"]}
    assert "hunter2" not in asset.compact_json()


def test_half_a_surrogate_pair_stays_an_escape(tmp_path):
    asset = only_asset(tmp_path, record("A") | {"doc": "\ud800 😀 \\ud800"})
    assert asset.description == "\\ud800 😀 \\ud800"


def test_files_may_refer_to_each_other_in_any_order(tmp_path):
    files = {
        "a.avsc": record("x.A", b=["null", "B"]),
        "b.avsc": record("x.B", a="x.A", c="C"),
        "c.avsc": enum("C", "Z"),
    }
    found = extract(tmp_path, files)
    assert found == extract(tmp_path, dict(reversed(files.items())))
    assert shapes(found.files["a.avsc"].assets[0]) == {
        "b": ("x.B", True),
        "b.a": ("x.A", False),
        "b.c": ("enum C", False),
    }
    assert found.notes == ["No top-level record, and so no asset, in c.avsc."]


def test_a_name_means_the_nearest_definition_and_a_tie_is_left_unresolved(tmp_path):
    files = {
        "v1/money.avsc": record("Money", cents="int"),
        "v2/money.avsc": record("Money", amount="string"),
        "v2/order.avsc": record("Order", total="Money"),
        "invoice.avsc": record("Invoice", total="Money"),
    }
    found = extract(tmp_path, files)
    assert list(shapes(found.files["v2/order.avsc"].assets[0])) == ["total", "total.amount"]
    assert cuts(found.files["invoice.avsc"].assets[0]) == {"total": "unresolved"}
    assert "invoice.avsc:5: Money is left unresolved" in found.notes[0]


def test_comments_protocols_and_links_to_lines(tmp_path):
    types = [
        json.dumps(schema) for schema in (record("A", url=("string", {"doc": "http://a/*b*/ {"})), record("B", a="A"))
    ]
    text = (
        '\ufeff/* A licence\n { */\n{"protocol": "P", "namespace": "x", // why\n"types": [\n' + ",\n".join(types) + "]}"
    )
    a, b = extract(tmp_path, {"p.avpr": text}).declaration.assets
    assert a.display_name == "x.A"
    assert a.schema_.columns[0].description == "http://a/*b*/ {"
    assert b.links[0].url == "https://github.com/acme/shop/blob/HEAD/p.avpr#L6"


def test_a_data_file_gives_the_schema_in_its_header(tmp_path):
    with (tmp_path / "a.avro").open("wb") as stream:
        fastavro.writer(stream, record("A", id="long"), [{"id": 1}], codec="deflate")
    (asset,) = read(tmp_path, [tmp_path / "a.avro"]).declaration.assets
    assert shapes(asset) == {"id": ("long", False)}


def test_a_default_of_the_wrong_type_is_only_noted(tmp_path):
    found = extract(tmp_path, {"a.avsc": record("A", a=("string", {"default": None}))})
    assert "a.avsc:1: A: Default value <None> must match" in found.notes[0]


def test_interlinked_records_are_cut_and_marked(tmp_path):
    records = [record(f"R{n}", **{f"to{m}": ["null", f"R{m}"] for m in range(12)}) for n in range(12)]
    found = extract(tmp_path, {"a.avsc": record("All", first=records)})
    (asset,) = found.declaration.assets
    assert len(asset.schema_.columns) <= 1000
    assert set(cuts(asset).values()) == {"cycle", "size"}
    assert "marked where it was cut: All" in found.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"type": "record",\n}', r"a.avsc:\d: not JSON"),
        ("", "a.avsc:1: it is empty"),
        ("[" * 100_000, "nested too deep"),
        ("[" * 30 + "]" * 30, "deeper than 24 levels"),
        ({"type": "object"}, "not an Avro schema"),
        ({"name": "A"}, "a.avsc:1: not an Avro type"),
        ({"type": "record", "fields": []}, '"name" is missing'),
        ({"type": "record", "name": "A"}, 'the record A needs "fields"'),
        (record("A", a="int", b="strnig"), "a.avsc:9: the type strnig is not defined"),
        (record("A", a={"type": "array"}), 'a.avsc:7: the array needs "items"'),
        (record("A", a=None), "a.avsc:5: not an Avro type"),
        (record("A", a=["int", "int"]), "the same type twice"),
        (record("A", a=enum("E", ["1st"])), "a.avsc:7: E: .*symbol"),
        (record("A", a=enum("E", "A"), b=enum("E", "B")), "E is defined twice"),
        (record("A", a=("int", {"aliases": [1]})), '"aliases" has a wrong value'),
        (record("A", a="int", b=("int", {"name": "a"})), "two fields called a"),
        (record("A\nB", a="int"), "a.avsc:1: the URI holds a line break"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_named_with_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(InvalidInputError, match=message):
        extract(tmp_path, {"a.avsc": content})


def library_paths(schema, named, path, above):
    schema = named.get(schema, schema) if isinstance(schema, str) else schema
    if isinstance(schema, list):
        return [inner for branch in schema for inner in library_paths(branch, named, path, above)]
    kind = schema if isinstance(schema, str) else schema["type"]
    if kind in ("array", "map"):
        inner, step = ("items", "[]") if kind == "array" else ("values", "{}")
        return library_paths(schema[inner], named, path + step, above)
    paths = []
    for field in schema["fields"] if kind == "record" and schema["name"] not in above else ():
        name = f"{path}.{field['name']}".lstrip(".")
        paths += [name, *library_paths(field["type"], named, name, {*above, schema["name"]})]
    return paths


def test_public_schemas_have_the_fields_that_the_library_finds(public_data):
    files = sorted((public_data / "avro").rglob("*.avsc"))
    found = read(public_data.resolve(), files)
    expected, named, waiting = {}, {}, list(files)
    for file in waiting:
        try:
            parsed = parse_schema(json.loads(file.read_text()), named)
        except UnknownType:
            assert waiting.count(file) == 1
            waiting.append(file)
            continue
        for schema in parsed if isinstance(parsed, list) else [parsed]:
            if schema["type"] == "record":
                uri = f"avro://github.com/acme/shop/{file.relative_to(public_data)}:{schema['name']}"
                expected[uri] = library_paths(schema, named, "", set())
    assert len(expected) >= len(files) > 0
    assert {asset.uri: list(shapes(asset)) for asset in found.declaration.assets} == expected
