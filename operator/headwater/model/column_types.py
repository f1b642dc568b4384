"""Tells when two spellings name the same column type."""

import functools
import re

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
    "postgres": _POSTGRES,
    "redshift": _POSTGRES,
    "snowflake": {"number": "numeric", "string": "varchar", "text": "varchar", "timestamp_tz": "timestamptz"},
}

_BITS_IN_REAL = 24
_ARRAY = re.compile(r"(?:\s*\[\d*\]|\s+array)+$")
_ARGUMENTS = re.compile(r"\(([^()]*)\)")
_IMPLIED_SCHEMA = re.compile(r"^(?:public|pg_catalog)\.")


@functools.lru_cache(maxsize=4096)
def normalise_type(written: str, scheme: str) -> str:
    """A form for comparing, not for showing.

    >>> normalise_type("TIMESTAMP(3) WITH TIME ZONE []", "postgres")
    'timestamptz(3)[]'
    """
    text, is_array = _ARRAY.subn("", " ".join(written.lower().split()))
    arguments = ",".join(_ARGUMENTS.findall(text)).replace(" ", "")
    name = _IMPLIED_SCHEMA.sub("", " ".join(_ARGUMENTS.sub(" ", text).split()))
    if scheme == "postgres" and name == "float" and arguments.isdecimal():
        name, arguments = "real" if int(arguments) <= _BITS_IN_REAL else "float", ""
    name = _SYNONYMS.get(scheme, {}).get(name) or _STANDARD.get(name, name)
    if name == "numeric":
        arguments = arguments.removesuffix(",0")
    if name == "char" and arguments == "1":
        arguments = ""
    return name + (f"({arguments})" if arguments else "") + ("[]" if is_array else "")
