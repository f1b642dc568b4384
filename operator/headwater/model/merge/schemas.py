"""Merges the schemas that several declarers state for one asset.

The best complete schema wins, and the others add their descriptions, tags and checks. Without one, all are united.
"""

from collections.abc import Sequence

from pydantic import JsonValue

from headwater.model.base import first_set, ordered_union
from headwater.model.column_names import ignores_case
from headwater.model.declaration import Asset
from headwater.model.declarer import Declarer
from headwater.model.entries import Drift
from headwater.model.merge.drift import disagreeing_fields, schema_drift
from headwater.model.schema import Column, Schema, is_expectation
from headwater.model.statement import Statement
from headwater.model.uri import Uri

TESTED_FACTS: dict[str, JsonValue] = {"tested": True}
"""The facts that mark a schema whose constraints tests, such as dbt's, find true. The store need not enforce them."""

_Stated = tuple[Declarer, Schema]


def merge_schemas(ranked: Sequence[Statement[Asset]], home: str | None, uri: Uri) -> tuple[Schema | None, list[Drift]]:
    """The schema that the catalog shows, and each declarer's drift from it."""
    stated = [(statement.declarer, statement.body.schema_) for statement in ranked if statement.body.schema_]
    # Statements of the same text share their records, so most repetition is found by identity.
    distinct = {id(schema): schema for _, schema in stated}
    if len(distinct) < 2:
        return (stated[0][1] if stated else None), []

    winning, winner = _best_complete(stated, home) or (None, None)
    stored = best_complete([(declarer, schema) for declarer, schema in stated if not _is_tested(schema)], home)
    reference = winner or stated[0][1]
    respelled = {
        key: beside_stored(match_column_case(schema, reference, uri), stored) for key, schema in distinct.items()
    }
    aligned = [(declarer, respelled[id(schema)]) for declarer, schema in stated]
    if winning and winner:
        winner = respelled[id(winner)]
        # The winner keeps its rank, so that another workspace cannot override the home's comments.
        overlays = [schema for declarer, schema in aligned if declarer is winning or is_laid_over(schema)]
        at_home = [schema for declarer, schema in aligned if declarer.workspace == home and not is_expectation(schema)]
        is_foreign = bool(at_home) and winning.workspace != home
        merged = _lay_over(_prefer_home(winner, _unite(at_home), uri) if is_foreign else winner, overlays)
    elif any(map(is_expectation, schemas := list(respelled.values()))):
        stored_first = sorted(schemas, key=is_expectation)  # What a program expects only fills the gaps.
        merged = _lay_over(_unite(stored_first), schemas).model_copy(update={"facts": stored_first[0].facts})
    else:
        merged = _unite(schemas)
    drifts, agreeing = [], set()
    for declarer, schema in aligned:
        if id(schema) not in agreeing:
            drifts += (found := list(schema_drift(declarer, schema, merged, uri)))
            if not found:
                agreeing.add(id(schema))
    return merged, drifts


def best_complete(stated: Sequence[_Stated], home: str | None) -> Schema | None:
    """The complete schema that wins: the home's first, then a live object's, then a scan's."""
    best = _best_complete(stated, home)
    return best[1] if best else None


def is_laid_over(schema: Schema) -> bool:
    """Whether its descriptions, tags and checks are shown when another schema wins."""
    return not schema.complete or _is_tested(schema)


def match_column_case(schema: Schema, reference: Schema, uri: Uri) -> Schema:
    """Spell a partial schema's columns as the reference does, where the engine takes them for the same."""
    engine = uri.engine
    if schema.complete or engine is None:
        return schema
    actual = {column.name for column in reference.columns}
    unmatched = {name.lower(): name for name in sorted(actual - {column.name for column in schema.columns})}
    spelling = {}
    for name in ordered_union([(column.name for column in schema.columns), schema.primary_key]):
        candidate = unmatched.get(name.lower())
        if name not in actual and candidate and (ignores_case(uri) or engine.fold(name) == candidate):
            spelling[name] = unmatched.pop(name.lower())
    if not spelling:
        return schema
    columns = [column.model_copy(update={"name": spelling.get(column.name, column.name)}) for column in schema.columns]
    primary_key = [spelling.get(name, name) for name in schema.primary_key]
    return schema.model_copy(update={"columns": columns, "primary_key": primary_key})


def beside_stored(schema: Schema, stored: Schema | None) -> Schema:
    """Aligns a tested schema with the store's: it takes the store's constraints, and keeps its others as checks."""
    if not stored or not _is_tested(schema) or _is_tested(stored):
        return schema
    actual = {column.name: column for column in stored.columns}
    enforced = [set(key) for key in (stored.primary_key, *stored.unique_keys) if key]
    enforced += [{column.name} for column in stored.columns if column.unique]

    def is_unenforced(key: Sequence[str]) -> bool:
        return not any(unique <= set(key) for unique in enforced)

    def aligned(column: Column) -> Column:
        if not (theirs := actual.get(column.name)):
            return column
        only_tested = []
        if column.nullable is False and theirs.nullable is not False:
            only_tested.append("not null (tested)")
        if (column.unique or schema.primary_key == [column.name]) and is_unenforced([column.name]):
            only_tested.append("unique (tested)")
        checks = ordered_union([only_tested, column.checks])
        return column.model_copy(update={"nullable": theirs.nullable, "unique": theirs.unique, "checks": checks})

    keys = [key for key in (schema.primary_key, *schema.unique_keys) if len(key) > 1 and is_unenforced(key)]
    references = [(set(key.columns), key.references) for key in stored.foreign_keys]
    checks = [f"unique ({', '.join(key)}) (tested)" for key in keys] + [
        f"({', '.join(key.columns)}) references {key.references} ({', '.join(key.referenced_columns)}) (tested)"
        for key in schema.foreign_keys
        if (set(key.columns), key.references) not in references
    ]
    return schema.model_copy(
        update={
            "columns": [aligned(column) for column in schema.columns],
            "primary_key": stored.primary_key,
            "unique_keys": stored.unique_keys,
            "foreign_keys": stored.foreign_keys,
            "checks": ordered_union([checks, schema.checks]),
        }
    )


def _is_tested(schema: Schema) -> bool:
    return schema.facts.get("tested") is True


def _best_complete(stated: Sequence[_Stated], home: str | None) -> _Stated | None:
    def order(pair: _Stated) -> tuple[bool, bool, bool, str]:
        declarer = pair[0]
        return declarer.workspace != home, declarer.orphaned, declarer.origin != "observed", declarer.identity

    return min((pair for pair in stated if pair[1].complete), key=order, default=None)


def _prefer_home(foreign: Schema, home: Schema, uri: Uri) -> Schema:
    """Another workspace's complete schema fills the home's gaps. Where the two disagree, the home wins."""
    columns = {column.name: column for column in foreign.columns}
    for ours in home.columns:
        theirs = columns.get(ours.name, ours)
        kept = {field: getattr(ours, field) for field in disagreeing_fields(ours, theirs, uri)}
        kept |= {field: value for field in ("default", "generated") if (value := getattr(ours, field))}
        columns[ours.name] = theirs.model_copy(update=kept)
    keys = {field: value for field in ("primary_key", "unique_keys", "foreign_keys") if (value := getattr(home, field))}
    is_complete = len(columns) == len(foreign.columns)  # One that lacks a column of the home's proves nothing absent.
    return foreign.model_copy(update={"complete": is_complete, "columns": list(columns.values()), **keys})


def _lay_over(winner: Schema, ranked: Sequence[Schema]) -> Schema:
    versions = _columns_by_name(ranked)
    columns = [column.model_copy(update=_annotations(versions[column.name])) for column in winner.columns]
    return winner.model_copy(update={"columns": columns, "checks": ordered_union(schema.checks for schema in ranked)})


def _unite(ranked: Sequence[Schema]) -> Schema:
    columns = []
    for name, versions in _columns_by_name(ranked).items():
        if all(vars(version) == vars(versions[0]) for version in versions[1:]):
            columns.append(versions[0])
            continue
        facts = {
            field: first_set(getattr(version, field) for version in versions)
            for field in ("type", "nullable", "required", "unique", "default", "generated", "cut")
        }
        facts["facts"] = first_set(version.facts for version in versions) or {}
        columns.append(Column(name=name).model_copy(update=facts | _annotations(versions)))
    return Schema(
        columns=columns,
        primary_key=first_set(schema.primary_key for schema in ranked) or [],
        unique_keys=first_set(schema.unique_keys for schema in ranked) or [],
        foreign_keys=first_set(schema.foreign_keys for schema in ranked) or [],
        checks=ordered_union(schema.checks for schema in ranked),
        facts=first_set(schema.facts for schema in ranked) or {},
    )


def _columns_by_name(ranked: Sequence[Schema]) -> dict[str, list[Column]]:
    versions: dict[str, list[Column]] = {}
    for schema in ranked:
        for column in schema.columns:
            versions.setdefault(column.name, []).append(column)
    return versions


def _annotations(versions: Sequence[Column]) -> dict[str, object]:
    """What people say about a column, as opposed to what the database knows."""
    return {
        "description": first_set(version.description for version in versions),
        "tags": ordered_union(version.tags for version in versions),
        "checks": ordered_union(version.checks for version in versions),
    }
