"""The columns of some sampled files, with their profiles."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import duckdb
from duckdb.sqltypes import DuckDBPyType
from pydantic import JsonValue

from headwater.extractors.sdk.nested_fields import ITEMS, VALUES, Field, Nested, flatten
from headwater.model.base import united
from headwater.model.schema import PROFILE, Column

_NUMBERS = ("tinyint", "smallint", "integer", "bigint", "hugeint", "float", "double", "decimal")


class _Version(NamedTuple):
    """A column as one file has it."""

    table: str
    expression: str | None
    """None inside a list or a map, where there is no one value to a row."""
    type: DuckDBPyType


class Columns:
    def __init__(
        self, database: duckdb.DuckDBPyConnection, tables: Sequence[str], *, guesses: bool, profiles: bool
    ) -> None:
        """`guesses` says that the files do not state their types."""
        self._database, self._tables, self._guesses, self._profiles = database, tables, guesses, profiles

    def listed(self) -> list[Column]:
        relations = {table: self._database.table(table) for table in self._tables}
        top = [
            (name, _Version(table, _quoted(name), type))
            for table, relation in relations.items()
            for name, type in zip(relation.columns, relation.types, strict=True)
        ]
        return flatten(Nested(partial(self._fields, top)))

    def _fields(self, named: list[tuple[str, _Version]]) -> Iterator[Field]:
        by_name: dict[str, list[_Version]] = {}
        for name, version in named:
            by_name.setdefault(name, []).append(version)
        for name, versions in by_name.items():
            # A column with no value in one file is given some type all the same.
            typed = [each for each in versions if not (self._guesses and self._is_empty(each))]
            types = sorted({_spelled(each.type) for each in typed})
            profile = self._profile(typed) if self._profiles and versions[0].expression else None
            column = Column(name=name, type=" | ".join(types) or None, facts={PROFILE: profile} if profile else {})
            inside = [found for each in typed for found in _inside(each, "")]
            steps = united([(step for step, _, _ in inside)])
            yield Field(
                column,
                [
                    Nested(partial(self._fields, [each[1:] for each in inside if each[0] == step]), step=step)
                    for step in steps
                ],
            )

    def _is_empty(self, version: _Version) -> bool:
        return bool(version.expression) and not self._row(f"SELECT count({version.expression}) FROM {version.table}")[0]

    def _profile(self, typed: list[_Version]) -> dict[str, JsonValue]:
        """It never holds a value but a number's or a time's."""
        kinds = {_kind(each.type) for each in typed}
        kind = kinds.pop() if len(kinds) == 1 else "other"
        (rows,) = self._row("SELECT " + " + ".join(f"(SELECT count(*) FROM {table})" for table in self._tables))
        if not typed:
            return {"rows": rows, "nulls": rows}
        cast = "::VARCHAR" if kind == "other" else "::TIMESTAMP" if kind == "timestamp" else ""
        values = " UNION ALL ".join(
            f"SELECT {'length' if kind == 'list' else ''}({each.expression}){cast} AS v FROM {each.table}"
            for each in typed
        )
        measured = {"text": "length(v)", "other": "NULL", "number": "v", "list": "v"}.get(kind, "v::VARCHAR")
        present, distinct, low, high = self._row(
            f"SELECT count(v), count(DISTINCT v), min({measured}), max({measured}) FROM ({values})"
        )
        names = ("minLength", "maxLength") if kind in ("text", "list") else ("min", "max")
        limits = {
            name: each for name, limit in zip(names, (low, high), strict=True) if (each := _as_json(limit)) is not None
        }
        return {"rows": rows, "nulls": rows - present, **({} if kind == "list" else {"distinct": distinct}), **limits}

    def _row(self, query: str) -> tuple[Any, ...]:
        return self._database.execute(query).fetchall()[0]


def _inside(version: _Version, step: str) -> Iterator[tuple[str, str, _Version]]:
    """The fields of the records in it, each with the way there."""
    kind, table = version.type.id, version.table
    if kind == "struct":
        for name, type in _children(version.type):
            expression = version.expression and f"({version.expression}).{_quoted(name)}"
            yield step, name, _Version(table, expression, type)
    elif kind in ("list", "map"):
        yield from _inside(
            _Version(table, None, _children(version.type)[-1][1]), step + (ITEMS if kind == "list" else VALUES)
        )


def _children(type: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    return [(name, each) for name, each in type.children if isinstance(each, DuckDBPyType)]


def _spelled(type: DuckDBPyType) -> str:
    if type.id == "list":
        return f"{_spelled(_children(type)[0][1])}[]"
    # An enum's type would list its values.
    return type.id if type.id in ("struct", "map", "union", "enum") else str(type).lower()


def _kind(type: DuckDBPyType) -> str:
    if type.id.removeprefix("u") in _NUMBERS:
        return "number"
    kinds = {"varchar": "text", "date": "date", "time": "time", "list": "list"}
    return (
        "timestamp"
        if type.id.startswith("timestamp")
        else kinds.get(type.id, "other")
        if str(type) != "JSON"
        else "other"
    )


def _as_json(value: object) -> JsonValue:
    if isinstance(value, Decimal | float):
        return float(value) if math.isfinite(value) else None
    return value if isinstance(value, int | str) else None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
