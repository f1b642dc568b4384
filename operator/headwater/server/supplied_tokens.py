"""Tokens from a file, such as a mounted Secret. They never enter the catalog, and an edit takes effect at once."""

import functools
import secrets
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import Field, TypeAdapter, ValidationError

from headwater import api
from headwater.model.errors import UnavailableError
from headwater.model.record import Record


class SuppliedToken(Record):
    name: str | None = None
    token: Annotated[str, Field(pattern=r"^[!-~]{24,}$")]
    write: list[api.WorkspaceName] = []


class SuppliedTokens:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._read()  # So that a faulty file stops the server at its start.

    def find(self, presented: str) -> SuppliedToken | None:
        return next(
            (each for each in self._read() if secrets.compare_digest(each.token.encode(), presented.encode())), None
        )

    def _read(self) -> list[SuppliedToken]:
        # The parsers' own messages are left out, since they quote the file.
        try:
            return _parse(self._file.read_bytes())
        except OSError as error:
            cause = str(error.strerror)
        except yaml.YAMLError:
            cause = "it is not valid YAML"
        except ValidationError as error:
            entry = "".join(f" in entry {step + 1}" for step in error.errors()[0]["loc"][:1] if isinstance(step, int))
            cause = f"it must be a list of name, token (24 characters or more) and write; there is a fault{entry}"
        raise UnavailableError(f"Cannot read the tokens file: {cause}.")


@functools.lru_cache(maxsize=1)
def _parse(content: bytes) -> list[SuppliedToken]:
    return TypeAdapter(list[SuppliedToken]).validate_python(yaml.safe_load(content) or [])
