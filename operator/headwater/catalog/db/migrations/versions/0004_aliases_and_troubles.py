"""Aliases, annotations, each object's file, and the objects that are not Ready."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("declarers", sa.Column("annotates", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("declarers", sa.Column("file", sa.Text))
    op.add_column("statements", sa.Column("written", sa.Text))
    op.create_table(
        "aliases",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("name", KEY, nullable=False),
        sa.Column("target", KEY, nullable=False),
        sa.Column("is_prefix", sa.Boolean, nullable=False),
        sa.Column("workspace", KEY, nullable=False),
    )
    for column in ("name", "target", "is_prefix"):
        op.create_index(f"aliases_by_{column}", "aliases", [column])
    op.create_table(
        "troubles",
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("cluster", KEY, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
