"""The commands `backup` and `restore`."""

import contextlib
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.options import CatalogOption
from headwater.config import catalog_url
from headwater.model.errors import UnavailableError, UsageError

if TYPE_CHECKING:
    from headwater.catalog.db.engine import Database

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Where to write it, or - for standard output.")],
    catalog: CatalogOption = None,
) -> None:
    """Write the whole catalog to a file, while it is in use. Needs the catalog's database, not its server."""
    from headwater.catalog.backup.create import back_up, back_up_to_file

    if file == "-" and sys.stdout.isatty():
        raise UsageError("A backup is not text; redirect it into a file, and give kubectl exec no -t.")
    with _database(catalog, f"Cannot write {file}") as database:
        counts = back_up(database, sys.stdout.buffer) if file == "-" else back_up_to_file(database, Path(file))
    print(f"Backed up {_summary(counts)}.", file=sys.stderr if file == "-" else sys.stdout)


@app.command()
def restore(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", exists=True, dir_okay=False, allow_dash=True, help="A backup, or - for standard input."
        ),
    ],
    replace: Annotated[bool, typer.Option("--replace", help="Discard all that the catalog holds.")] = False,
    catalog: CatalogOption = None,
) -> None:
    """Fill an empty catalog from a backup, all or nothing. Needs the catalog's database, not its server."""
    from headwater.catalog.backup import restore as restoring
    from headwater.cli.output.terminal import timestamp

    if str(file) == "-" and sys.stdin.isatty():
        raise UsageError("Redirect a backup into standard input, and give kubectl exec -i but no -t.")
    with _database(catalog, f"Cannot restore {file}") as database, contextlib.ExitStack() as stack:
        source = sys.stdin.buffer if str(file) == "-" else stack.enter_context(file.open("rb"))
        if not source.seekable():  # It is read twice, and a slow sender must not hold the write lock.
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(source, copy)
            source = copy
        header, counts = restoring.restore(database, source, replace=replace)
    print(f"Restored {_summary(counts)}, as of {timestamp(header.created_at)}.")
    if counts["tokens"]:
        print("Tokens that were revoked since then are valid again; `headwater token list` shows them.")


@contextlib.contextmanager
def _database(catalog: str | None, failure: str) -> Iterator["Database"]:
    from headwater.catalog.db.engine import Database

    url = catalog_url(catalog)
    if url.startswith(("http://", "https://")):
        raise UsageError("No token may do this; point --catalog at the catalog's database instead of its server.")
    try:
        with contextlib.closing(Database(url)) as database:
            yield database
    except OSError as error:
        raise UnavailableError(f"{failure}: {error.strerror}.") from None


def _summary(counts: Counter[str]) -> str:
    from headwater.model.base import counted

    nouns = {"assets": "asset", "edges": "edge", "declarers": "declarer", "history": "change", "tokens": "token"}
    return ", ".join(counted(counts[table], noun) for table, noun in nouns.items())
