"""The judge of what a change refuses is the real validator."""

import copy
import json
import random

import pytest
from jsonschema import Draft202012Validator as Validator

from headwater.model.compatibility.json_schema.compare import json_schema_changes
from tests.support.extractors.json_schemas import INTEGER, NULL, NUMBER, STRING, read, record, ref


def changes(before, after):
    return list(json_schema_changes(read(before), read(after)))


def breaking(before, after):
    return {(change.kind, change.column) for change in changes(before, after) if change.breaking}


def events(**card):
    return {
        "oneOf": [record("kind", kind={"const": "cash"}, sum=NUMBER), record("kind", kind={"const": "card"}) | card]
    }


def if_card(then):
    return record(kind=STRING, iin=STRING) | {"if": record("kind", kind={"const": "card"}), "then": then}


@pytest.mark.parametrize(
    ("before", "after", "witness", "kind", "column"),
    [
        (record(), record("a", a=STRING), {}, "required-added", "x.a"),
        (record(a=STRING), record("a", a=STRING), {}, "required-added", "x.a"),
        (STRING, INTEGER, "1", "type-changed", "x"),
        (NUMBER, INTEGER, 1.5, "type-narrowed", "x"),
        ({"type": ["string", "null"]}, STRING, None, "not-null-added", "x"),
        ({"enum": ["a", "b"]}, {"enum": ["a", "c"]}, "b", "values-removed", "x"),
        ({"type": "boolean"}, {"const": True}, False, "values-removed", "x"),
        (STRING, {"enum": ["a"]}, "b", "checks-tightened", "x"),
        (NUMBER | {"minimum": 0}, NUMBER | {"exclusiveMinimum": 0}, 0, "checks-tightened", "x"),
        (STRING | {"maxLength": 3}, STRING | {"maxLength": 2}, "abc", "checks-tightened", "x"),
        (STRING, STRING | {"pattern": "^a"}, "b", "checks-tightened", "x"),
        (INTEGER | {"multipleOf": 2}, INTEGER | {"multipleOf": 4}, 2, "checks-tightened", "x"),
        (record(), record() | {"additionalProperties": False}, {"z": 1}, "checks-tightened", "x"),
        (record(), record() | {"unevaluatedProperties": False}, {"z": 1}, "checks-tightened", "x"),
        ({"items": record(a=NUMBER)}, {"items": record(a=STRING)}, [{"a": 1}], "type-changed", "x[].a"),
        ({"prefixItems": [STRING, NUMBER]}, {"prefixItems": [NUMBER, STRING]}, ["a", 1], "type-changed", "x"),
        ({"additionalProperties": NUMBER}, {"additionalProperties": INTEGER}, {"z": 0.5}, "type-narrowed", "x"),
        (events(), events(required=["kind", "sum"]), {"kind": "card"}, "required-added", "x.sum"),
        (events(), events()["oneOf"][0], {"kind": "card"}, "type-narrowed", "x"),
        (if_card({}), if_card({"required": ["iin"]}), {"kind": "card"}, "required-added", "x.iin"),
        (
            if_card({}),
            if_card({"properties": {"iin": {"minLength": 6}}}),
            {"kind": "card", "iin": ""},
            "checks-tightened",
            "x.iin",
        ),
        (record(), record() | {"dependentRequired": {"a": ["b"]}}, {"a": 1}, "checks-tightened", "x"),
    ],
)
def test_what_refuses_a_valid_document_breaks(before, after, witness, kind, column):
    assert Validator(before).is_valid(witness)
    assert not Validator(after).is_valid(witness)
    assert breaking(record(x=before), record(x=after)) == {(kind, column)}


@pytest.mark.parametrize(
    ("before", "after", "kind", "is_breaking"),
    [
        (record(a=STRING), record(), "column-dropped", True),
        (record("a", a=STRING), record(a=STRING), "required-lifted", True),
        (STRING, {"anyOf": [STRING, NULL]}, "not-null-lifted", True),
        (STRING, {"$ref": "https://acme.io/name.json"}, "columns-unknown", True),
        (record(), record(a=STRING), "column-added", False),
        (
            record() | {"additionalProperties": False},
            record(a=STRING) | {"additionalProperties": False},
            "column-added",
            False,
        ),
        (record() | {"additionalProperties": False}, record(), "checks-changed", False),
        (INTEGER, NUMBER, "type-widened", False),
        ({"enum": ["a"]}, {"enum": ["b", "a"]}, "values-added", False),
        ({"enum": ["a"]}, STRING | {"maxLength": 5}, "values-added", False),
        (STRING | {"maxLength": 2}, STRING | {"maxLength": 3}, "checks-changed", False),
        (events(), {"oneOf": [record("kind", kind={"const": "gift"}), *events()["oneOf"]]}, "type-widened", False),
        (events(), events(properties={"kind": {"const": "card"}, "iin": STRING}), "column-added", False),
        (STRING, STRING | {"default": "a"}, "default-changed", False),
        (STRING, STRING | {"description": "A name."}, "comment-changed", False),
    ],
)
def test_what_refuses_nothing_breaks_only_if_readers_lose_something(before, after, kind, is_breaking):
    assert [(change.kind, change.breaking) for change in changes(record(x=before), record(x=after))] == [
        (kind, is_breaking)
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            record("a", a=STRING, b=NUMBER),
            {"allOf": [ref("base"), record(b=NUMBER)], "$defs": {"base": record("a", a=STRING)}},
        ),
        ({"type": ["string", "null"]}, {"anyOf": [NULL, STRING]}),
        ({"enum": ["a", "b"]}, {"oneOf": [{"const": "b"}, {"const": "a"}]}),
        (INTEGER | {"minimum": 1}, INTEGER | {"exclusiveMinimum": 0}),
        (events(), {"oneOf": events()["oneOf"][::-1]}),
        (record(next={"$ref": "#"}), ref("node") | {"$defs": {"node": record(next=ref("node"))}}),
    ],
)
def test_another_spelling_is_no_change(before, after):
    assert changes(before, after) == []


def test_a_change_is_seen_below_where_the_columns_are_cut():
    def chain(leaf):
        return ref(0) | {"$defs": {str(n): record(to=ref(n + 1)) for n in range(15)} | {"15": leaf}}

    assert breaking(chain(STRING), chain(NUMBER)) == {("type-changed", ".".join(["to"] * 15))}


def test_a_changed_definition_is_reported_where_it_is_used():
    def order(zip_):
        return record(bill=ref("place"), ship=ref("place"), parent={"$ref": "#"}) | {
            "$defs": {"place": record(zip=zip_)}
        }

    assert breaking(order(STRING), order(INTEGER)) == {("type-changed", "bill.zip"), ("type-changed", "ship.zip")}


SCALARS = [None, True, False, 0, 1, 2, 3, 1.5, -1, "", "a", "b", "ab", "abc"]
TYPES = ["string", "integer", "number", "boolean", "null", "object", "array"]


def a_keyword(chance, depth):
    def inner():
        return a_schema(chance, depth + 1)

    makers = {
        "type": lambda: chance.sample(TYPES, chance.randint(1, 4)),
        "enum": lambda: chance.sample(SCALARS, 4),
        "required": lambda: chance.sample("ab", 1),
        "multipleOf": lambda: chance.choice([0.5, 1, 2]),
        "pattern": lambda: chance.choice(["^a", "b"]),
        "uniqueItems": lambda: True,
        "dependentRequired": lambda: dict([chance.choice([("a", ["b"]), ("b", ["a"])])]),
    }
    limits = "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems maxProperties"
    makers[chance.choice(limits.split())] = lambda: chance.randint(0, 2)
    if depth < 2:
        makers |= dict.fromkeys(["items", "additionalProperties", "not", "if", "then", "else", "contains"], inner)
        makers |= dict.fromkeys(["allOf", "anyOf", "prefixItems"], lambda: [inner(), inner()])
        makers["properties"] = lambda: {
            name: chance.choice([inner(), inner(), {"$ref": "#"}]) for name in chance.sample("ab", chance.randint(1, 2))
        }
        makers["patternProperties"] = lambda: {chance.choice(["^a", "^z"]): inner()}
    keyword = chance.choice(list(makers))
    return {keyword: makers[keyword]()}


def a_schema(chance, depth=0):
    if depth and chance.random() < 0.1:
        return chance.random() < 0.5
    return {key: value for _ in range(chance.randint(1, 4 - depth)) for key, value in a_keyword(chance, depth).items()}


def edited(chance, schema):
    result = part = copy.deepcopy(schema)
    while chance.random() < 0.6:
        inner = [child for key in ("allOf", "anyOf", "prefixItems") for child in part.get(key, ())]
        inner += [child for key in ("properties", "patternProperties") for child in part.get(key, {}).values()]
        inner += [part.get(key) for key in ("items", "additionalProperties", "not", "if", "then", "else", "contains")]
        part = chance.choice([child for child in inner if isinstance(child, dict)] or [part])
    if part and chance.random() < 0.4:
        del part[chance.choice(list(part))]
    else:
        part |= a_keyword(chance, 1)
    return result


def a_value(chance, depth=0):
    kind = chance.choice(["scalar", "list", "object", "object"] if depth < 2 else ["scalar"])
    if kind == "list":
        return [a_value(chance, depth + chance.randint(1, 2)) for _ in range(chance.randint(0, 3))]
    if kind == "object":
        return {
            name: a_value(chance, depth + chance.randint(1, 2)) for name in chance.sample("abz", chance.randint(0, 3))
        }
    return chance.choice(SCALARS)


def test_a_change_that_passes_refuses_nothing():
    chance, rounds = random.Random(7), 300
    values = SCALARS + [a_value(chance) for _ in range(80)]
    passed = 0
    for _ in range(rounds):
        before = a_schema(chance)
        after = edited(chance, before)
        found = changes(before, after)
        # A new optional field is the stated exception: its name is taken to have been unused.
        if not any(change.breaking or change.kind == "column-added" for change in found):
            passed += 1
            old, new = Validator(before), Validator(after)
            assert not [value for value in values if old.is_valid(value) and not new.is_valid(value)], (before, after)
    assert rounds / 4 < passed < rounds * 3 / 4


def one_of(*branches):
    return {"oneOf": list(branches)}


def test_a_one_of_that_comes_to_overlap_never_passes_and_any_other_new_branch_does():
    branches = [
        *(STRING, INTEGER, NUMBER, {"type": "boolean"}, {"enum": ["a", 1]}, {"const": "bb"}),
        *(INTEGER | {"minimum": 1}, NUMBER | {"exclusiveMaximum": 1}, STRING | {"minLength": 2}),
        *(record("kind", kind={"const": kind}) for kind in ("cash", "card")),
        record("kind", kind=STRING),
        {"type": "array"},
    ]
    documents = ["", "a", "bb", "ccc", 0, 1, 2, 0.5, 1.5, True, [], *({"kind": one} for one in ("cash", "card", "x"))]
    rng, outcomes = random.Random(15), []
    for _ in range(150):
        first, *others = rng.sample(branches, 3)
        before, after = {rng.choice(["oneOf", "oneOf", "anyOf"]): others}, one_of(*others, first)
        outcomes.append(
            any(Validator(before).is_valid(one) and not Validator(after).is_valid(one) for one in documents)
        )
        assert bool(breaking(record(x=before), record(x=after))) == outcomes[-1], (before, after)
    assert set(outcomes) == {True, False}


def test_a_branch_beside_unresolved_ones_is_unverified():
    remote = [{"$ref": f"https://acme.io/{name}.json"} for name in "ab"]
    assert [(one.breaking, one.unverified) for one in changes(one_of(*remote), one_of(*remote, NULL))] == [
        (False, True)
    ]


def test_patterns_that_may_overlap_are_unverified():
    a, b = (STRING | {"pattern": pattern} for pattern in ("^a", "b$"))
    assert [(one.breaking, one.unverified) for one in changes(one_of(a, NULL), one_of(a, b, NULL))] == [(False, True)]


def test_an_overlap_that_was_there_or_not_recorded_is_no_change():
    def either(**more):
        return record(a=STRING, b=STRING, **more) | one_of({"required": ["a"]}, {"required": ["b"]})

    assert [one.kind for one in changes(either(), either(c=STRING)) if one.breaking or one.unverified] == []
    now = read(one_of(INTEGER, NUMBER))
    graph = json.loads(now.facts["jsonShapes"])
    del graph["oneOf"]
    assert list(json_schema_changes(now.model_copy(update={"facts": {"jsonShapes": json.dumps(graph)}}), now)) == []
    assert breaking(record(x={"anyOf": [INTEGER, NUMBER]}), record(x=one_of(INTEGER, NUMBER))) == {
        ("checks-tightened", "x")
    }
