"""Field types and their limits. A limit can be raised in a later release, but never lowered."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.fields import FieldInfo
from pydantic_core import InitErrorDetails

from headwater.model.declaration import check_endpoint, check_properties, check_uri
from headwater.model.errors import InvalidInputError
from headwater.model.limits import MAX_FACT_DEPTH, MAX_PROPERTY_DEPTH, check_values
from headwater.model.redaction import without_credential
from headwater.model.uri import MAX_URI_BYTES

DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_NAME = rf"^{DNS_LABEL}(\.{DNS_LABEL})*$"
_DURATION = r"^([0-9]{1,5}[hms]){1,3}$"
_SECONDS_PER_UNIT = {"h": 3600, "m": 60, "s": 1}


def cel_rules(messages: dict[str, str]) -> dict[str, Any]:
    """Validation rules for the CRD. They let the API server refuse early what a validator here refuses too."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in messages.items()]}


def keyed_by(key: str) -> tuple[FieldInfo, WrapValidator]:
    """Annotations for a list in which no two items have the same `key`."""

    def check(items: Any, validate_items: ValidatorFunctionWrapHandler) -> Any:
        """Wrap the items' own validation, so that a duplicate is reported together with their other errors."""
        errors: list[Any] = list(_duplicates(items, key)) if isinstance(items, list) else []
        if not errors:
            return validate_items(items)
        try:
            validate_items(items)
        except ValidationError as error:
            errors += error.errors()
        raise ValidationError.from_exception_data("list", errors)

    schema: dict[str, Any] = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}
    return Field(json_schema_extra=schema), WrapValidator(check)


def _duplicates(items: list[Any], key: str) -> Iterator[InitErrorDetails]:
    seen = set()
    for index, item in enumerate(items):
        if isinstance(item, dict) and isinstance(name := item.get(key), str):
            if name in seen:
                error = InvalidInputError(f"{name!r} is listed twice; remove or rename one")
                yield InitErrorDetails(type="value_error", loc=(index, key), input=name, ctx={"error": error})
            seen.add(name)


def duration_seconds(duration: str) -> int:
    return sum(int(number) * _SECONDS_PER_UNIT[unit] for number, unit in re.findall(r"(\d+)([hms])", duration))


def _check_duration(text: str) -> str:
    if not (re.fullmatch(_DURATION, text) and duration_seconds(text)):
        raise InvalidInputError("write a time that is more than zero, such as 90s, 10m or 1h30m")
    return text


_HAS_SCHEME: dict[str, Any] = {"pattern": r"^\s*[A-Za-z0-9][A-Za-z0-9.+-]*:"}
NO_PASSWORD = cel_rules({"!self.matches('://[^/:@ ]*:[^/ ]*@')": "must not hold a password"})

Name = Annotated[str, Field(min_length=1, max_length=1024)]
Line = Annotated[str, Field(max_length=4096)]
Text = Annotated[str, Field(max_length=65536)]
ObjectName = Annotated[str, Field(max_length=253, pattern=DNS_NAME)]
Names = Annotated[list[Name], Field(max_length=1024)]
Duration = Annotated[
    str, Field(max_length=18, json_schema_extra={"pattern": _DURATION}), AfterValidator(_check_duration)
]
Checks = Annotated[list[Text], Field(max_length=1024)]
Url = Annotated[str, Field(min_length=1, max_length=8192), AfterValidator(without_credential)]
Properties = Annotated[
    dict[str, JsonValue],
    Field(max_length=1024),
    BeforeValidator(partial(check_values, depth=MAX_PROPERTY_DEPTH)),
    AfterValidator(check_properties),
]
Facts = Annotated[
    dict[str, JsonValue], Field(max_length=1024), BeforeValidator(partial(check_values, depth=MAX_FACT_DEPTH))
]

_UriText = Annotated[str, Field(max_length=MAX_URI_BYTES)]
UriField = Annotated[_UriText, Field(json_schema_extra=_HAS_SCHEME | NO_PASSWORD), AfterValidator(check_uri)]
Endpoint = Annotated[_UriText, Field(json_schema_extra=_HAS_SCHEME | NO_PASSWORD), AfterValidator(check_endpoint)]
# CEL over a long list would exceed its cost budget, so here the operator is the first to refuse a password.
Reference = Annotated[_UriText, Field(json_schema_extra=_HAS_SCHEME), AfterValidator(check_uri)]
Endpoints = Annotated[
    list[Annotated[_UriText, Field(json_schema_extra=_HAS_SCHEME), AfterValidator(check_endpoint)]],
    Field(max_length=10_000),
]
