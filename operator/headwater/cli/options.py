"""What several commands share."""

import os
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from headwater.config import CATALOG_VARIABLE, TOKEN_VARIABLE, catalog_url

if TYPE_CHECKING:
    from headwater.client import ApiClient


class ExitCode(IntEnum):
    FINDING = 1
    USAGE = 2
    UNABLE = 3


CatalogOption = Annotated[
    str | None,
    typer.Option(
        "--catalog",
        envvar=CATALOG_VARIABLE,
        metavar="URL",
        help="sqlite:///FILE, postgresql://..., or http(s)://... with HEADWATER_TOKEN. "
        "By default a SQLite file in your data directory.",
    ),
]
Format = Literal["text", "json"]
OutputOption = Annotated[Format, typer.Option("--output", "-o", help="Text for people, JSON for programs.")]
WorkspaceOption = Annotated[str, typer.Option(help="The workspace of the registration.")]
RegistrationName = Annotated[
    str | None, typer.Option(help="Registering again under a name replaces. By default, what was read.")
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")]


def connect(catalog: str | None) -> "ApiClient":
    from headwater.client import ApiClient

    return ApiClient(catalog_url(catalog), os.environ.get(TOKEN_VARIABLE))
