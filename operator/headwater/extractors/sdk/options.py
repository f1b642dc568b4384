"""An extractor's options, as one pydantic model.

The flags of `register` and `check`, the keywords of `headwater.extract` and a Source's `discovery.options` are all
derived from it, and all go through `Options.parse`. Its validators must not touch files or the network, because
`validate` and the operator run them too.
"""

import keyword
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from headwater.model.base import json_name, unique, unknown
from headwater.model.errors import InvalidInputError, UsageError

Interface = Literal["command", "python", "source"]
SourceField = Literal["uri", "include", "exclude", "repository", "path", "folder"]
"""What a Source says outside its options. The last three come from `discovery.git`."""

Problem = tuple[tuple[str, ...], str]
"""Where the user wrote what is wrong, and a message. The path is empty if it concerns several options."""

M = TypeVar("M")

SOURCE_PATHS: dict[SourceField, tuple[str, ...]] = {
    "uri": ("uri",),
    "include": ("discovery", "include"),
    "exclude": ("discovery", "exclude"),
    "repository": ("discovery", "git", "url"),
    "path": ("discovery", "git", "path"),
    "folder": ("discovery", "git", "path"),
}
_FLAG = re.compile(r"--\w+(?:-\w+)*")
_MESSAGES = {
    "missing": "is required; add it",
    "string_type": "must be one piece of text",
    "path_type": "must be one path",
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


class Option:
    """One field of an options model, as the interfaces see it."""

    def __init__(self, name: str, field: FieldInfo) -> None:
        self.name, self.field = name, field
        self.type: Any = field.annotation
        """The field's type, without `| None` and without annotations."""
        self._marks = list(field.metadata)
        while get_origin(self.type) in (Annotated, Union, UnionType):
            self._marks[:0] = getattr(self.type, "__metadata__", ())
            self.type = next(argument for argument in get_args(self.type) if argument is not NoneType)

    def spelling(self, interface: Interface) -> str:
        name = self.name.rstrip("_")
        if interface == "python":
            return self.name if keyword.iskeyword(name) else name
        return json_name(name) if interface == "source" else f"--{name.replace('_', '-')}"

    def spellings(self, interface: Interface) -> set[str]:
        """A Source also takes the flag's and the keyword's spelling."""
        others = [self.spelling("python"), self.spelling("command")[2:]] if interface == "source" else []
        return {self.spelling(interface), *others}

    def mark(self, kind: type[M]) -> M | None:
        return next((mark for mark in reversed(self._marks) if isinstance(mark, kind)), None)

    def is_in(self, interface: Interface) -> bool:
        only = self.mark(OnlyIn)
        return only is None or interface in only.interfaces

    @property
    def default(self) -> Any:
        """None where there is none, or it is an empty list."""
        default = None if self.field.is_required() else self.field.get_default(call_default_factory=True)
        return None if default in ([], {}) else default

    def limit(self, kind: Literal["ge", "le"]) -> int | None:
        return next((getattr(mark, kind) for mark in self._marks if hasattr(mark, kind)), None)

    def normalise(self, value: Any, interface: Interface) -> object:
        """Gives a value the shape that the model expects, or None where it only says that there is none."""
        is_off = value is False and interface == "source" and self.type is not bool
        # CI passes an unset variable as an empty text.
        if value is None or is_off or (isinstance(value, str) and not value and self.field.default is None):
            return None
        if self.type is Any:
            return value
        if isinstance(value, Mapping):
            return {name: str(item) for name, item in value.items()}
        container = get_origin(self.type)
        if container not in (list, dict):
            return _normalise_item(value, self.type, interface)
        items = value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
        if container is list:
            return [_normalise_item(item, get_args(self.type)[0], interface) for item in items]
        pairs = [str(item).partition("=") for item in items]
        if not all(name and equals for name, equals, _ in pairs):
            raise InvalidInputError("write each as NAME=VALUE")
        return {name: item for name, _, item in pairs}


def _normalise_item(value: object, hint: Any, interface: Interface) -> object:
    if isinstance(value, bool) and hint is not bool:
        raise InvalidInputError("takes a value, and not true or false")
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    # YAML makes a number of `target: 2024`, where a command line has only text.
    is_text = interface == "source" and type(value) in (int, float) and value not in get_args(hint)
    return str(value) if is_text else value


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
    _interface: Interface = "command"

    owner: Annotated[list[str], Metavar("NAME")] = []
    """Whom to ask about what is found, where its files name nobody. Repeatable."""
    force: Annotated[bool, OnlyIn("command", "python")] = False
    """Store a result that has under half of what it had before."""

    @property
    def interface(self) -> Interface:
        """Where the user wrote the options, so that an error in a run can spell a setting as that user would."""
        return self._interface

    @property
    def asset_owners(self) -> list[str]:
        """Those of `owner`, unless an extractor has an option of its own under that name."""
        is_common = type(self).model_fields["owner"].description == Options.model_fields["owner"].description
        return unique(filter(None, map(str.strip, self.owner))) if is_common else []

    def __eq__(self, other: object) -> bool:
        """The same options are equal, wherever they were written."""
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    @classmethod
    def describe(cls, interface: Interface | None = None) -> list[Option]:
        """The options that an interface offers, in the order of the help."""
        names = sorted(cls.model_fields, key=lambda name: (name == "force", name == "owner", name in cls.listed_last))
        options = (Option(name, cls.model_fields[name]) for name in names)
        return [option for option in options if interface is None or option.is_in(interface)]

    @classmethod
    def parse(
        cls, given: Mapping[str, object], interface: Interface, defaults: Mapping[str, object] | None = None
    ) -> Self:
        """Validates what a user gave. `defaults` are by field name, and need not be offered in the interface."""
        offered = {name: option for option in cls.describe(interface) for name in option.spellings(interface)}
        values, problems = dict[str, object](), list[Problem]()
        for name, value in given.items():
            try:
                if (option := offered.get(name)) is None:
                    raise InvalidInputError(cls._why_not_offered(name, interface))
                if option.name in values:
                    raise InvalidInputError("is given twice, in two spellings")
                if (value := option.normalise(value, interface)) is not None:
                    values[option.name] = value
            except InvalidInputError as error:
                problems.append(((name,), str(error)))
        if problems:  # A misspelt option would show a second time, as a missing one.
            raise OptionsError(problems)
        for option in offered.values():
            if (variable := option.mark(FromVariable)) and os.environ.get(variable.name):
                values.setdefault(option.name, os.environ[variable.name])
        try:
            options = cls.model_validate({**(defaults or {}), **values})
        except ValidationError as error:
            raise OptionsError(unique(cls._explain(error.errors(), interface))) from None
        options._interface = interface
        return options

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
        """Validates a Source's `discovery.options`, with what its other fields say. Problems get a path in its spec.

        `path` is what the Source names in Git, as seen from the working directory.
        """
        fields: dict[SourceField, object] = {"uri": uri, "include": include, "exclude": exclude}
        if git_url:
            fields |= {"repository": git_url, "path": [path], "folder": "."}
        marks = {option: mark for option in cls.describe() if (mark := option.mark(FromSource))}
        for name in ("include", "exclude"):
            if fields[name] and all(mark.field != name for mark in marks.values()):
                message = "this extractor has none; choose what it reads with discovery.options"
                raise OptionsError([(SOURCE_PATHS[name], message)])
        defaults, origins = {}, dict[tuple[str, ...], tuple[str, ...]]()
        for option, mark in marks.items():
            if fields.get(mark.field) and mark.unless not in options:
                defaults[option.name] = fields[mark.field]
                if option.spellings("source").isdisjoint(options):
                    origins[option.spelling("source"),] = SOURCE_PATHS[mark.field]
        try:
            return cls.parse(options, "source", defaults)
        except OptionsError as error:
            problems = [(origins.get(at, ("discovery", "options", *at)), message) for at, message in error.problems]
            raise OptionsError(problems) from None

    @classmethod
    def _why_not_offered(cls, name: str, interface: Interface) -> str:
        elsewhere = next((option for option in cls.describe() if name in option.spellings(interface)), None)
        if elsewhere is None:
            return unknown("option", name, [option.spelling(interface) for option in cls.describe(interface)])
        if interface == "source" and (mark := elsewhere.mark(FromSource)):
            return f"is not an option here; write it as {'.'.join(SOURCE_PATHS[mark.field])}"
        return f"is not an option here; only {'the command' if elsewhere.is_in('command') else 'Python'} takes it"

    @classmethod
    def _explain(cls, details: list[ErrorDetails], interface: Interface) -> Iterator[Problem]:
        """Validators name options by their flags, which are respelled for the interface. No value is repeated."""
        by_name = {option.name: option.spelling(interface) for option in cls.describe()}
        by_flag = {option.spelling("command"): option.spelling(interface) for option in cls.describe()}
        for detail in details:
            context = detail.get("ctx", {})
            if detail["type"] == "value_error":
                message = _FLAG.sub(lambda flag: by_flag.get(flag[0], flag[0]), str(context["error"]))
            else:
                message = _MESSAGES[detail["type"]].format(**context) if detail["type"] in _MESSAGES else detail["msg"]
            yield tuple(by_name[str(name)] for name in detail["loc"][:1]), message
