"""Search queries: turns what was typed into conditions on the index's tokens, and says what in an asset met them."""

import contextlib
import functools
import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from headwater.model.base import unique
from headwater.model.entries import AssetEntry
from headwater.model.errors import InvalidInputError
from headwater.model.responses.search import MAX_TEXT, MAX_WORDS, Filters, MatchedField
from headwater.model.search import tokens
from headwater.model.search.tokens import LABEL, NAME, PLACE, PROSE, Term, finds, inflections, is_prefix, terms, words
from headwater.model.uri import parse_uri


class Token(NamedTuple):
    text: str
    is_prefix: bool = False


class Group(NamedTuple):
    joiner: Literal["all", "any"]
    members: Sequence["Token | Group"]


class SearchText:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_TEXT:
            raise InvalidInputError(f"text: a search has at most {MAX_TEXT} characters")
        self.text = text.strip()
        self.terms = unique(terms(text))
        self._found_by_word: dict[str, set[str]] = {}
        if sum(len(term.parts) for term in self.terms) > MAX_WORDS:
            if self.uri is None:
                raise InvalidInputError(f"text: a search has at most {MAX_WORDS} words")
            self.terms = []

    @property
    def uri(self) -> str | None:
        with contextlib.suppress(InvalidInputError):
            return str(parse_uri(self.text))
        return None

    def tiers(self) -> list[list[Group]]:
        """The conditions that each kind of match must all meet, the best kind first."""
        if not self.terms:
            return []
        tiers = [[_named(self.text, inflected=False)], [_named(self.text, inflected=True)]]
        table, _, column = self.text.rpartition(".")
        if terms(table) and terms(column):
            tiers.append([_named(table, inflected=True), *_all_in(terms(column), LABEL)])
        fields = NAME + PLACE + LABEL + PROSE
        return [*tiers, *(_all_in(self.terms, fields[:count]) for count in range(1, len(fields) + 1))]

    def matches_in(self, asset: AssetEntry) -> tuple[list[MatchedField], list[str]]:
        """The fields that hold a word, and the columns that hold the most of those that the name does not."""
        in_name = self._found_in([asset.uri, asset.display_name, *asset.previous_uris, *asset.symlinks])
        needed = set(self.terms) - in_name or set(self.terms)
        columns = tokens.columns_of(asset)
        counts = [len(needed & self._found_in([column.name, column.description, *column.tags])) for column in columns]
        most = max([1, *counts])
        best = [column.name for column, count in zip(columns, counts, strict=True) if count == most]
        found: dict[MatchedField, object] = {
            "name": in_name,
            "tag": self._found_in(asset.tags),
            "term": self._found_in(asset.terms),
            "column": best,
            "description": self._found_in([asset.description]),
            "owner": self._found_in(asset.owners),
        }
        return [field for field, what in found.items() if what], best

    @functools.cached_property
    def _any_word(self) -> re.Pattern[str]:
        """A word that matches a term or one of its parts begins with that, in the singular or the plural."""
        sought = {word for term in self.terms for word in (term.whole, *term.parts)}
        return re.compile("|".join(re.escape(form) for word in sought for form in (word, *inflections(word))))

    def _found_in(self, texts: Iterable[str | None]) -> set[Term]:
        text = " ".join(filter(None, texts))
        if text.isascii() and not self._any_word.search(text.lower()):
            return set()  # Most texts end here, without being split into words.
        found = set[str]().union(*map(self._finding, filter(self._any_word.match, words(text))))
        return {term for term in self.terms if term.whole in found or found.issuperset(term.parts)}

    def _finding(self, word: str) -> set[str]:
        """The terms and their parts that match a word of an asset. The same few words recur in all the hits."""
        if word not in self._found_by_word:
            sought = (text for term in self.terms for text in (term.whole, *term.parts))
            self._found_by_word[word] = {text for text in sought if finds(text, {word})}
        return self._found_by_word[word]


def filter_tokens(filters: Filters) -> list[Token]:
    """All but `under`, for which aliases must be followed."""
    values = {name: value.casefold() for name, value in filters if value and name != "under"}
    if filters.technology:
        with contextlib.suppress(InvalidInputError):
            values["technology"] = parse_uri(f"{filters.technology}://host").scheme  # postgresql is postgres.
    return [Token(tokens.value_token(name, value)) for name, value in values.items()]


def _named(text: str, *, inflected: bool) -> Group:
    name = tokens.squashed(text)
    spellings = [name, name + "s", name + "es", *inflections(name)] if inflected else [name]
    return Group("any", [Token(tokens.value_token("name", spelling)) for spelling in spellings])


def _all_in(needed: Sequence[Term], fields: str) -> list[Group]:
    def word(text: str) -> Group:
        whole = [Token(tokens.word_token(field, form)) for field in fields for form in (text, *inflections(text))]
        longer = [Token(field + text, is_prefix=True) for field in fields if is_prefix(text)]
        return Group("any", [*whole, *longer])

    def term(sought: Term) -> Group:
        if len(sought.parts) == 1:
            return word(sought.whole)
        return Group("any", [word(sought.whole), Group("all", [word(part) for part in sought.parts])])

    return [term(sought) for sought in needed]
