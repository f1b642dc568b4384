"""One record for each technology. Every `Platform` that a module of this folder defines is found here."""

import functools
import importlib
import pkgutil

from headwater.model.platforms.base import Dialect, Platform

# They are built in, and no plug-ins, since a server and its clients must normalise a URI alike.
PLATFORMS: list[Platform] = [
    value
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for value in vars(importlib.import_module(module.name)).values()
    if isinstance(value, Platform)
]

_BY_NAME = {name: platform for platform in PLATFORMS for name in (platform.scheme, *platform.aliases)}
_DIALECTS = {
    name: dialect
    for platform in PLATFORMS
    if (dialect := platform.dialect)
    for name in (dialect.name, *dialect.variants)
}
_HOST_SUFFIXES = [platform.host_suffix for platform in PLATFORMS if platform.host_suffix]


@functools.lru_cache(maxsize=1024)
def platform_of(scheme: str) -> Platform:
    """The record for a scheme or one of its aliases. A scheme that has none gets the defaults.

    >>> platform_of("postgresql").port, platform_of("acme").port
    (5432, 0)
    """
    return _BY_NAME.get(scheme) or Platform(scheme)


def dialect_of(name: str) -> Dialect:
    """The rules that a sqlglot dialect follows. One that has no record gets the defaults."""
    return _DIALECTS.get(name) or Dialect(name)


def short_host(host: str) -> str:
    """A host as URIs spell it, without the domain that all the accounts of a service share."""
    return functools.reduce(str.removesuffix, _HOST_SUFFIXES, host)
