"""Precedence: whose statements about a subject count, and in which order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple

from headwater.model.declaration import Asset
from headwater.model.declarer import LOCAL_CLUSTER, SYNC, Declarer
from headwater.model.entries import AssetEntry, Contribution, Standing
from headwater.model.merge.schema_from import resolve_schema_from
from headwater.model.merge.schemas import best_complete, is_laid_over, respell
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

    standings = [(statement, standing(statement)) for statement in sorted(statements, key=_key)]
    return Precedence(
        home=home,
        claimant=claimant,
        ranked=sorted(
            (statement for statement in candidates if not in_conflict(statement.declarer)),
            key=lambda statement: _rank(statement.declarer, home),
        ),
        shadowed=[
            (statement, leaders[statement.declarer.identity]) for statement, how in standings if how == "replica"
        ],
        contributions=[_contribution(statement.declarer, how) for statement, how in standings],
    )


def _leading_replicas(statements: Sequence[Statement[B]]) -> dict[str, Statement[B]]:
    """One statement for all replicas: that of the lowest cluster name, with live objects and real clusters first."""

    def order(statement: Statement[B]) -> tuple[bool, bool, str]:
        declarer = statement.declarer
        return declarer.orphaned, declarer.cluster == LOCAL_CLUSTER, declarer.cluster or ""

    return {statement.declarer.identity: statement for statement in sorted(statements, key=order, reverse=True)}


def _home(statements: Sequence[Statement[B]], before: str | None) -> str | None:
    first = min(
        (statement for statement in statements if statement.makes_home),
        key=lambda statement: (
            statement.declarer.orphaned,
            statement.declarer.workspace != before,
            statement.arrival,
            _key(statement),
        ),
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


def _rank(declarer: Declarer, home: str | None) -> tuple[bool, int, bool, bool, str]:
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
    """Names the declarer behind each fact of a merged asset."""
    ranked = resolve_precedence(statements, Ownership(shown.workspace, shown.claimant)).ranked
    if shown.schema_from and not any(drift.field == "schemaFrom" for drift in shown.drift):
        ranked = [*resolve_schema_from(ranked, lambda _: shown.schema_).ranked]
    versions = [(statement.declarer.key, statement.body) for statement in ranked]
    stated = [(statement.declarer, statement.body.schema_) for statement in ranked if statement.body.schema_]
    winner = best_complete(stated, shown.workspace)
    authors = [declarer.key for declarer, schema in stated if winner is None or schema is winner]

    by_name: dict[str, list[tuple[str, Column]]] = defaultdict(list)
    for declarer, schema in stated:
        if schema is winner or is_laid_over(schema):
            for column in respell(schema, winner or stated[0][1], parse_uri(shown.uri)).columns:
                by_name[column.name].append((declarer.key, column))

    def of_column(column: Column) -> ColumnStatedBy:
        accounts = by_name[column.name]
        return ColumnStatedBy(
            type=_supplier(column, sorted(accounts, key=lambda version: version[0] not in authors), "type"),
            description=_supplier(column, accounts, "description"),
            tags=_taggers(accounts),
        )

    return StatedBy(
        **{fact: _supplier(shown, versions, fact) for fact in _FACTS},
        tags=_taggers(versions),
        schema_=authors,
        columns={column.name: of_column(column) for column in shown.schema_.columns} if shown.schema_ else {},
    )


def _supplier(shown: Asset | Column, versions: _Versions, fact: str) -> str | None:
    value = getattr(shown, fact)
    return next((declarer for declarer, version in versions if value and getattr(version, fact) == value), None)


def _taggers(versions: _Versions) -> dict[str, str]:
    taggers: dict[str, str] = {}
    for declarer, version in versions:
        for tag in version.tags:
            taggers.setdefault(tag, declarer)
    return taggers
