"""Takes a backup: one snapshot, which no writer waits for."""

import os
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from headwater import __version__
from headwater.catalog.backup import archive
from headwater.catalog.backup.rows import counting, read_rows, revision_of
from headwater.catalog.db.engine import Database
from headwater.model.errors import CatalogUnavailableError, InvalidInputError, RefusedError, UnavailableError


def back_up(database: Database, file: IO[bytes]) -> Counter[str]:
    """Returns the number of rows by table. The catalog is not migrated, so the release that uses it still can."""
    if database.file and not (database.file.is_file() and database.file.stat().st_size):
        raise CatalogUnavailableError(f"There is no catalog at {database.file}.")
    counts: Counter[str] = Counter()
    with database.reading() as connection:
        if (revision := revision_of(connection)) is None:
            raise CatalogUnavailableError("The database holds no catalog; check its name.")
        header = archive.Header(
            headwater_backup=archive.FORMAT, revision=revision, release=__version__, created_at=datetime.now(UTC)
        )
        try:
            archive.write(file, header, counting(read_rows(connection), counts))
            file.flush()
        except OSError as error:  # Here, or it would pass for a failure of the database.
            raise UnavailableError(f"Cannot write the backup: {error.strerror}.") from None
    return counts


def back_up_to_file(database: Database, path: Path) -> Counter[str]:
    """The file appears whole or not at all, and only its owner can read it."""
    path = path.resolve()
    is_replacing = _check_place(database, path)
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".headwater-backup-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            counts = back_up(database, file)
            os.fsync(descriptor)
        if is_replacing and not counts.total():
            raise RefusedError(f"The catalog is empty, so the earlier backup in {path} stays. Check --catalog.")
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
    return counts


def _check_place(database: Database, path: Path) -> bool:
    """Raises unless a backup may be put there. Returns whether it would replace an earlier one."""
    own = [f"{database.file.resolve()}{end}" for end in ("", "-wal", "-shm", "-journal")] if database.file else []
    if str(path) in own:
        raise RefusedError(f"{path} is the catalog itself; name another file.")
    if path.exists() and not path.is_file():
        raise RefusedError(f"{path} is not a plain file; name one, or - for standard output.")
    if not (path.exists() and path.stat().st_size):
        return False
    try:
        with path.open("rb") as file:
            archive.read_header(file)
    except InvalidInputError:
        raise RefusedError(f"{path} exists and is not a backup; name another file, or delete it.") from None
    return True
