"""Column lineage over one edge: what it carries from a column, or from a whole asset, to its other end."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from headwater.model.column_names import ColumnNames, enclosing
from headwater.model.declaration import ANY_COLUMN, ColumnMapping, IndirectColumn
from headwater.model.declarer import OPENLINEAGE
from headwater.model.entries import EdgeEntry
from headwater.model.merge.edges import how_of, is_mapped
from headwater.model.responses.check import How as How

Direction = Literal["upstream", "downstream"]

STRENGTH: tuple[How, ...] = ("flows", "joins-or-filters", "names", "triggers")
"""Strongest first."""


class Carried(NamedTuple):
    """What a column at the near end of an edge leads to."""

    column: str | None
    """At the far end. None stands for all of that asset."""
    certain: bool = True
    how: How = "flows"
    mapping: ColumnMapping | IndirectColumn | None = None
    untraced: str | None = None
    """The untraced column that makes it possible."""


class ColumnFlow:
    def __init__(
        self, edge: EdgeEntry, names: ColumnNames, direction: Direction, home_of: Callable[[str], str | None]
    ) -> None:
        """`names` are those of the near end, from which the edge is crossed."""
        self.edge = edge
        self._home_of = home_of
        self.is_mapped = is_mapped(edge)
        self._names = names
        self._all: list[Carried] = []
        self._from_any: list[Carried] = []
        self._from_unnamed: list[Carried] = []
        self._from: dict[str, list[Carried]] = defaultdict(list)
        self._from_inside: dict[str, list[Carried]] = defaultdict(list)

        is_downstream = direction == "downstream"
        mappings: list[ColumnMapping | IndirectColumn] = [*edge.columns, *edge.indirect_columns]
        for mapping in mappings:
            near, far = (mapping.from_, mapping.to) if is_downstream else (mapping.to, mapping.from_)
            self._index(near, Carried(far, not edge.possible, how_of(mapping), mapping))
        is_partial = ANY_COLUMN not in edge.untraced_columns and not self._maps_for(edge.unmapped_by)
        for untraced in [*edge.untraced_columns, ANY_COLUMN] if is_partial else edge.untraced_columns:
            if untraced == ANY_COLUMN:
                # Any input may have further uses, but an output that is mapped has no further inputs.
                self._all.append(more := Carried(None, False, untraced=ANY_COLUMN))
                (self._from_any if is_downstream else self._from_unnamed).append(more)
                continue
            near, far = (None, untraced) if is_downstream else (untraced, None)
            self._index(near, Carried(far, False, untraced=untraced))

    @property
    def how(self) -> How:
        """How the edge as a whole bears on its far end."""
        return "joins-or-filters" if self._all and all(carried.how != "flows" for carried in self._all) else "flows"

    @property
    def jobs(self) -> list[str]:
        """The jobs that report this edge through OpenLineage."""
        return [declarer.name for declarer in self.edge.declarers if declarer.name.startswith(f"{OPENLINEAGE}/")]

    @property
    def workspaces(self) -> set[str]:
        return {declarer.workspace for declarer in self.edge.declarers}

    @property
    def is_from_home(self) -> bool:
        """Whether the consumer's home has mapped its columns."""
        return self._home_of(self.edge.to) in mapping_workspaces(self.edge)

    def needs_home_for(self, workspaces: Collection[str]) -> bool:
        return bool(workspaces) and not mapping_workspaces(self.edge).issuperset(workspaces)

    def _maps_for(self, workspaces: Collection[str]) -> bool:
        """Whether the mappings are all that these workspaces' edges without columns can carry.

        Only they or the consumer's home can say so. Anybody else could hide the consumer by mapping one column.
        """
        return not self.needs_home_for(workspaces) or self.is_from_home

    def answers_for(self, way_on: "ColumnFlow") -> bool:
        """Whether these mappings replace the path through a pipeline that goes on over `way_on`.

        What one job reports of its columns says nothing of another job between the same two assets.
        """
        if self.edge.possible and not way_on.edge.possible:
            return False
        is_same_job = not self.jobs or not set(self.jobs).isdisjoint(way_on.jobs)
        return self.is_mapped and is_same_job and self._maps_for(way_on.workspaces)

    def carries(self, column: str | None) -> list[Carried]:
        """What a column leads to at the far end. None stands for the whole asset."""
        if column is None:
            # Whatever is done with the columns, one asset reads the other.
            whole = Carried(None, not self.edge.possible)
            return self._all if any(carried.mapping for carried in self._all) else [whole, *self._all]
        if not self.is_mapped:
            return [Carried(None, certain=False)]
        return [*(self.naming(column) or self._from_unnamed), *self._from_any]

    def naming(self, column: str) -> list[Carried]:
        """What is carried by the mappings that name this column, a field inside it, or what it is a field of."""
        key = self._names.key(column)
        found = [*self._from.get(key, ())]
        for outer in enclosing(key):
            found += self._from.get(outer, ())
        return found + self._from_inside.get(key, [])

    def _index(self, near: str | None, carried: Carried) -> None:
        self._all.append(carried)
        if near is None:
            self._from_any.append(carried)
            return
        key = self._names.key(near)
        self._from[key].append(carried)
        for outer in enclosing(key):
            self._from_inside[outer].append(carried)


def mapping_workspaces(edge: EdgeEntry) -> set[str]:
    return {declarer.workspace for declarer in edge.declarers} - {*edge.unmapped_by} if is_mapped(edge) else set()


def named_columns(edge: EdgeEntry, uri: str) -> list[str]:
    """The columns that an edge names at one of its ends."""
    mappings: list[ColumnMapping | IndirectColumn] = [*edge.columns, *edge.indirect_columns]
    named = [mapping.from_ for mapping in mappings] if uri == edge.from_ else []
    if uri == edge.to:
        named += [*(mapping.to for mapping in mappings if mapping.to), *edge.untraced_columns]
    return [column for column in named if column != ANY_COLUMN]
