"""Decides whether one URI is a slip for another."""

import functools
import itertools
import operator
import re
from collections.abc import Iterable
from typing import NamedTuple

from headwater.model.search.tokens import other_numbers, squashed
from headwater.model.uri import parse_uri

_SHORTEST = 4  # Among shorter names, nearly every one is a letter away from another.


class _Pieces(NamedTuple):
    scheme: str
    host: str
    port: str
    names: list[str]


def nearest(uri: str, candidates: Iterable[str]) -> str | None:
    meant = _pieces(uri)
    ranked = [
        (rank, each) for each in candidates if each != uri and (rank := _distance(meant, _pieces(each))) is not None
    ]
    return min(ranked)[1] if ranked else None


def _distance(one: _Pieces, other: _Pieces) -> int | None:
    """Lower for the likelier slips. None unless they differ in one thing, case aside."""
    if one.names == other.names and one.host == other.host:
        return (one.scheme != other.scheme) + (one.port != other.port)  # Another scheme brings its own default port.
    if (one.scheme, one.port) != (other.scheme, other.port):
        return None
    if one.names == other.names:
        short, long = sorted((one.host, other.host), key=len)
        return 3 if long.startswith(f"{short}.") or _is_one_edit(short, long) else None
    if one.host != other.host:
        return None
    fewer, more = sorted((one.names, other.names), key=len)
    if len(fewer) != len(more):  # As when the schema was left out.
        return 4 if any(more[:gap] + more[gap + 1 :] == fewer for gap in range(len(more) - 1)) else None
    differing = [pair for pair in zip(fewer, more, strict=True) if pair[0] != pair[1]]
    return 3 if len(differing) == 1 and _is_misspelt(*differing[0]) else None


def _is_misspelt(one: str, other: str) -> bool:
    if re.sub("[0-9]+", "0", one) == re.sub("[0-9]+", "0", other):
        return False  # Another year, version or shard is another thing.
    if _is_one_edit(one, other) or one in other_numbers(other) or other in other_numbers(one):
        return True
    return squashed(one) == squashed(other) != ""


def _is_one_edit(one: str, other: str) -> bool:
    """A letter added, left out or changed, or two swapped."""
    if max(len(one), len(other)) < _SHORTEST:
        return False
    same = sum(1 for _ in itertools.takewhile(bool, map(operator.eq, one, other)))
    one, other = one[same:], other[same:]
    swapped = one[1:2] + one[:1] + one[2:]
    return other in (one[1:], swapped) or other[1:] in (one, one[1:])


@functools.lru_cache(maxsize=8192)
def _pieces(text: str) -> _Pieces:
    uri = parse_uri(text)
    host, _, port = (uri.authority or "").rpartition(":")
    if not (host and port.isdigit()):
        host, port = uri.authority or "", ""
    names = uri.parts if uri.engine else re.split("[./:]", uri.name)
    return _Pieces(uri.scheme, host, port, [name.casefold() for name in names])
