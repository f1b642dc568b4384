"""Pairs what was dropped with what was added, where that looks like a rename. It breaks readers all the same."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from difflib import SequenceMatcher

from headwater.model.compatibility.tables.facts import column_facts, table_facts
from headwater.model.declaration import Asset, view_kind
from headwater.model.schema import Column, Schema
from headwater.model.uri import parse_uri

_WORD = re.compile(r"""'(?:[^']|'')*'|\w+|[^\s"`]""")
_SIMILAR = 0.7
_SHARED_COLUMNS = 0.75
_MAX_PAIRS = 10_000
"""Beyond this many candidates, nothing is told from names."""


def renamed_columns(
    before: Schema, after: Schema, old: Mapping[str, Column], new: Mapping[str, Column]
) -> dict[str, str]:
    """New keys by old ones, among those of `old` and `new`, which are the two schemas' columns."""
    dropped, added = [name for name in old if name not in new], [name for name in new if name not in old]
    if not (dropped and added):
        return {}
    was, now = column_numbers(before), column_numbers(after)
    if was and now and all(was[name] == now[name] for name in was.keys() & now.keys()):
        successors = {now[new[name].name]: name for name in added}
        return {name: successors[was[old[name].name]] for name in dropped if was[old[name].name] in successors}
    if len(dropped) * len(added) > _MAX_PAIRS:
        return {}
    places, new_places = _places(old, new), _places(new, old)

    def evidence(name: str, other: str) -> int:
        ours, theirs = old[name], new[other]
        is_in_place = places[name] == new_places[other]
        return sum(
            (
                ours.type is not None and ours.type == theirs.type,
                _are_similar(name, other),
                is_in_place and places[name][0] is not None,  # Last is where any new column goes.
                is_in_place and bool(ours.description) and ours.description == theirs.description,
                is_in_place and bool(ours.unique and theirs.unique),
            )
        )

    scores = {(name, other): evidence(name, other) for name in dropped for other in added}
    return _best_pairs({pair: score for pair, score in scores.items() if score >= 2})


def column_numbers(schema: Schema) -> dict[str, int]:
    """The server's own, by name, if it has any."""
    facts = table_facts(schema)
    columns = schema.columns if facts and facts.numbered else []
    return {column.name: column_facts(column).number or position for position, column in enumerate(columns, 1)}


def _places(names: Iterable[str], others: Mapping[str, Column]) -> dict[str, tuple[str | None, int]]:
    """Where each column stands that the other version lacks: before which that stays, and how far before."""
    places: dict[str, tuple[str | None, int]] = {}
    anchor, distance = None, 0
    for name in reversed(list(names)):
        anchor, distance = (name, 0) if name in others else (anchor, distance + 1)
        places[name] = anchor, distance
    return places


def renamed_tables(dropped: Mapping[str, Asset], added: Mapping[str, Asset]) -> dict[str, str]:
    """New URIs by old ones, for the tables and views that have another name or schema, and much the same columns."""
    old, new = _tables(dropped), _tables(added)
    having: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for uri, columns in new.items():
        for column in columns:
            having[column].append(uri)
    scores = {}
    for uri, columns in old.items() if len(old) * len(new) <= _MAX_PAIRS else ():
        ours = parse_uri(uri)
        for other, shared in Counter(other for column in columns for other in having[column]).items():
            theirs = parse_uri(other)
            share = shared / max(len(columns), len(new[other]))
            is_alike = view_kind(dropped[uri].sub_type) == view_kind(added[other].sub_type)
            is_near = (ours.scheme, ours.authority) == (theirs.scheme, theirs.authority)
            names = ours.parts[-1], theirs.parts[-1]
            by_name = (names[0] == names[1]) + _are_similar(*names)
            if is_alike and is_near and (share >= 0.5 if by_name else share >= _SHARED_COLUMNS and shared > 1):
                scores[uri, other] = share + by_name / 10
    return _best_pairs(scores)


def with_new_references(table: Asset, successors: Mapping[str, str]) -> Asset:
    """A foreign key follows its table to a new name, which is no change of the key."""
    schema = table.schema_
    if not (schema and any(key.references in successors for key in schema.foreign_keys)):
        return table
    keys = [
        key.model_copy(update={"references": successors.get(key.references, key.references)})
        for key in schema.foreign_keys
    ]
    return table.model_copy(update={"schema_": schema.model_copy(update={"foreign_keys": keys})})


def only_follows(before: str, after: str, renames: Collection[tuple[str, str]]) -> bool:
    """Whether two queries differ in nothing but these old and new names.

    >>> only_follows("SELECT t.email FROM t", "SELECT t.mail AS email FROM t", [("email", "mail")])
    True
    """
    old, new = _WORD.findall(before), _WORD.findall(after)
    for index in reversed(range(len(new) - 2) if renames else ()):  # It keeps its old name by an alias.
        if index + 2 < len(new) and new[index + 1].upper() == "AS" and (new[index + 2], new[index]) in renames:
            del new[index + 1 : index + 3]
    return len(old) == len(new) and all(pair[0] == pair[1] or pair in renames for pair in zip(old, new, strict=True))


def _tables(assets: Mapping[str, Asset]) -> dict[str, set[tuple[str, str | None]]]:
    return {
        uri: {(column.name, column.type) for column in asset.schema_.columns}
        for uri, asset in assets.items()
        if asset.schema_ and asset.schema_.complete and parse_uri(uri).engine
    }


def _are_similar(name: str, other: str) -> bool:
    """
    >>> _are_similar("email", "email_address"), _are_similar("adress", "address"), _are_similar("id", "paid")
    (True, True, False)
    """
    ours, theirs = (set(one.lower().split("_")) for one in (name, other))
    return ours <= theirs or theirs <= ours or SequenceMatcher(None, name.lower(), other.lower()).ratio() >= _SIMILAR


def _best_pairs(scores: Mapping[tuple[str, str], float]) -> dict[str, str]:
    """The pairs in which each is better for the other than any rival."""
    rivals: dict[tuple[int, str], list[float]] = defaultdict(list)
    for pair, score in scores.items():
        for end in enumerate(pair):
            rivals[end].append(score)
    best = {end: max(found) for end, found in rivals.items() if found.count(max(found)) == 1}
    return dict(pair for pair, score in scores.items() if all(best.get(end) == score for end in enumerate(pair)))
