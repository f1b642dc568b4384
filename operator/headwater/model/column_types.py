"""Compares column types: two spellings, an old type and a new one, or a data frame's type and a stored one."""

import functools
import re
from math import inf
from typing import Literal, NamedTuple

from headwater.model.platforms import platform_of
from headwater.model.platforms.base import Capacity, Types, number_capacity

_STANDARD = {
    "bool": "boolean",
    "character": "char",
    "character varying": "varchar",
    "dec": "numeric",
    "decimal": "numeric",
    "double precision": "double",
    "int": "integer",
    "time with time zone": "timetz",
    "time without time zone": "time",
    "timestamp with time zone": "timestamptz",
    "timestamp without time zone": "timestamp",
}
_BITS_IN_REAL = 24
_ARRAY = re.compile(r"(?:\s*\[\d*\]|\s+array)+$")
_ARGUMENTS = re.compile(r"\(([^()]*)\)")
_IMPLIED_SCHEMA = re.compile(r"^(?:public|pg_catalog)\.")
_LIST_OF_MEMBERS = re.compile(r"\s*(enum|set)\s*\((.*)\)\s*", re.IGNORECASE | re.DOTALL)
_MEMBER = re.compile(r"'(?:[^']|'')*'")
_UNSIGNED = re.compile(r" (?:unsigned|zerofill)\b")
_NUMBER = re.compile(r"-?[0-9]{1,10}")

TypeChange = Literal["widened", "narrowed", "changed"]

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


class ColumnType(NamedTuple):
    """A type in canonical form, for comparing and not for showing."""

    name: str
    arguments: tuple[str, ...] = ()
    is_unsigned: bool = False
    is_array: bool = False


@functools.lru_cache(maxsize=4096)
def normalise_type(written: str, scheme: str) -> ColumnType:
    """The canonical form of a type in the technology of this scheme.

    >>> normalise_type("TIMESTAMP(3) WITH TIME ZONE []", "postgres")
    ColumnType(name='timestamptz', arguments=('3',), is_unsigned=False, is_array=True)
    """
    types = platform_of(scheme).types
    if types.has_inline_enums and (listed := _LIST_OF_MEMBERS.fullmatch(written)):
        return ColumnType(listed[1].lower(), tuple(_MEMBER.findall(listed[2])))
    text, is_array = _ARRAY.subn("", " ".join(written.lower().split()))
    text, is_unsigned = _UNSIGNED.subn("", text)
    arguments = ",".join(_ARGUMENTS.findall(text)).replace(" ", "")
    name = _IMPLIED_SCHEMA.sub("", " ".join(_ARGUMENTS.sub(" ", text).split()))
    if types.float_takes_bits and name == "float" and re.fullmatch(r"[0-9]{1,2}", arguments):
        name, arguments = "real" if int(arguments) <= _BITS_IN_REAL else "double", ""
    else:
        name = types.aliases.get(name) or _STANDARD.get(name, name)
    if name == "numeric":
        arguments = arguments.removesuffix(",0")
    if (name == "char" and arguments == "1") or name in types.with_display_width:
        arguments = ""
    arguments = arguments or types.implied_arguments.get(name, "")
    return ColumnType(name, tuple(arguments.split(",")) if arguments else (), bool(is_unsigned), bool(is_array))


def type_change(before: str, after: str, scheme: str) -> TypeChange | None:
    """How a type changed, or None for two spellings of one type. A pair that no rule knows has changed in kind.

    >>> [type_change("varchar(20)", new, "postgres") for new in ("character varying(20)", "text", "varchar(9)", "int")]
    [None, 'widened', 'narrowed', 'changed']
    """
    old, new = normalise_type(before, scheme), normalise_type(after, scheme)
    if old == new:
        return None
    if old.is_array != new.is_array:
        return "changed"
    types = platform_of(scheme).types
    if types.has_inline_enums and old.name == new.name and old.name in ("enum", "set"):
        return "widened" if set(old.arguments) <= set(new.arguments) else "narrowed"
    held, holds = _capacity(old, types), _capacity(new, types)
    if not held or not holds or held.kind != holds.kind:
        return "changed"
    if any(now < earlier for earlier, now in zip(held.measures, holds.measures, strict=True)):
        return "narrowed"
    return "changed" if holds.is_padded and not held.is_padded else "widened"


def _capacity(type_: ColumnType, types: Types) -> Capacity | None:
    if not types.capacity or not all(size == "max" or _NUMBER.fullmatch(size) for size in type_.arguments):
        return None
    sizes = [inf if size == "max" else int(size) for size in type_.arguments]
    is_signed = not type_.is_unsigned and type_.name not in types.always_unsigned
    return number_capacity(type_.name, sizes, is_signed) or types.capacity(type_.name, sizes[0] if sizes else None)


def can_stand_for(one: str, other: str, scheme: str, *, with_nulls: bool = False) -> bool:
    """Whether a program's type fits a stored one. Only the kind counts: pandas reads every integer as int64.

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
