"""What several commands share."""

import os
from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, Literal, ParamSpec, TypeVar

import typer

from headwater.model.errors import InvalidInputError, UsageError

if TYPE_CHECKING:
    from headwater.client import ApiClient

P = ParamSpec("P")
T = TypeVar("T")

CATALOG_VARIABLE = "HEADWATER_CATALOG"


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


def catalog_url(given: str | None) -> str:
    import platformdirs

    return given or f"sqlite:///{platformdirs.user_data_path('headwater') / 'catalog.db'}"


def connect(catalog: str | None) -> "ApiClient":
    from headwater.client import ApiClient

    return ApiClient(catalog_url(catalog), os.environ.get("HEADWATER_TOKEN"))


def from_options(build: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Build a value from the command line, where anything invalid is wrong usage."""
    from pydantic import ValidationError

    try:
        return build(*args, **kwargs)
    except InvalidInputError as error:
        raise UsageError(str(error)) from None
    except ValidationError as error:
        detail = error.errors()[0]
        if detail["type"] == "value_error":
            raise UsageError(str(detail["ctx"]["error"])) from None
        raise UsageError(f"--{detail['loc'][0]} is not a valid name; use lower-case letters, digits and '-'.") from None


def checked_uri(written: str) -> str:
    from headwater.model.uri import normalise_uri

    return from_options(normalise_uri, written)
