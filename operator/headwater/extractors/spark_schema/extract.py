"""Reads StructType JSON, as `df.schema.json()` writes it. It needs neither Java nor a Spark session."""

import json
import re
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from pyspark.sql.types import ArrayType, DataType, MapType, StructField, StructType

from headwater.extractors.sdk.files import file_error, find_files, parse_json, read_text
from headwater.extractors.sdk.nested_fields import ITEMS, VALUES, Field, Nested, flatten
from headwater.extractors.sdk.plan import Extraction, Plan
from headwater.extractors.spark_schema.spec import SparkSchemaOptions
from headwater.model.base import first_stated, united
from headwater.model.declaration import Asset, Declaration
from headwater.model.schema import Column, Schema, repeated

_KEYS = {
    "array": ("elementType", "containsNull"),
    "map": ("keyType", "valueType", "valueContainsNull"),
    "struct": ("fields",),
}


def prepare(options: SparkSchemaOptions) -> Plan:
    files = find_files(options.files, (".json",))
    return Plan(options.uri, lambda _: extract_spark_schema(files, options.uri))


class _FieldError(Exception):
    def __init__(self, path: Sequence[str], cause: str) -> None:
        super().__init__(f"field {'.'.join(path)}: {cause}" if path else cause)
        self.path = path


def extract_spark_schema(files: Sequence[Path], uri: str) -> Extraction:
    """Several files are merged by field name, as Spark's mergeSchema merges the parts of one table."""
    merged: Any = None
    for file in sorted(files, key=Path.resolve):
        text = read_text(file)
        try:
            struct = _struct(parse_json(text, file))
            merged = struct if merged is None else _merged(merged, struct, ())
        except _FieldError as error:
            raise file_error(file, str(error), _line(text, error.path)) from None
        except RecursionError:
            raise file_error(file, "its types are nested too deep") from None
    columns = flatten(_inside(merged)[0])
    notes = ["The schema is too deep or too large to list in full, and is marked where it was cut."]
    asset = Asset(uri=uri, schema_=Schema(complete=True, columns=columns))
    return Extraction(Declaration(assets=[asset]), notes if any(column.cut for column in columns) else [])


def schema_of_struct(text: str) -> Schema:
    """Of what Spark itself wrote."""
    return Schema(complete=True, columns=flatten(_inside(_struct(json.loads(text)))[0]))


def _struct(stated: Any) -> StructType:
    if not isinstance(stated, dict) or "fields" not in stated or stated.get("type", "struct") != "struct":
        raise _FieldError((), 'it is no StructType, which is {"type": "struct", "fields": […]}; write df.schema.json()')
    return StructType.fromJson(_checked(stated | {"type": "struct"}, ()))


def _checked(stated: Any, path: tuple[str, ...]) -> Any:
    """Names the field at fault, which pyspark does not. Unwraps user-defined types, whose classes it would import."""
    if not isinstance(stated, dict):
        return "void" if stated == "null" else stated  # As Spark wrote it before 3.2.
    kind = stated.get("type")
    if kind == "udt":
        return _checked(stated.get("sqlType"), path)
    if not isinstance(kind, str) or kind not in _KEYS:
        raise _FieldError(path, "a type that is an object must be a struct, an array, a map or a udt")
    if missing := [key for key in _KEYS[kind] if key not in stated]:
        raise _FieldError(path, f"the {kind} lacks {missing[0]}")
    if kind != "struct":
        if not isinstance(stated[_KEYS[kind][-1]], bool):
            raise _FieldError(path, f"{_KEYS[kind][-1]} must be true or false")
        return {"type": kind} | {key: _checked(stated[key], path) for key in _KEYS[kind]}
    fields = stated["fields"]
    if not isinstance(fields, list) or not all(
        isinstance(each, dict) and isinstance(each.get("name"), str) for each in fields
    ):
        raise _FieldError(path, "fields must be a list of objects, each with a name")
    if twice := repeated(each["name"] for each in fields):
        raise _FieldError((*path, twice[0]), "it is listed twice")
    return {"type": kind, "fields": [_checked_field(each, (*path, each["name"])) for each in fields]}


def _checked_field(stated: dict[str, Any], path: tuple[str, ...]) -> dict[str, Any]:
    field = {
        "name": stated["name"],
        "type": _checked(stated.get("type"), path),
        "nullable": stated.get("nullable", True),
        "metadata": stated.get("metadata") or {},
    }
    if not isinstance(field["nullable"], bool) or not isinstance(field["metadata"], dict):
        raise _FieldError(path, "nullable must be true or false, and metadata an object")
    try:
        StructField.fromJson(deepcopy(field))  # It edits the collations in place.
    except (ValueError, TypeError, AssertionError, AttributeError, RuntimeError):
        collated = " with these __COLLATIONS" if "__COLLATIONS" in field["metadata"] else ""
        cause = f"pyspark cannot read the type {json.dumps(field['type'])[:100]}{collated}"
        raise _FieldError(path, f'{cause}; spell it as df.schema.json() does, such as "integer" or "long"') from None
    return field


def _merged(earlier: DataType, later: DataType, path: tuple[str, ...]) -> DataType:
    if isinstance(earlier, StructType) and isinstance(later, StructType):
        sides = [{each.name: each for each in side.fields} for side in (earlier, later)]
        return StructType(
            [_merged_field([side[name] for side in sides if name in side], (*path, name)) for name in united(sides)]
        )
    if isinstance(earlier, ArrayType) and isinstance(later, ArrayType):
        return ArrayType(
            _merged(earlier.elementType, later.elementType, path), earlier.containsNull or later.containsNull
        )
    if isinstance(earlier, MapType) and isinstance(later, MapType):
        keys, values = _merged(earlier.keyType, later.keyType, path), _merged(earlier.valueType, later.valueType, path)
        return MapType(keys, values, earlier.valueContainsNull or later.valueContainsNull)
    if earlier != later:
        clash = f"it is {_type(later)} here and {_type(earlier)} in another file"
        raise _FieldError(path, f"{clash}; files with one --uri are merged, so give only those of that asset")
    return earlier


def _merged_field(versions: list[StructField], path: tuple[str, ...]) -> StructField:
    first, last = versions[0], versions[-1]
    is_nullable = len(versions) == 1 or first.nullable or last.nullable
    return StructField(
        first.name, _merged(first.dataType, last.dataType, path), is_nullable, first.metadata | last.metadata
    )


def _field(field: StructField) -> Field:
    def stated(*keys: str) -> str | None:
        return first_stated(value for key in keys if isinstance(value := field.metadata.get(key), str))

    type_ = _type(field.dataType)
    with_lengths = None if "struct" in type_ else stated("__CHAR_VARCHAR_TYPE_STRING")
    column = Column(
        name=field.name,
        type=with_lengths or type_,
        nullable=field.nullable,
        default=stated("CURRENT_DEFAULT"),
        generated=stated("GENERATION_EXPRESSION", "delta.generationExpression"),
        description=stated("comment", "description"),
        checks=_checks(field.dataType),
    )
    return Field(column, _inside(field.dataType))


def _type(type_: DataType) -> str:
    """As Spark SQL writes it, but a struct's fields are columns of their own."""
    if isinstance(type_, ArrayType):
        return f"array<{_type(type_.elementType)}>"
    if isinstance(type_, MapType):
        return f"map<{_type(type_.keyType)},{_type(type_.valueType)}>"
    return "struct" if isinstance(type_, StructType) else type_.simpleString()


def _checks(type_: DataType) -> list[str]:
    if isinstance(type_, ArrayType):
        part, inner, may_be_null = "each item", type_.elementType, type_.containsNull
    elif isinstance(type_, MapType):
        part, inner, may_be_null = "each value", type_.valueType, type_.valueContainsNull
    else:
        return []
    own = [] if may_be_null else ["not null"]
    return [f"{part}: {check}" for check in own + _checks(inner)]


def _inside(type_: DataType, step: str = "") -> list[Nested]:
    if isinstance(type_, ArrayType):
        return _inside(type_.elementType, step + ITEMS)
    if isinstance(type_, MapType):
        return _inside(type_.keyType, f"{step}.key") + _inside(type_.valueType, step + VALUES)
    return [Nested(lambda: map(_field, type_.fields), step=step)] if isinstance(type_, StructType) else []


def _line(text: str, path: Sequence[str]) -> int:
    """That of the field's name, if only one field has it."""
    name = re.escape(json.dumps(path[-1], ensure_ascii=False)) if path else None
    found = list(re.finditer(rf'"name"\s*:\s*{name}', text)) if name else []
    return text.count("\n", 0, found[0].start()) + 1 if len(found) == 1 else 0
