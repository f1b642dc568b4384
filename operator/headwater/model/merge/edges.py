"""Unites the column mappings of several statements about one edge."""

from collections.abc import Sequence
from typing import Any, TypeVar

from headwater.model.base import ordered_union
from headwater.model.declaration import ColumnMapping, Edge, IndirectColumn

M = TypeVar("M", ColumnMapping, IndirectColumn)


def unite_columns(edges: Sequence[Edge]) -> dict[str, Any]:
    """The fields of the united edge."""
    return {
        "columns": _unite(ordered_union(edge.columns for edge in edges)),
        "indirect_columns": _unite(ordered_union(edge.indirect_columns for edge in edges)),
        "untraced_columns": sorted(ordered_union(edge.untraced_columns for edge in edges)),
        "copies_schema": any(edge.copies_schema for edge in edges),
    }


def _unite(mappings: list[M]) -> list[M]:
    """Two accounts of one transformation both stay: an edge has no home to choose between them."""
    explained = {(mapping.from_, mapping.to) for mapping in mappings if mapping.transformation}
    kept = (mapping for mapping in mappings if mapping.transformation or (mapping.from_, mapping.to) not in explained)
    return sorted(kept, key=lambda mapping: (mapping.from_, mapping.to or "", mapping.transformation or ""))
