"""The variables that a process gets when it runs or reads the user's code, which a pull request can edit."""

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from headwater.extractors.sdk.fields import Names
from headwater.extractors.sdk.options import Metavar, Options
from headwater.model.errors import InvalidInputError

# Where programs and libraries are, and how they treat text. None of them holds a credential.
_ALWAYS = (
    *("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "LANG", "LC_ALL", "LC_CTYPE", "TZ"),
    *("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "JAVA_HOME", "NODE_COMPILE_CACHE"),
    *("VIRTUAL_ENV", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONDONTWRITEBYTECODE", "PYTHONUTF8"),
)
_NEVER = ("HEADWATER_TOKEN", "HEADWATER_CATALOG")


def _check_names(names: list[str]) -> list[str]:
    if not all(re.fullmatch(r"[\w.*?-]+", name) for name in names):
        raise InvalidInputError("give only names, such as STAGE or 'AWS_*', and set their values in the environment")
    if never := [name for name in names if name.upper() in _NEVER]:
        raise InvalidInputError(f"{never[0]} opens the catalog, and is never passed on")
    return names


PassEnv = Annotated[
    Names,
    AfterValidator(_check_names),
    Metavar("NAME"),
    Field(description="Also pass this variable to the process that reads your code. Repeatable, and with * and ?."),
]


class UserCodeOptions(Options):
    """For an extractor that starts a process on the user's code. Give that process `environment()`."""

    listed_last: ClassVar[tuple[str, ...]] = ("pass_env",)
    _from_secret: Mapping[str, str] = {}

    pass_env: PassEnv = []

    def pass_secret(self, variables: Mapping[str, str]) -> None:
        """The keys of a Source's Secret count as named. They need not be in Headwater's own environment."""
        self._from_secret = variables

    def environment(self) -> dict[str, str]:
        """The short list, and what the user named. No pattern matches Headwater's own variables."""

        def is_named(name: str) -> bool:
            if name.startswith("HEADWATER_"):
                return name in self.pass_env
            return any(fnmatchcase(name, pattern) for pattern in self.pass_env)

        passed = {name: value for name, value in os.environ.items() if name in _ALWAYS or is_named(name)}
        return {name: value for name, value in {**passed, **self._from_secret}.items() if name not in _NEVER}
