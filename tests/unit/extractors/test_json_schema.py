import json

import pytest
from jsonschema.validators import validator_for

from headwater.extractors.sdk.nested_fields import MAX_COLUMNS
from headwater.model.errors import InvalidInputError
from headwater.model.redaction.records import redact_record
from tests.support.extractors.json_schemas import (
    DRAFT4,
    DRAFT7,
    DRAFT2019,
    DRAFT2020,
    INTEGER,
    NULL,
    NUMBER,
    STRING,
    columns,
    read,
    record,
    ref,
)


def types(*arguments, **options):
    return {name: column.type for name, column in columns(*arguments, **options).items()}


def test_references_and_all_of_are_followed():
    found = columns(
        {
            "$defs": {"base": {"properties": {"id": INTEGER}, "required": ["id"]}},
            "type": "object",
            "allOf": [ref("base"), {"properties": {"note": {"type": ["string", "null"]}}}],
        }
    )
    assert [(column.name, column.type, column.required, column.nullable) for column in found.values()] == [
        ("id", "integer", True, False),
        ("note", "string", False, True),
    ]


@pytest.mark.parametrize(
    ("schema", "type_", "checks"),
    [
        (True, "any", []),
        (False, "never", []),
        (NULL, "null", []),
        ({"type": ["null", "integer", "string"]}, "string | integer", []),
        ({"anyOf": [STRING | {"format": "date-time"}, NULL]}, "string(date-time)", []),
        ({"enum": ["a", "é", None]}, "string", ['one of "a", "é"']),
        ({"oneOf": [{"const": 1}, {"const": 2}]}, "integer", ["one of 1, 2"]),
        (
            {"allOf": [NUMBER | {"minimum": 0}, INTEGER | {"minimum": 2, "multipleOf": 2}]},
            "integer",
            [">= 2", "multiple of 2"],
        ),
        (NUMBER | {"minimum": 0, "exclusiveMinimum": True}, "number", ["> 0"]),
        (STRING | {"maxLength": 3, "pattern": "^\\p{L}"}, "string", ["length <= 3", "matches ^\\p{L}"]),
        ({"anyOf": [STRING | {"maxLength": 3}, STRING]}, "string", []),
        ({"anyOf": [NUMBER | {"maximum": 0}, NUMBER | {"minimum": 9}]}, "number", ["<= 0 or >= 9"]),
        (
            {"type": "array", "items": STRING | {"minLength": 1}, "uniqueItems": True},
            "array<string>",
            ["unique items", "each item: length >= 1"],
        ),
        ({"type": "array", "prefixItems": [NUMBER, STRING], "items": False}, "tuple<number, string>", ["items <= 2"]),
        ({"type": "array", "items": [NUMBER], "additionalItems": STRING}, "tuple<number, string...>", []),
        ({"type": "object", "additionalProperties": INTEGER}, "map<string, integer>", []),
        (
            {"type": "object", "patternProperties": {"^x-": STRING}, "additionalProperties": False},
            "map<string, string>",
            ["keys match ^x-"],
        ),
    ],
)
def test_types_and_checks(schema, type_, checks):
    found = columns(record(x=schema))["x"]
    assert found.type == type_
    assert found.checks == checks


@pytest.mark.parametrize("draft", [DRAFT4, DRAFT7, DRAFT2019, DRAFT2020])
def test_nullable_is_what_each_drafts_validator_says(draft):
    fields = {
        "list": {"type": ["string", "null"]},
        "enum": {"type": ["string", "null"], "enum": ["a"]},
        "const": {"const": "a"},
        "beside": ref("anything") | STRING,
        "both": {"allOf": [{"type": ["string", "null"]}, STRING]},
    }
    schema = record(**fields) | {"$schema": draft, "$defs": {"anything": {}}}
    validator = validator_for(schema)(schema)
    assert {name: column.nullable for name, column in columns(schema).items()} == {
        name: validator.is_valid({name: None}) for name in fields
    }


def test_openapis_nullable_counts():
    assert columns(record(x=STRING | {"nullable": True}))["x"].nullable


def test_fields_inside_arrays_maps_and_tuples():
    line = record(sku=STRING)
    schema = record(
        grid={"items": {"items": line}}, prices={"additionalProperties": line}, pair={"prefixItems": [line]}
    )
    assert list(columns(schema)) == ["grid", "grid[][].sku", "prices", "prices{}.sku", "pair", "pair[].sku"]
    assert list(columns({"type": "array", "items": record(**{"a.b": STRING})})) == ['[]."a.b"']


def test_a_field_of_a_union_is_required_only_if_every_branch_requires_it():
    found = columns({"oneOf": [record("id", "iin", id=STRING, iin=STRING), record("id", id=INTEGER)]})
    assert [(column.type, column.required) for column in found.values()] == [
        ("string | integer", True),
        ("string", False),
    ]


def test_conditional_fields_are_listed_with_their_rule():
    schema = read(
        record("kind", kind=STRING, detail={"type": "object"})
        | {"if": {"properties": {"kind": {"const": "card"}}}, "then": record("iin", iin=STRING)}
        | {"else": {"properties": {"detail": record("till", till=INTEGER)}}}
    )
    assert {column.name: column.required for column in schema.columns} == {
        "kind": True,
        "detail": False,
        "detail.till": False,
        "iin": False,
    }
    assert schema.checks == ['if kind = "card" then has iin else detail: has till']


def test_the_nearest_description_counts_even_beside_a_reference():
    fields = {"own": ref("id") | {"description": "Own."}, "taken": {"anyOf": [ref("id"), NULL]}}
    schema = record(**fields) | {"$schema": DRAFT7, "$defs": {"id": STRING | {"description": "An id.", "default": "x"}}}
    assert [(column.description, column.default) for column in columns(schema).values()] == [
        ("Own.", '"x"'),
        ("An id.", '"x"'),
    ]


@pytest.mark.parametrize(
    ("reference", "other"),
    [
        ("lib/money.json", INTEGER),
        ("./lib/../lib/money.json#/$defs/a~1b%20c", {"$defs": {"a/b c": INTEGER}}),
        ("file://lib/money.json#/components/cents", {"components": {"cents": {"allOf": [INTEGER]}}}),
        ("cents", INTEGER | {"$id": "https://acme.io/s/cents"}),
        ("urn:acme:cents", {"$defs": {"c": INTEGER | {"$id": "urn:acme:cents"}}}),
        (
            "https://x.io/m#c",
            {"$schema": DRAFT2020, "$id": "https://x.io/m", "$defs": {"d": INTEGER | {"$anchor": "c"}}},
        ),
        (
            "https://x.io/m#c",
            {"$schema": DRAFT7, "$id": "https://x.io/m#", "definitions": {"d": INTEGER | {"$id": "#c"}}},
        ),
        ("https://x.io/m#c", {"$schema": DRAFT4, "id": "https://x.io/m", "definitions": {"d": INTEGER | {"id": "#c"}}}),
    ],
)
def test_a_reference_finds_another_document(reference, other):
    schema = record(x={"$ref": reference}) | {"$id": "https://acme.io/s/main.json"}
    assert types(schema, {"lib/money.json": other}) == {"x": "integer"}


def test_of_copies_that_share_an_id_the_nearest_counts_or_none():
    copies = {"v1/id.json": STRING | {"$id": "urn:id"}, "v2/id.json": INTEGER | {"$id": "urn:id"}}
    found = [
        types(record(x={"$ref": "urn:id"}), copies, name=f"{folder}/main.json")["x"] for folder in ("v1", "v2", "v3")
    ]
    assert found == ["string", "integer", "unknown"]


def test_a_dynamic_reference_takes_the_outermost_anchor():
    generic = {
        "$id": "urn:list",
        "type": "array",
        "items": {"$dynamicRef": "#T"},
        "$defs": {"t": {"$dynamicAnchor": "T"}},
    }
    names = {"$id": "urn:names", "$ref": "urn:list", "$defs": {"t": STRING | {"$dynamicAnchor": "T"}}}
    found = types(record(names=names, plain={"$ref": "urn:list"}), {"list.json": generic})
    assert found == {"names": "array<string>", "plain": "array"}


@pytest.mark.parametrize(
    "reference", ["https://acme.io/a.json", "gone.json", "#/$defs/gone", "#gone", "#/type/x", "http://["]
)
def test_a_reference_that_leads_nowhere_is_marked(reference):
    found = columns(record(x={"$ref": reference}))["x"]
    assert found.type == "unknown"
    assert found.nullable is None
    assert found.cut == "unresolved"
    assert not read({"allOf": [{"$ref": reference}, record(a=STRING)], "type": "object"}).complete


def test_recursion_stops_at_the_cycle():
    found = columns(record(name=STRING, boss={"anyOf": [{"$ref": "#"}, NULL]}, team={"items": {"$ref": "#"}}))
    assert {name: column.cut for name, column in found.items()} == {"name": None, "boss": "cycle", "team": "cycle"}


def test_an_interlinked_schema_is_cut():
    links = {f"to{number}": ref(number) for number in range(30)}
    found = columns(ref(0) | {"$defs": {str(number): record(**links) for number in range(30)}})
    assert links.keys() <= found.keys()
    assert len(found) <= MAX_COLUMNS
    assert {column.cut for column in found.values()} == {None, "cycle", "size"}


def test_many_unions_are_not_multiplied_out():
    unions = [{"oneOf": [record(**{f"{side}{number}": STRING}) for side in "ab"]} for number in range(40)]
    assert len(columns({"allOf": unions})) == 80


def test_unions_of_unions_do_not_double_for_ever():
    levels = {str(n): {"anyOf": [ref(n + 1) | {"minimum": n}, ref(n + 1) | {"maximum": n}]} for n in range(24)}
    assert list(columns(ref(0) | {"$defs": levels | {"24": record(a=STRING)}})) == ["a"]


def test_characters_that_cannot_be_stored_stay_as_escapes():
    assert columns(record(x={"pattern": "[\0\ud800]😀"}))["x"].checks == [r"matches [\u0000\ud800]😀"]


def test_yaml_keeps_words_and_dates_as_text():
    found = columns("properties:\n  on: {enum: [NO, yes, 2024-01-31]}\n  404: {maximum: 1e3}\n", name="a.yaml")
    assert {name: column.checks for name, column in found.items()} == {
        "on": ['one of "NO", "yes", "2024-01-31"'],
        "404": ["<= 1000"],
    }


def test_no_credential_is_kept():
    url = "postgres://app:hunter2@db/shop?token=hunter2"
    field = {"description": url, "default": url, "enum": [url, f'{url}"'], "pattern": url}
    schema = redact_record(read(record(x=field, y={"$ref": url})))
    assert "hunter2" not in schema.compact_json()
    assert json.loads(schema.facts["jsonShapes"])["root"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{\n"type": "object",\n}', r"a.json:[23]: not JSON"),
        ("a.json", '{"properties": {\n\t"a": {},\n\t"b": {"type": "text"}}}', "a.json:3: `type` must be one of"),
        ("a.yaml", "properties:\n  a:\n    required: true\n", "a.yaml:3: `required` must be a list"),
        ("a.yaml", "type: object\n---\ntype: string\n", "a.yaml:2: not valid YAML: expected a single document"),
        ("a.yaml", "&a {not: *a}", "nest deeper"),
        (
            "a.yaml",
            "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 200}]\n" for n in range(9)),
            "more than",
        ),
        ("a.json", "[" * 100_000, "nested too deep"),
        ("a.json", '{"$schema": "http://json-schema.org/draft-03/schema#"}', "drafts 4 to 2020-12"),
    ],
    ids=lambda value: value[:12],
)
def test_a_fault_is_named_with_its_line(name, text, message):
    with pytest.raises(InvalidInputError, match=message):
        read(text, name=name)
