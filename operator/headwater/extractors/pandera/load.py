"""Loads a Pandera schema from the YAML or JSON that any release of Pandera wrote."""

import contextlib
import copy
import importlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pandera.pandas import Check

from headwater.extractors.sdk.files import file_error, parse_json, read_text
from headwater.model.base import located
from headwater.model.errors import UnavailableError
from headwater.model.redaction import redact

_COLUMN_KEYS = frozenset(
    {"name", "dtype", "title", "description", "nullable", "unique", "coerce", "required", "regex", "default"}
    | {"checks", "metadata", "report_duplicates", "drop_invalid_rows"}
)
_OPTIONS = frozenset(
    {"ignore_na", "raise_warning", "n_failure_cases", "groupby", "groups", "error", "name", "title", "description"}
)

_MAX_BYTES = 4 * 1024 * 1024
_MAX_VALUES = 1_000_000


class _Normalised(NamedTuple):
    """A column or a schema in the one spelling that every supported release of Pandera reads.

    Each release silently ignores the spellings of the others.
    """

    serialized: dict[str, Any]
    custom_checks: list[Check]
    """Stand-ins for the checks that only the user's own code registers, and Pandera would refuse here."""
    unknown_keys: list[str]


def read_schema(file: Path) -> tuple[object, list[str]]:
    """Returns the DataFrameSchema, and notes on what was ignored."""
    text = read_text(file, _MAX_BYTES)
    document = parse_json(text, file) if file.suffix.lower() == ".json" else _parse_yaml(text, file)
    if not isinstance(document, dict) or not isinstance(document.get("columns"), dict | list):
        raise file_error(file, "not a Pandera schema: it lists no columns")
    deserialize = _deserializer(file, document.get("schema_type"))
    notes = []

    @contextlib.contextmanager
    def reading(what: str, key: object) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Pandera raises whatever the wrong value happens to cause.
            raise file_error(file, redact(f"cannot read {what}: {error}"), _line_of(key, text)) from None

    def read(serialized: Any, what: str, key: object) -> tuple[_Normalised, Any]:
        """Deserialises one column alone, so that an error can say where it is."""
        with reading(what, key):
            normalised = _normalise_column(serialized)
            column = deserialize({"columns": {"alone": copy.deepcopy(normalised.serialized)}}).columns["alone"]
        for unknown in normalised.unknown_keys:
            message = f"{what} has the key {unknown}, which is no setting or built-in check, and was passed over."
            notes.append(located(message, str(file), _line_of(key, text)))
        column.checks = [*column.checks, *normalised.custom_checks]
        return normalised, column

    columns = {name: read(column, f"the column {name}", name)[1] for name, column in _by_name(document["columns"])}
    index = document.get("index") or []
    levels = [read(level, "the index", "index") for level in (index if isinstance(index, list) else [index])]
    if not isinstance(document.get("unique") or None, str | list | None):
        raise file_error(file, "the schema's unique must list columns, as in [id, day]", _line_of("unique", text))
    with reading("the schema", None):
        index = [level.serialized for level, _ in levels]
        whole = _normalise_checks(document | {"columns": {}, "index": index or None})
        frame = deserialize(whole.serialized)
    frame.columns, frame.checks = columns, [*frame.checks, *whole.custom_checks]
    for level, (_, alone) in zip(getattr(frame.index, "indexes", [frame.index]), levels, strict=False):
        level.checks = alone.checks
    return frame, notes


def _deserializer(file: Path, schema_type: object) -> Any:
    library = "polars" if schema_type == "polars_dataframe" else "pandas"
    if schema_type in ("ibis_table", "pyspark_sql_dataframe"):
        raise file_error(file, f"files of the schema_type {schema_type} are not read; name the schema with --object")
    try:
        return importlib.import_module(f"pandera.io.{library}_io").deserialize_schema
    except ImportError:
        advice = f"run: pip install 'pandera[io,{library}]'"
        raise UnavailableError(f"Reading {file} needs more of Pandera; {advice}") from None


class _Loader(yaml.SafeLoader):
    """Pandera has written the name of a MultiIndex column as a list, which YAML allows as a key and Python does not."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        for key, _ in node.value:
            if isinstance(key, yaml.SequenceNode):
                key.tag = "!levels"
        return super().construct_mapping(node, deep)

    def construct_levels(self, node: Any) -> tuple[Any, ...]:
        return tuple(self.construct_sequence(node))


_Loader.add_constructor("!levels", _Loader.construct_levels)


def _parse_yaml(text: str, file: Path) -> Any:
    try:
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        raise file_error(file, redact(f"not YAML: {error.problem}"), line) from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise file_error(file, f"not YAML: {' '.join(str(error).split())}") from None
    values = [document]
    for value in values:  # An alias counts each time it is used.
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > _MAX_VALUES:
            raise file_error(file, f"it holds more than {_MAX_VALUES:,} values, which is the most that is read")
    return document


def _by_name(columns: dict[Any, Any] | list[Any]) -> list[tuple[Any, Any]]:
    """Columns whose names are not text come as a list."""
    if isinstance(columns, dict):
        return list(columns.items())
    names = [column.get("name") if isinstance(column, dict) else column for column in columns]
    keys = [tuple(map(str, name)) if isinstance(name, list) else str(name) for name in names]
    return list(zip(keys, columns, strict=True))


def _line_of(key: object, text: str) -> int:
    """The line that begins with this key, or 0 if there is not exactly one."""
    found = list(re.finditer(rf"""^[ \t]*["']?{re.escape(str(key))}["']?[ \t]*:""", text, re.MULTILINE))
    return text.count("\n", 0, found[0].start()) + 1 if len(found) == 1 else 0


def _normalise_column(serialized: Any) -> _Normalised:
    """Raises ValueError if the column is malformed."""
    if not isinstance(serialized, dict | None):
        raise ValueError("it must be a mapping, as in {dtype: int64}")
    column = dict(serialized or {})
    if "pandas_dtype" in column:
        column["dtype"] = column.pop("pandas_dtype")
    if "allow_duplicates" in column:
        column["unique"] = column.pop("allow_duplicates") is False
    for key in ("nullable", "unique", "required", "regex"):
        if not isinstance(column.get(key), bool | None):
            raise ValueError(f"{key} must be true or false, with no quotes")
    others = {str(key): value for key, value in column.items() if key not in _COLUMN_KEYS}
    flat = {key: value for key, value in others.items() if _is_built_in(key)}
    kept = {key: value for key, value in column.items() if key in _COLUMN_KEYS and value is not None}
    return _normalise_checks(kept, flat)._replace(unknown_keys=sorted(others.keys() - flat.keys()))


def _normalise_checks(holder: dict[str, Any], flat: dict[str, Any] | None = None) -> _Normalised:
    built_in, custom = [], []
    for name, arguments, options in (*_checks_in(holder.get("checks")), *_checks_in(flat)):
        if _is_built_in(name):
            built_in.append(arguments | {"options": options | {"check_name": name}})
        else:
            wording = {key: options[key] for key in ("description", "error", "raise_warning") if key in options}
            custom.append(Check(bool, name=name, statistics=arguments, **wording))
    return _Normalised(holder | {"checks": built_in}, custom, [])


def _checks_in(checks: Any) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """The name, arguments and options of each check."""
    if not isinstance(checks, dict | list | None):
        raise ValueError("checks must be a mapping or a list")
    named = checks.items() if isinstance(checks, dict) else [(None, check) for check in checks or ()]
    for name, value in named:
        settings = value if isinstance(value, dict) else {} if value is None else {"value": value}
        if not isinstance(settings.get("options"), dict | None):
            raise ValueError("a check's options must be a mapping")
        options = {key: option for key, option in settings.items() if key in _OPTIONS} | (settings.get("options") or {})
        if not (name or options.get("check_name")):
            raise ValueError("a check in a list needs options: {check_name: NAME}")
        arguments = {str(key): argument for key, argument in settings.items() if key not in {*_OPTIONS, "options"}}
        yield str(name or options["check_name"]), arguments, options


def _is_built_in(name: str) -> bool:
    return not name.startswith("_") and callable(getattr(Check, name, None))
