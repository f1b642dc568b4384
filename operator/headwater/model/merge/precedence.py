"""Precedence: whose statements about a subject count, and in which order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple

from headwater.model.declarer import LOCAL_CLUSTER, SYNC, Declarer
from headwater.model.entries import Contribution, Standing
from headwater.model.statement import B, Statement

_ORIGIN_ORDER = ("declared", "derived", "observed")


class Ownership(NamedTuple):
    """Who held a subject before this merge. They keep it against equals until they let go."""

    home: str | None = None
    claimant: str | None = None


@dataclass(frozen=True)
class Precedence(Generic[B]):
    home: str | None
    claimant: str | None
    """An identity, not a key: replicas hold a claim together."""
    ranked: list[Statement[B]]
    """The statements that count, strongest first."""
    shadowed: list[tuple[Statement[B], Statement[B]]]
    """Each replica that does not count, with the one that counts in its place."""
    contributions: list[Contribution]

    @property
    def at_home(self) -> list[B]:
        """The bodies that the home states, or all of them where there is no home."""
        return [statement.body for statement in self.ranked if self.home in (None, statement.declarer.workspace)]

    @property
    def claim(self) -> B | None:
        return next((statement.body for statement in self.ranked if statement.declarer.identity == self.claimant), None)


def resolve_precedence(statements: Sequence[Statement[B]], before: Ownership | None) -> Precedence[B]:
    """Picks the home and the claimant, and ranks the statements. `before` is None if nobody can hold the subject."""
    leaders = _leading_replicas(statements)
    candidates = list(leaders.values())
    home = _home(candidates, before.home) if before else None
    claimant = _claimant(candidates, home, before.claimant) if before else None

    def in_conflict(declarer: Declarer) -> bool:
        return claimant is not None and declarer.claims and declarer.identity != claimant

    def standing(statement: Statement[B]) -> Standing:
        if in_conflict(statement.declarer):
            return "conflict"
        if statement is not leaders[statement.declarer.identity]:
            return "replica"
        return "orphaned" if statement.declarer.orphaned else "active"

    shadowed, contributions = [], []
    for statement in sorted(statements, key=lambda statement: statement.declarer.key):
        declarer, how = statement.declarer, standing(statement)
        contributions.append(
            Contribution(name=declarer.key, workspace=declarer.workspace, origin=declarer.origin, standing=how)
        )
        if how == "replica":
            shadowed.append((statement, leaders[declarer.identity]))
    counting = (statement for statement in candidates if not in_conflict(statement.declarer))
    ranked = sorted(counting, key=lambda statement: _rank(statement.declarer, home))
    return Precedence(home, claimant, ranked, shadowed, contributions)


def _leading_replicas(statements: Sequence[Statement[B]]) -> dict[str, Statement[B]]:
    """One statement for all replicas: that of the lowest cluster name, with live objects and real clusters first."""

    def order(statement: Statement[B]) -> tuple[bool, bool, str]:
        declarer = statement.declarer
        return declarer.orphaned, declarer.cluster == LOCAL_CLUSTER, declarer.cluster or ""

    return {statement.declarer.identity: statement for statement in sorted(statements, key=order, reverse=True)}


def _home(statements: Sequence[Statement[B]], before: str | None) -> str | None:
    def order(statement: Statement[B]) -> tuple[bool, bool, int, str]:
        declarer = statement.declarer
        return declarer.orphaned, declarer.workspace != before, statement.arrival, declarer.key

    first = min((statement for statement in statements if statement.makes_home), key=order, default=None)
    return first.declarer.workspace if first else None


def _claimant(statements: Sequence[Statement[B]], home: str | None, before: str | None) -> str | None:
    def order(statement: Statement[B]) -> tuple[bool, bool, bool, bool, int, str]:
        declarer = statement.declarer
        return (
            declarer.orphaned,
            declarer.workspace != home,
            declarer.kind == SYNC,
            declarer.identity != before,
            statement.arrival,
            declarer.key,
        )

    winner = min((statement for statement in statements if statement.declarer.claims), key=order, default=None)
    return winner.declarer.identity if winner else None


def _rank(declarer: Declarer, home: str | None) -> tuple[bool, int, bool, bool, str]:
    return (
        declarer.workspace != home,
        _ORIGIN_ORDER.index(declarer.origin),
        declarer.annotates,
        declarer.orphaned,
        declarer.identity,
    )
