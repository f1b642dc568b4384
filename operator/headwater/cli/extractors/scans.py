"""The flags that all scans have. Credentials are none of them: they come from the environment."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.extractors.prepared import Prepared
from headwater.cli.options import from_options
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.extractors.sdk.http import HttpClient
    from headwater.extractors.sdk.naming import NameFilter
    from headwater.extractors.sdk.plan import Extraction
    from headwater.model.scans import SchemaLookup, Selection

TIMEOUT = 60

Include = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Only names that match, with * and ?.")]
Exclude = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="No names that match.")]
Timeout = Annotated[int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long to wait for each answer.")]
Force = Annotated[bool, typer.Option("--force", help="Store a scan that finds under half of what it found before.")]
Url = Annotated[
    str | None, typer.Option(help="Where its API is. By default the URI's host, over HTTPS if there are credentials.")
]
OptionalFiles = Annotated[
    list[str] | None, typer.Option("--files", metavar="PATH...", help="Read these files instead.")
]


def prepare_scan(
    type: str,
    name: str,
    scan: "Callable[[SchemaLookup], Extraction]",
    *,
    force: bool,
    selection: "Selection | None" = None,
) -> Prepared:
    return Prepared(type, name, lambda: scan(lambda _: {}), selection, scan=scan, force=force)


def wanted(include: list[str] | None, exclude: list[str] | None) -> "NameFilter":
    from headwater.extractors.sdk.naming import NameFilter

    return NameFilter(listed(include), listed(exclude))


def listed(options: list[str] | None) -> list[str]:
    """Of a flag that may be repeated, and that takes several with commas."""
    names = (name.strip() for option in options or () for name in option.split(","))
    return list(dict.fromkeys(filter(None, names)))


def server_named(written: str, scheme: str, flag: str = "--uri") -> str:
    """The URI of a whole system. Its web address will do for one that has a REST API."""
    from headwater.model.uri import Uri, parse_uri

    uri = from_options(parse_uri, written)
    is_web = uri.scheme in ("http", "https") and scheme != "kafka"
    if not uri.authority or not (is_web or (uri.scheme == scheme and not uri.name)):
        raise UsageError(f"Write {flag} as {scheme}://host:port, with nothing after it.")
    port = {"http": ":80", "https": ":443"}[uri.scheme] if is_web and not re.search(r":\d+$", uri.authority) else ""
    return str(Uri(scheme, uri.authority + port))


def rest_api(system: str, written_uri: str, url: str | None, timeout: int) -> "HttpClient":
    from headwater.extractors.sdk.credentials import Credentials, login_from_environment
    from headwater.extractors.sdk.http import HttpClient
    from headwater.model.uri import parse_uri

    login, uri = login_from_environment(), parse_uri(written_uri)
    by_default = (
        str(uri)
        if uri.scheme.startswith("http")
        else f"{'http' if login == Credentials() else 'https'}://{uri.authority}"
    )
    return HttpClient(system, url or by_default, login, timeout)
