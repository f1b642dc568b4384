"""The options of the extractors that read a database: a throw-away one, or with --uri the running one."""

from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from headwater.extractors.sdk.credentials import CERTIFICATES, LOGIN, CredentialSet
from headwater.extractors.sdk.environment import PassEnv, UserCodeOptions
from headwater.extractors.sdk.fields import NOT_IN_SOURCE, Exclude, Include, Names, ScanOptions, TlsOptions
from headwater.extractors.sdk.options import FromSource, FromVariable, Metavar, Positional
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.databases import Bootstrap, EngineName, MigrationFormat, Recipe
from headwater.model.errors import InvalidInputError
from headwater.model.platforms import platform_of
from headwater.model.selection import Selection
from headwater.model.uri import Uri, parse_uri


def database_credentials(user_variable: str, password_variable: str, client_prefix: str) -> CredentialSet:
    fallbacks = {"username": user_variable, "password": password_variable}
    return CredentialSet((*LOGIN, *CERTIFICATES), fallbacks=fallbacks, client_prefixes=(client_prefix,))


_Port = Annotated[int, Field(ge=1, le=65535), Metavar("PORT"), NOT_IN_SOURCE]
ProductionPort = Annotated[_Port, Field(description="Production's port.")]
_ProxyText = Annotated[str | None, Metavar("NAME"), NOT_IN_SOURCE]
_ProxyNames = Annotated[Names, Metavar("NAME"), NOT_IN_SOURCE]


class DatabaseScanOptions(ScanOptions):
    """The options of any engine that can be scanned."""

    engine: ClassVar[str]
    credentials: ClassVar[CredentialSet]

    uri: Annotated[str | None, Metavar("URI"), Positional(), FromSource("uri")]
    """The running database to scan, or its server."""
    address: Annotated[str | None, Metavar("HOST:PORT")] = None
    """Where to connect for a scan, if not to the host in --uri."""
    table: Annotated[Names, Metavar("NAME")] = []
    """Read only these tables, comma-separated."""
    include: Include = []
    """Read only the tables that match these patterns, with * and ?."""
    exclude: Exclude = []
    """Leave out the tables that match these patterns."""

    @property
    def scheme(self) -> str:
        return platform_of(self.engine).scheme

    @property
    def schemas(self) -> list[str]:
        return []

    @property
    def production(self) -> Uri:
        """The server, database or schema that the assets are named after."""
        return parse_uri(str(self.uri))

    @property
    def selection(self) -> Selection:
        parts = self.production.parts
        return Selection(
            production=str(Uri(self.scheme, self.production.authority).child(*parts[:1])),
            schemas=list(parts[1:]) or sorted(self.schemas),
            tables=sorted(self.table),
            include=self.include,
            exclude=self.exclude,
        )

    @property
    def server(self) -> Uri:
        """Where a scan connects."""
        return parse_uri(f"{self.scheme}://{self.address}" if self.address else str(self.uri))

    @model_validator(mode="after")
    def _can_be_scanned(self) -> Self:
        if not self.uri:
            return self
        named = parse_uri(self.uri)
        if named.scheme != self.scheme or len(named.parts) == len(named.engine.levels if named.engine else ()):
            raise InvalidInputError(
                f"Write --uri as {self.scheme}://host:port/database, or without the database for all of them."
            )
        if not named.parts and (self.schemas or self.table):
            raise InvalidInputError("--schema and --table need a database in --uri; for a whole server, use --include.")
        if not self.server.authority:
            raise InvalidInputError("Write --address as HOST:PORT.")
        return self


class ProxyOptions(TlsOptions, UserCodeOptions):
    """How a proxy is reached and migrated. `check -f` takes these too."""

    pass_env: Annotated[PassEnv, NOT_IN_SOURCE] = []


class DatabaseOptions(DatabaseScanOptions, ProxyOptions):
    """The options of an engine that can also be read through a proxy."""

    engine: ClassVar[EngineName]
    listed_last = (*DatabaseScanOptions.listed_last, "pass_env")

    uri: Annotated[str | None, Metavar("URI"), Positional(), FromSource("uri")] = None
    """Scan this running database, in place of a proxy."""
    host: Annotated[_ProxyText, Metavar("HOST")] = None
    """Production's host. It names the tables and is never contacted."""
    port: ProductionPort
    db: _ProxyText = None
    """Production's database."""
    proxy_host: Annotated[_ProxyText, Metavar("HOST")] = None
    """The host of the proxy: the throw-away database that is read."""
    proxy_port: Annotated[int | None, Field(ge=1, le=65535), Metavar("PORT"), NOT_IN_SOURCE] = None
    """The proxy's port. By default, the engine's usual one."""
    proxy_db: _ProxyText = None
    """The proxy's database. By default, production's."""
    proxy_user: _ProxyText = None
    """The user to connect to the proxy as. By default postgres, root or sa."""
    proxy_password: Annotated[_ProxyText, Metavar("TEXT"), FromVariable("HEADWATER_PROXY_PASSWORD")] = Field(
        None, repr=False
    )
    """The password of the proxy's user."""
    migrations: Annotated[Path | None, Metavar("PATH"), NOT_IN_SOURCE] = None
    """A folder or a file of migrations to apply first, to an empty proxy."""
    # Released Sources may hold these two, so they stay valid there.
    format: Annotated[MigrationFormat | None, Metavar("TOOL")] = None
    """The migrations' tool, such as flyway, if the files mislead. A scan ignores it."""
    placeholder: Annotated[dict[str, str], Metavar("NAME=VALUE")] = {}
    """A value for ${NAME} in the migrations. A scan ignores it."""
    skip_code_migrations: Annotated[bool, NOT_IN_SOURCE] = False
    """Go on without the migrations that are code, such as Java or Go. The tables' schemas are then partial."""
    bootstrap_role: _ProxyNames = []
    """Create these roles before the migrations."""
    bootstrap_extension: _ProxyNames = []
    """Create these extensions before the migrations."""
    bootstrap_sql: Annotated[str, Metavar("SQL"), NOT_IN_SOURCE] = ""
    """Run this SQL before the migrations."""

    @property
    def production(self) -> Uri:
        if self.uri:
            return super().production
        return parse_uri(f"{self.scheme}://{self.host}:{self.port}").child(str(self.db))

    @property
    def schema_in_proxy(self) -> str | None:
        return None

    @property
    def recipe(self) -> Recipe:
        bootstrap = Bootstrap(roles=self.bootstrap_role, extensions=self.bootstrap_extension, sql=self.bootstrap_sql)
        return Recipe(
            format=self.format,
            placeholders=self.placeholder,
            bootstrap=bootstrap,
            skip_code_migrations=self.skip_code_migrations,
        )

    @model_validator(mode="after")
    def _names_a_proxy(self) -> Self:
        if self.uri:
            if self.host or self.db or self.proxy_host or self.migrations:
                raise InvalidInputError(
                    "--uri scans the running database; leave out --host, --db, --proxy-* and --migrations."
                )
            return self
        if not (self.host and self.db and self.proxy_host):
            raise InvalidInputError(
                "Give --host, --db and --proxy-host to read a throw-away database, or --uri to scan one."
            )
        if parse_uri(f"{self.scheme}://{self.host}:{self.port}").name:
            raise InvalidInputError(
                "Give --host as a bare host name, with the port in --port and the database in --db."
            )
        if self.migrations is None and self.recipe != Recipe():
            raise InvalidInputError(
                "--format, --placeholder, --skip-code-migrations and --bootstrap-* say how to run --migrations; "
                "give that too."
            )
        if self.schema_in_proxy and len(self.schemas) != 1:
            raise InvalidInputError("--proxy-schema stands for one schema of production; name that one with --schema.")
        return self


class SchemaOptions(DatabaseOptions):
    """For an engine that has schemas inside its databases."""

    schema_: Annotated[Names, Metavar("NAME")] = []
    """Read only these schemas, comma-separated."""
    proxy_schema: _ProxyText = None
    """The proxy's name for the one selected schema, if that is not production's."""

    @property
    def schemas(self) -> list[str]:
        return self.schema_

    @property
    def schema_in_proxy(self) -> str | None:
        return self.proxy_schema


def database_spec(options: type[DatabaseOptions]) -> ExtractorSpec:
    return ExtractorSpec(
        name=options.engine,
        options=options,
        prepare="headwater.extractors.databases.extract:prepare",
        reads=("system",),
        origin="observed",
        credentials=(options.credentials,),
    )
