"""Tokens from a file, such as a mounted Secret. They never enter the catalog, and an edit takes effect at once."""

import functools
import logging
import secrets
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import Field, TypeAdapter, ValidationError

from headwater import api
from headwater.model.base import Record

log = logging.getLogger(__name__)


class FileToken(Record):
    name: str | None = None
    token: Annotated[str, Field(pattern=r"^[!-~]{24,}$")]
    write: list[api.WorkspaceName] = []


class TokenFile:
    """While the file is faulty none of its tokens is valid. The server, and the catalog's own tokens, work on."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.read()  # So that a fault is logged at the start.

    def find(self, presented: str) -> FileToken | None:
        return next(
            (entry for entry in self.read() if secrets.compare_digest(entry.token.encode(), presented.encode())), None
        )

    def read(self) -> list[FileToken]:
        try:
            return _parse(self._file.read_bytes())
        except OSError as error:
            log.error("Cannot read the tokens file: %s.", error.strerror)
            return []


@functools.lru_cache(maxsize=1)
def _parse(content: bytes) -> list[FileToken]:
    # The parsers' own messages are left out, since they quote the file.
    try:
        return TypeAdapter(list[FileToken]).validate_python(yaml.safe_load(content) or [])
    except yaml.YAMLError:
        log.error("The tokens file is not valid YAML, so none of its tokens is accepted.")
    except ValidationError as error:
        entry = "".join(f" in entry {step + 1}" for step in error.errors()[0]["loc"][:1] if isinstance(step, int))
        log.error(
            "The tokens file has a fault%s, so none of its tokens is accepted. "
            "It must be a list of name, token (24 characters or more) and write.",
            entry,
        )
    return []
