"""Column lineage over one edge: what it carries from a column, or from a whole asset, to its other end."""

import difflib
import functools
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from headwater.model.declaration import ANY_COLUMN, ColumnMapping, IndirectColumn
from headwater.model.entries import EdgeEntry
from headwater.model.scans import OPENLINEAGE
from headwater.model.schema import Column, Schema
from headwater.model.uri import Uri

_AMBIGUOUS = re.compile(r'^$|^\s|\s$|[."\x00-\x1f]|\[\]|\{\}')
_NESTING = re.compile(r"\.|\[\]|\{\}")

Direction = Literal["upstream", "downstream"]
How = Literal["flows", "joins-or-filters", "triggers"]


def ignores_case(uri: Uri) -> bool:
    """Whether the asset's column names ignore case."""
    return uri.engine is not None and (uri.engine.case == "ignored" or uri.engine.columns_ignore_case)


def path_to(name: str, within: str = "") -> str:
    """The path of a nested field. A name that could be read as a path is quoted."""
    segment = json.dumps(name, ensure_ascii=False) if _AMBIGUOUS.search(name) else name
    return f"{within}.{segment}" if within else segment


def enclosing(path: str) -> list[str]:
    """The fields that a nested one is part of.

    >>> enclosing("order.items[].sku")
    ['order', 'order.items', 'order.items[]']
    """
    if "." not in path and "[" not in path:
        return []
    return [path[: found.start()] for found in _NESTING.finditer(path)]


class ColumnNames:
    """Resolves hand-written column names against an asset's schema, by its engine's rules for case."""

    def __init__(self, uri: Uri, schema: Schema | None) -> None:
        self._uri = uri
        self._schema = schema
        self._ignores_case = ignores_case(uri)
        self._actual = {column.name for column in schema.columns} if schema else set()

    def spelling(self, written: str) -> str:
        """The name as the schema spells it, or as written if the schema lacks it."""
        return written if written in self._actual else self._by_folded.get(self._fold(written), written)

    def key(self, written: str) -> str:
        """A key that is the same for all spellings of one column. A nested field's begins with its column's."""
        if self._ignores_case:
            return written.lower()
        if written in self._actual:
            return written
        exact = next((name for name in (written, *enclosing(written)) if name in self._actual), "")
        return exact + self._fold(written.removeprefix(exact))

    def overlapping(self, written: str) -> list[Column]:
        """The schema's column of this name, the fields inside it, and what it is a field of."""
        key = self.key(written)
        outer = [
            column for name in enclosing(key) for column in self._within.get(name, ()) if self.key(column.name) == name
        ]
        return [*self._within.get(key, ()), *outer]

    def lacks(self, written: str) -> bool:
        """Whether the column is certainly absent. That takes a complete schema, which does not cover fields of JSON."""
        return bool(self._schema and self._schema.complete) and not self.overlapping(written)

    def near_miss(self, written: str) -> str | None:
        lowered = {name.lower(): name for name in sorted(self._actual)}
        return next((lowered[name] for name in difflib.get_close_matches(written.lower(), lowered, n=1)), None)

    @functools.cached_property
    def _by_folded(self) -> dict[str, str]:
        return {name.lower() if self._ignores_case else name: name for name in sorted(self._actual)}

    @functools.cached_property
    def _within(self) -> dict[str, list[Column]]:
        within = defaultdict(list)
        for column in self._schema.columns if self._schema else ():
            key = self.key(column.name)
            for name in (key, *enclosing(key)):
                within[name].append(column)
        return within

    def _fold(self, written: str) -> str:
        engine = self._uri.engine
        return written.lower() if self._ignores_case else engine.fold(written) if engine else written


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
    def __init__(self, edge: EdgeEntry, names: ColumnNames, direction: Direction = "downstream") -> None:
        """`names` are those of the near end, from which the edge is crossed."""
        self.edge = edge
        self.is_mapped = bool(edge.columns or edge.indirect_columns or edge.untraced_columns)
        self._names = names
        self._all: list[Carried] = []
        self._from_any: list[Carried] = []
        self._from_unnamed: list[Carried] = []
        self._from: dict[str, list[Carried]] = defaultdict(list)
        self._from_inside: dict[str, list[Carried]] = defaultdict(list)

        is_downstream = direction == "downstream"
        kinds: list[tuple[How, Sequence[ColumnMapping | IndirectColumn]]]
        kinds = [("flows", edge.columns), ("joins-or-filters", edge.indirect_columns)]
        for how, mappings in kinds:
            for mapping in mappings:
                near, far = (mapping.from_, mapping.to) if is_downstream else (mapping.to, mapping.from_)
                self._index(near, Carried(far, True, how, mapping))
        for untraced in edge.untraced_columns:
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

    def answers_for(self, way_on: "ColumnFlow") -> bool:
        """Whether these mappings replace the path through a pipeline that goes on over `way_on`.

        What one job reports of its columns says nothing of another job between the same two assets.
        """
        return self.is_mapped and (not self.jobs or not set(self.jobs).isdisjoint(way_on.jobs))

    def carries(self, column: str | None) -> list[Carried]:
        """What a column leads to at the far end. None stands for the whole asset."""
        if column is None:
            # Whatever is done with the columns, one asset reads the other.
            return self._all if any(carried.mapping for carried in self._all) else [Carried(None), *self._all]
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


def named_columns(edge: EdgeEntry, uri: str) -> list[str]:
    """The columns that an edge names at one of its ends."""
    mappings: list[ColumnMapping | IndirectColumn] = [*edge.columns, *edge.indirect_columns]
    if uri == edge.from_:
        return [mapping.from_ for mapping in mappings]
    return [
        *(mapping.to for mapping in mappings if mapping.to),
        *(column for column in edge.untraced_columns if column != ANY_COLUMN),
    ]
