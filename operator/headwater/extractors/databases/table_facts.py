"""Adds to a table's schema the facts that only a check needs: its types, policies, collations and the like."""

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import get_args

from pydantic import JsonValue
from sqlglot import exp

from headwater.extractors.databases.metadata import Metadata, RelationRow, group_by
from headwater.extractors.databases.naming import Naming
from headwater.extractors.sql.dialects import rules_of
from headwater.extractors.sql.inputs import UntraceableError
from headwater.extractors.sql.parse import parse, tokenize_query
from headwater.model.compatibility.tables.facts import STORED, TABLE, ColumnFacts, ReplicaIdentity, TableFacts, UserType
from headwater.model.declaration import Edge
from headwater.model.redaction import redact
from headwater.model.schema import Schema
from headwater.model.uri import Uri, parse_uri

# Any other function may be an aggregate or give several rows.
_SCALAR = {"cast", "case", "if", "and", "or", "collate", "coalesce", "nullif", "lower", "upper", "trim", "concat"}


class FactBuilder:
    def __init__(self, metadata: Metadata, naming: Naming, selected: Collection[Uri], *, is_live: bool) -> None:
        self._metadata, self._naming = metadata, naming
        # A proxy's database has another collation than its server only if the migrations, or their author, chose it.
        self._default_collation = metadata.collation if is_live else metadata.server_collation
        self._types = {one.name: one for one in metadata.types}
        self._columns = group_by(metadata.columns, lambda row: row.relation)
        self._partitions = group_by(metadata.relations, lambda row: row.partition_of)
        self._parents = group_by(metadata.routines.parents, lambda pair: pair[0])
        self._uris = {row.relation: str(uri) for uri, row in naming.assets}
        unlisted = {row.relation: str(uri) for uri, row in naming.assets if uri not in selected}
        self._unlisted_views: dict[str, set[str]] = defaultdict(set)
        for view, database, schema, table, _ in metadata.dependencies:
            if view in unlisted:
                self._unlisted_views[naming.table(database, schema, table)[0]].add(unlisted[view])

    def added_to(self, schema: Schema, relation: RelationRow, edges: Sequence[Edge]) -> Schema:
        """`edges` are those that lead into a view."""
        rows = self._columns[relation.relation]
        numbered = not relation.is_view and all(row.number for row in rows)
        source = self._same_rows_as(relation, edges)
        shown = {one.to: one.from_ for one in source.columns if not one.transformation} if source else {}
        columns = []
        for position, (column, row) in enumerate(zip(schema.columns, rows, strict=True), 1):
            number = row.number if numbered and row.number != position else None
            stored = _column_facts(number, row.collation, row.character_set, shown.get(row.name))
            columns.append(column.model_copy(update={"facts": column.facts | {STORED: stored}}) if stored else column)
        permissions = self._metadata.permissions
        facts = self._settings(relation).model_copy(
            update={
                "types": self._types_within([row.type for row in rows]),
                "numbered": numbered,
                "default_collation": self._default_collation if any(row.collation for row in rows) else None,
                "same_rows_as": source and source.from_,
                "parents": [self._uris[one] for _, one in self._parents[relation.relation] if one in self._uris],
                "unlisted_views": sorted(self._unlisted_views[self._uris[relation.relation]]),
                "revoked_from": permissions.revoked_from.get(relation.relation, []) if permissions else [],
            }
        )
        return schema.model_copy(update={"columns": columns, "facts": schema.facts | {TABLE: facts.compact_dict()}})

    def _settings(self, relation: RelationRow) -> TableFacts:
        """Changes are captured from the partitions, so the weakest of their settings is the table's."""
        known = self._metadata.table_facts
        own = known.get(relation.relation) or TableFacts()
        leaves = [known[row.relation] for row in self._partitions[relation.relation] if row.sub_type == "Table"] or [
            own
        ]
        identities = [leaf.replica_identity for leaf in leaves if leaf.replica_identity]
        return own.model_copy(
            update={
                "replica_identity": min(identities, key=get_args(ReplicaIdentity).index, default=None),
                "unlogged": any(leaf.unlogged for leaf in leaves),
                "policies": [
                    one.model_copy(update={"using": self._sql(one.using), "check": self._sql(one.check)})
                    for one in own.policies
                ],
                "publications": [one.model_copy(update={"where": self._sql(one.where)}) for one in own.publications],
            }
        )

    def _types_within(self, names: list[str]) -> list[UserType]:
        found: dict[str, UserType] = {}
        for name in names:
            if (one := self._types.get(name.removesuffix("[]"))) and one.name not in found:
                names += [one.base, *(field.type for field in one.fields)]
                fields = [field.model_copy(update={"type": self._sql(field.type)}) for field in one.fields]
                texts = {
                    "name": self._sql(one.name),
                    "base": self._sql(one.base),
                    "checks": [*map(self._sql, one.checks)],
                }
                found[one.name] = one.model_copy(update={"fields": fields, **texts})
        return list(found.values())

    def _sql(self, text: str | None) -> str | None:
        """The catalog masks facts as plain text, which would leave a password that a condition compares with."""
        return text and redact(self._naming.sql(text), is_sql=True)

    def _same_rows_as(self, view: RelationRow, edges: Sequence[Edge]) -> Edge | None:
        """The one edge of a view that gives each row of its input once."""
        if view.sub_type != "View" or len(edges) != 1 or edges[0].untraced_columns or not view.definition:
            return None
        rules = rules_of(self._naming.dialect)
        try:
            query = parse(tokenize_query(view.definition, rules), view.definition, rules)
        except (UntraceableError, RecursionError):
            return None
        tables = list(query.find_all(exp.Table))
        if not isinstance(query, exp.Select) or len(tables) != 1 or query.find(exp.Subquery, exp.Window):
            return None
        calls = (call.name if isinstance(call, exp.Anonymous) else call.sql_name() for call in query.find_all(exp.Func))
        is_plain = (
            _clauses(query) <= {"expressions", "from_", "order"}
            and _clauses(tables[0]) <= {"this", "db", "catalog", "alias"}
            and all(name.lower() in _SCALAR for name in calls)
            and tables[0].name.lower() == parse_uri(edges[0].from_).parts[-1].lower()  # And not one partition of it.
        )
        return edges[0] if is_plain else None


@functools.lru_cache(maxsize=4096)
def _column_facts(number: int | None, collation: str | None, character_set: str | None, shows: str | None) -> JsonValue:
    return ColumnFacts(number=number, collation=collation, character_set=character_set, shows=shows).compact_dict()


def _clauses(node: exp.Expr) -> set[str]:
    return {name for name, value in node.args.items() if value}
