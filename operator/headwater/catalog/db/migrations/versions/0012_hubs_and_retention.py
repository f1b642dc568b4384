"""For tables that many jobs name, for long histories, and for their retention."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_REMOVALS = """kind = 'asset' AND action <> 'created' AND declarer NOT LIKE 'OpenLineage/%' \
AND (action = 'deleted' OR differences LIKE '%]","before":{%')"""


def upgrade() -> None:
    if "likeness" not in {column["name"] for column in sa.inspect(op.get_bind()).get_columns("statements")}:
        # Every job stays listed until the next write of its subject.
        op.add_column("statements", sa.Column("likeness", sa.Text().with_variant(sa.Text(collation="C"), "postgresql")))
        op.add_column("statements", sa.Column("unlisted", sa.Boolean, nullable=False, server_default=sa.false()))
        op.drop_index("statements_by_subject")
        op.create_index("statements_by_subject", "statements", ["subject", "unlisted"])
    for order in ("declarer", "arrival"):
        columns = ["likeness", "unlisted", order]
        _create_partial_index(f"statements_alike_by_{order}", "statements", columns, "likeness IS NOT NULL")
    _create_partial_index("history_removals", "history", ["subject"], _REMOVALS)
    op.create_table("history_start", sa.Column("at", sa.DateTime(timezone=True), primary_key=True), if_not_exists=True)


def _create_partial_index(name: str, table: str, columns: list[str], condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, table, columns, postgresql_where=where, sqlite_where=where, if_not_exists=True)
