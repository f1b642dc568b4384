"""Loads the beginning of a CSV file into DuckDB, and corrects its sniffer where that is known to be wrong."""

import re
from pathlib import Path
from typing import NamedTuple

import duckdb

from headwater.extractors.s3.csv_header import Candidate, is_header
from headwater.extractors.s3.spec import CsvHeader
from headwater.extractors.sdk.files import read_text
from headwater.model.errors import InvalidInputError

_HAS_HEADER = ", header = true"
_ROWS_OF_EVIDENCE = 200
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


def load_csv(
    database: duckdb.DuckDBPyConnection, file: Path, table: str, rows: int, header: CsvHeader = "auto"
) -> bool:
    """Makes a table of the file's first rows, and returns whether a header names its columns, or numbers do.

    Raises InvalidInputError if the sniffer's answer cannot be right.
    """
    text = read_text(file, None)
    dialect = _dialect(database, file, text, header)
    numbered = [f"column{number + 1}" for number in range(len(dialect.types))]
    source = f"read_csv(?, {dialect.options}{'' if dialect.has_header else f', names = {numbered}'})"
    database.execute(f"CREATE OR REPLACE TABLE {table} AS FROM {source} LIMIT {rows}", [str(file)])
    # Delimiters at the end of every line make empty columns, which the sniffer gives names.
    for name in database.table(table).columns[::-1]:
        is_unnamed = re.fullmatch(r"column\d+", name) and name not in text
        if is_unnamed and database.execute(f"SELECT count({name}) FROM {table}").fetchall() == [(0,)]:
            database.execute(f"ALTER TABLE {table} DROP COLUMN {name}")
        elif not dialect.has_header:
            break
    return dialect.has_header


def _dialect(database: duckdb.DuckDBPyConnection, file: Path, text: str, header: CsvHeader) -> _Dialect:
    """The sniffer finds the dialect. Each step here is for a file that it reads wrongly, which the tests hold."""

    def sniff(options: str) -> _Dialect:
        answer = database.execute(f"SELECT Delimiter, HasHeader, Columns FROM sniff_csv(?, {options})", [str(file)])
        ((delimiter, has_header, columns),) = answer.fetchall()
        return _Dialect(options, delimiter, has_header, {column["name"]: column["type"] for column in columns})

    # By default it reads only some rows, refuses long ones, and drops those that begin with #.
    size = file.stat().st_size + 1024
    plain = f"sample_size = -1, buffer_size = {2 * size}, max_line_size = {size}, comment = ''"
    first = found = sniff(plain + {"auto": "", "present": _HAS_HEADER, "absent": ", header = false"}[header])
    # In a file of text, it takes an empty cell in the first row to prove that this is no header.
    if header == "auto" and not first.has_header and set(first.types.values()) == {"VARCHAR"}:
        first = found = sniff(plain + _HAS_HEADER)
    # If one row has fewer fields, it takes each whole line for one column.
    if len(first.types) == 1 and len(_SEVERAL_FIELDS.findall(text)) * 2 > len(list(filter(None, text.splitlines()))):
        raise InvalidInputError("its rows have different numbers of fields, as with a footer")
    # A spreadsheet pads a title with delimiters, and the sniffer then takes it for the header.
    for skipped in range(1, min(_MAX_TITLE_ROWS, text.count("\n")) if first.has_header else 0):
        found = found if found.names_most_columns else sniff(f"{first.options}, skip = {skipped}")
    if header == "present":
        found = found if found.names_most_columns else first
    elif header == "auto" and not (found.names_most_columns and is_header(_first_row(database, file, found))):
        found = sniff(f"{plain}, header = false")
    if found.delimiter == ",":
        return found
    # It never tries a decimal comma.
    with_commas = sniff(f"{found.options}, decimal_separator = ','")
    return max(found, with_commas, key=lambda dialect: dialect.decimals)


def _first_row(database: duckdb.DuckDBPyConnection, file: Path, dialect: _Dialect) -> list[Candidate]:
    options = f"{dialect.options.replace(_HAS_HEADER, '')}, header = false, all_varchar = true"
    query = f"FROM read_csv(?, {options}) LIMIT {_ROWS_OF_EVIDENCE}"
    read = database.execute(query, [str(file)]).fetchall()
    first, *rest = ([(cell or "").strip() for cell in row] for row in read)
    rest = [row for row in rest if row != first]  # Files that were joined repeat their header.
    return [
        Candidate(cell, [row[at] for row in rest if row[at]], type_ != "VARCHAR")
        for at, (cell, type_) in enumerate(zip(first, dialect.types.values(), strict=False))
        if cell
    ]
