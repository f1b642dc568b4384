"""The Spark schema extractor: reads StructType JSON, as `df.schema.json()` writes it, without Java or a session."""

import json
import re
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from pyspark.sql.types import ArrayType, DataType, MapType, StructField, StructType

from headwater.extractors.sdk.files import FileSearch, file_error, parse_json, read_text
from headwater.extractors.sdk.inputs import Inputs, reading_files
from headwater.extractors.sdk.nested_fields import ITEMS, VALUES, Field, Nested, flatten
from headwater.extractors.sdk.plan import Context, Extraction, Plan, Remark
from headwater.extractors.spark_schema.spec import SparkSchemaOptions
from headwater.model.base import abridged, first_set, ordered_union
from headwater.model.declaration import Asset, Declaration
from headwater.model.schema import Column, Schema, duplicates

_KEYS = {
    "array": ("elementType", "containsNull"),
    "map": ("keyType", "valueType", "valueContainsNull"),
    "struct": ("fields",),
}


class _FieldError(Exception):
    def __init__(self, path: Sequence[str], cause: str) -> None:
        super().__init__(f"field {'.'.join(path)}: {cause}" if path else cause)
        self.path = path


def prepare(options: SparkSchemaOptions) -> Plan:
    search = FileSearch(options.files, (".json",))

    def run(context: Context) -> Extraction:
        found = _extract([*search.files, *context.other_files], options.uri)
        if others := [str(file) for file in context.other_files]:
            found.notes.append(
                Remark(f"Merged with {abridged(others)}, registered before. Delete a file that no longer counts.")
            )
        return found

    inputs = Inputs(search.files, search.patterns, is_merged=True)
    return Plan(options.uri, reading_files(search, run, is_merged=True), inputs=inputs)


def schema_of_struct(text: str) -> Schema:
    """Reads the JSON that Spark itself wrote."""
    return Schema(complete=True, columns=flatten(_nested(_parse_struct(json.loads(text)))[0]))


def _extract(files: Sequence[Path], uri: str) -> Extraction:
    """Several files are merged by field name, as Spark's mergeSchema merges the parts of one table."""
    merged: Any = None
    for file in sorted(files, key=Path.resolve):
        text = read_text(file)
        try:
            struct = _parse_struct(parse_json(text, file))
            merged = struct if merged is None else _merge(merged, struct, ())
        except _FieldError as error:
            raise file_error(file, str(error), _line(text, error.path)) from None
        except RecursionError:
            raise file_error(file, "its types are nested too deep") from None
    if not (columns := flatten(_nested(merged)[0])):
        raise file_error(files[0], "it has no fields")
    notes = ["The schema is too deep or too large to list in full, and is marked where it was cut."]
    asset = Asset(uri=uri, schema_=Schema(complete=True, columns=columns))
    return Extraction(Declaration(assets=[asset]), notes if any(column.cut for column in columns) else [])


def _parse_struct(node: Any) -> StructType:
    if not isinstance(node, dict) or "fields" not in node or node.get("type", "struct") != "struct":
        raise _FieldError((), 'it is no StructType, which is {"type": "struct", "fields": […]}; write df.schema.json()')
    return StructType.fromJson(_validate_type(node | {"type": "struct"}, ()))


def _validate_type(node: Any, path: tuple[str, ...]) -> Any:
    """Validates a type, to name the field at fault, which pyspark does not.

    User-defined types are unwrapped, since pyspark would import their classes.
    """
    if not isinstance(node, dict):
        return "void" if node == "null" else node  # As Spark wrote it before 3.2.
    kind = node.get("type")
    if kind == "udt":
        return _validate_type(node.get("sqlType"), path)
    if not isinstance(kind, str) or kind not in _KEYS:
        raise _FieldError(path, "a type that is an object must be a struct, an array, a map or a udt")
    if missing := [key for key in _KEYS[kind] if key not in node]:
        raise _FieldError(path, f"the {kind} lacks {missing[0]}")
    if kind != "struct":
        if not isinstance(node[_KEYS[kind][-1]], bool):
            raise _FieldError(path, f"{_KEYS[kind][-1]} must be true or false")
        return {"type": kind} | {key: _validate_type(node[key], path) for key in _KEYS[kind]}
    fields = node["fields"]
    are_objects = isinstance(fields, list) and all(isinstance(field, dict) for field in fields)
    if not are_objects or not all(isinstance(field.get("name"), str) for field in fields):
        raise _FieldError(path, "fields must be a list of objects, each with a name")
    if twice := duplicates(field["name"] for field in fields):
        raise _FieldError((*path, twice[0]), "it is listed twice")
    return {"type": kind, "fields": [_validate_field(field, (*path, field["name"])) for field in fields]}


def _validate_field(node: dict[str, Any], path: tuple[str, ...]) -> dict[str, Any]:
    field = {
        "name": node["name"],
        "type": _validate_type(node.get("type"), path),
        "nullable": node.get("nullable", True),
        "metadata": node.get("metadata") or {},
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


def _line(text: str, path: Sequence[str]) -> int:
    """The line of the field's name, or 0 if several fields have that name."""
    name = re.escape(json.dumps(path[-1], ensure_ascii=False)) if path else None
    found = list(re.finditer(rf'"name"\s*:\s*{name}', text)) if name else []
    return text.count("\n", 0, found[0].start()) + 1 if len(found) == 1 else 0


def _merge(earlier: DataType, later: DataType, path: tuple[str, ...]) -> DataType:
    if isinstance(earlier, StructType) and isinstance(later, StructType):
        sides = [{field.name: field for field in side.fields} for side in (earlier, later)]
        versions = {name: [side[name] for side in sides if name in side] for name in ordered_union(sides)}
        return StructType([_merge_field(fields, (*path, name)) for name, fields in versions.items()])
    if isinstance(earlier, ArrayType) and isinstance(later, ArrayType):
        items = _merge(earlier.elementType, later.elementType, path)
        return ArrayType(items, earlier.containsNull or later.containsNull)
    if isinstance(earlier, MapType) and isinstance(later, MapType):
        keys, values = _merge(earlier.keyType, later.keyType, path), _merge(earlier.valueType, later.valueType, path)
        return MapType(keys, values, earlier.valueContainsNull or later.valueContainsNull)
    if earlier != later:
        clash = f"it is {_type_text(later)} here and {_type_text(earlier)} in another file"
        raise _FieldError(path, f"{clash}; files with one --uri are merged, so give only those of that asset")
    return earlier


def _merge_field(versions: list[StructField], path: tuple[str, ...]) -> StructField:
    first, last = versions[0], versions[-1]
    is_nullable = len(versions) == 1 or first.nullable or last.nullable
    type_ = _merge(first.dataType, last.dataType, path)
    return StructField(first.name, type_, is_nullable, first.metadata | last.metadata)


def _field(field: StructField) -> Field:
    def metadata(*keys: str) -> str | None:
        return first_set(value for key in keys if isinstance(value := field.metadata.get(key), str))

    type_ = _type_text(field.dataType)
    with_lengths = None if "struct" in type_ else metadata("__CHAR_VARCHAR_TYPE_STRING")
    column = Column(
        name=field.name,
        type=with_lengths or type_,
        nullable=field.nullable,
        default=metadata("CURRENT_DEFAULT"),
        generated=metadata("GENERATION_EXPRESSION", "delta.generationExpression"),
        description=metadata("comment", "description"),
        checks=_checks(field.dataType),
    )
    return Field(column, _nested(field.dataType))


def _type_text(type_: DataType) -> str:
    """The type as Spark SQL writes it, but without a struct's fields, which are columns of their own."""
    if isinstance(type_, ArrayType):
        return f"array<{_type_text(type_.elementType)}>"
    if isinstance(type_, MapType):
        return f"map<{_type_text(type_.keyType)},{_type_text(type_.valueType)}>"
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


def _nested(type_: DataType, step: str = "") -> list[Nested]:
    """The structs in a type, through arrays and maps."""
    if isinstance(type_, ArrayType):
        return _nested(type_.elementType, step + ITEMS)
    if isinstance(type_, MapType):
        return _nested(type_.keyType, f"{step}.key") + _nested(type_.valueType, step + VALUES)
    return [Nested(lambda: map(_field, type_.fields), step=step)] if isinstance(type_, StructType) else []
