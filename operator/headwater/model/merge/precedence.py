"""Precedence: whose statements about a subject count, and in which order."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

from headwater.model.declarer import LOCAL_CLUSTER, SYNC, Declarer, Origin
from headwater.model.entries import Contribution, Standing
from headwater.model.merge.source_rules import Rules, SourceRule, refusing_rule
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
    guests: dict[str, SourceRule]
    """By key, the declarers that a Source does not allow here, each with the rule that says so."""

    @property
    def at_home(self) -> list[B]:
        """The bodies that the home states, or all of them where there is no home."""
        return [statement.body for statement in self.ranked if self.home in (None, statement.declarer.workspace)]

    @property
    def claim(self) -> Statement[B] | None:
        return next((statement for statement in self.ranked if statement.declarer.identity == self.claimant), None)


def resolve_precedence(
    statements: Sequence[Statement[B]], before: Ownership | None, rules: Rules = ()
) -> Precedence[B]:
    """Picks the home and the claimant, and ranks the statements. `before` is None if nobody can hold the subject."""
    if len(statements) == 1 and not rules:
        return _uncontested(statements[0], may_be_held=before is not None)
    leaders = _leading_replicas(statements)
    candidates = list(leaders.values())
    refused = [(statement, rule) for statement in candidates if (rule := refusing_rule(statement, rules))]
    guests = {statement.declarer.key: rule for statement, rule in refused}
    home = claimant = None
    if before:
        home = _home([statement for statement in candidates if statement.declarer.key not in guests], before.home)
        # What only a guest declares exists all the same, and belongs to the workspace of its Source.
        home = home or next((rule.workspace for statement, rule in refused if statement.makes_home), None)
        guests = {guest.declarer.key: rule for guest, rule in refused if guest.declarer.workspace != home}
        claimant = _claimant(candidates, home, before.claimant, guests)

    def in_conflict(declarer: Declarer) -> bool:
        return claimant is not None and declarer.claims and declarer.identity != claimant

    def standing(statement: Statement[B]) -> Standing:
        if in_conflict(statement.declarer):
            return "conflict"
        if statement is not leaders[statement.declarer.identity]:
            return "replica"
        return "orphaned" if statement.declarer.orphaned else "active"

    def rank(statement: Statement[B]) -> tuple[bool, bool, bool, int, bool, bool, int, str]:
        declarer = statement.declarer
        return (
            declarer.workspace != home,
            bool(guests) and not (statement.makes_home or declarer.scans),  # Notes and events overrule no guest.
            declarer.key in guests,
            _ORIGIN_ORDER.index(declarer.origin),
            declarer.annotates,
            declarer.orphaned,
            -declarer.priority,
            declarer.identity,
        )

    shadowed, contributions = [], []
    for statement in sorted(statements, key=lambda statement: statement.declarer.key):
        declarer, how = statement.declarer, standing(statement)
        rule = guests.get(leaders[declarer.identity].declarer.key) if guests and how != "conflict" else None
        contributions.append(_contribution(declarer.key, declarer.workspace, declarer.origin, how, rule and rule.uri))
        if how == "replica":
            shadowed.append((statement, leaders[declarer.identity]))
    ranked = sorted((statement for statement in candidates if not in_conflict(statement.declarer)), key=rank)
    return Precedence(home, claimant, ranked, shadowed, contributions, guests)


def _uncontested(statement: Statement[B], *, may_be_held: bool) -> Precedence[B]:
    """Most subjects have one statement."""
    declarer = statement.declarer
    home = declarer.workspace if may_be_held and statement.makes_home else None
    claimant = declarer.identity if may_be_held and declarer.claims else None
    standing: Standing = "orphaned" if declarer.orphaned else "active"
    contribution = _contribution(declarer.key, declarer.workspace, declarer.origin, standing, None)
    return Precedence(home, claimant, [statement], [], [contribution], {})


@functools.lru_cache(maxsize=1024)  # A declarer has the same part in most of its subjects.
def _contribution(key: str, workspace: str, origin: Origin, standing: Standing, guest_of: str | None) -> Contribution:
    return Contribution(name=key, workspace=workspace, origin=origin, standing=standing, guest_of=guest_of)


def replica_order(declarer: Declarer, arrival: int) -> tuple[bool, bool, int, int, str]:
    """Live objects and real clusters come first, then by priority, then the oldest."""
    return declarer.orphaned, declarer.cluster == LOCAL_CLUSTER, -declarer.priority, arrival, declarer.key


def _leading_replicas(statements: Sequence[Statement[B]]) -> dict[str, Statement[B]]:
    """One statement for all replicas."""
    ordered = sorted(statements, key=lambda one: replica_order(one.declarer, one.arrival), reverse=True)
    return {statement.declarer.identity: statement for statement in ordered}


def _home(statements: Sequence[Statement[B]], before: str | None) -> str | None:
    def order(statement: Statement[B]) -> tuple[bool, bool, int, str]:
        declarer = statement.declarer
        return declarer.orphaned, declarer.workspace != before, statement.arrival, declarer.key

    first = min(_by_priority([statement for statement in statements if statement.makes_home]), key=order, default=None)
    return first.declarer.workspace if first else None


def _claimant(
    statements: Sequence[Statement[B]], home: str | None, before: str | None, guests: dict[str, SourceRule]
) -> str | None:
    def status(statement: Statement[B]) -> tuple[bool, bool, bool, bool]:
        declarer = statement.declarer
        return declarer.key in guests, declarer.orphaned, declarer.workspace != home, declarer.kind == SYNC

    def order(statement: Statement[B]) -> tuple[bool, int, str]:
        return statement.declarer.identity != before, statement.arrival, statement.declarer.key

    claiming = [statement for statement in statements if statement.declarer.claims]
    best = min(map(status, claiming), default=None)
    equals = _by_priority([statement for statement in claiming if status(statement) == best])
    return min(equals, key=order).declarer.identity if equals else None


def _by_priority(statements: list[Statement[Any]]) -> list[Statement[Any]]:
    """Without the objects whose cluster another's outranks. Priority says nothing of a registration or a sync."""
    priorities = [
        statement.declarer.priority
        for statement in statements
        if statement.declarer.is_in_a_cluster and not statement.declarer.orphaned
    ]
    highest = max(priorities, default=0)
    return [
        statement
        for statement in statements
        if not (priorities and statement.declarer.is_in_a_cluster) or statement.declarer.priority >= highest
    ]
