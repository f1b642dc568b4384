"""Traces column lineage through the models in dependency order, so that each knows the columns of its parents."""

from collections.abc import Iterable

from headwater.extractors.dbt.earlier import Earlier
from headwater.extractors.dbt.manifest import Node
from headwater.extractors.dbt.project import Project
from headwater.extractors.dbt.queries import query_of, tables_in_template
from headwater.extractors.dbt.schema import built_names, documented_names
from headwater.extractors.dbt.warehouse import Name
from headwater.extractors.sdk.progress import with_progress
from headwater.extractors.sql.inputs import UntraceableError
from headwater.extractors.sql.lineage import NamedLineage, trace_by_name
from headwater.extractors.sql.scope import Table
from headwater.model.base import ordered_union
from headwater.model.declaration import ANY_COLUMN, Edge
from headwater.model.errors import InvalidInputError

_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog", "sys")
_UNVERIFIED = "it was not compiled, and may have changed since the SQL that is shown; run dbt compile"
_REBUILT = ("table", "view", "materialized_view", "dynamic_table")


class Lineage:
    """The column lineage of every model, in `of`, by unique id."""

    def __init__(self, project: Project, earlier: Earlier, *, next_build: bool) -> None:
        """With `next_build`, a column of the catalog file that a model's SQL no longer gives counts as gone."""
        self._project, self._earlier, self._next_build = project, earlier, next_build
        self.of: dict[str, NamedLineage] = {}
        self._pending = {node.unique_id for node in project.builders if node.resource_type != "seed"}
        self._waits_for: list[Node] = []
        self._unread: set[str] = set()
        """The models whose SQL is not known, and those after them."""
        for node in with_progress(project.builders, "Tracing models"):
            self._trace_with_inputs(node)

    def table(self, uri: str) -> Table:
        nodes = self._project.by_relation.get(uri, [])
        if traced := next((self.of[node.unique_id] for node in nodes if node.unique_id in self.of), None):
            return Table(uri, traced.columns, has_more=not traced.complete)
        if built := self._project.built(*nodes):
            return Table(uri, built_names(built))
        documented = ordered_union(documented_names(node, self._project.warehouse) for node in nodes)
        return Table(uri, documented, has_more=True)

    def _trace_with_inputs(self, first: Node) -> None:
        # Not recursive: a long chain of models is as deep as it is long. SQL may name a model without ref(), and then
        # it is traced again once that one has been.
        stack, begun = [first], set[str]()

        def is_waited_for(nodes: Iterable[Node]) -> bool:
            inputs = [node for node in nodes if node.unique_id in self._pending and node.unique_id not in begun]
            stack.extend(inputs)
            return bool(inputs)

        while stack:
            node = stack[-1]
            begun.add(node.unique_id)
            if node.unique_id not in self._pending:
                stack.pop()
            elif not is_waited_for(self._project.parents(node)):
                self._waits_for = []
                traced = self._trace(node)
                if not is_waited_for(self._waits_for):
                    self.of[node.unique_id] = traced
                    self._pending.remove(node.unique_id)

    def _trace(self, node: Node) -> NamedLineage:
        project = self._project
        target = project.output_uri(node)
        built = None if node.unique_id in self._earlier.outdated else project.built(node)
        parents = project.parents(node, past_ephemeral=True)
        reads = {project.output_uri(parent) for parent in parents if not parent.is_ephemeral}
        columns = built_names(built) if built else documented_names(node, project.warehouse)
        complete = bool(built) or (node.has_contract and bool(columns))
        if any(parent.unique_id in self._unread for parent in parents):
            self._unread.add(node.unique_id)
            # Its `*` can no longer be expanded, which does not make its columns go.
            columns = columns if complete else ordered_union([self._earlier.columns(node), columns])
        try:
            sql = query_of(node, project)
        except UntraceableError as error:
            self._unread.add(node.unique_id)
            named = tables_in_template(node, project)
            reads |= {table.uri for name in named if (table := self._find(name)) and table.uri}
            untraced = columns if complete else []
            edges = [Edge(from_=uri, to=target, untraced_columns=untraced) for uri in sorted(reads - {target})]
            return NamedLineage(columns, complete, columns, edges, f"no column could be traced: {error}")

        def run(columns: list[str], complete: bool) -> NamedLineage:
            def find(name: Name) -> Table | None:
                table = self._find(name)
                return Table(target, columns, has_more=not complete) if table and table.uri == target else table

            dialect = project.warehouse.dialect
            return trace_by_name(
                sql, dialect=dialect, target=target, find=find, columns=columns, has_more=not complete, reads=reads
            )

        # A snapshot or an incremental model keeps its old columns, and a hook may add some.
        is_only_its_query = node.materialized in _REBUILT and not node.config.get("post-hook")
        traced = run(columns, complete)
        if not complete and traced.complete and any(edge.from_ == target for edge in traced.edges):
            traced = run(traced.columns, True)  # An incremental model reads itself.
        elif built and traced.not_given and self._next_build and is_only_its_query:
            traced = run([name for name in columns if name not in traced.not_given], True)
        traced.edges = [edge for edge in traced.edges if edge.from_ != target]
        if node.unique_id in self._earlier.unverified:
            doubt = {"possible": True, "untraced_columns": [ANY_COLUMN]}
            edges = [edge.model_copy(update=doubt) for edge in traced.edges]
            return NamedLineage(traced.columns, False, traced.columns, edges, _UNVERIFIED)
        return traced

    def _find(self, name: Name) -> Table | None:
        if any(part.lower() in _SYSTEM_SCHEMAS for part in name[:-1]):
            return Table(None, None)
        try:
            uri = self._project.relation_uri(name)
        except InvalidInputError:  # No URI can hold that name.
            return None
        if uri is None or name[-1].startswith("__dbt__cte__"):
            return None
        self._waits_for += self._project.by_relation.get(uri, [])
        return self.table(uri)
