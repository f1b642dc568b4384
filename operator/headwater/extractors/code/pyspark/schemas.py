"""The schemas of a job's inputs, from a CSV file or from Hive's Thrift server."""

import contextlib
import csv
import getpass
import io
import itertools
import re
import socket
import ssl
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from headwater.extractors.sdk.credentials import Credentials
from headwater.extractors.sdk.files import file_error, read_text
from headwater.extractors.sdk.spec import needs_extra
from headwater.model.errors import UnavailableError
from headwater.model.uri import Uri

Columns = list[tuple[str, str]]
"""Pairs of a name and a type."""
SchemaSource = Callable[[str], Columns | None]
"""Gives the columns of a table or a path, if it knows them."""

_HEADER = ("table_name", "column_name", "column_type")


class CsvSchemas:
    """Schemas from a CSV file with a row for each column."""

    def __init__(self, file: Path) -> None:
        self._tables: dict[str, Columns] = defaultdict(list)
        text = read_text(file)
        for delimiter in ",;\t|":
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            try:
                # Whatever comes before the header is a title.
                if header := next((row for row in map(_as_header, rows) if set(row) >= set(_HEADER)), None):
                    for row in rows:
                        self._add([cell.strip() for cell in row], header, delimiter)
                    return
            except (csv.Error, ValueError) as error:
                raise file_error(file, str(error), rows.line_num) from None
        raise file_error(file, f"it has no header with {', '.join(_HEADER)}")

    def __call__(self, name: str) -> Columns | None:
        """A path is looked for whole, and then by its last part that is no glob, date or partition."""
        name = name.lower().rstrip("/")
        path = re.sub(r"(/([^/]*[*=][^/]*|[\d_-]+))+$", "", name)
        last = re.sub(r"\.\w+$", "", path.rpartition("/")[2]) if "/" in name else None
        keys = (name, name.removeprefix("default."), path, last)
        return next((self._tables[key] for key in keys if key in self._tables), None)

    def _add(self, row: list[str], header: list[str], delimiter: str) -> None:
        if not any(row) or _as_header(row)[: len(header)] == header:
            return
        at = header.index("column_type")
        # People leave decimal(10,2) and map<string,int> without quotes.
        while row[at + 1 :] and sum(map(row[at].count, "(<")) > sum(map(row[at].count, ")>")):
            row[at : at + 2] = [delimiter.join(row[at : at + 2])]
        cells = dict(zip(header, row, strict=False))
        if missing := [name for name in _HEADER if not cells.get(name)]:
            raise ValueError(f"the row has no {missing[0]}")
        columns = self._tables[cells["table_name"].lower().replace("`", "").rstrip("/")]
        column = (cells["column_name"], cells["column_type"])
        if column not in columns and any(name.lower() == column[0].lower() for name, _ in columns):
            raise ValueError(f"the column {column[0]} is listed twice, and differently")
        columns += [] if column in columns else [column]


class HiveSchemas:
    """Schemas from Hive's Thrift server. It only ever asks DESCRIBE, and only for what the job reads."""

    def __init__(self, server: Uri, credentials: Credentials) -> None:
        with needs_extra("pyspark"):  # A job whose schemas are in a file runs without it.
            from pyhive import hive
        self._server, self._credentials = server, credentials
        host, _, port = str(server.authority).rpartition(":")
        user, password = credentials.username, credentials.password
        auth = "LDAP" if password else "NONE"
        uses_tls = bool(credentials.ca_file or (password and credentials.needs_tls(host)))
        try:
            if uses_tls:
                transport = _tls_transport(host.strip("[]"), int(port), credentials)
                self._connection = hive.connect(username=user, thrift_transport=transport)
            else:
                self._connection = hive.connect(host, int(port), username=user, password=password, auth=auth)
        except Exception as error:  # Thrift, SASL and PyHive share no kind of error.
            raise self._unavailable(error) from None
        self._cursor = self._connection.cursor()

    def close(self) -> None:
        with contextlib.suppress(Exception):  # The server may have gone since.
            self._connection.close()

    def __call__(self, name: str) -> Columns | None:
        if "/" in name:
            return None
        if name.startswith("default.") and self._server.name:
            name = f"{self._server.name}.{name.removeprefix('default.')}"
        try:
            self._cursor.execute("DESCRIBE " + ".".join(f"`{part.replace('`', '``')}`" for part in name.split(".")))
            rows: list[Any] = self._cursor.fetchall()
        except Exception as error:
            if re.search("(?i)NOT_FOUND|not found|does not exist", _message(error)):
                return None
            raise self._unavailable(error) from None
        # Partition columns are listed again, under a heading.
        listed = itertools.takewhile(lambda row: row[0].strip() and not row[0].startswith("#"), rows)
        return [(row[0].strip(), row[1].strip()) for row in listed]

    def _unavailable(self, error: Exception) -> UnavailableError:
        cause = self._credentials.masked(_message(error))[:300]
        if isinstance(error, ssl.SSLError | ConnectionResetError):  # Thrift wraps its own, so this is the handshake's.
            cause = self._credentials.with_tls_advice(cause)
        return UnavailableError(f"Cannot read schemas from {self._server}: {cause}")


def _tls_transport(host: str, port: int, credentials: Credentials) -> object:
    """The transport that PyHive would make, but over TLS, which it offers only for HTTP."""
    from pyhive.hive import get_installed_sasl
    from thrift.transport.TSocket import TSocket
    from thrift_sasl import TSaslClientTransport

    connection, context = TSocket(host, port), credentials.tls()
    connection.setHandle(context.wrap_socket(socket.create_connection((host, port)), server_hostname=host))
    # A server without authentication still wants some password.
    login = {"username": credentials.username or getpass.getuser(), "password": credentials.password or "x"}
    return TSaslClientTransport(lambda: get_installed_sasl(host, "PLAIN", **login), "PLAIN", connection)


def _as_header(row: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in row]


def _message(error: Exception) -> str:
    status = getattr(error.args[0], "status", None) if error.args else None
    return str(getattr(status, "errorMessage", None) or error).partition("\n")[0]
