"""Masks the credentials in every field of a record. It walks the models, so a new field needs nothing here."""

import contextlib
import enum
import functools
import json
import operator
import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, JsonValue

from headwater.model.errors import InvalidInputError
from headwater.model.redaction.credentials import holds_credential, redact
from headwater.model.redaction.secret_names import Secrecy, secrecy
from headwater.model.redaction.settings import MASK
from headwater.model.uri import is_pattern, normalise_endpoint, normalise_uri

R = TypeVar("R", bound=BaseModel)

_URI_MASK = "redacted"
_LONGEST_CACHED = 64
_LONGEST_SHOWN = 200
_MASKED_USER = re.compile(r"(?<=://)[^/\s]{0,256}\*\*\*@")
_WILDCARD = re.compile(r"(?<=[./:])\*\s*$")
_LEADING_STRING = re.compile(r"""^(\(?[EN]?(['"]))((?:(?!\2)\\?.|\2\2)*+)""", re.DOTALL)
_BARE_DEFAULT = re.compile(r"(?!-?\d{1,2}$)[^\s'\"()\[\]{}:]+")


class Holds(enum.IntEnum):
    """Marks a field, in its annotation, that is not masked as plain text."""

    SQL = enum.auto()
    URI = enum.auto()
    """It must still be one, so its mask is a word."""
    FACTS = enum.auto()
    """Its keys may be the names of users' types and fields, so one such as `Token` says little of what is under it."""


Sql = Annotated[str, Holds.SQL]


Clean = dict[int, BaseModel]
"""Records that are known to hold no credential, by their id."""


def redact_record(record: R, clean: Clean | None = None) -> R:
    """The record with its credentials masked. If it has none, the very same object.

    A record that occurs twice, as equal columns do, is read once. So is one in two calls that share `clean`.
    """
    clean = {} if clean is None else clean
    if id(record) in clean:
        return record
    marks, fields = _marks(type(record)), record.__dict__
    changes = {}
    for name, value in fields.items():
        if value and value is not True:
            is_short = type(value) is str and len(value) <= _LONGEST_CACHED
            masked = _redact_short(value, marks.get(name)) if is_short else _redact(value, marks.get(name), clean)
            if masked is not value and masked != value:
                changes[name] = masked
    if default := fields.get("default"):
        masked = redact_default(fields.get("name", ""), changes.get("default", default))
        changes |= {"default": masked} if masked != default else {}
    if changes:
        return record.model_copy(update=changes)
    clean[id(record)] = record
    return record


def redact_uri(uri: str) -> str:
    """Masks a URI or a pattern. Its user goes altogether, as it does when it is normalised.

    >>> redact_uri("s3://lake/password=hunter2/*")
    's3://lake/password=redacted/*'
    """
    stem = _WILDCARD.sub("x", uri) if "*" in uri else uri
    if (masked := redact(stem)) == stem:
        return uri
    masked = _MASKED_USER.sub("", masked).replace(MASK, _URI_MASK)
    if holds_credential(masked):  # A URI with ?password= is refused, whatever follows.
        masked = masked.replace(f"={_URI_MASK}", f"-{_URI_MASK}")
    return masked if stem == uri else f"{masked.removesuffix('x').removesuffix(uri.rstrip()[-2])}{uri.rstrip()[-2:]}"


def redact_json(value: JsonValue, key: str = "", outer: Secrecy = Secrecy.NONE) -> JsonValue:
    """Masks properties: the text in them, and what lies under a key such as `password`."""
    level = max(secrecy(key), outer)
    if isinstance(value, dict):
        # Kubernetes and many tools write a setting as {name: PASSWORD, value: x}.
        setting = next((name for label in ("name", "key") if isinstance(name := value.get(label), str)), "")
        # Beside the secret itself, `credentials` has a user, a type and so on.
        inner = Secrecy.DOUBTFUL if level is Secrecy.SURE else outer
        return {
            redact_property(name): redact_json(item, setting or key if name == "value" else name, inner)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [redact_json(item, key, outer) for item in value]
    if isinstance(value, str):
        level = Secrecy.SURE if key.lower() == "pass" and not value.isdigit() else level
        return MASK if level.hides(value) else redact_property(value)
    # A flag or a small count is no secret, whatever it is called.
    return MASK if level is Secrecy.SURE and value is not None and abs(value) >= 100 else value


def redact_facts(value: JsonValue, key: str = "") -> JsonValue:
    """Masks a schema's facts: the text in them, and a text that lies directly under a key such as `password`."""
    if isinstance(value, dict):
        return {redact(name): redact_facts(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [redact_facts(item) for item in value]
    if not isinstance(value, str):
        return value
    if value.startswith('{"'):  # A document that is kept as text must still parse.
        with contextlib.suppress(ValueError, RecursionError):
            masked = redact_facts(document := json.loads(value))
            return value if masked == document else json.dumps(masked, separators=(",", ":"))
    return MASK if secrecy(key).hides(value) else redact(value)


def redact_default(column: str, default: str) -> str:
    """Masks the default of a column such as `password`. A call, as of gen_random_uuid(), stays."""
    if not (level := secrecy(column)):
        return default
    if _BARE_DEFAULT.fullmatch(default):
        return MASK if level.hides(default) else default
    return _LEADING_STRING.sub(lambda found: found[1] + MASK if level.hides(found[3]) else found[0], default)


def redact_property(text: str) -> str:
    """Properties are validated as JSON, where an escape can complete the look of a credential."""
    masked = redact(text)
    return MASK if ("@" in masked or "=" in masked) and holds_credential(json.dumps(masked)) else masked


def _redact(value: Any, mark: Holds | None, clean: Clean | None = None) -> Any:
    masked: Any
    if isinstance(value, str):
        masked = _masked_uri(value) if mark is Holds.URI else redact(value, is_sql=mark is Holds.SQL)
    elif isinstance(value, list):
        masked = [redact_record(item, clean) if isinstance(item, BaseModel) else _redact(item, mark) for item in value]
        return value if all(map(operator.is_, masked, value)) else list(_distinct(masked))
    elif isinstance(value, dict) and isinstance(next(iter(value.values()), None), BaseModel):
        masked = {redact(key): redact_record(item) for key, item in value.items()}
    elif isinstance(value, dict):
        masked = redact_facts(value) if mark is Holds.FACTS else redact_json(value)
    else:
        return redact_record(value, clean) if isinstance(value, BaseModel) else value
    return value if masked == value else masked


def _masked_uri(uri: str) -> str:
    """A copy of a record is not validated, and one with a URI that the mask has spoilt could never be read again."""
    if (masked := redact_uri(uri)) != uri:
        try:
            (normalise_endpoint if is_pattern(uri) else normalise_uri)(masked)
        except InvalidInputError as error:
            raise InvalidInputError(
                f"{masked[:_LONGEST_SHOWN]} holds a credential; remove it. With a mask in its place: {error}"
            ) from None
    return masked


_redact_short = functools.lru_cache(maxsize=8192)(_redact)  # Names and types repeat.


def _distinct(items: list[Any]) -> Iterator[Any]:
    """Two assets or columns whose names differed only in a credential are now one, and may be listed only once."""
    seen = set()
    for item in items:
        name = getattr(item, "uri", None) or getattr(item, "name", "")
        if name not in seen:
            yield item
        if MASK in name or _URI_MASK in name:
            seen.add(name)


@functools.cache
def _marks(model: type[BaseModel]) -> dict[str, Holds]:
    def within(part: object) -> Iterator[Holds]:
        if isinstance(part, Holds):
            yield part
        for inner in get_args(part):
            yield from within(inner)

    fields = model.model_fields.items()
    return {
        name: mark for name, field in fields for part in (field.annotation, *field.metadata) for mark in within(part)
    }
