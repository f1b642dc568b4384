"""Finds the installed extractors, ours and others', through their entry points. Only the one asked for is imported."""

import functools
from collections import defaultdict
from importlib.metadata import EntryPoint, entry_points

from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.errors import UnavailableError

GROUP = "headwater.extractors"


def extractor_names() -> list[str]:
    return sorted(_entry_points())


def find_extractor(name: str) -> ExtractorSpec | None:
    """None if it is not installed."""
    return load_extractor(name) if name in _entry_points() else None


@functools.cache
def load_extractor(name: str) -> ExtractorSpec:
    entry_point, *rivals = _entry_points()[name]
    if rivals:
        packages = " and ".join(sorted(map(_package, [entry_point, *rivals])))
        raise UnavailableError(f"The packages {packages} each have an extractor called {name}; uninstall one.")
    failure = f"Cannot load the extractor {name} of the package {_package(entry_point)}"
    try:
        spec = entry_point.load()
    except Exception as error:
        raise UnavailableError(f"{failure}: {type(error).__name__}: {error}") from None
    if not isinstance(spec, ExtractorSpec) or spec.name != name:
        raise UnavailableError(f"{failure}: {entry_point.value} is not an ExtractorSpec with that name.")
    return spec


@functools.cache
def _entry_points() -> dict[str, list[EntryPoint]]:
    found = defaultdict(list)
    for entry_point in entry_points(group=GROUP):
        found[entry_point.name].append(entry_point)
    return dict(found)


def _package(entry_point: EntryPoint) -> str:
    return entry_point.dist.name if entry_point.dist else entry_point.module
