"""Lists the commands, and runs the one that is asked for."""

import atexit
import functools
import gc
import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from headwater import __version__
from headwater.cli.commands import backup, check, ci, doctor, manifests, operator, query, register, token
from headwater.cli.errors import report_error
from headwater.cli.options import CatalogOption
from headwater.config import CATALOG_VARIABLE
from headwater.model import errors

_YOUNG_OBJECTS = 50_000
"""Parsed JSON has many objects and no cycles. By default, the collector would look for some after every 700."""
_YOUNG_COLLECTIONS = 200
"""Before it looks at older objects again. What a command has kept for a while, it mostly keeps to its end."""

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)
for commands in (manifests, query, operator, doctor, backup, ci):
    app.add_typer(commands.app)
app.add_typer(register.app, name="register")
app.add_typer(check.app, name="check")
app.add_typer(token.app, name="token")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"headwater {__version__}")
        raise typer.Exit


@app.callback()
def headwater(
    catalog: CatalogOption = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A data catalog with column lineage, kept true to YAML in Git.

    Exit codes: 0 fine, 1 a finding, 2 wrong usage, 3 could not do the work.
    """
    if catalog:
        os.environ[CATALOG_VARIABLE] = catalog  # Where the command's own --catalog looks for it.


@functools.cache
def _parser() -> Callable[..., object]:
    return typer.main.get_command(app)


def main(arguments: list[str] | None = None) -> None:
    gc.set_threshold(_YOUNG_OBJECTS, _YOUNG_COLLECTIONS)
    atexit.register(gc.freeze)  # Or Python would search all that was loaded for cycles, only to end.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # What is redirected into a file must not depend on the locale.
    try:
        _parser()(arguments, prog_name="headwater")
    except errors.HeadwaterError as error:
        sys.exit(report_error(error))
