"""The columns of some sampled files, with their profiles."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, Literal, NamedTuple

import duckdb
from duckdb.sqltypes import DuckDBPyType
from pydantic import JsonValue

from headwater.extractors.s3.json_keys import MAP_VALUES
from headwater.extractors.sdk.nested_fields import ITEMS, VALUES, Field, Nested, flatten
from headwater.model.redaction.values import without_personal_values
from headwater.model.schema import PROFILE, Column

Profiles = Literal["none", "counts", "ranges"]

_NUMERIC_TYPES = ("tinyint", "smallint", "integer", "bigint", "hugeint", "float", "double", "decimal")


class _Version(NamedTuple):
    """A column as one file has it."""

    table: str
    expression: str | None
    """None inside a list or a map, where there is no one value to a row."""
    type: DuckDBPyType


@dataclass(frozen=True)
class Profiler:
    database: duckdb.DuckDBPyConnection
    tables: Sequence[str]
    infers_types: bool
    profiles: Profiles

    def columns(self) -> list[Column]:
        relations = {table: self.database.table(table) for table in self.tables}
        top = [
            (name, _Version(table, _quoted(name), type))
            for table, relation in relations.items()
            for name, type in zip(relation.columns, relation.types, strict=True)
        ]
        columns = flatten(Nested(partial(self._fields, [field for field in top if field[0] != MAP_VALUES])))
        # Where the records themselves are maps, their values' fields are columns such as {}.total.
        for records in self._records(
            [found for name, version in top if name == MAP_VALUES for found in _in_map(version)]
        ):
            columns += flatten(records)
        return columns

    def _fields(self, named: list[tuple[str, _Version]]) -> Iterator[Field]:
        by_name = defaultdict(list)
        for name, version in named:
            by_name[without_personal_values(name)].append(version)
        for name, versions in by_name.items():
            # A column with no value in one file is given some type all the same.
            typed = [version for version in versions if not (self.infers_types and self._is_empty(version))]
            types = sorted({_type_name(version.type) for version in typed})
            profile = self._profile(typed) if self.profiles != "none" and versions[0].expression else None
            column = Column(name=name, type=" | ".join(types) or None, facts={PROFILE: profile} if profile else {})
            yield Field(column, self._records([found for version in typed for found in _inside(version, "")]))

    def _records(self, inside: list[tuple[str, str, _Version]]) -> list[Nested]:
        by_step = defaultdict(list)
        for step, name, version in inside:
            by_step[step].append((name, version))
        return [Nested(partial(self._fields, fields), step=step) for step, fields in by_step.items()]

    def _is_empty(self, version: _Version) -> bool:
        return bool(version.expression) and not self._row(f"SELECT count({version.expression}) FROM {version.table}")[0]

    def _profile(self, typed: list[_Version]) -> dict[str, JsonValue]:
        """Counts. Lengths and ranges only if they were asked for, since the ends of a range are values of the data."""
        kinds = {_kind(version.type) for version in typed}
        kind = kinds.pop() if len(kinds) == 1 else "other"
        (rows,) = self._row("SELECT " + " + ".join(f"(SELECT count(*) FROM {table})" for table in self.tables))
        if not typed:
            return {"rows": rows, "nulls": rows}
        cast = "::VARCHAR" if kind == "other" else "::TIMESTAMP" if kind == "timestamp" else ""
        values = " UNION ALL ".join(
            f"SELECT {'length' if kind == 'list' else ''}({version.expression}){cast} AS v FROM {version.table}"
            for version in typed
        )
        measured = {"text": "length(v)", "other": "NULL", "number": "v", "list": "v"}.get(kind, "v::VARCHAR")
        present, distinct, low, high = self._row(
            f"SELECT count(v), count(DISTINCT v), min({measured}), max({measured}) FROM ({values})"
        )
        names = ("minLength", "maxLength") if kind in ("text", "list") else ("min", "max")
        ends = zip(names, map(_as_json, (low, high)), strict=True)
        limits = {name: value for name, value in ends if value is not None and self.profiles == "ranges"}
        return {"rows": rows, "nulls": rows - present, **({} if kind == "list" else {"distinct": distinct}), **limits}

    def _row(self, query: str) -> tuple[Any, ...]:
        return self.database.execute(query).fetchall()[0]


def _inside(version: _Version, step: str) -> Iterator[tuple[str, str, _Version]]:
    """The fields of the structs in a column, each with the steps through lists and maps that lead to it."""
    kind, table = version.type.id, version.table
    if kind == "struct":
        for name, type in _children(version.type):
            child = _Version(table, version.expression and f"({version.expression}).{_quoted(name)}", type)
            yield from _in_map(child, step) if name == MAP_VALUES else [(step, name, child)]
    elif kind in ("list", "map"):
        _, type = _children(version.type)[-1]
        yield from _inside(_Version(table, None, type), step + (ITEMS if kind == "list" else VALUES))


def _in_map(values: _Version, step: str = "") -> Iterator[tuple[str, str, _Version]]:
    """`values` is the list that stands for an object's keys that are data."""
    for _, type in _children(values.type) if values.type.id == "list" else ():
        yield from _inside(_Version(values.table, None, type), step + VALUES)


def _children(type: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    return [(name, child) for name, child in type.children if isinstance(child, DuckDBPyType)]


def _type_name(type: DuckDBPyType) -> str:
    if type.id == "list":
        return f"{_type_name(_children(type)[0][1])}[]"
    if type.id == "struct" and [name for name, _ in _children(type)] == [MAP_VALUES]:
        return "map"
    # An enum's type would list its values.
    return type.id if type.id in ("struct", "map", "union", "enum") else str(type).lower()


def _kind(type: DuckDBPyType) -> str:
    if type.id.removeprefix("u") in _NUMERIC_TYPES:
        return "number"
    if type.id.startswith("timestamp"):
        return "timestamp"
    kinds = {"varchar": "text", "date": "date", "time": "time", "list": "list"}
    return "other" if str(type) == "JSON" else kinds.get(type.id, "other")


def _as_json(value: object) -> JsonValue:
    if isinstance(value, Decimal | float):
        return float(value) if math.isfinite(value) else None
    return value if isinstance(value, int | str) else None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
