"""How each SQL engine names things."""

import re
import string
from dataclasses import dataclass
from typing import Literal

_PLAIN = re.compile(r"(?:[A-Za-z0-9_$-]|[^\s\x00-\x7f])+")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_ASCII_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)


@dataclass(frozen=True)
class Engine:
    levels: tuple[str, ...]
    """The parts of a table's full name."""
    case: Literal["lower", "upper", "kept", "ignored"]
    """What becomes of an unquoted name. Where case is ignored, quoting does not keep it either."""
    quotes: str = '""'
    columns_ignore_case: bool = False

    def fold(self, unquoted: str) -> str:
        """The name that the engine understands when it reads `unquoted`."""
        match self.case:
            case "lower":
                return unquoted.translate(_ASCII_LOWER)
            case "upper":
                return unquoted.translate(_ASCII_UPPER)
            case "ignored":
                return unquoted.lower()
            case "kept":
                return unquoted

    def spell(self, exact: str) -> str:
        """The one spelling of a name in a URI: quoted only where it has to be."""
        if self.case == "ignored":
            exact = exact.lower()
        if _PLAIN.fullmatch(exact) and self.fold(exact) == exact:
            return exact
        opening, closing = self.quotes[0], self.quotes[1]
        return opening + exact.replace(closing, closing * 2) + closing

    def means_column(self, written: str, actual: str) -> bool:
        """Whether a hand-written column name, which is not spelled like `actual`, still means it."""
        if self.case == "ignored" or self.columns_ignore_case:
            return written.lower() == actual.lower()
        return self.fold(written) == actual


_THREE_LEVELS = ("database", "schema", "table")
_TWO_LEVELS = ("database", "table")

ENGINES = {
    "bigquery": Engine(("project", "dataset", "table"), "kept", "``", columns_ignore_case=True),
    "cassandra": Engine(("keyspace", "table"), "lower"),
    "databricks": Engine(("catalog", "schema", "table"), "ignored", "``"),
    "hive": Engine(_TWO_LEVELS, "ignored", "``"),
    "mssql": Engine(_THREE_LEVELS, "ignored", "[]"),
    "mysql": Engine(_TWO_LEVELS, "kept", "``", columns_ignore_case=True),
    "oracle": Engine(("service", "schema", "table"), "upper"),
    "postgres": Engine(_THREE_LEVELS, "lower"),
    "redshift": Engine(_THREE_LEVELS, "ignored"),
    "snowflake": Engine(_THREE_LEVELS, "upper"),
    "trino": Engine(("catalog", "schema", "table"), "ignored"),
}
