"""Parses and normalises URIs. An asset is its normalised URI.

The URIs of schemas that live in files, such as protobuf://github.com/acme/shop/order.proto:shop.Order.
"""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from headwater.model.engines import ENGINES, Engine
from headwater.model.errors import InvalidInputError
from headwater.model.redaction import holds_credential

MAX_URI_BYTES = 2048
WILDCARD = "*"

_SCHEME_ALIASES = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    "sqlserver": "mssql",
    "s3a": "s3",
    "s3n": "s3",
    "gcs": "gs",
}
_DEFAULT_PORTS = {
    "cassandra": 9042,
    "kafka": 9092,
    "mssql": 1433,
    "mysql": 3306,
    "oracle": 1521,
    "postgres": 5432,
    "redshift": 5439,
}
# In a path only a slash separates, and quotes are ordinary characters.
_PATH_SCHEMES = frozenset({"abfss", "dbfs", "file", "gs", "hdfs", "http", "https", "s3", "wasbs"})
# Azure puts the container where others put a user name.
_CONTAINER_SCHEMES = frozenset({"abfss", "wasbs"})

_SCHEME = re.compile(r"([A-Za-z0-9][A-Za-z0-9.+-]*):(.+)")
_ADDRESS = re.compile(
    r"//(?:(?P<user>[^/@:]*)@)?(?P<host>\[[0-9A-Fa-f:.]+\]|[\w.~%+-]*)"
    r"(?::(?P<port>[0-9]+))?(?:(?P<separator>[/:])(?P<name>.*))?"
)
_SQL_PART = re.compile(r'(?:"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|\[((?:[^\]]|\]\])+)\]|([^\s."`\[\]/:?;*]+))(?:\.|$)')
_SEPARATOR_OR_QUOTED = re.compile(r'"[^"]*"|([./:])')
_NEEDLESS_QUOTES = re.compile(r'(?<![^./:])"([\w$-]+)"(?![^./:])')
_LOOSE_END = re.compile(r"[\s/]+$")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_EXAMPLE = "postgres://db.acme.io:5432/shop.public.orders"

_SCHEMES = frozenset({"avro", "json-schema", "protobuf"})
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
    def engine(self) -> Engine | None:
        return ENGINES.get(self.scheme)

    @property
    def parts(self) -> list[str]:
        """The exact database, schema and table names in a SQL engine's URI."""
        return self.name.split(".") if self._is_plain else _read_sql_name(self.name, ENGINES[self.scheme])

    @property
    def _is_plain(self) -> bool:
        """Most names need no quotes, and then each dot separates."""
        return bool(self.name) and ENGINES[self.scheme].quotes[0] not in self.name

    def child(self, *exact_names: str) -> "Uri":
        """The URI of something in this SQL server, database or schema."""
        engine = ENGINES[self.scheme]
        return replace(self, name=".".join(map(engine.spell, [*self.parts, *exact_names])))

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
        if self.scheme in _PATH_SCHEMES:
            ends = [found.end() for found in re.finditer("/", self.name)]
        else:
            ends = [found.end() for found in _SEPARATOR_OR_QUOTED.finditer(self.name) if found[1]]
        return [root + self.name[:end] for end in (0, *ends)]

    def stems_below(self) -> list[str]:
        """How the URI of anything under this one begins."""
        if not self.name or self.scheme in _PATH_SCHEMES:
            return [f"{self}/"]
        return [f"{self}{separator}" for separator in ("." if self.engine else "./:")]

    def prefixes(self) -> list[str]:
        """The URIs of the sources that could hold this asset, longest first."""
        return [str(self), *(stem[:-1] for stem in reversed(self.stems()))]

    def patterns(self) -> list[str]:
        """The patterns that match this asset."""
        return [stem + WILDCARD for stem in self.stems()]

    def implied_source(self) -> str:
        """Where no Source covers it: its database, else its server, else the first part of its name."""
        prefixes = self.prefixes()[::-1]
        wants_first_part = self.engine is not None or self.authority is None
        return prefixes[min(int(wants_first_part), len(prefixes) - 1)]


@functools.lru_cache(maxsize=8192)
def parse_uri(text: str) -> Uri:
    """Errors never repeat the URI: it may hold a password in a place where we did not look for one.

    >>> str(parse_uri('postgresql://DB.acme.io/Shop.public."Orders"'))
    'postgres://db.acme.io:5432/shop.public."Orders"'
    """
    _refuse_unfit(text)
    found = _SCHEME.fullmatch(text.strip())
    if not found:
        raise InvalidInputError(f"not a URI; write it as tech://host/name, for example {_EXAMPLE}")
    scheme, rest = found[1].lower(), found[2]
    scheme = _SCHEME_ALIASES.get(scheme, scheme)
    if scheme == "jdbc":
        raise InvalidInputError(f"remove 'jdbc:' from the URI; write it like {_EXAMPLE}")
    authority, name = _split_address(scheme, rest)
    uri = Uri(scheme, authority, _normalise_name(scheme, name))
    if not (uri.authority or uri.name):
        raise InvalidInputError(f"the URI names nothing; write it like {_EXAMPLE}")
    _refuse_unfit(str(uri))
    return uri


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


def _refuse_unfit(text: str) -> None:
    if len(text.encode(errors="replace")) > MAX_URI_BYTES:
        raise InvalidInputError(f"the URI is longer than {MAX_URI_BYTES} bytes")
    if _CONTROL.search(text.strip()):
        raise InvalidInputError("the URI holds a line break or another control character; remove it")
    if holds_credential(text):
        raise InvalidInputError("the URI holds a password; remove it, since a URI only names the asset")


def _split_address(scheme: str, rest: str) -> tuple[str | None, str]:
    if scheme == "bigquery":
        return None, rest.removeprefix("//")
    if not rest.startswith("//"):
        if scheme in ENGINES or scheme in _DEFAULT_PORTS:
            raise InvalidInputError(f"the URI has no host; write it as {scheme}://host/name")
        return ("", rest[1:]) if scheme == "file" and rest.startswith("/") else (None, rest)
    found = _ADDRESS.fullmatch(rest)
    if not found or (found["separator"] == ":" and "@" in found["name"]):
        raise InvalidInputError(f"cannot read the URI's host; write it as {scheme}://host:port/name")
    if found["separator"] == ":" and scheme in _DEFAULT_PORTS and not found["port"]:
        raise InvalidInputError("the URI's port must be a number")
    if not found["host"] and scheme != "file":
        raise InvalidInputError(f"the URI has no host; write it as {scheme}://host/name")
    port = int(found["port"]) if found["port"] else _DEFAULT_PORTS.get(scheme)
    if port is not None and not 0 < port < 65536:
        raise InvalidInputError("the URI's port must be between 1 and 65535")
    container = f"{found['user']}@" if found["user"] and scheme in _CONTAINER_SCHEMES else ""
    return container + found["host"].lower() + (f":{port}" if port else ""), found["name"] or ""


def _normalise_name(scheme: str, name: str) -> str:
    name = _LOOSE_END.sub("", name)
    if is_pattern(name):
        raise InvalidInputError("only lineage may end a URI with *; name one asset or source here")
    engine = ENGINES.get(scheme)
    if engine is None:
        return name if scheme in _PATH_SCHEMES else _NEEDLESS_QUOTES.sub(r"\1", name)
    parts = _read_sql_name(name, engine)
    if scheme == "mysql" and len(parts) == 3 and parts[0] == parts[1]:
        del parts[0]  # Tools that want three parts everywhere repeat MySQL's database.
    if scheme == "bigquery" and parts:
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
    found = _FULL_NAME.search(uri.name) if uri.scheme in _SCHEMES else None
    return found[1] if found else None


def moves(dropped: Iterable[str], added: Iterable[str]) -> dict[str, str]:
    """The new URI by the old one, where a name leaves exactly one file and appears in exactly one other."""
    old, new = _by_name(dropped), _by_name(added)
    return {old[name][0]: new[name][0] for name in old if len(old[name]) == len(new.get(name, ())) == 1}


def _by_name(uris: Iterable[str]) -> dict[tuple[str, str], list[str]]:
    found = defaultdict(list)
    for written in sorted(uris):
        uri = parse_uri(written)
        if name := full_name(uri):
            found[uri.scheme, name].append(written)
    return found
