"""The search index, and flags on the entries that are contested or drift."""

import contextlib
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import TSVECTOR

from headwater.catalog.search.index import index_row
from headwater.model.entries import AssetEntry

revision = "0006"
down_revision = "0005"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_ADD = "INSERT INTO search_tokens (rowid, tokens) VALUES (new.id, new.tokens);"
_REMOVE = "INSERT INTO search_tokens (search_tokens, rowid, tokens) VALUES ('delete', old.id, old.tokens);"
_TOKEN_INDEX = {
    # Every search reads the list of pending entries whole, so it is kept short.
    "postgresql": ["CREATE INDEX search_tokens ON search_index USING gin (tokens) WITH (gin_pending_list_limit = 256)"],
    "sqlite": [
        """CREATE VIRTUAL TABLE search_tokens USING fts5(
            tokens, content=search_index, content_rowid=id,
            tokenize="ascii tokenchars '_'", detail=none, columnsize=0)""",
        f"CREATE TRIGGER search_tokens_insert AFTER INSERT ON search_index BEGIN {_ADD} END",
        f"CREATE TRIGGER search_tokens_delete AFTER DELETE ON search_index BEGIN {_REMOVE} END",
        f"CREATE TRIGGER search_tokens_update AFTER UPDATE ON search_index BEGIN {_REMOVE} {_ADD} END",
    ],
}
# What a document holds if the flag is to be set. In users' text the quotes would be escaped.
_FLAGS = {"in_conflict": '"standing":"conflict"}', "drifts": '"drift":[{"declarer":'}


def upgrade() -> None:
    for name in ("workspaces", "sources", "assets"):
        for flag, sign in _FLAGS.items():
            op.add_column(name, sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false()))
            table = sa.table(name, sa.column("document", sa.Text), sa.column(flag, sa.Boolean))
            op.execute(table.update().where(table.c.document.contains(sign)).values({flag: True}))
            is_set: dict[str, Any] = {"postgresql_where": sa.text(flag), "sqlite_where": sa.text(f"{flag} = 1")}
            op.create_index(f"{name}_{flag}", name, ["key"], **is_set)

    index = op.create_table(
        "search_index",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("key", KEY, nullable=False),
        sa.Column("demoted", sa.Boolean, nullable=False),
        sa.Column("facets", sa.Text, nullable=False),
        sa.Column("implied_source", KEY, nullable=False),
        sa.Column("forwards", KEY),
        sa.Column("backwards", KEY),
        sa.Column("name_backwards", KEY),
        sa.Column("tokens", sa.Text().with_variant(TSVECTOR(), "postgresql"), nullable=False),
    )
    for column in ("key", "implied_source", "forwards", "backwards", "name_backwards"):
        op.create_index(f"search_index_by_{column}", "search_index", [column], unique=column == "key")
    for statement in _TOKEN_INDEX[op.get_bind().dialect.name]:
        op.execute(statement)
    for rows in _pages_of_rows():
        op.bulk_insert(index, [{name: row[name] for name in index.c.keys()} for row in rows])  # noqa: SIM118


def _pages_of_rows() -> Iterator[list[dict[str, Any]]]:
    page = sa.text("SELECT key, document FROM assets WHERE key > :after ORDER BY key LIMIT 1000")
    after, count = "", 0
    while assets := op.get_bind().execute(page, {"after": after}).all():
        rows = []
        for key, document in assets:
            count += 1
            with contextlib.suppress(ValueError):  # Damaged by hand. Its next write repairs both rows.
                entry = AssetEntry.model_validate_json(document) if document else AssetEntry(uri=key)
                rows.append(index_row(entry) | {"id": count, "key": key})
        yield rows
        after = assets[-1].key
