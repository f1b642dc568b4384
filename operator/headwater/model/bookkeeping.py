"""The tables in which migration tools keep their state. The built-in runner makes none, and services share them."""

import re

from headwater.model.uri import Uri

# A service that shares a database often puts its own name before the tool's.
_TABLES = re.compile(
    r"""
    (.*_)?(schema_migrations | schema_history | db_version | alembic_version | databasechangelog(lock)?)
    | (_prisma|_sqlx|__drizzle|django|knex|gorp|typeorm|mikro_orm)_migrations(_lock)?
    | (pg)?migrations? | ar_internal_metadata | atlas_schema_revisions | sequelizemeta | __efmigrationshistory
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SCHEMAS = ("sqitch", "supabase_migrations")


def is_bookkeeping(table: Uri) -> bool:
    *above, name = (table.engine and table.parts) or [table.name]
    return bool(_TABLES.fullmatch(name)) or (bool(above) and above[-1] in _SCHEMAS)
