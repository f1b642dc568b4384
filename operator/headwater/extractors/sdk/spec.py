"""What Headwater knows of an extractor without loading it."""

import contextlib
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from headwater.extractors.sdk.credentials import CredentialSet
from headwater.extractors.sdk.options import Options
from headwater.model.errors import UnavailableError

if TYPE_CHECKING:
    from headwater.extractors.sdk.plan import Plan

_FLAGS_OF_COMMANDS = {"--workspace", "--name", "--dry-run", "--catalog", "--output", "--fail-on", "--allow", "--help"}


@dataclass(frozen=True, kw_only=True)
class ExtractorSpec:
    name: str
    """As in `register NAME`. It is part of each registration's key, so it can never change."""
    options: type[Options]
    prepare: str
    """The function that takes the options and returns a Plan, as `module:name`. It is imported only to run."""
    reads: tuple[Literal["system", "files"], ...]
    """A Source needs `discovery.git` unless it reads a system, and may have it only if it reads files."""
    origin: Literal["derived", "observed"] = "derived"
    """`observed` is for what describes a running system, and makes no home."""
    annotates: bool = False
    """It describes assets that are somebody else's, so it makes no home."""
    uses_catalog: bool = False
    """Its lineage is made from what the catalog knows, so a Source scans again when that changes."""
    checks: bool = True
    """Whether `check` can run it."""
    credentials: tuple[CredentialSet, ...] = ()
    extra: str | None = None
    """The extra of Headwater's package that installs its libraries."""
    image: str | None = "default"
    """The target of Headwater's Dockerfile that can run it, or None where users build their own."""
    alias_of: str | None = None
    """The extractor whose registrations it shares."""

    def __post_init__(self) -> None:
        flags = {option.spelling("command") for option in self.options.describe()}
        if taken := sorted(flags & _FLAGS_OF_COMMANDS):
            raise ValueError(f"{taken[0]} is a flag of `register` or `check`, so no option can have that name")

    @property
    def summary(self) -> str:
        return (self.options.__doc__ or "").strip()

    def plan(self, options: Options) -> "Plan":
        with needs_extra(self.extra):
            prepare = pkgutil.resolve_name(self.prepare)
        plan: Plan = prepare(options)
        return plan


@contextlib.contextmanager
def needs_extra(extra: str | None) -> Iterator[None]:
    """Says what to install when an import in the block fails."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"; run: pip install 'headwater[{extra}]'" if extra else "."
        raise UnavailableError(f"This needs the module {error.name}, which is not installed{remedy}") from None
