"""Restores a backup, in one transaction. One of an older revision is migrated on the way."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO

from sqlalchemy import Connection, exc, func, literal, select

from headwater.catalog.backup import archive
from headwater.catalog.backup.rows import content_tables, counting, read_rows, revision_of, write_rows
from headwater.catalog.db import migrations
from headwater.catalog.db.engine import Database, cause_of
from headwater.catalog.db.tables import metadata, sessions, troubles
from headwater.model.errors import InvalidInputError, RefusedError


def restore(database: Database, file: IO[bytes], *, replace: bool = False) -> tuple[archive.Header, Counter[str]]:
    """The file is checked whole before the catalog is touched. Also returns the number of rows by table."""
    header = archive.read_header(file)
    if header.headwater_backup != archive.FORMAT or header.revision not in migrations.REVISIONS:
        raise RefusedError(f"The backup is from a newer Headwater, {header.release}; upgrade this one.")
    archive.verify(file)
    if not replace and (database.file is None or database.file.exists()):
        with database.reading() as connection:  # Before it is opened, which would migrate it.
            _require_empty(connection)

    counts: Counter[str] = Counter()
    with _at_latest_revision(header.revision, archive.read_items(file)) as items:
        database.open()
        with database.writing() as connection:
            if not replace:
                _require_empty(connection)
            for stored in (*content_tables(connection).values(), sessions):
                connection.execute(stored.delete())
            _load(connection, counting(items, counts))
            if not database.is_sqlite:
                _continue_ids(connection)
                # The planner would take the tables for empty until autovacuum comes by.
                connection.exec_driver_sql(f"ANALYZE {', '.join(metadata.tables)}")
    return header, counts


def _require_empty(connection: Connection) -> None:
    tables = content_tables(connection) if revision_of(connection) else {}
    tables.pop(troubles.name, None)  # An operator lists them again.
    if filled := [
        name for name, stored in tables.items() if connection.scalar(select(literal(1)).select_from(stored).limit(1))
    ]:
        raise RefusedError(
            f"The catalog is not empty: it has {', '.join(filled[:3])}. "
            "Restore into a new one, or give --replace to discard all that it holds."
        )


@contextlib.contextmanager
def _at_latest_revision(revision: str, items: Iterable[archive.Item]) -> Iterator[Iterable[archive.Item]]:
    """Older rows go through a scratch catalog, so that the real one needs no table dropped while it is in use."""
    if revision == migrations.REVISIONS[-1]:
        yield items
        return
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Database(f"sqlite:///{folder}/old.db")) as scratch:
        scratch.migrate(revision)
        with scratch.writing() as connection:
            _load(connection, items)
        scratch.migrate()
        with scratch.reading() as connection:
            yield read_rows(connection)


def _load(connection: Connection, items: Iterable[archive.Item]) -> None:
    try:
        write_rows(connection, items)
    except InvalidInputError:
        raise
    except (exc.DataError, exc.IntegrityError, ValueError) as error:
        raise InvalidInputError(f"The database refuses a row of the backup: {cause_of(error)}") from None


def _continue_ids(connection: Connection) -> None:
    """Moves PostgreSQL's sequences past the restored ids. Never back, since a rollback would not undo that."""
    for table in metadata.sorted_tables:
        if (key := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, key.name)
            highest = select(func.max(key)).scalar_subquery()
            connection.execute(select(func.setval(sequence, func.greatest(highest, func.nextval(sequence)))))
