"""The seal by which a write knows that an asset or an edge needs no merge. Each gets one when it is next written."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for table in ("assets", "edges"):
        if "seal" not in {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}:
            op.add_column(table, sa.Column("seal", sa.Text))
