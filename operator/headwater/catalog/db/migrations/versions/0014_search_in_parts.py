"""PostgreSQL's index of search tokens in four parts, so that a search can stop early, and an index of self-edges."""

import itertools

from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.execute("CREATE INDEX IF NOT EXISTS edges_to_self ON edges (key) WHERE from_uri = to_uri")
    if op.get_bind().dialect.name != "postgresql":
        return
    for number, (low, high) in enumerate(itertools.pairwise((0, 256, 1024, 4096, 16384))):
        # Every search reads the list of pending entries whole, so it is kept short.
        op.execute(f"""
            CREATE INDEX IF NOT EXISTS search_tokens_{number} ON search_index USING gin (tokens)
            WITH (gin_pending_list_limit = 256) WHERE id % 16384 >= {low} AND id % 16384 < {high}
        """)
    op.execute("DROP INDEX IF EXISTS search_tokens")  # Last, as it locks readers out until the commit.
