"""A database extractor's flags, where --uri makes it scan the running database."""

import os
from typing import TYPE_CHECKING

from headwater.cli.extractors.prepared import Prepared
from headwater.cli.extractors.scans import prepare_scan
from headwater.cli.options import from_options
from headwater.extractors.databases.engines import DEFAULTS
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.extractors.sdk.plan import Extraction
    from headwater.model.databases import EngineName
    from headwater.model.scans import SchemaLookup

# What each engine's own client reads.
_USUAL_VARIABLES = {
    "postgres": ("PGUSER", "PGPASSWORD"),
    "mysql": ("MYSQL_USER", "MYSQL_PWD"),
    "mssql": ("SQLCMDUSER", "SQLCMDPASSWORD"),
}


def prepare_live(
    engine: "EngineName", uri: str, address: str | None, filters: dict[str, list[str]], timeout: int, *, force: bool
) -> Prepared:
    """`filters` are the fields of a Selection."""
    from dataclasses import replace

    from headwater.extractors.databases.adapter import Address
    from headwater.extractors.databases.scan import scan_database
    from headwater.extractors.sdk.credentials import SCAN, login_from_environment
    from headwater.model.scans import Selection
    from headwater.model.uri import Uri, parse_uri

    scheme, named = DEFAULTS[engine].scheme, from_options(parse_uri, uri)
    if named.scheme != scheme or len(named.parts) == len(named.engine.levels if named.engine else ()):
        raise UsageError(f"Write --uri as {scheme}://host:port/database, or without the database for all of them.")
    database = Uri(scheme, named.authority).child(*named.parts[:1])
    filters |= {"schemas": named.parts[1:]} if named.parts[1:] else {}
    if not named.parts and (filters["schemas"] or filters["tables"]):
        raise UsageError("--schema and --table need a database in --uri; for a whole server, use --include.")
    selection = Selection(production=str(database), **filters)
    server = from_options(parse_uri, f"{scheme}://{address}") if address else named
    host, _, port = str(server.authority).rpartition(":")

    def scan(look_up: "SchemaLookup") -> "Extraction":
        login, (user, password) = login_from_environment(), map(os.environ.get, _USUAL_VARIABLES[scheme])
        login = replace(login, username=login.username or user, password=login.password or password)
        if not login.username:
            raise UsageError(
                f"Name the user in {SCAN}_USERNAME or {_USUAL_VARIABLES[scheme][0]}; in a Secret, username."
            )
        to_read = Address(host.strip("[]"), int(port), "", login.username, login.password, login=login, timeout=timeout)
        return scan_database(engine, to_read, selection, look_up)

    return prepare_scan(scheme, str(selection), scan, force=force, selection=selection if named.parts else None)
