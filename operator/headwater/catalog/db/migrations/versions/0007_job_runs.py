"""What OpenLineage events said of each job's recent runs."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "job_runs",
        sa.Column("key", KEY, primary_key=True),
        sa.Column("declarer", KEY, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("first_at", sa.BigInteger, nullable=False),
        sa.Column("last_at", sa.BigInteger, nullable=False),
        sa.Column("completed_at", sa.BigInteger),
        sa.Column("failed", sa.Boolean, nullable=False),
        sa.Column("facts", sa.Text, nullable=False),
    )
    op.create_index("job_runs_by_declarer", "job_runs", ["declarer"])
