"""The Pandera extractor: a DataFrameSchema, for any data frame library, as what a program expects of one asset."""

import datetime
import enum
import os
import re
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from pandera.api.base.model import BaseModel
from pandera.api.base.schema import BaseSchema

from headwater.extractors.pandera.load import read_schema
from headwater.extractors.pandera.spec import PanderaOptions
from headwater.extractors.sdk.files import FileSearch, read_bytes
from headwater.extractors.sdk.inputs import Inputs, detail_in, reading_files
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.extractors.sdk.user_code import extract_object
from headwater.model.base import abridged, ordered_union
from headwater.model.declaration import Asset, Declaration
from headwater.model.errors import InvalidInputError, UsageError
from headwater.model.redaction import redact
from headwater.model.schema import Column, Schema, expectation_facts

_MAX_VALUES = 100
_MAX_LENGTH = 8192
_PHRASES = {
    "equal_to": "==",
    "not_equal_to": "!=",
    "greater_than": ">",
    "greater_than_or_equal_to": ">=",
    "less_than": "<",
    "less_than_or_equal_to": "<=",
    "isin": "in",
    "notin": "not in",
    "str_matches": "matches",
    "str_contains": "contains a match of",
    "str_startswith": "starts with",
    "str_endswith": "ends with",
    "unique_values_eq": "has exactly the values",
}


def prepare(options: PanderaOptions) -> Plan:
    is_path = isinstance(options.schema_, str | os.PathLike)
    search = FileSearch([os.fspath(options.schema_)] if is_path else options.files, (".yaml", ".yml", ".json"))
    if len(files := search.files) > 1:
        raise UsageError(f"--files finds {len(files)} files, but --uri names one asset; give one file at a time.")

    def run(_: Context) -> Extraction:
        if files:
            schema, notes = read_schema(files[0])
            return _extract(schema, options.uri, notes)
        if options.object:
            return extract_object(options.object, options.environment(), _extract, options.uri, [])
        return _extract(options.schema_, options.uri, [])

    if search.patterns:
        return Plan(options.uri, reading_files(search, run), inputs=Inputs(files, search.patterns))
    return Plan(
        options.uri, run, inputs=Inputs.of_object(options.object) if options.object else _place(options.schema_)
    )


def _place(schema: object) -> Inputs:
    """Where an object is defined. A DataFrameSchema that no module's variable holds goes by the file that passes it."""
    module = getattr(schema, "__module__", "")
    if defined := (module, schema.__name__) if isinstance(schema, type) else _variable_of(schema):
        module, name = defined
        file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    else:
        frames = (frame for frame, _ in traceback.walk_stack(None))
        caller = next(one for one in frames if str(one.f_globals.get("__name__")).partition(".")[0] != "headwater")
        file, name = Path(caller.f_globals.get("__file__") or ""), str(getattr(schema, "name", None) or "")
    if not file.is_file() or "site-packages" in file.parts:  # Such a path differs between machines.
        return Inputs([], detail=f"{module}:{name}")
    return Inputs([file], detail=name and detail_in(file, name))


def _variable_of(schema: object) -> tuple[str, str] | None:
    """The module and the variable that the schema is assigned to, as --object would give them."""
    holders = [
        (module, name, Path(names["__file__"]))
        for module, loaded in sorted(sys.modules.copy().items(), key=lambda item: item[0] == "__main__")
        if type(loaded) is ModuleType and (names := vars(loaded).copy()).get("__file__")
        for name, value in names.items()
        if value is schema
    ]
    # Modules that only import it, and the variables of loops, hold it too.
    for module, name, file in holders:
        if file.is_file() and re.search(rb"(?m)^%b\s*[:=]" % re.escape(name.encode()), read_bytes(file)):
            return module, name
    return None


def _extract(given: object, uri: str, notes: list[str]) -> Extraction:
    frame = _as_schema(given)
    columns: dict[str, Column] = {}
    unnamed_checks = []
    levels = getattr(frame.index, "indexes", None)
    for level in levels or ([frame.index] if frame.index is not None else []):
        name = level.name if level.name is not None else _name_in_model(given)
        if name is None:
            unnamed_checks.append(_column_as_check("the index", _column("", level, frame)))
        else:
            # Where Pandera does not check the name, the table may well have no such column.
            facts = {"required": level.name is not None, "facts": {"index": True}}
            columns[_name(name)] = _column(name, level, frame).model_copy(update=facts)
    patterns = []
    for name, component in frame.columns.items():
        column = _column(name, component, frame)
        if component.regex:
            patterns.append(_name(name))
            unnamed_checks.append(_column_as_check(f"each column matching '{_name(name)}'", column))
        else:
            columns[_name(name)] = column

    schema = Schema(
        columns=list(columns.values()),
        unique_keys=_unique_keys(frame.unique) + _unique_keys(levels and frame.index.unique),
        checks=ordered_union([map(_check_text, frame.checks or ()), unnamed_checks]),
        facts=expectation_facts(strict=frame.strict is True and not patterns),
    )
    asset = Asset(uri=uri, description=_description(frame), schema_=schema)
    note = f"Columns given by a pattern are listed as checks, and not compared with the table: {abridged(patterns)}."
    return Extraction(Declaration(assets=[asset]), [*notes, note] if patterns else notes)


def _as_schema(given: Any) -> Any:
    frame = given.to_schema() if isinstance(given, type) and issubclass(given, BaseModel) else given
    if not (isinstance(frame, BaseSchema) and isinstance(getattr(frame, "columns", None), dict)):
        what = f"the class {given.__name__}" if isinstance(given, type) else f"of the type {type(given).__name__}"
        raise InvalidInputError(f"The object is {what}; name a Pandera DataFrameSchema or DataFrameModel.")
    return frame


def _name_in_model(given: object) -> str | None:
    """A model's only index has a name in the class, which its schema does not keep."""
    fields = getattr(given, "__fields__", {})
    names = [name for name, (annotation, _) in fields.items() if getattr(annotation.origin, "__name__", "") == "Index"]
    return names[0] if len(names) == 1 else None


def _column(name: object, component: Any, frame: Any) -> Column:
    is_column = hasattr(component, "required")
    dtype = frame.dtype if is_column and frame.dtype is not None else component.dtype
    categories = getattr(dtype, "categories", None)
    in_categories = [f"in {_literal(categories)}"] if isinstance(categories, tuple) else []
    default = getattr(component, "default", None)
    return Column(
        name=_name(name),
        type=None if dtype is None else re.sub(r"<class '(.*)'>", r"\1", str(dtype)),
        nullable=bool(component.nullable),
        required=bool(component.required) if is_column else None,
        unique=True if getattr(component, "unique", False) else None,  # False only means that it is not checked.
        default=None if default is None else _literal(default),
        description=_description(component),
        checks=ordered_union([in_categories, map(_check_text, component.checks)]),
    )


def _description(described: Any) -> str | None:
    """In YAML, a title such as 2024 is a number."""
    return str(described.description or described.title or "") or None


def _name(key: object) -> str:
    """The levels of a MultiIndex column become a path."""
    return (".".join(map(str, key)) if isinstance(key, tuple) else str(key)) or '""'


def _unique_keys(unique: Any) -> list[list[str]]:
    """Pandera takes a name, a list of names, or a list of such lists."""
    if not unique:
        return []
    names = [unique] if isinstance(unique, str) else list(unique)
    keys = names if all(isinstance(name, list) for name in names) else [names]
    return [[_name(name) for name in key] for key in keys]


def _column_as_check(subject: str, column: Column) -> str:
    """Describes, as a check, a column that has no name of its own."""
    traits = [column.type, "nullable" if column.nullable else "not null", column.unique and "unique", *column.checks]
    described = f" ({column.description})" if column.description else ""
    return f"{subject}{described}: {', '.join(trait for trait in traits if trait)}"


def _check_text(check: Any) -> str:
    """Describes a check in words, the same from a file as from an object, and in every run."""
    # A built-in check can be given another name, but its function keeps the first.
    function = getattr(getattr(check, "_check_fn", None), "__name__", None)
    built_in = function if function in {*_PHRASES, "in_range", "str_length"} else check.name
    arguments = {name: value for name, value in (check.statistics or {}).items() if name != "options"}
    text = _condition_text(built_in, arguments)
    if text and check.description:
        text += f" ({check.description})"
    # An error may say the opposite of what holds, as "price is negative" does.
    by_error = check.error and f"never fails with '{check.error}'"
    text = text or check.description or check.title or by_error or _call_text(check.name, arguments)
    line = redact(" ".join(str(text).split("\n")), is_sql=True)  # Half a credential could not be recognised.
    return line[:_MAX_LENGTH] + (" (only warns)" if check.raise_warning else "")


def _condition_text(name: str | None, arguments: dict[str, Any]) -> str | None:
    low, high = arguments.get("min_value"), arguments.get("max_value")
    if name in _PHRASES and len(arguments) == 1:
        return f"{_PHRASES[name]} {_literal(*arguments.values())}"
    if name == "in_range" and arguments:
        above = ">=" if arguments.get("include_min", True) else ">"
        below = "<=" if arguments.get("include_max", True) else "<"
        return f"{above} {_literal(low)} and {below} {_literal(high)}"
    if name == "str_length" and arguments:
        bounds = {"==": arguments.get("exact_value"), ">=": low, "<=": high}
        return "length " + " and ".join(f"{sign} {bound}" for sign, bound in bounds.items() if bound is not None)
    return None


def _call_text(name: str | None, arguments: dict[str, Any]) -> str:
    if name in (None, "<lambda>"):
        return "a check with no name or description"
    listed = ", ".join(f"{argument}={_literal(value)}" for argument, value in arguments.items())
    return f"{name}({listed})" if listed else str(name)


def _literal(value: object) -> str:
    if isinstance(value, enum.Enum):
        return _literal(value.value)
    if isinstance(value, re.Pattern):
        return _literal(value.pattern)
    if isinstance(value, str | datetime.date | datetime.time):
        return f"'{value}'"
    if isinstance(value, Mapping) or not hasattr(value, "__iter__") or isinstance(value, bytes):
        return re.sub(r" at 0x[0-9a-f]+", "", str(value))
    # A set's order differs from one run to the next.
    items = sorted(value, key=lambda item: (item, "") if isinstance(item, int | float) else (0, str(item)))
    return f"({abridged([_literal(item) for item in items], _MAX_VALUES)})"
