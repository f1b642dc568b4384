"""Data frame types: whether a type in a program, such as pandas' int64, can stand for a stored one, such as bigint."""

import re

from headwater.model.column_types import normalise_type
from headwater.model.platforms import platform_of

# By the type's first word, in pandas, Arrow, Polars or SQL. What is not here, such as object or an enum, fits anything.
_KINDS = {
    "integer": r"u?int(8|16|32|64)?|integer|(tiny|small|medium|big)int|long|short|year",
    "float": r"float(16|32|64|128)?|halffloat|double|real",
    "decimal": r"decimal(128|256)?|bigdecimal|numeric|number|(small)?money",
    "text": r"str|(large_)?string|utf8|n?(var)?char2?|(tiny|medium|long|n|ci)?text|uuid|uniqueidentifier",
    "boolean": r"bool|boolean",
    "date": r"date(32|64)?",
    "timestamp": r"(small)?datetime(2|64|offset)?|timestamp(tz|_[nl]?tz)?",
    "duration": r"timedelta(64)?|duration|interval",
    "binary": r"bytes|bytea|(large_|var)?binary|(tiny|medium|long)?blob",
    "list": r"(large_)?list|array",
}
_READ_ALIKE = ({"float", "decimal"}, {"date", "timestamp"})
_WITH_ZONE = re.compile(r"timestamptz|timestamp_l?tz|datetimeoffset|datetime64\[\w+,|tz=|time_zone='")
_WITHOUT_ZONE = re.compile(r"timestamp_ntz|datetime64(\[\w+\])?$|timestamp\[\w+\]|time_zone=none")


def can_stand_for(one: str, other: str, scheme: str, *, with_nulls: bool = False) -> bool:
    """Compares only the kinds of two types, not their sizes: pandas reads every integer as int64.

    >>> [can_stand_for("int64", stored, "postgres") for stored in ("int4", "numeric(9)", "numeric(9,2)", "text")]
    [True, True, False, False]
    """
    kinds = {_kind(one, scheme), _kind(other, scheme)}
    types = [normalise_type(written, scheme) for written in (one, other)]
    if kinds == {"timestamp"}:
        return {_has_zone(one, scheme), _has_zone(other, scheme)} != {True, False}
    if kinds == {"integer", "decimal"}:
        return not any(len(type_.arguments) == 2 or type_.name.endswith("money") for type_ in types)
    if kinds == {"integer", "float"}:
        return with_nulls  # NumPy has no null among its integers, so pandas makes floats of them.
    if kinds == {"integer", "boolean"}:
        is_alias = platform_of(scheme).types.aliases.get("boolean") == "tinyint"
        return is_alias and all(type_.name in ("tinyint", "boolean") for type_ in types)
    return None in kinds or len(kinds) == 1 or kinds in _READ_ALIKE


def _kind(written: str, scheme: str) -> str | None:
    normal = normalise_type(written, scheme)
    if normal.is_array:
        return "list"
    # As written comes first, since to MySQL a bool is a tinyint.
    words = [re.split(r"\W", spelling.lower().strip())[0] for spelling in (written, normal.name)]
    return next((kind for word in words for kind, names in _KINDS.items() if re.fullmatch(names, word)), None)


def _has_zone(written: str, scheme: str) -> bool | None:
    """A bare "timestamp" says nothing: it has a zone in some engines, and people write it for both."""
    text = written.lower()
    if _WITH_ZONE.search(text) or normalise_type(written, scheme).name == "timestamptz":
        return True
    return False if _WITHOUT_ZONE.search(text) or "without time zone" in text else None
