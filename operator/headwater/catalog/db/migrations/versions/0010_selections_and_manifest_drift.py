"""Which parts of databases have been listed in full, and what manifests name that is not there."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "selections",
        sa.Column("key", KEY, primary_key=True),
        sa.Column("declarer", KEY, nullable=False),
        sa.Column("production", KEY, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
        if_not_exists=True,
    )
    op.create_index("selections_by_declarer", "selections", ["declarer"], if_not_exists=True)
    op.create_index("selections_by_production", "selections", ["production"], if_not_exists=True)
    op.create_table(
        "manifest_drift",
        sa.Column("key", KEY, primary_key=True),
        sa.Column("declarer", KEY, nullable=False),
        sa.Column("subject", KEY, nullable=False),
        sa.Column("document", sa.Text),
        sa.Column("version", sa.BigInteger, nullable=False),
        if_not_exists=True,
    )
    for column in ("declarer", "subject", "version"):
        op.create_index(f"manifest_drift_by_{column}", "manifest_drift", [column], if_not_exists=True)
