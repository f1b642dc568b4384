"""The comparisons fail for what would break a program, and for nothing else."""

import pytest

from tests.integration.promises.snapshot import breaks, traits
from tests.integration.promises.stored import differences

TIGHTER = [
    ({}, {"required": True}),
    ({}, {"choices": ["a"]}),
    ({}, {"pattern": "^a$"}),
    ({}, {"maxLength": 9}),
    ({"choices": ["a", "b"]}, {"choices": ["a"]}),
    ({"choices": ["a", "b"]}, {"pattern": "^a$"}),
    ({"minimum": 0}, {"minimum": 1}),
    ({"maximum": 9}, {"maximum": 8}),
    ({"accepts": ["integer", "string"]}, {"accepts": ["integer"]}),
    ({"returns": ["string"]}, {"returns": ["null", "string"]}),
    ({"values": ["a", "b"]}, {"values": ["a"]}),
    ({"always": True}, {}),
    ({"repeats": True}, {}),
    ({"position": 1}, {}),
    ({"aliases": ["-o"]}, {}),
    ({"variables": ["HEADWATER_CATALOG"]}, {}),
    ({"bases": ["Exception", "HeadwaterError"]}, {"bases": ["Exception"]}),
    ({"fields": ["a", "b"]}, {"fields": ["a"]}),
    ({"rules": []}, {"rules": ["self.a != self.b"]}),
    ({"rules": ["self.a || self.b"]}, {"rules": ["self.a"]}),
]
DIFFERENT = [({"default": 1}, {"default": 2}), ({}, {"default": 0}), ({"takes": 0}, {}), ({"exit": 1}, {"exit": 2})]


@pytest.mark.parametrize(("was", "now"), [*TIGHTER, *DIFFERENT, *(pair[::-1] for pair in DIFFERENT)], ids=str)
def test_a_tighter_or_different_trait_breaks(was, now):
    (line,) = breaks({"list --limit": was}, {"list --limit": now})
    assert line.startswith("list --limit: ")


@pytest.mark.parametrize(
    ("was", "now"),
    [
        *(pair[::-1] for pair in TIGHTER if "pattern" not in pair[1]),
        ({"choices": ["a", "b"]}, {"pattern": "^[a-z]+$", "maxLength": 63}),
        ({"required": True}, {"default": "x"}),
        (traits(default=None), traits(default=[])),
        (traits(default=()), traits(default=[])),
    ],
    ids=str,
)
def test_a_looser_trait_does_not(was, now):
    assert breaks({"list --limit": was}, {"list --limit": now}) == []


def test_a_rename_breaks():
    assert breaks({"list": {}, "list --under": {}}, {"list": {}, "list --below": {}}) == ["list --under: is gone"]


def test_an_addition_breaks_only_if_old_programs_must_give_it():
    today = {"spec": {}, "spec.a": {"required": True}, "spec.b": {}, "spec.b.c": {"required": True}}
    assert breaks({"spec": {}}, today) == ["spec.a: is new, and required"]


def test_an_answer_may_only_gain_fields():
    released = {"hits": [{"uri": "a", "tags": ["pii"], "certain": True}], "next": None}
    assert list(differences(released, {"hits": [released["hits"][0] | {"new": 1}], "next": None})) == []
    assert list(differences(released, {"hits": [{"uri": "b", "tags": [], "certain": 1}]})) == [
        ".hits[0].uri was 'a', and is 'b'",
        ".hits[0].tags was ['pii'], and is []",
        ".hits[0].certain was True, and is 1",
        ".next is gone",
    ]
