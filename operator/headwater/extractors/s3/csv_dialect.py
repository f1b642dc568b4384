"""Loads a CSV file in the dialect that DuckDB's sniffer finds.

The sniffer alone finds delimiters, quotes, headers and types. Each step here is for a file that it reads wrongly, and
the tests hold one such file for each.
"""

import re
from pathlib import Path
from typing import NamedTuple

import duckdb

from headwater.extractors.sdk.files import read_text
from headwater.model.errors import InvalidInputError

_MAX_TITLE_ROWS = 10
_UNNAMED = re.compile(r"column\d+|_\d+|C\d+")
_SEVERAL_FIELDS = re.compile(r'^[^"\n]*[,;\t|]', re.MULTILINE)


class _Dialect(NamedTuple):
    options: str
    delimiter: str
    has_header: bool
    types: dict[str, str]

    @property
    def names_most_columns(self) -> bool:
        unnamed = sum(bool(_UNNAMED.fullmatch(name)) for name in self.types)
        return self.has_header and (unnamed * 2 < len(self.types) or unnamed == 0)

    @property
    def decimals(self) -> int:
        return list(self.types.values()).count("DOUBLE")


def load_csv(database: duckdb.DuckDBPyConnection, file: Path, table: str, rows: int) -> None:
    """Makes a table of the file's first rows. Raises InvalidInputError if the sniffer's answer cannot be right."""
    text = read_text(file, None)
    source = f"read_csv(?, {_options(database, file, text)})"
    database.execute(f"CREATE OR REPLACE TABLE {table} AS FROM {source} LIMIT {rows}", [str(file)])
    # Delimiters at the end of every line make empty columns, which the sniffer gives names.
    for name in database.table(table).columns:
        is_unnamed = re.fullmatch(r"column\d+", name) and name not in text
        if is_unnamed and database.execute(f"SELECT count({name}) FROM {table}").fetchall() == [(0,)]:
            database.execute(f"ALTER TABLE {table} DROP COLUMN {name}")


def _options(database: duckdb.DuckDBPyConnection, file: Path, text: str) -> str:
    def sniff(options: str) -> _Dialect:
        answer = database.execute(f"SELECT Delimiter, HasHeader, Columns FROM sniff_csv(?, {options})", [str(file)])
        ((delimiter, has_header, columns),) = answer.fetchall()
        return _Dialect(options, delimiter, has_header, {column["name"]: column["type"] for column in columns})

    # By default it reads only some rows, refuses long ones, and drops those that begin with #.
    size = file.stat().st_size + 1024
    first = found = sniff(f"sample_size = -1, buffer_size = {2 * size}, max_line_size = {size}, comment = ''")
    # If one row has fewer fields, it takes each whole line for one column.
    if len(first.types) == 1 and len(_SEVERAL_FIELDS.findall(text)) * 2 > len(list(filter(None, text.splitlines()))):
        raise InvalidInputError("its rows have different numbers of fields, as with a footer")
    # A spreadsheet pads a title with delimiters, and the sniffer then takes it for the header.
    for skipped in range(1, min(_MAX_TITLE_ROWS, text.count("\n")) if first.has_header else 0):
        found = found if found.names_most_columns else sniff(f"{first.options}, skip = {skipped}")
    if not found.names_most_columns:
        raise InvalidInputError("no header was found that names most of its columns")
    if found.delimiter == ",":
        return found.options
    # It never tries a decimal comma.
    with_commas = sniff(f"{found.options}, decimal_separator = ','")
    return max(found, with_commas, key=lambda dialect: dialect.decimals).options
