"""The search tokenizer: splits an asset's texts into words, and makes the index's tokens of them.

SQLite and PostgreSQL are handed the same tokens, so that they agree. A token is a letter, which says where it comes
from, and then a word or the hash of a whole value. A change to them needs a migration that fills the index again.
"""

import functools
import hashlib
import itertools
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from headwater.model.entries import AssetEntry
from headwater.model.responses.search import Facet
from headwater.model.schema import Column
from headwater.model.uri import Uri, parse_uri

_MAX_WORD = 64

_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\ufe00-\ufe0f]")
# Letters whose stroke Unicode does not count as an accent.
_STROKED = str.maketrans("øłđħ\u0131", "oldhi")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no space between words.
_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]+)")
_HUMP = re.compile("(?<=[a0])(?=A)|(?<=A)(?=Aaa)")
_ASCII_SPACED = "".join(character if character.isalnum() else " " for character in map(chr, range(128)))

NAME, PLACE, LABEL, PROSE = "n", "p", "l", "d"
"""An asset's own name; the rest of its URI, and other URIs; tags, terms and column names; descriptions and owners."""
_VALUE = "v"

_MAX_TOKENS = 20_000
_MAX_TOKEN_BYTES = 900_000  # A tsvector holds 1 MiB.
_MAX_QUALIFIERS = 3


class Term(NamedTuple):
    """Letters and digits with nothing between them: `orderItems` is whole `orderitems`, or `order` and `items`."""

    whole: str
    parts: tuple[str, ...]


def tokens_of(asset: AssetEntry) -> list[str]:
    """The tokens under which an asset is indexed."""
    uri, columns, facets = parse_uri(asset.uri), columns_of(asset), facets_of(asset)
    parts = name_parts(uri)
    names = [asset.display_name or "", *(".".join(parts[-count:]) for count in range(1, _MAX_QUALIFIERS + 1))]
    prose = [asset.description, *asset.owners, *(column.description for column in columns)]
    groups = [
        {value_token(facet, value.casefold()) for facet, values in facets.items() for value in values},
        {value_token("uri", asset.uri), *(value_token("under", prefix) for prefix in uri.prefixes())},
        {value_token("name", squashed(name)) for name in names if name},
        _word_tokens(NAME, [parts[-1], asset.display_name]),
        _word_tokens(PLACE, [asset.uri, *asset.previous_uris, *asset.symlinks]),
        _word_tokens(LABEL, [*facets["tag"], *asset.terms, *(column.name for column in columns)]),
        _word_tokens(PROSE, prose),
    ]
    if sum(map(len, groups)) * (4 * _MAX_WORD + 2) < _MAX_TOKEN_BYTES:  # Nearly always, and then none is cut.
        return sorted(itertools.chain(*groups))
    kept = [token for group in groups for token in sorted(group)][:_MAX_TOKENS]
    while len("".join(kept).encode()) > _MAX_TOKEN_BYTES:
        del kept[-1000:]
    return sorted(kept)


def facets_of(asset: AssetEntry) -> dict[Facet, list[str]]:
    return {
        "type": ["Placeholder" if asset.is_placeholder else asset.type or "Dataset"],
        "technology": [parse_uri(asset.uri).scheme],
        "workspace": [asset.workspace] if asset.workspace else [],
        "tag": sorted({*asset.tags, *(tag for column in columns_of(asset) for tag in column.tags)}),
        "owner": asset.owners,
    }


def columns_of(asset: AssetEntry) -> list[Column]:
    return asset.schema_.columns if asset.schema_ else []


def name_parts(uri: Uri) -> list[str]:
    """The parts of a URI's name, such as database, schema and table. In a path, a dot belongs to the file's name."""
    parts = uri.parts if uri.engine else re.split("/" if "/" in uri.name else "[.:]", uri.name)
    return [part for part in parts if part] or [uri.authority or uri.name]


@functools.lru_cache(maxsize=8192)
def value_token(kind: str, value: str) -> str:
    return _VALUE + hashlib.blake2b(f"{kind} {value}".encode(errors="replace"), digest_size=8).hexdigest()


def word_token(letter: str, word: str) -> str:
    """A _ before its last character keeps the word itself out of a search for the words that begin with it.

    That search reads every asset that has such a word, which a search for one whole token need not do.
    """
    return f"{letter}{word[:-1]}_{word[-1]}"


def _word_tokens(letter: str, texts: Iterable[str | None]) -> set[str]:
    runs = set(_runs(" ".join(filter(None, texts))))
    return set[str]().union(*map(_run_tokens, itertools.repeat(letter), runs))


@functools.lru_cache(maxsize=16384)
def _run_tokens(letter: str, run: str) -> tuple[str, ...]:
    whole, parts = _term(run)
    return tuple(word_token(letter, word) for word in {whole, *parts})


def terms(text: str) -> list[Term]:
    return list(map(_term, _runs(text)))


def _runs(text: str) -> list[str]:
    if text.isascii():
        return text.translate(_ASCII_SPACED).split()
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    spaced = "".join(character if unicodedata.category(character)[0] in "LMN" else " " for character in plain)
    return _UNSPACED.sub(_in_pairs, spaced).split()


def words(text: str) -> set[str]:
    """Every word by which a text is found.

    >>> sorted(words("Café_orderItems"))
    ['cafe', 'items', 'order', 'orderitems']
    """
    return {word for term in terms(text) for word in (term.whole, *term.parts)}


def squashed(text: str) -> str:
    """A key that is the same for `order_items`, `OrderItems` and `Order items`."""
    return "".join(term.whole for term in terms(text))


def inflections(word: str) -> list[str]:
    """What a word's singular or plural could be. A wrong guess is seldom a word, and so finds nothing.

    >>> inflections("categories"), inflections("category"), inflections("boxes")
    (['categorie', 'category'], ['categories'], ['boxe', 'box'])
    """
    if len(word) < 3 or not word.endswith("s") or word.endswith("ss"):
        return [word[:-1] + "ies"] if re.search("[^aeiou]y$", word) else []
    if word.endswith("ies"):
        return [word[:-1], word[:-3] + "y"]
    return [word[:-1], word[:-2]] if re.search("(s|x|z|ch|sh)es$", word) else [word[:-1]]


def is_prefix(word: str) -> bool:
    """Whether it finds the words that begin with it. One Latin letter or digit would find nearly everything."""
    return len(word) > 1 or not word.isascii()


def finds(word: str, among: set[str]) -> bool:
    """Whether a word of a query matches any of these words."""
    if not among.isdisjoint((word, *inflections(word))):
        return True
    return is_prefix(word) and any(other.startswith(word) for other in among)


@functools.lru_cache(maxsize=65536)
def _term(run: str) -> Term:
    if run.islower() or run.isdigit():
        return Term(whole := _folded(run), (whole,))
    shape = "".join("A" if character.isupper() else "a" if character.islower() else "0" for character in run)
    cuts = [0, *(found.start() for found in _HUMP.finditer(shape) if found.start()), len(run)]
    return Term(_folded(run), tuple(_folded(run[start:end]) for start, end in itertools.pairwise(cuts)))


def _folded(word: str) -> str:
    return word.casefold().translate(_STROKED)[:_MAX_WORD]


def _in_pairs(found: re.Match[str]) -> str:
    """Overlapping pairs of characters find a word anywhere in a run, with no dictionary."""
    return f" {' '.join(found[0][start : start + 2] for start in range(len(found[0])))} "
