"""`schemaFrom`: what taking another asset's schema adds to the statements about an asset, and to its edge."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from headwater.model.declaration import Asset, ColumnMapping, Edge
from headwater.model.entries import Drift
from headwater.model.schema import Schema
from headwater.model.statement import Statement
from headwater.model.uri import normalise_endpoint, normalise_uri

SchemaResolver = Callable[[str], Schema | None]
"""The schema that others may take from the asset of a URI."""


class SchemaFrom(NamedTuple):
    source: str | None
    ranked: Sequence[Statement[Asset]]
    drift: list[Drift]


def resolve_schema_from(ranked: Sequence[Statement[Asset]], schema_of: SchemaResolver) -> SchemaFrom:
    """Adds the schema that `schemaFrom` names as one more statement by the same declarer, just behind its own."""
    for rank, statement in enumerate(ranked, 1):
        if statement.body.schema_from:
            source = normalise_uri(statement.body.schema_from)
            # An alias can make an asset its own source.
            if source == normalise_uri(statement.body.uri) or not (schema := schema_of(source)):
                drift = Drift(declarer=statement.declarer.key, field="schemaFrom", stated=source)
                return SchemaFrom(source, ranked, [drift])
            copied = replace(statement, body=Asset(uri=statement.body.uri, schema_=schema))
            return SchemaFrom(source, [*ranked[:rank], copied, *ranked[rank:]], [])
    return SchemaFrom(None, ranked, [])


def with_copied_columns(edge: Edge, schema_of: SchemaResolver) -> Edge:
    """Adds a mapping for each column to an edge that copies its schema."""
    if not edge.copies_schema or (source := normalise_endpoint(edge.from_)) == normalise_endpoint(edge.to):
        return edge
    if not (schema := schema_of(source)):
        return edge
    copied = [ColumnMapping(from_=column.name, to=column.name) for column in schema.columns]
    return edge.model_copy(update={"columns": [*edge.columns, *copied]})
