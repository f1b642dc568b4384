"""The DatabaseProxy kind: a service's migrations, which a Job runs on a throw-away database to learn its tables."""

from pathlib import PurePosixPath
from typing import Annotated, Literal, Self, cast, get_args

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from headwater.model.databases import Bootstrap, EngineName, FailOn, MigrationFormat, Recipe
from headwater.model.errors import InvalidInputError
from headwater.model.selection import Selection
from headwater.model.uri import parse_uri
from headwater.resources.base import ManifestModel, MemberSpec
from headwater.resources.fields import Duration, Name, Names, ObjectName, Text, UriField, cel_rules, keyed_by
from headwater.resources.git import GitSource
from headwater.resources.pods import Container, Image, PodTemplate, StringMap

_RESERVED_CONTAINER_NAMES = ("fetch", "plan", "database", "bootstrap", "inspect")
_TWO_SOURCES = "give configMap or git, not both"
_NO_SOURCE = "say where the migrations are: configMap, git or containers"
_SOURCE_RULES = {
    "!(has(self.configMap) && has(self.git))": _TWO_SOURCES,
    "has(self.configMap) || has(self.git) || has(self.containers)": _NO_SOURCE,
}


def _check_database_uri(text: str) -> str:
    uri = parse_uri(text)
    if uri.scheme not in get_args(EngineName):
        raise InvalidInputError(f"a DatabaseProxy cannot run {uri.scheme}; it runs {', '.join(get_args(EngineName))}")
    if len(uri.parts) != 1:
        raise InvalidInputError("name one database, as in postgres://db.acme.io:5432/shop")
    return text


def _check_relative_path(path: str) -> str:
    parsed = PurePosixPath(path)
    if path == "." or path.startswith(("/", "..")) or ".." in parsed.parts or path != str(parsed):
        raise InvalidInputError("write a plain relative path, such as 2024/V1__orders.sql")
    return path


class ProductionSpec(ManifestModel):
    uri: Annotated[UriField, AfterValidator(_check_database_uri)]
    """The production database, such as postgres://db.acme.io:5432/shop. It names the tables and is never contacted."""
    schemas: Names = []
    """The exact names of the schemas to register. Without it, all."""


class ConfigMapItem(ManifestModel):
    key: Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")]
    """A key of the ConfigMap."""
    path: Annotated[Name, AfterValidator(_check_relative_path)]
    """The file name that it gets, which decides its place in the order."""


class ConfigMapSource(ManifestModel):
    name: ObjectName
    """The name of a ConfigMap in the same namespace. Editing it runs the migrations again."""
    items: Annotated[list[ConfigMapItem], Field(max_length=10_000), *keyed_by("path")] = []
    """Use only these keys, under these file names. Without it, every key is a file."""


class MigrationsSpec(ManifestModel):
    model_config = ConfigDict(json_schema_extra=cel_rules(_SOURCE_RULES))

    config_map: ConfigMapSource | None = None
    """Files in a ConfigMap, which holds 1 MiB at most."""
    git: GitSource | None = None
    """Files in a Git repository."""
    format: MigrationFormat | None = None
    """The tool that the files are written for. Without it, their names and marks tell."""
    placeholders: StringMap = {}
    """The values of Flyway's ${placeholders}."""
    skip_code_migrations: bool = False
    """Go on without the migrations that are code, such as Java or Go. The tables' schemas are then partial."""
    containers: Annotated[list[Container], Field(min_length=1, max_length=32), *keyed_by("name")] = []
    """Run these, one after the other, in place of the built-in runner. They find any files at /migrations."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        taken = [container.name for container in self.containers if container.name in _RESERVED_CONTAINER_NAMES]
        self.require(not taken, f"the pod has a container {', '.join(taken)} of its own; choose another name")
        self.require(not (self.config_map and self.git), _TWO_SOURCES)
        return self.require(self.config_map or self.git or self.containers, _NO_SOURCE)


class BootstrapSpec(ManifestModel):
    roles: Names = []
    """The exact names of roles or users that the migrations expect."""
    extensions: Names = []
    """PostgreSQL extensions that the migrations expect. The image must have them."""
    sql: Text = ""
    """Any other statements. They run after the roles and extensions are made."""


class CheckSpec(ManifestModel):
    fail_on: FailOn = "breaking"
    """What keeps it from being Ready: any breaking change (the default), one that has a consumer, or nothing."""
    allow: Names = []
    """Accepted changes, named as for `headwater check --allow`."""


class DatabaseProxySpec(MemberSpec):
    """Runs a service's migrations on a throw-away database, and registers the tables under their production names."""

    production: ProductionSpec
    """The database that the migrations are written for. Its scheme picks the engine."""
    image: Image | None = None
    """The database's image, which must behave like the engine's official one. Without it, the operator's default."""
    accept_eula: bool = False
    """Accepts Microsoft's licence terms for SQL Server, which does not start without that."""
    migrations: MigrationsSpec
    """Where the migrations are, and what runs them."""
    bootstrap: BootstrapSpec = BootstrapSpec.model_construct()
    """What production had before its first migration."""
    include: Names = []
    """Register only tables that match one of these patterns, such as orders or audit.*. Without it, all."""
    exclude: Names = []
    """Leave out tables that match one of these patterns."""
    mode: Literal["Register", "Check"] = "Register"
    """Register (the default) stores the tables. Check only compares them with the catalog, into status."""
    check: CheckSpec = CheckSpec.model_construct()
    """What counts as a failure in the mode Check."""
    interval: Duration | None = None
    """Run again this long after each run, to follow an image's tag. Without it, when inputs or a Git ref change."""
    timeout: Duration | None = None
    """How long the pod may take. Without it, the operator's default."""
    pod_template: PodTemplate | None = None
    """Shapes the pod, over the operator's defaults."""

    @model_validator(mode="after")
    def _check_engine_features(self) -> Self:
        self.require(
            parse_uri(self.production.uri).platform.has_extensions or not self.bootstrap.extensions,
            "only PostgreSQL has extensions; remove bootstrap.extensions",
        )
        return self.require(
            self.selection.database.platform.has_schemas or not self.production.schemas,
            "a MySQL or MariaDB database has no schemas; remove production.schemas",
        )

    @property
    def engine(self) -> EngineName:
        """A parsed URI has the scheme mysql for MariaDB too, so only the text tells which image to run."""
        is_mariadb = self.production.uri.strip().lower().startswith("mariadb:")
        return "mariadb" if is_mariadb else cast(EngineName, parse_uri(self.production.uri).scheme)

    @property
    def selection(self) -> Selection:
        schemas = sorted(set(self.production.schemas))
        return Selection(production=self.production.uri, schemas=schemas, include=self.include, exclude=self.exclude)

    @property
    def recipe(self) -> Recipe:
        bootstrap = Bootstrap(**self.bootstrap.to_dict())
        return Recipe(
            format=self.migrations.format,
            placeholders=self.migrations.placeholders,
            bootstrap=bootstrap,
            skip_code_migrations=self.migrations.skip_code_migrations,
        )

    @property
    def may_hold_credentials(self) -> bool:
        """Whether a container of the user's gets settings or an identity that may be production's."""
        containers = self.migrations.containers
        has_identity = bool(containers and self.pod_template and self.pod_template.names_account)
        return has_identity or any(container.reads_secrets or container.reads_config_maps for container in containers)

    def declaration(self, workspace: str) -> None:
        """Only the Job can tell which tables there are."""
