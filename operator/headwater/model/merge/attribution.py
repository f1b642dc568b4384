"""Attribution: whose statement supplied each fact that an asset's entry shows."""

from collections import defaultdict
from collections.abc import Sequence

from headwater.model.declaration import Asset
from headwater.model.entries import AssetEntry
from headwater.model.merge.precedence import Ownership, resolve_precedence
from headwater.model.merge.schema_from import resolve_schema_from
from headwater.model.merge.schemas import best_complete, is_laid_over, match_column_case
from headwater.model.merge.source_rules import Rules
from headwater.model.responses.assets import ColumnStatedBy, StatedBy
from headwater.model.schema import Column
from headwater.model.statement import Statement
from headwater.model.uri import parse_uri

_FACTS = ("type", "sub_type", "display_name", "description", "definition", "deprecated")

_Versions = Sequence[tuple[str, Asset | Column]]
"""What each declarer says, strongest first."""


def stated_by(shown: AssetEntry, statements: Sequence[Statement[Asset]], rules: Rules) -> StatedBy:
    """Names the declarer behind each fact of a merged asset."""
    ranked = resolve_precedence(statements, Ownership(shown.workspace, shown.claimant), rules).ranked
    if shown.schema_from and not any(drift.field == "schemaFrom" for drift in shown.drift):
        ranked = [*resolve_schema_from(ranked, lambda _: shown.schema_).ranked]
    versions = [(statement.declarer.key, statement.body) for statement in ranked]
    stated = [(statement.declarer, statement.body.schema_) for statement in ranked if statement.body.schema_]
    winner = best_complete(stated, shown.workspace)
    authors = [declarer.key for declarer, schema in stated if winner is None or schema is winner]

    by_name: dict[str, list[tuple[str, Column]]] = defaultdict(list)
    for declarer, schema in stated:
        if schema is winner or is_laid_over(schema):
            for column in match_column_case(schema, winner or stated[0][1], parse_uri(shown.uri)).columns:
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
        owners=next((declarer for declarer, version in versions if version.owners), None),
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
