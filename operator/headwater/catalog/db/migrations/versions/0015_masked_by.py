"""Which rules masked each declarer's statements, so that the same declaration need not be searched again."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    if "masked_by" not in {column["name"] for column in sa.inspect(op.get_bind()).get_columns("declarers")}:
        op.add_column("declarers", sa.Column("masked_by", sa.Text))
