"""Decides whose statements about a subject count, and in which order.

Tells whose statement supplied each fact that an asset's entry shows.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple

from headwater.model.declaration import Asset
from headwater.model.declarer import LOCAL_CLUSTER, SYNC, Declarer
from headwater.model.entries import AssetEntry, Contribution, Standing
from headwater.model.merge.schemas import best_complete, borrow, is_laid_over, respell
from headwater.model.responses.assets import ColumnStatedBy, StatedBy
from headwater.model.schema import Column
from headwater.model.statement import B, Statement
from headwater.model.uri import parse_uri

_ORIGIN_ORDER = ("declared", "derived", "observed")

_FACTS = ("type", "sub_type", "display_name", "description", "owners", "definition", "deprecated")

_Versions = Sequence[tuple[str, Asset | Column]]
"""What each declarer says, strongest first."""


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
    """Each replica that does not count, with the one that speaks for it."""
    contributions: list[Contribution]

    @property
    def at_home(self) -> list[B]:
        """What the home says, or anybody where there is none."""
        return [each.body for each in self.ranked if self.home in (None, each.declarer.workspace)]

    @property
    def claim(self) -> B | None:
        return next((each.body for each in self.ranked if each.declarer.identity == self.claimant), None)


def resolve_precedence(statements: Sequence[Statement[B]], before: Ownership | None) -> Precedence[B]:
    """`before` is None for a subject that nobody can hold: an edge."""
    speakers = _one_for_each_identity(statements)
    candidates = list(speakers.values())
    home = _home(candidates, before.home) if before else None
    claimant = _claimant(candidates, home, before.claimant) if before else None

    def in_conflict(declarer: Declarer) -> bool:
        return claimant is not None and declarer.claims and declarer.identity != claimant

    def standing(statement: Statement[B]) -> Standing:
        if in_conflict(statement.declarer):
            return "conflict"
        if statement is not speakers[statement.declarer.identity]:
            return "replica"
        return "orphaned" if statement.declarer.orphaned else "active"

    standings = [(statement, standing(statement)) for statement in sorted(statements, key=_key)]
    return Precedence(
        home=home,
        claimant=claimant,
        ranked=sorted(
            (statement for statement in candidates if not in_conflict(statement.declarer)),
            key=lambda statement: _strength(statement.declarer, home),
        ),
        shadowed=[(each, speakers[each.declarer.identity]) for each, how in standings if how == "replica"],
        contributions=[_contribution(each.declarer, how) for each, how in standings],
    )


def _one_for_each_identity(statements: Sequence[Statement[B]]) -> dict[str, Statement[B]]:
    """Among replicas the lowest cluster name speaks, but a live object and a real cluster come first."""

    def order(statement: Statement[B]) -> tuple[bool, bool, str]:
        declarer = statement.declarer
        return declarer.orphaned, declarer.cluster == LOCAL_CLUSTER, declarer.cluster or ""

    return {each.declarer.identity: each for each in sorted(statements, key=order, reverse=True)}


def _home(statements: Sequence[Statement[B]], before: str | None) -> str | None:
    first = min(
        (statement for statement in statements if statement.makes_home),
        key=lambda each: (each.declarer.orphaned, each.declarer.workspace != before, each.arrival, _key(each)),
        default=None,
    )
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


def _strength(declarer: Declarer, home: str | None) -> tuple[bool, int, bool, bool, str]:
    return (
        declarer.workspace != home,
        _ORIGIN_ORDER.index(declarer.origin),
        declarer.annotates,
        declarer.orphaned,
        declarer.identity,
    )


def _contribution(declarer: Declarer, standing: Standing) -> Contribution:
    return Contribution(name=declarer.key, workspace=declarer.workspace, origin=declarer.origin, standing=standing)


def _key(statement: Statement[B]) -> str:
    return statement.declarer.key


def stated_by(shown: AssetEntry, statements: Sequence[Statement[Asset]]) -> StatedBy:
    ranked = resolve_precedence(statements, Ownership(shown.workspace, shown.claimant)).ranked
    if shown.schema_from and not any(each.field == "schemaFrom" for each in shown.drift):
        ranked = [*borrow(ranked, lambda _: shown.schema_).ranked]
    versions = [(each.declarer.key, each.body) for each in ranked]
    stated = [(each.declarer, each.body.schema_) for each in ranked if each.body.schema_]
    winner = best_complete(stated, shown.workspace)
    authors = [declarer.key for declarer, schema in stated if winner is None or schema is winner]

    by_name: dict[str, list[tuple[str, Column]]] = defaultdict(list)
    for declarer, schema in stated:
        if schema is winner or is_laid_over(schema):
            for column in respell(schema, winner or stated[0][1], parse_uri(shown.uri)).columns:
                by_name[column.name].append((declarer.key, column))

    def of_column(column: Column) -> ColumnStatedBy:
        said = by_name[column.name]
        return ColumnStatedBy(
            type=_supplier(column, sorted(said, key=lambda version: version[0] not in authors), "type"),
            description=_supplier(column, said, "description"),
            tags=_taggers(said),
        )

    return StatedBy(
        **{fact: _supplier(shown, versions, fact) for fact in _FACTS},
        tags=_taggers(versions),
        schema_=authors,
        columns={column.name: of_column(column) for column in shown.schema_.columns} if shown.schema_ else {},
    )


def _supplier(shown: Asset | Column, versions: _Versions, fact: str) -> str | None:
    value = getattr(shown, fact)
    return next((declarer for declarer, said in versions if value and getattr(said, fact) == value), None)


def _taggers(versions: _Versions) -> dict[str, str]:
    taggers: dict[str, str] = {}
    for declarer, said in versions:
        for tag in said.tags:
            taggers.setdefault(tag, declarer)
    return taggers
