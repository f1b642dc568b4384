"""Turns a large body into records piece by piece, in under half the memory that validating it in one call takes.

Other threads get to run between the pieces, and the first faulty piece ends the work.
"""

import functools
import itertools
import json
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from headwater.model.errors import InvalidInputError
from headwater.model.limits import refuse_surrogates
from headwater.server.costs import PER_OBJECT, PER_VALUE
from headwater.server.spool import Spool

M = TypeVar("M", bound=BaseModel)

SMALL_BODY_BYTES = 32 * 1024
"""Up to here a body is validated whole, so that all of its faults are told at once."""

_SLICE = 100
_MAX_REMEMBERED = 20_000
_MAX_KEY_LENGTH = 500


def read_json(body: Spool, mapping: Callable[[list[tuple[str, Any]]], object] | None = None) -> Any:
    """`mapping` makes each object from its pairs. Who gives it must also refuse lone surrogates."""
    content = body.read()
    try:
        text = content.decode(json.detect_encoding(content))
        del content
        # With a hook that is written in Python, the parser lets other threads run.
        document = json.loads(text, object_hook=lambda fields: fields, object_pairs_hook=mapping)
    except InvalidInputError:
        raise
    except RecursionError:
        raise InvalidInputError("body: values nest too deeply") from None
    except ValueError as error:
        raise InvalidInputError(f"body: not valid JSON: {error}") from None
    if not mapping and ("\\ud" in text or "\\uD" in text):
        del text
        refuse_surrogates(document)
    return document


class RecordBuilder:
    """Records are frozen, so equal ones are built once, and those with the same fields share what they leave unset."""

    def __init__(self) -> None:
        self.saved = 0
        """Of the estimate of a body's memory, by the records that were not built again."""
        self._equal: dict[tuple[type, str], Any] = {}
        self._unset: dict[tuple[object, ...], tuple[set[str], dict[str, object]]] = {}

    def build(self, model: type[M], fields: Any) -> M:
        """Uses `fields` up: each part of it is freed as its record is made."""
        if not isinstance(fields, dict):
            return model.model_validate(fields)
        shapes, is_leaf = _fields_of(model)
        key = (model, repr(fields)) if is_leaf else None  # Unlike ==, this tells 1 from true.
        if key in self._equal:
            self.saved += PER_OBJECT + len(fields) * PER_VALUE
            equal: M = self._equal[key]
            return equal
        if len(fields) > _SLICE:  # pydantic would make an error for each.
            unknown = itertools.islice((name for name in fields if name not in shapes), _SLICE)
            fields = {name: fields[name] for name in (*(name for name in shapes if name in fields), *unknown)}
        for name, value in fields.items():
            if (shape := shapes.get(name)) and value is not None:
                fields[name] = self._part(shape, value, name)
        record = self.slim(model.model_validate(fields))
        if key and len(key[1]) <= _MAX_KEY_LENGTH:
            if len(self._equal) == _MAX_REMEMBERED:
                self._equal.clear()
            self._equal[key] = record
        return record

    def slim(self, record: M) -> M:
        """A record's own empty lists, and the set of the names that it was given, are half of its size."""
        given, values = record.__pydantic_fields_set__, record.__dict__
        key = type(record), *given
        if key in self._unset:
            shared, defaults = self._unset[key]
            object.__setattr__(record, "__pydantic_fields_set__", shared)
            values.update(defaults)
        elif len(self._unset) < _MAX_REMEMBERED:
            self._unset[key] = given, {name: value for name, value in values.items() if name not in given}
        return record

    def _part(self, shape: "_Shape", value: Any, step: str | int) -> Any:
        try:
            if shape.model:
                return self.build(shape.model, value)
            if type(value) is not get_origin(shape.kind):
                _adapter(shape.kind).validate_python(value)  # Raises.
            elif shape.items:
                for key in range(len(value)) if isinstance(value, list) else value:
                    value[key] = self._part(shape.items, value[key], key)
            elif len(value) > _SLICE:
                _stop_at_a_fault(shape.kind, value)
        except ValidationError as error:
            raise _moved(error, lambda place: (step, *place)) from None
        return value


def _stop_at_a_fault(kind: Any, items: list[object] | dict[str, object]) -> None:
    """Validated in one call, a million faulty items would make a million errors."""
    remaining = iter(items.items() if isinstance(items, dict) else items)
    for start in range(0, len(items), _SLICE):
        try:
            _adapter(kind).validate_python(type(items)(itertools.islice(remaining, _SLICE)))  # type: ignore[arg-type]
        except ValidationError as error:
            if isinstance(items, dict):
                raise
            raise _moved(error, lambda place: (start + place[0], *place[1:])) from None  # noqa: B023


def _moved(error: ValidationError, move: Callable[[Any], tuple[str | int, ...]]) -> ValidationError:
    faults: list[Any] = [fault | {"loc": move(fault["loc"])} for fault in error.errors(include_url=False)[:_SLICE]]
    return ValidationError.from_exception_data(error.title, faults)


class _Shape(NamedTuple):
    """A record, a list or a mapping."""

    kind: Any
    model: type[BaseModel] | None = None
    items: "_Shape | None" = None


@functools.cache
def _fields_of(model: type[BaseModel]) -> tuple[dict[str, _Shape | None], bool]:
    """The shape of each field, under each name that it may be given by, and whether none of them holds a record."""
    shapes = {field.alias or name: _shape(field.annotation) for name, field in model.model_fields.items()}
    if model.model_config.get("validate_by_name"):
        shapes |= {name: _shape(field.annotation) for name, field in model.model_fields.items()}
    return shapes, not any(shape.model or shape.items for shape in shapes.values() if shape)


def _shape(kind: Any) -> _Shape | None:
    """Leaves out None, and the type's own validators, which run when the record around it is made."""
    origin, arguments = get_origin(kind), [argument for argument in get_args(kind) if argument is not NoneType]
    if origin is Annotated or (origin in (Union, UnionType) and len(arguments) == 1):
        return _shape(arguments[0])
    if origin in (list, dict):
        return _Shape(kind, items=_shape(arguments[-1]))
    return _Shape(kind, kind) if isinstance(kind, type) and issubclass(kind, BaseModel) else None


_adapter = functools.cache(TypeAdapter)
