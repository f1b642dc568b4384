"""An extractor's options, as one pydantic model.

The flags of `register` and `check`, the keywords of `headwater.extract` and a Source's `discovery.options` are all
derived from it, and all go through `Options.parse`. Its validators must not touch files or the network, because
`validate` and the operator run them too.
"""

import functools
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from headwater.model.base import json_name, unknown
from headwater.model.errors import UsageError

Interface = Literal["command", "python", "source"]
SourceField = Literal["uri", "include", "exclude", "repository", "path", "folder"]
"""What a Source says outside its options. The last three come from `discovery.git`."""

Problem = tuple[tuple[str, ...], str]
"""Where the user wrote what is wrong, and a message. The path is empty if it concerns several options."""

M = TypeVar("M")

_FLAG = re.compile(r"--([a-z]+(?:-[a-z]+)*)")
_MESSAGES = {
    "missing": "is required; add it",
    "string_type": "must be one piece of text",
    "path_type": "must be one path",
    "list_type": "must be one value, or a list of them",
    "too_short": "must not be empty",
    "literal_error": "must be {expected}",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
}


@dataclass(frozen=True)
class Metavar:
    """What stands for the value in `--help`, such as URL."""

    text: str


@dataclass(frozen=True)
class Positional:
    """Python takes the option as its first argument."""


@dataclass(frozen=True)
class Variadic:
    """The command takes several values after one flag, as a shell's glob gives them."""


@dataclass(frozen=True)
class FromVariable:
    """An environment variable that gives the value when the user does not."""

    name: str


@dataclass(frozen=True)
class FromSource:
    """The field of a Source that gives the value, unless its options hold this option or `unless`."""

    field: SourceField
    unless: str | None = None


class OnlyIn:
    """The interfaces that offer the option."""

    def __init__(self, *interfaces: Interface) -> None:
        self.interfaces = interfaces


@dataclass(frozen=True)
class Option:
    """One field of an options model, as the interfaces see it."""

    name: str
    field: FieldInfo

    def spelling(self, interface: Interface) -> str:
        name = self.name.rstrip("_")
        return {"command": f"--{name.replace('_', '-')}", "python": name, "source": json_name(name)}[interface]

    def mark(self, kind: type[M]) -> M | None:
        return next((mark for mark in reversed(self.field.metadata) if isinstance(mark, kind)), None)

    def is_in(self, interface: Interface) -> bool:
        only = self.mark(OnlyIn)
        return only is None or interface in only.interfaces

    @property
    def type(self) -> Any:
        """The field's type, without `| None` and without annotations."""
        hint = self.field.annotation
        while get_origin(hint) in (Annotated, Union, UnionType):
            hint = next(argument for argument in get_args(hint) if argument is not NoneType)
        return hint

    @property
    def default(self) -> Any:
        """None where there is none, or it is an empty list."""
        default = None if self.field.is_required() else self.field.get_default(call_default_factory=True)
        return None if default in ([], {}) else default

    def limit(self, kind: Literal["ge", "le"]) -> int | None:
        return next((getattr(mark, kind) for mark in self.field.metadata if hasattr(mark, kind)), None)


class OptionsError(UsageError):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "; ".join(f"{'.'.join(path)}: {message}" if path else message for path, message in self.problems)


class Options(BaseModel):
    """The base of every extractor's options. The class's docstring and those of its fields are the help."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True, hide_input_in_errors=True
    )
    listed_last: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def describe(cls, interface: Interface | None = None) -> list[Option]:
        """The options that an interface offers, in the order of the help."""
        names = sorted(cls.model_fields, key=lambda name: name in cls.listed_last)
        options = (Option(name, cls.model_fields[name]) for name in names)
        return [option for option in options if interface is None or option.is_in(interface)]

    @classmethod
    def parse(
        cls, given: Mapping[str, object], interface: Interface, defaults: Mapping[str, object] | None = None
    ) -> Self:
        """Validates what a user gave. `defaults` are by field name, and need not be offered in the interface."""
        offered = {_key(option.name): option for option in cls.describe(interface)}
        values, problems = dict(defaults or {}), list[Problem]()
        for name, value in given.items():
            if (option := offered.get(_key(name))) is None:
                problems.append(((name,), cls._why_not_offered(name, interface)))
            elif isinstance(value, bool) and option.type not in (bool, Any):
                problems.append(((name,), "takes a value, and not true or false"))
            elif not _is_unset(option, value):
                values[option.name] = _as_list(value) if get_origin(option.type) is list else value
        if problems:  # A misspelt option would show a second time, as a missing one.
            raise OptionsError(problems)
        for option in offered.values():
            if (variable := option.mark(FromVariable)) and os.environ.get(variable.name):
                values.setdefault(option.name, os.environ[variable.name])
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise OptionsError([*cls._explain(error.errors(), interface)]) from None

    @classmethod
    def from_source(
        cls,
        options: Mapping[str, object],
        uri: str,
        include: list[str],
        exclude: list[str],
        git_url: str | None,
        path: str = ".",
    ) -> Self:
        """Validates a Source's `discovery.options`, with what its other fields say. Problems are placed in `discovery`.

        `path` is what the Source names in Git, as seen from the working directory.
        """
        fields: dict[SourceField, object] = {"uri": uri, "include": include, "exclude": exclude}
        if git_url:
            fields |= {"repository": git_url, "path": [path], "folder": "."}
        marks = {option.name: mark for option in cls.describe() if (mark := option.mark(FromSource))}
        for name in ("include", "exclude"):
            if fields[name] and all(mark.field != name for mark in marks.values()):
                raise OptionsError([((name,), "this extractor has none; choose what it reads with discovery.options")])
        defaults = {
            name: fields[mark.field]
            for name, mark in marks.items()
            if fields.get(mark.field) and mark.unless not in options
        }
        try:
            return cls.parse({name: _as_typed(value) for name, value in options.items()}, "source", defaults)
        except OptionsError as error:
            raise OptionsError([(("options", *path), message) for path, message in error.problems]) from None

    @classmethod
    def _why_not_offered(cls, name: str, interface: Interface) -> str:
        elsewhere = next((option for option in cls.describe() if _key(option.name) == _key(name)), None)
        if elsewhere is None:
            return unknown("option", name, [option.spelling(interface) for option in cls.describe(interface)])
        if interface == "source" and (mark := elsewhere.mark(FromSource)):
            return f"is not an option here; write it as discovery.{mark.field}"
        return f"is not an option here; only {'the command' if elsewhere.is_in('command') else 'Python'} takes it"

    @classmethod
    def _explain(cls, details: list[ErrorDetails], interface: Interface) -> Iterator[Problem]:
        """Validators name options by their flags, which are respelled for the interface. No value is repeated."""
        spellings = {_key(option.name): option.spelling(interface) for option in cls.describe()}
        respell = functools.partial(_FLAG.sub, lambda flag: spellings.get(_key(flag[1]), flag[0]))
        for detail in details:
            context = detail.get("ctx", {})
            if detail["type"] == "value_error":
                message = respell(str(context["error"]))
            else:
                message = _MESSAGES[detail["type"]].format(**context) if detail["type"] in _MESSAGES else detail["msg"]
            yield tuple(spellings[_key(str(name))] for name in detail["loc"][:1]), message


def _key(name: str) -> str:
    """The same for lookbackDays, lookback_days and lookback-days."""
    return re.sub("([A-Z])", r"_\1", name).lower().replace("-", "_").strip("_")


def _is_unset(option: Option, value: object) -> bool:
    """CI passes an unset variable as an empty text."""
    return value is None or (isinstance(value, str) and not value and option.field.default is None)


def _as_list(value: Any) -> object:
    items = [value] if isinstance(value, str | os.PathLike) else value
    if not isinstance(items, list | tuple | set):
        return items
    return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]


def _as_typed(value: object) -> object:
    """YAML makes a number of `target: 2024`, where a command line has only text."""
    if isinstance(value, list):
        return [_as_typed(item) for item in value]
    return value if isinstance(value, bool) else str(value)
