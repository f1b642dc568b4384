"""One function for each installed extractor, for `Client.register` and `Client.check`.

`register json-schema` is `extract.json_schema`, and its flags are the function's keywords. The functions are made from
the extractors' options when they are first used. Type checkers read their signatures from `signatures.pyi`.
"""

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, Signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from headwater.extractors.sdk.options import Option, Positional, Variadic
from headwater.extractors.sdk.registry import extractor_names, load_extractor
from headwater.ingest import Extractor as Extractor
from headwater.model.databases import EngineName
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.extract.signatures import *  # noqa: F403

_NAMES = {name.replace("-", "_"): name for name in extractor_names()}
_FOR_ANY_ENGINE = ("database", "live_database")

_PATH = str | os.PathLike[str]
_ANNOTATIONS: dict[object, Any] = {
    Path: _PATH,
    list[Path]: _PATH | Sequence[_PATH],
    list[str]: str | Sequence[str],
    dict[str, str]: Mapping[str, str],
}


def __dir__() -> list[str]:
    return ["Extractor", *_FOR_ANY_ENGINE, *_NAMES]


if not TYPE_CHECKING:  # A type checker cannot follow a list that is computed.
    __all__ = __dir__()


def __getattr__(name: str) -> Callable[..., Extractor]:
    if name in _FOR_ANY_ENGINE:
        return _for_any_engine(name)
    if name in _NAMES:
        return _for_extractor(name)
    raise AttributeError(f"module 'headwater.extract' has no attribute {name!r}")


@functools.cache
def _for_extractor(name: str) -> Callable[..., Extractor]:
    spec = load_extractor(_NAMES[name])
    parameters = sorted(map(_parameter, spec.options.describe("python")), key=lambda parameter: parameter.kind)

    def call(given: dict[str, Any]) -> Extractor:
        return Extractor.prepare(spec, spec.options.parse(given, "python"))

    return _function(name, spec.summary, Signature(parameters, return_annotation=Extractor), call)


@functools.cache
def _for_any_engine(name: str) -> Callable[..., Extractor]:
    """`database(engine, ...)` and `live_database(engine, uri, ...)` are that engine's own function."""
    engines = get_args(EngineName)
    options = dict(inspect.signature(_for_extractor("postgres")).parameters)
    options["port"] = options["port"].replace(default=None, annotation=int | None)
    parameters = [Parameter("engine", Parameter.POSITIONAL_OR_KEYWORD, annotation=EngineName), *options.values()]

    def call(given: dict[str, Any]) -> Extractor:
        if (engine := given.pop("engine", None)) not in engines:
            raise UsageError(f"The engine must be one of {', '.join(engines)}.")
        function = _for_extractor(engine)
        # A keyword that this engine lacks, as MySQL lacks `schema`, may be passed empty.
        lacking = options.keys() - inspect.signature(function).parameters.keys()
        return function(**{name: value for name, value in given.items() if value or name not in lacking})

    summary = "A database's tables and views, by the function of the engine that is named."
    return _function(name, summary, Signature(parameters, return_annotation=Extractor), call)


def _parameter(option: Option) -> Parameter:
    annotation = _ANNOTATIONS.get(option.type, option.type)
    if option.mark(Variadic):
        annotation = _ANNOTATIONS[list[Path]]
    is_required = option.field.is_required()
    return Parameter(
        option.spelling("python"),
        Parameter.POSITIONAL_OR_KEYWORD if option.mark(Positional) else Parameter.KEYWORD_ONLY,
        default=Parameter.empty if is_required else option.default,
        annotation=annotation | None if not is_required and option.default is None else annotation,
    )


def _function(
    name: str, summary: str, signature: Signature, call: Callable[[dict[str, Any]], Extractor]
) -> Callable[..., Extractor]:
    """Keywords are left to the options' model, so that a wrong one is refused as the command refuses it."""

    def function(*arguments: Any, **keywords: Any) -> Extractor:
        return call(dict(**signature.bind_partial(*arguments).arguments, **keywords))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
