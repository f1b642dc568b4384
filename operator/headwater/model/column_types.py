"""Column types: whether two spellings name one type, and whether a new type holds every value of the old one."""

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
