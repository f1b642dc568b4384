"""What the command line and the Python API share in reading what their user gave."""

import os
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from headwater.model.errors import CatalogUnavailableError, InvalidInputError, UsageError

P = ParamSpec("P")
T = TypeVar("T")

CATALOG_VARIABLE = "HEADWATER_CATALOG"
TOKEN_VARIABLE = "HEADWATER_TOKEN"
INSECURE_VARIABLE = "HEADWATER_CATALOG_INSECURE"


def catalog_url(given: str | None, token: str | None = None) -> str:
    """The default is a file of one's own, which must never stand in for a catalog whose address went missing."""
    import platformdirs

    if given and given.strip():
        return given
    advice = f"Give its address in {CATALOG_VARIABLE} or --catalog."
    if (token or os.environ.get(TOKEN_VARIABLE, "")).strip():
        raise CatalogUnavailableError(f"There is a token, but no catalog is named. {advice}")
    # CI passes a secret that it withholds, as from a fork's pull request, as an empty text.
    if os.environ.get("CI") and (given is not None or CATALOG_VARIABLE in os.environ):
        raise CatalogUnavailableError(f"The catalog's address is empty. {advice}")
    return f"sqlite:///{platformdirs.user_data_path('headwater') / 'catalog.db'}"


def from_options(build: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Build a value from the user's options, where anything invalid is wrong usage."""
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
