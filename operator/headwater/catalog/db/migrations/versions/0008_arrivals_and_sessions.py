"""When each statement arrived, an object's UID and its cluster's priority, tokens that expire, and sessions."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("declarers", sa.Column("uid", sa.Text))
    op.add_column("declarers", sa.Column("created_at", sa.BigInteger))
    op.add_column("declarers", sa.Column("priority", sa.Integer, nullable=False, server_default="0"))
    op.add_column("job_runs", sa.Column("superseded", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("tokens", sa.Column("expires_at", sa.DateTime(timezone=True)))
    op.create_table(
        "sessions",
        sa.Column("hash", KEY, primary_key=True),
        sa.Column("token", KEY, nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "sweeps",
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("cluster", KEY, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )

    # The ids gave the order until now. Sources go last, since a Source has no say over what was there before it.
    op.add_column("statements", sa.Column("arrival", sa.BigInteger, nullable=False, server_default="0"))
    last = op.get_bind().scalar(sa.text("SELECT max(id) FROM statements")) or 0
    update = sa.text("UPDATE statements SET arrival = :start + id + CASE WHEN kind = 'source' THEN :last ELSE 0 END")
    op.execute(update.bindparams(start=time.time_ns() // 1000 - 2 * last, last=last))
