"""What every database extractor is told: where the stand-in database is, and what production it stands for."""

from dataclasses import dataclass, field

from headwater.model.errors import UsageError
from headwater.model.uri import Uri

_THIS_MACHINE = frozenset({"localhost", "127.0.0.1", "::1"})


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    database: str
    user: str
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Selection:
    production: Uri
    """The database whose name the tables get."""
    schemas: tuple[str, ...] = ()
    """Exact names in production. Without any, all."""
    tables: tuple[str, ...] = ()
    """Exact names, bare or as schema.table. Without any, all."""
    proxy_schema: str | None = None
    """What the proxy calls the one schema in `schemas`, if not the same."""

    def __str__(self) -> str:
        """What was read. It names the registration, so reading other tables does not retract these."""
        filters = {"schema": self.schemas, "table": self.tables}
        query = "&".join(f"{name}={','.join(values)}" for name, values in filters.items() if values)
        return f"{self.production}?{query}" if query else str(self.production)

    def name_in_production(self, proxy_schema: str) -> str:
        return self.schemas[0] if proxy_schema == self.proxy_schema else proxy_schema


def refuse_production(proxy: Address, production: Uri) -> None:
    """Compares names only. To resolve production's name would already be to reach for it."""
    host, _, port = str(production.authority).rpartition(":")
    hosts = {each.lower().strip("[].") for each in (host, proxy.host)}
    if int(port) == proxy.port and (len(hosts) == 1 or hosts <= _THIS_MACHINE):
        raise UsageError(
            "The proxy's address is production's; point --proxy-host and --proxy-port at a throw-away database."
        )
