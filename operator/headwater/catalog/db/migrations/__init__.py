"""Alembic migrations. A released one is never edited: a change to the tables is a new file in versions/."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text
from sqlalchemy.schema import CreateTable

from headwater.catalog.db import tables
from headwater.model.errors import CatalogUnavailableError

_FOLDER = Path(__file__).parent
REVISIONS = sorted(file.name.partition("_")[0] for file in _FOLDER.glob("versions/[0-9]*.py"))
VERSION_TABLE = "headwater_version"


def is_current(connection: Connection) -> bool:
    """Cheap, so that a command on an up-to-date catalog neither locks it nor imports Alembic."""
    return inspect(connection).has_table(VERSION_TABLE) and stored_format(connection) == REVISIONS[-1]


def stored_format(connection: Connection) -> str | None:
    """The catalog's revision. Raises if a newer release has migrated it."""
    stored: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if stored is not None and stored not in REVISIONS:
        raise CatalogUnavailableError(f"The catalog has format {stored}, from a newer Headwater; upgrade this one.")
    return stored


def make_current(connection: Connection) -> None:
    """An empty catalog gets today's tables at once, which is quicker than Alembic and every migration."""
    if inspect(connection).has_table(VERSION_TABLE):
        upgrade(connection, "head")
        return
    for table in tables.metadata.sorted_tables:
        connection.execute(CreateTable(table))
        # `create_all` has no fixed order, and of two indexes that look as good, SQLite takes the later.
        for index in sorted(table.indexes, key=lambda one: ("sqlite_where" in one.dialect_kwargs, one.name)):
            index.create(connection)
    for statement in (
        *tables.ENGINE_STATEMENTS[connection.dialect.name],
        f"""CREATE TABLE {VERSION_TABLE} (
            version_num VARCHAR(32) NOT NULL, CONSTRAINT {VERSION_TABLE}_pkc PRIMARY KEY (version_num))""",
        f"INSERT INTO {VERSION_TABLE} VALUES ('{REVISIONS[-1]}')",
    ):
        connection.execute(text(statement))


def upgrade(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, revision)
