"""Tells when two spellings name the same column type.

Tells whether a column's new type holds every value of its old one.
"""

import functools
import re
from math import inf
from typing import Literal, NamedTuple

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
_POSTGRES = {
    "bigserial": "bigint",
    "bit varying": "varbit",
    "bpchar": "char",
    "float": "double",
    "float4": "real",
    "float8": "double",
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "serial": "integer",
    "serial2": "smallint",
    "serial4": "integer",
    "serial8": "bigint",
    "smallserial": "smallint",
}
_SYNONYMS = {
    "bigquery": {"bigint": "integer", "bignumeric": "bigdecimal", "float64": "float", "int64": "integer"},
    "mssql": {"float": "double", "rowversion": "timestamp"},
    "mysql": {"bool": "tinyint", "boolean": "tinyint", "fixed": "numeric", "float": "real", "real": "double"},
    "postgres": _POSTGRES,
    "redshift": _POSTGRES,
    "snowflake": {"number": "numeric", "string": "varchar", "text": "varchar", "timestamp_tz": "timestamptz"},
}

# What an engine fills in where the brackets are left out.
_IMPLIED_ARGUMENTS = {
    "mssql": {"numeric": "18", "datetime2": "7", "datetimeoffset": "7", "time": "7"}
    | dict.fromkeys(("binary", "nchar", "nvarchar", "varbinary", "varchar"), "1"),
    "mysql": {"numeric": "10", "binary": "1", "bit": "1", "datetime": "0", "time": "0", "timestamp": "0"},
}
_HAVE_A_DISPLAY_WIDTH = frozenset({"tinyint", "smallint", "mediumint", "integer", "bigint", "year"})

_BITS_IN_REAL = 24
_ARRAY = re.compile(r"(?:\s*\[\d*\]|\s+array)+$")
_ARGUMENTS = re.compile(r"\(([^()]*)\)")
_IMPLIED_SCHEMA = re.compile(r"^(?:public|pg_catalog)\.")
_LIST_OF_MEMBERS = re.compile(r"\s*(enum|set)\s*\((.*)\)\s*", re.IGNORECASE | re.DOTALL)
_MEMBER = re.compile(r"'(?:[^']|'')*'")
_UNSIGNED = re.compile(r" (?:unsigned|zerofill)\b")

TypeChange = Literal["widened", "narrowed", "changed"]

_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "integer": 32, "bigint": 64}
_MYSQL_BYTES = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": 2**32 - 1}
_BYTES_IN_A_CHARACTER = 4
_WRITTEN_BY_SPARK = frozenset({"abfss", "databricks", "dbfs", "file", "gs", "hdfs", "hive", "s3"})
_NUMBER = re.compile(r"-?[0-9]{1,10}")


class ColumnType(NamedTuple):
    """A form for comparing, not for showing."""

    name: str
    arguments: tuple[str, ...] = ()
    is_unsigned: bool = False
    is_array: bool = False


@functools.lru_cache(maxsize=4096)
def normalise_type(written: str, scheme: str) -> ColumnType:
    """
    >>> normalise_type("TIMESTAMP(3) WITH TIME ZONE []", "postgres")
    ColumnType(name='timestamptz', arguments=('3',), is_unsigned=False, is_array=True)
    """
    if scheme == "mysql" and (listed := _LIST_OF_MEMBERS.fullmatch(written)):
        return ColumnType(listed[1].lower(), tuple(_MEMBER.findall(listed[2])))
    text, is_array = _ARRAY.subn("", " ".join(written.lower().split()))
    text, is_unsigned = _UNSIGNED.subn("", text)
    arguments = ",".join(_ARGUMENTS.findall(text)).replace(" ", "")
    name = _IMPLIED_SCHEMA.sub("", " ".join(_ARGUMENTS.sub(" ", text).split()))
    if scheme in ("mssql", "mysql", "postgres") and name == "float" and re.fullmatch(r"[0-9]{1,2}", arguments):
        name, arguments = "real" if int(arguments) <= _BITS_IN_REAL else "double", ""
    else:
        name = _SYNONYMS.get(scheme, {}).get(name) or _STANDARD.get(name, name)
    if name == "numeric":
        arguments = arguments.removesuffix(",0")
    if (name == "char" and arguments == "1") or (scheme == "mysql" and name in _HAVE_A_DISPLAY_WIDTH):
        arguments = ""
    arguments = arguments or _IMPLIED_ARGUMENTS.get(scheme, {}).get(name, "")
    return ColumnType(name, tuple(arguments.split(",")) if arguments else (), bool(is_unsigned), bool(is_array))


class _Room(NamedTuple):
    """What a type can hold. It holds another of its kind if none of its measures is smaller."""

    kind: str
    measures: tuple[float, ...]
    is_padded: bool = False


def type_change(before: str, after: str, scheme: str) -> TypeChange | None:
    """None for two spellings of one type. A pair that no rule knows has changed in kind.

    >>> [type_change("varchar(20)", new, "postgres") for new in ("character varying(20)", "text", "varchar(9)", "int")]
    [None, 'widened', 'narrowed', 'changed']
    """
    old, new = normalise_type(before, scheme), normalise_type(after, scheme)
    if old == new:
        return None
    if old.is_array != new.is_array:
        return "changed"
    if scheme == "mysql" and old.name == new.name and old.name in ("enum", "set"):
        return "widened" if set(old.arguments) <= set(new.arguments) else "narrowed"
    old_room, new_room = _room(old, scheme), _room(new, scheme)
    if not old_room or not new_room or old_room.kind != new_room.kind:
        return "changed"
    if any(now < earlier for earlier, now in zip(old_room.measures, new_room.measures, strict=True)):
        return "narrowed"
    return "changed" if new_room.is_padded and not old_room.is_padded else "widened"


def _room(type_: ColumnType, scheme: str) -> _Room | None:
    rules = {"mssql": _in_mssql, "mysql": _in_mysql, "postgres": _in_postgres}.get(scheme)
    rules = _in_spark if scheme in _WRITTEN_BY_SPARK else rules
    if not rules or not all(each == "max" or _NUMBER.fullmatch(each) for each in type_.arguments):
        return None
    sizes = [inf if each == "max" else int(each) for each in type_.arguments]
    is_signed = not type_.is_unsigned and (scheme, type_.name) != ("mssql", "tinyint")
    return _of_number(type_.name, sizes, is_signed) or rules(type_.name, sizes[0] if sizes else None)


def _of_number(name: str, sizes: list[float], is_signed: bool) -> _Room | None:
    """The measures are the sign, and the digits on each side of the point."""
    if bits := _INTEGER_BITS.get(name):
        return _Room("integer", (is_signed, bits - is_signed))
    precision, scale, *_ = [*sizes, 0, 0]
    digits = (precision - scale, scale) if sizes else (inf, inf)
    if name == "numeric":
        return _Room("decimal", (is_signed, *digits))
    if name in ("real", "double"):
        return _Room("float", (is_signed, name == "double", *digits))
    return None


def _in_postgres(name: str, size: float | None) -> _Room | None:
    match name:
        case "char" | "varchar" | "text":
            return _Room("text", (size or (1 if name == "char" else inf),), is_padded=name == "char")
        case "bit" | "varbit":
            return _Room("bits", (size or (1 if name == "bit" else inf),), is_padded=name == "bit")
        case "time" | "timetz" | "timestamp" | "timestamptz" | "interval":
            return _Room(name, (6 if size is None else size,))
    return None


def _in_spark(name: str, size: float | None) -> _Room | None:
    if name == "float":
        return _of_number("real", [], is_signed=True)
    return _Room("text", (size or inf,), is_padded=name == "char") if name in ("char", "varchar", "string") else None


def _in_mysql(name: str, size: float | None) -> _Room | None:
    """A varchar is limited in characters and a text in bytes, so both are measured in both."""
    length = 1 if size is None else size
    match name:
        case "char" | "varchar":  # MySQL strips a char's padding on reading.
            return _Room("text", (length, min(length * _BYTES_IN_A_CHARACTER, _MYSQL_BYTES[""])))
        case "binary" | "varbinary":
            return _Room("binary", (length,), is_padded=name == "binary")
        case "bit" | "time" | "datetime" | "timestamp":  # Only a timestamp follows the session's time zone.
            return _Room(name, (length,))
    if name.endswith(("text", "blob")) and (limit := _MYSQL_BYTES.get(name[:-4])):
        return _Room("text", (limit, limit)) if name.endswith("text") else _Room("binary", (limit,))
    return None


def _in_mssql(name: str, size: float | None) -> _Room | None:
    length = inf if name in ("text", "ntext", "image") else 1 if size is None else size
    match name:
        case "char" | "varchar" | "text" | "nchar" | "nvarchar" | "ntext":
            is_unicode = name.startswith("n")
            return _Room("text", (length, is_unicode), is_padded=name in ("char", "nchar"))
        case "binary" | "varbinary" | "image":
            return _Room("binary", (length,), is_padded=name == "binary")
        case "smallmoney" | "money":
            return _Room("money", (name == "money",))
        case "time" | "datetimeoffset":
            return _Room(name, (length,))
    # The years that it spans, and its digits after the second. A smalldatetime has no seconds.
    spans = {"smalldatetime": (180, -1), "datetime": (8247, 3), "datetime2": (9999, length)}
    return _Room("datetime", spans[name]) if name in spans else None
