"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)

TABLES: dict[str, dict[str, Any]] = {
    "declarers": {
        "key": KEY,
        "cluster?": KEY,
        "kind": KEY,
        "namespace?": KEY,
        "name": sa.Text,
        "workspace": KEY,
        "origin": sa.Text,
        "deletion_policy": sa.Text,
        "orphaned": sa.Boolean,
        "digest": sa.Text,
        "input_hash?": sa.Text,
        "confirmed_at?": TIME,
    },
    "statements": {"id": SERIAL, "declarer": KEY, "kind": KEY, "subject": KEY, "body": sa.Text},
    "workspaces": {"key": KEY, "workspace?": KEY, "claimant?": sa.Text, "document": sa.Text},
    "sources": {"key": KEY, "workspace?": KEY, "claimant?": sa.Text, "document": sa.Text},
    "assets": {"key": KEY, "workspace?": KEY, "claimant?": sa.Text, "type?": KEY, "document?": sa.Text},
    "edges": {"key": KEY, "from_uri": KEY, "to_uri": KEY, "document": sa.Text},
    "history": {
        "id": SERIAL,
        "at": TIME,
        "kind": sa.Text,
        "subject": KEY,
        "target?": KEY,
        "action": sa.Text,
        "declarer": sa.Text,
        "workspace?": sa.Text,
        "differences": sa.Text,
    },
    "tokens": {"id": KEY, "hash": KEY, "name?": sa.Text, "write": sa.Text, "created_at": TIME},
    "runs": {"declarer": KEY, "job": KEY, "document": sa.Text},
}
"""The first column of each is its primary key, and a ? marks one that may be NULL."""


def upgrade() -> None:
    for table, types in TABLES.items():
        columns = [sa.Column(name.rstrip("?"), kind, nullable=name.endswith("?")) for name, kind in types.items()]
        op.create_table(table, *columns, sa.PrimaryKeyConstraint(columns[0].name))

    op.create_index("declarers_by_cluster", "declarers", ["cluster", "namespace"])
    op.create_index("declarers_by_workspace", "declarers", ["workspace", "cluster"])
    op.create_index("statements_by_declarer", "statements", ["declarer"])
    op.create_index("statements_by_subject", "statements", ["subject"])
    op.create_index("sources_by_workspace", "sources", ["workspace"])
    op.create_index("assets_by_workspace", "assets", ["workspace", "key"])
    op.create_index("assets_by_type", "assets", ["type", "key"])
    op.create_index("edges_by_from", "edges", ["from_uri"])
    op.create_index("edges_by_to", "edges", ["to_uri"])
    op.create_index("history_by_subject", "history", ["subject", "id"])
    op.create_index("history_by_target", "history", ["target", "id"])
    op.create_index("tokens_by_hash", "tokens", ["hash"], unique=True)
    op.create_index("runs_by_job", "runs", ["job"])
