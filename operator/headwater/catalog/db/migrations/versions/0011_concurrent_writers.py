"""For writers that work side by side: their locks, the order of their commits, and ids from sequences."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    is_postgres = op.get_bind().dialect.name == "postgresql"
    op.create_table(
        "write_locks",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        prefixes=["UNLOGGED"] if is_postgres else [],
        if_not_exists=True,
    )
    op.create_table(
        "commits",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        if_not_exists=True,
    )
    op.create_index("history_by_time", "history", ["at"], if_not_exists=True)
    op.execute("DELETE FROM commits")
    op.execute("INSERT INTO commits (at) SELECT at FROM history GROUP BY at ORDER BY min(id)")
    if is_postgres:
        op.execute("ALTER TABLE write_locks SET (vacuum_truncate = false)")  # That would lock the table.
        for table in ("statements", "search_index", "aliases"):
            op.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
