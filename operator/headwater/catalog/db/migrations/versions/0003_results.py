"""What each object's last good Job reported."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "results",
        sa.Column("declarer", key, primary_key=True),
        sa.Column("job", key, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
