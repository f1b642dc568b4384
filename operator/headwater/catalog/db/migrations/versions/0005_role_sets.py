"""The roles of servers and databases."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "role_sets", sa.Column("key", KEY, primary_key=True), sa.Column("document", sa.Text, nullable=False)
    )
