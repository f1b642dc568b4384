"""Seniority: the first to arrive keeps a subject, also in a catalog that is emptied and filled again.

Each object remembers in its status since when it has held its place, and returns with that time as its arrival.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from headwater.model.declarer import Declarer
from headwater.model.merge.precedence import Ownership
from headwater.model.merge.summary import Summary
from headwater.model.statement import Statement

_Statements = Sequence[Statement[Any]]


def without_juniors(before: Ownership, about: _Statements, returning: str, arrival: int) -> Ownership:
    """Whoever took a subject while an older declarer was away does not keep it for having been the holder."""
    seniors = [
        statement.declarer
        for statement in about
        if statement.makes_home and statement.arrival <= arrival and statement.declarer.key != returning
    ]
    return Ownership(
        before.home if any(senior.workspace == before.home for senior in seniors) else None,
        before.claimant if any(senior.identity == before.claimant for senior in seniors) else None,
    )


def successor_arrival(declarer: Declarer, about: _Statements) -> int | None:
    """A new declarer of the home goes right behind the others there, so that replacing an object loses no place."""
    colleagues = (
        statement.arrival + 1
        for statement in about
        if statement.makes_home
        and statement.declarer.workspace == declarer.workspace
        and statement.declarer.key != declarer.key
    )
    return max(colleagues, default=None)


class Seat(NamedTuple):
    """A statement without its body."""

    declarer: Declarer
    arrival: int
    makes_home: bool


def may_be_behind(declarer: Declarer, entry: Summary) -> bool:
    """If not, its place is 0."""
    return (
        (declarer.claims and entry.claimant not in (None, declarer.identity))
        or (declarer.makes_home and entry.workspace not in (None, declarer.workspace))
        or any(one.standing == "replica" and one.name == declarer.key for one in entry.declarers)
    )


def place(declarer_key: str, about: Sequence[Seat], entry: Summary) -> int:
    """The earliest arrival that leaves a declarer behind all who hold the subject against it. 0 if nobody does."""
    own = next((statement for statement in about if statement.declarer.key == declarer_key), None)
    if own is None:
        return 0
    counting = {declarer.name for declarer in entry.declarers if declarer.standing in ("active", "orphaned")}
    home, claimant = entry.workspace, entry.claimant

    def is_ahead(other: Seat) -> bool:
        return (
            other.declarer.identity == own.declarer.identity
            or (own.declarer.claims and other.declarer.identity == claimant)
            or (own.makes_home and other.makes_home and other.declarer.workspace == home != own.declarer.workspace)
        )

    ahead = [
        other.arrival for other in about if other is not own and other.declarer.key in counting and is_ahead(other)
    ]
    return max(own.arrival, max(ahead) + 1) if ahead else 0
