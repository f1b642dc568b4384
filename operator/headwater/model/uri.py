"""Parses and normalises URIs. An asset is identified by its normalised URI."""

import functools
import ipaddress
import itertools
import re
from dataclasses import dataclass

from headwater.model.errors import InvalidInputError
from headwater.model.platforms import platform_of
from headwater.model.platforms.base import Engine, Platform
from headwater.model.redaction import holds_credential

MAX_URI_BYTES = 2048
WILDCARD = "*"

_SCHEME = re.compile(r"([A-Za-z0-9][A-Za-z0-9.+-]*):(.+)")
_ADDRESS = re.compile(
    r"//(?:(?P<user>[^/@:]*)@)?(?P<host>\[[0-9A-Fa-f:.]+\]|[\w.~%+\u0307-]*)"  # A lower-case İ has that dot.
    r"(?::(?P<port>[0-9]+))?(?:(?P<separator>[/:])(?P<name>.*))?"
)
_SQL_PART = re.compile(r'(?:"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|\[((?:[^\]]|\]\])+)\]|([^\s."`\[\]/:?;*]+))(?:\.|$)')
_SEPARATOR_OR_QUOTED = re.compile(r'"[^"]*"|([./:])')
_NEEDLESS_QUOTES = re.compile(r'(?<![^./:])"([\w$-]+)"(?![^./:])')
_LOOSE_END = re.compile(r"[\s/]+$")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_EXAMPLE = "postgres://db.acme.io:5432/shop.public.orders"

_FULL_NAME = re.compile(r"\.\w+:(.+)")


@dataclass(frozen=True)
class Uri:
    scheme: str
    authority: str | None
    """None in a URI without `//`, such as `dbt:shop.prod.orders`."""
    name: str = ""

    def __str__(self) -> str:
        if self.authority is None:
            return f"{self.scheme}:{self.name}"
        return f"{self.scheme}://{self.authority}/{self.name}".removesuffix("/")

    @property
    def platform(self) -> Platform:
        return platform_of(self.scheme)

    @property
    def engine(self) -> Engine | None:
        """None unless this is a SQL engine's URI."""
        return platform_of(self.scheme).engine

    @property
    def _sql_engine(self) -> Engine:
        engine = platform_of(self.scheme).engine
        assert engine, f"{self.scheme} is no SQL engine"
        return engine

    @property
    def parts(self) -> list[str]:
        """The exact database, schema and table names in a SQL engine's URI."""
        return self.name.split(".") if self._is_plain else _read_sql_name(self.name, self._sql_engine)

    @property
    def _is_plain(self) -> bool:
        """Most names need no quotes, and then each dot separates."""
        return bool(self.name) and self._sql_engine.quotes[0] not in self.name

    def child(self, *exact_names: str) -> "Uri":
        """The URI of something in this SQL server, database or schema."""
        return Uri(self.scheme, self.authority, ".".join(map(self._sql_engine.spell, [*self.parts, *exact_names])))

    def stems(self) -> list[str]:
        """Each beginning that ends in a separator, shortest first.

        >>> parse_uri("kafka://broker/orders.v1").stems()
        ['kafka://broker:9092/', 'kafka://broker:9092/orders.']
        """
        if not self.name:
            return []
        root = str(self).removesuffix(self.name)
        if engine := self.engine:
            spelled = self.parts if self._is_plain else [engine.spell(part) for part in self.parts]
            return list(itertools.accumulate((f"{part}." for part in spelled[:-1]), initial=root))
        if self.platform.names_are_paths:
            ends = [found.end() for found in re.finditer("/", self.name)]
        else:
            ends = [found.end() for found in _SEPARATOR_OR_QUOTED.finditer(self.name) if found[1]]
        return [root + self.name[:end] for end in (0, *ends)]

    def stems_below(self) -> list[str]:
        """The beginnings that the URI of anything under this one can have."""
        if not self.name or self.platform.names_are_paths:
            return [f"{self}/"]
        return [f"{self}{separator}" for separator in ("." if self.engine else "./:")]

    def prefixes(self) -> list[str]:
        """The URIs of the sources that could hold this asset, longest first."""
        return [str(self), *(stem[:-1] for stem in reversed(self.stems()))]

    def patterns(self) -> list[str]:
        """The patterns that match this asset."""
        return [stem + WILDCARD for stem in self.stems()]

    def implied_source(self) -> str:
        """The source of an asset that no Source covers: its database, else its server, else its first name part."""
        prefixes = self.prefixes()[::-1]
        takes_first_part = self.engine is not None or self.authority is None
        return prefixes[min(int(takes_first_part), len(prefixes) - 1)]


@functools.lru_cache(maxsize=8192)
def parse_uri(text: str) -> Uri:
    """Parses and normalises a URI. Errors never repeat it, since it may hold a password where we did not look.

    >>> str(parse_uri('postgresql://DB.acme.io/Shop.public."Orders"'))
    'postgres://db.acme.io:5432/shop.public."Orders"'
    """
    _validate(text)
    found = _SCHEME.fullmatch(text.strip())
    if not found:
        raise InvalidInputError(f"not a URI; write it as tech://host/name, for example {_EXAMPLE}")
    platform = platform_of(found[1].lower())
    if platform.scheme == "jdbc":
        raise InvalidInputError(f"remove 'jdbc:' from the URI; write it like {_EXAMPLE}")
    authority, name = _split_address(platform, found[2])
    uri = Uri(platform.scheme, authority, _normalise_name(platform, name))
    if not (uri.authority or uri.name):
        raise InvalidInputError(f"the URI names nothing; write it like {_EXAMPLE}")
    if (normal := str(uri)) != text:
        _validate(normal)
    return uri


def parse_prefix(text: str) -> Uri:
    """A URI, or the source of all local files, which names no asset.

    >>> parse_prefix("file://").stems_below()
    ['file:///']
    """
    return Uri("file", "") if text.strip() in ("file://", "file:///") else parse_uri(text)


@functools.lru_cache(maxsize=8192)
def normalise_uri(text: str) -> str:
    return str(parse_uri(text))


def is_pattern(text: str) -> bool:
    return text.rstrip().endswith(WILDCARD)


def normalise_endpoint(text: str) -> str:
    """Normalise one end of an edge: an asset's URI, or a pattern that ends in `*`.

    >>> normalise_endpoint("postgres://db/Shop.*")
    'postgres://db:5432/shop.*'
    """
    if not is_pattern(text):
        return normalise_uri(text)
    stem = text.strip().removesuffix(WILDCARD)
    member = parse_uri(stem + "x")
    if not member.name or not stem.endswith((".", "/", ":")) or member.stems()[-1].lower() + "x" != str(member).lower():
        raise InvalidInputError("* must be a whole last part of the URI, as in dbt:shop.prod.* or s3://bucket/raw/*")
    return member.stems()[-1] + WILDCARD


def _validate(text: str) -> None:
    if len(text.encode(errors="replace")) > MAX_URI_BYTES:
        raise InvalidInputError(f"the URI is longer than {MAX_URI_BYTES} bytes")
    if _CONTROL.search(text.strip()):
        raise InvalidInputError("the URI holds a line break or another control character; remove it")
    if holds_credential(text):
        raise InvalidInputError("the URI holds a password; remove it, since a URI only names the asset")


def _split_address(platform: Platform, rest: str) -> tuple[str | None, str]:
    scheme = platform.scheme
    if platform.host == "none":
        return None, rest.removeprefix("//")
    if not rest.startswith("//"):
        if platform.engine or platform.port:
            raise InvalidInputError(f"the URI has no host; write it as {scheme}://host/name")
        return ("", rest[1:]) if platform.host == "local" and rest.startswith("/") else (None, rest)
    found = _ADDRESS.fullmatch(rest)
    if not found or (found["separator"] == ":" and "@" in found["name"]):
        raise InvalidInputError(f"cannot read the URI's host; write it as {scheme}://host:port/name")
    if found["separator"] == ":" and platform.port and not found["port"]:
        raise InvalidInputError("the URI's port must be a number")
    if not found["host"] and platform.host != "local":
        raise InvalidInputError(f"the URI has no host; write it as {scheme}://host/name")
    port = int(found["port"]) if found["port"] else platform.port or None
    if port is not None and not 0 < port < 65536:
        raise InvalidInputError("the URI's port must be between 1 and 65535")
    container = f"{found['user']}@" if found["user"] and platform.host == "container@server" else ""
    return container + found["host"].lower() + (f":{port}" if port else ""), found["name"] or ""


def _normalise_name(platform: Platform, name: str) -> str:
    name = _LOOSE_END.sub("", name)
    if is_pattern(name):
        raise InvalidInputError("only lineage may end a URI with *; name one asset or source here")
    engine = platform.engine
    if engine is None:
        return name if platform.names_are_paths else _NEEDLESS_QUOTES.sub(r"\1", name)
    parts = _read_sql_name(name, engine)
    if engine.database_may_repeat and len(parts) == 3 and parts[0] == parts[1]:
        del parts[0]
    if engine.first_level_ignores_case and parts:
        parts[0] = parts[0].lower()
    if len(parts) > len(engine.levels):
        shape = ".".join(engine.levels)
        raise InvalidInputError(f"the name has {len(parts)} parts; write {shape}, and quote a part that holds a dot")
    return ".".join(map(engine.spell, parts))


def _read_sql_name(name: str, engine: Engine) -> list[str]:
    parts, position = [], 0
    while position < len(name):
        found = _SQL_PART.match(name, position)
        if not found or name.endswith("."):
            raise InvalidInputError(
                f"cannot read the name; write {'.'.join(engine.levels)} with no query string, "
                f"and put a part with spaces or punctuation in {engine.quotes[0]}quotes{engine.quotes[1]}"
            )
        if found[4]:
            parts.append(engine.fold(found[4]))
        else:
            closing = found[0].removesuffix(".")[-1]
            parts.append((found[1] or found[2] or found[3]).replace(closing * 2, closing))
        position = found.end()
    return parts


def full_name(uri: Uri) -> str | None:
    """The full name in the URI of a schema file: shop.Order in protobuf://acme.io/shop/order.proto:shop.Order."""
    found = _FULL_NAME.search(uri.name) if uri.platform.is_schema_format else None
    return found[1] if found else None


def is_loopback(host: str) -> bool:
    """Whether what is sent to this host, or to this Unix socket's path, stays on the machine.

    No name is resolved, since it could resolve to another address by the time of the connection.

    >>> [is_loopback(host) for host in ("LOCALHOST", "127.0.0.2", "[::1]", "/run/postgresql", "localhost.acme.io")]
    [True, True, True, True, False]
    """
    if host.lower() == "localhost" or host.startswith(("/", "@")):
        return "," not in host  # To libpq, that would be a list of hosts.
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
