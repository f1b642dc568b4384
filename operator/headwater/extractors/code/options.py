"""The options of the extractors that find events in source code."""

import re
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field

from headwater.extractors.sdk.fields import Exclude
from headwater.extractors.sdk.options import Metavar
from headwater.model.errors import InvalidInputError

KEY_STEP = re.compile(r"\[(?:\d+|\*)\]|[^.\[\]]+")
"""One step of --event-name-key: an index in brackets, or a key."""


def _check_key_path(path: str | None) -> str | None:
    if path is not None:
        steps = KEY_STEP.findall(path)
        if not re.fullmatch(rf"(?:(?>{KEY_STEP.pattern})\.?)+", path) or steps[-1].startswith("["):
            raise InvalidInputError("write a path that ends in a key, such as _type or events.[*]._type")
    return path


# Python requires these four, and TypeScript does not.
T = TypeVar("T")
EmitterFile = Annotated[T, Metavar("FILE"), Field(description="The file that defines the function which emits events.")]
EmitterFunction = Annotated[
    T, Metavar("NAME"), Field(description="The name of the function that emits events, or Class.method.")
]
PayloadParameter = Annotated[T, Metavar("NAME"), Field(description="The emitter's parameter that takes the event.")]
EventNameKey = Annotated[
    T,
    Metavar("PATH"),
    AfterValidator(_check_key_path),
    Field(description="The path to the event's name in the payload, such as _type or events.[*]._type."),
]
ExcludedFiles = Annotated[
    Exclude, Metavar("GLOB"), Field(description="Leave out the calls in these files. Repeatable.")
]
IncludeTests = Annotated[bool, Field(description="Also count the calls in tests, which are otherwise left out.")]
