import pytest

from headwater.extractors.sdk.java_regex import JavaRegex
from headwater.model.errors import InvalidInputError
from tests.support.extractors.java_regex import CASES, REPLACEMENTS


@pytest.mark.parametrize(("pattern", "matching", "others"), CASES)
def test_a_pattern_matches_what_it_does_in_java(pattern, matching, others):
    assert list(filter(JavaRegex(pattern).matches, f"{matching} {others}".split())) == matching.split()


@pytest.mark.parametrize(("pattern", "replacement", "name", "expected"), REPLACEMENTS)
def test_a_replacement_gives_what_it_does_in_java(pattern, replacement, name, expected):
    assert JavaRegex(pattern).rewrite(name, replacement) == expected


def test_case_can_be_ignored():
    assert JavaRegex(r"\p{Lower}+ß", ignores_case=True).matches("ABß")
    assert not JavaRegex("ß", ignores_case=True).matches("ss")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(a", "is not understood"),
        (r"\p{javaLowerCase}", "is not understood"),
        ("(a|a)+", "takes over 1 s"),
        ("a{20000}", "over 10,000 times"),
        ("(a{200}){200}", "over 10,000 times"),
    ],
)
def test_a_pattern_that_cannot_be_used_is_refused(pattern, cause):
    with pytest.raises(InvalidInputError, match=cause):
        JavaRegex(pattern).matches("a" * 60 + "!")


def test_a_replacement_that_names_no_group_is_refused():
    with pytest.raises(InvalidInputError, match="names a group"):
        JavaRegex("a").rewrite("a", "$1")
