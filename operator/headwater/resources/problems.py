"""Validation problems: pydantic's errors as messages that name the field and the fix. None repeats a URI's value."""

from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from headwater.model.base import unknown
from headwater.resources.base import ManifestModel
from headwater.resources.crds import structural_schema
from headwater.resources.fields import DNS_LABEL

FieldPath = tuple[str | int, ...]

_MESSAGES = {
    "string_type": "must be text; put the value in quotes",
    "bool_type": "must be true or false, without quotes",
    "int_type": "must be a whole number, without quotes",
    "list_type": "must be a list, as in [a, b]",
    "dict_type": "must be a mapping of names to values",
    "model_type": "must be a mapping of fields",
    "missing": "is required; add it",
    "string_too_short": "must not be empty",
    "too_short": "must not be empty",
}


@dataclass(frozen=True)
class FieldProblem:
    path: FieldPath
    message: str

    @property
    def field(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.path else self.message


def field_problems(error: ValidationError, model: type[ManifestModel], root: str) -> Iterator[FieldProblem]:
    """`root` is the name under which the model was given, such as `spec`."""
    for detail in error.errors(include_url=False):
        path = tuple(step for step in detail["loc"] if step != "[key]")
        yield FieldProblem((root, *path), _message(detail, model))


def _message(detail: ErrorDetails, model: type[ManifestModel]) -> str:
    context = detail.get("ctx", {})
    match detail["type"]:
        case "extra_forbidden":
            return unknown("field", str(detail["loc"][-1]), _fields_at(model, detail["loc"][:-1]))
        case "value_error":
            return str(context["error"])
        case "literal_error":
            return f"must be {context['expected']}"
        case "string_type" if detail["input"] is None or isinstance(detail["input"], dict | list):
            return "must be one piece of text"
        case "string_too_long":
            return f"is longer than {context['max_length']} characters; shorten it"
        case "too_long":
            return f"has {context['actual_length']} items; the limit is {context['max_length']}"
        case "string_pattern_mismatch" if detail["loc"][0] in ("labels", "annotations"):
            return "must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
        case "string_pattern_mismatch" if DNS_LABEL in context["pattern"]:
            return "must be a Kubernetes name: lower-case letters, digits and '-', with a letter or digit at each end"
        case other:
            return _MESSAGES.get(other, detail["msg"])


def _fields_at(model: type[ManifestModel], path: FieldPath) -> list[str]:
    node = structural_schema(model)
    for step in path:
        node = node["items"] if isinstance(step, int) else node["properties"][step]
    return list(node["properties"])
