"""What Headwater knows of an extractor without loading it."""

import contextlib
import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args, get_origin

from headwater.extractors.sdk.credentials import CredentialSet
from headwater.extractors.sdk.options import Options, Positional, Variadic
from headwater.model.errors import UnavailableError, UsageError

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
        options = self.options.describe()
        for option in options:
            if (flag := option.spelling("command")) in _FLAGS_OF_COMMANDS:
                raise ValueError(f"{flag} is a flag of `register` or `check`, so no option can have that name")
            if get_origin(option.type) in (set, frozenset) or ... in get_args(option.type):
                raise ValueError(f"the option {option.name} takes any number of values, so make it a list")
        for mark in (Positional, Variadic):
            if sum(1 for option in options if option.mark(mark)) > 1:
                raise ValueError(f"only one option can be {mark.__name__}, and Files is")

    @property
    def summary(self) -> str:
        return (self.options.__doc__ or "").strip()

    @property
    def is_built_in(self) -> bool:
        return self.prepare.startswith("headwater.")

    def plan(self, options: Options) -> "Plan":
        from headwater.extractors.sdk.owners import with_owners

        module, _, function = self.prepare.partition(":")
        with needs_extra(self.extra):
            prepare = getattr(importlib.import_module(module), function, None)
        if prepare is None:
            raise UnavailableError(
                f"The extractor {self.name} names the function {self.prepare}, which does not exist."
            )
        plan: Plan = prepare(options)
        owners = options.asset_owners
        if owners and plan.events:
            raise UsageError("Events take no --owner; their jobs name owners in the facet ownership.")
        return with_owners(plan, owners, plan.inputs, annotates=self.annotates)


@contextlib.contextmanager
def needs_extra(extra: str | None) -> Iterator[None]:
    """Says what to install when an import in the block fails."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"; run: pip install 'headwater[{extra}]'" if extra else "."
        raise UnavailableError(f"This needs the module {error.name}, which is not installed{remedy}") from None
