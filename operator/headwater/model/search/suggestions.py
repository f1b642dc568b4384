"""Typo suggestions: ranks declared URIs by how close they are to an unknown one."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from headwater.model.search.tokens import inflections, squashed
from headwater.model.uri import parse_uri

_SHORTEST = 4  # Among shorter names, nearly every one is a letter away from another.


class _Pieces(NamedTuple):
    scheme: str
    host: str
    port: str
    names: list[str]


def closest_uri(uri: str, candidates: Iterable[str]) -> str | None:
    """The candidate that was most likely meant, if any is close."""
    unknown = _pieces(uri)
    ranked = [
        (rank, candidate)
        for candidate in candidates
        if candidate != uri and (rank := _distance(unknown, _pieces(candidate))) is not None
    ]
    return min(ranked)[1] if ranked else None


def _distance(one: _Pieces, other: _Pieces) -> int | None:
    """Lower for the likelier typos. None unless the URIs differ in one thing, case aside."""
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
    if _is_one_edit(one, other) or one in inflections(other) or other in inflections(one):
        return True
    return squashed(one) == squashed(other) != ""


def _is_one_edit(one: str, other: str) -> bool:
    """Whether a letter was added, left out or changed, or two were swapped."""
    from rapidfuzz.distance import OSA  # Most commands never suggest anything.

    return max(len(one), len(other)) >= _SHORTEST and OSA.distance(one, other, score_cutoff=1) <= 1


@functools.lru_cache(maxsize=8192)
def _pieces(text: str) -> _Pieces:
    uri = parse_uri(text)
    host, _, port = (uri.authority or "").rpartition(":")
    if not (host and port.isdigit()):
        host, port = uri.authority or "", ""
    names = uri.parts if uri.engine else re.split("[./:]", uri.name)
    return _Pieces(uri.scheme, host, port, [name.casefold() for name in names])
