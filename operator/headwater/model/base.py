"""The base class of every value that is stored or sent as JSON, and small helpers for lists and messages."""

import difflib
import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

T = TypeVar("T")


def json_name(field: str) -> str:
    """A field's name in JSON: `sub_type` is `subType`. A trailing underscore only avoids a name that is taken."""
    return to_camel(field.rstrip("_"))


class Model(BaseModel):
    def __init_subclass__(cls, **options: Any) -> None:
        """Turns each default of `[]` or `{}` into a factory. pydantic would deep-copy it, which doubles every cost."""
        super().__init_subclass__(**options)
        for name, default in list(vars(cls).items()):
            if not name.startswith(("_", "model_")) and default in ([], {}):
                setattr(cls, name, Field(default_factory=type(default)))


class Record(Model):
    model_config = ConfigDict(
        alias_generator=json_name,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        defer_build=True,  # A command uses few of the models that it imports.
    )

    def compact_json(self) -> str:
        """Without defaults, so that a new optional field leaves stored text and digests as they are."""
        return self.model_dump_json(exclude_defaults=True)

    def compact_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def first_set(values: Iterable[T | None]) -> T | None:
    """The first value that says something. False does; None, an empty text and an empty list do not."""
    return next((value for value in values if value or value is False), None)


def unique(items: Iterable[T]) -> list[T]:
    """Every item once, in the order of first appearance."""
    return list(dict.fromkeys(items))


def ordered_union(lists: Iterable[Iterable[T]]) -> list[T]:
    return unique(item for items in lists for item in items)


def abridged(names: Sequence[str], shown: int = 3, separator: str = ", ") -> str:
    """Lists the first few names, and counts the rest.

    >>> abridged(["a", "b", "c"], 2)
    'a, b and 1 more'
    """
    return separator.join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")


def located(message: str, file: str, line: int) -> str:
    """Puts FILE:LINE before a message, as far as they are known."""
    place = f"{file}:{line}" if line else file
    return f"{place}: {message}" if place else message


def unknown(what: str, written: str, known: list[str]) -> str:
    """The message for a name that is not known, with the nearest one that is."""
    near = difflib.get_close_matches(written.lower(), [name.lower() for name in known], n=1)
    meant = next((name for name in known if name.lower() in near), None)
    return f"unknown {what}; " + (f"did you mean {meant}?" if meant else f"use one of {', '.join(known)}")
