from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Field

from headwater.model.errors import InvalidInputError
from headwater.model.uri import parse_uri
from headwater.resources.base import MemberSpec, Part
from headwater.resources.fields import Name, Names, ObjectName, UriField, keyed_by


def _names_a_database(written: str) -> str:
    uri = parse_uri(written)
    if uri.scheme != "postgres":
        raise InvalidInputError(f"a DatabaseProxy cannot run {uri.scheme}; the engine that it runs is postgres")
    if len(uri.parts) != 1:
        raise InvalidInputError("name one database, as in postgres://db.acme.io:5432/shop")
    return written


def _stays_inside(path: str) -> str:
    if (
        path.startswith(("/", ".."))
        or ".." in PurePosixPath(path).parts
        or path != str(PurePosixPath(path))
        or path == "."
    ):
        raise InvalidInputError("write a plain relative path, such as 2024/V1__orders.sql")
    return path


class ProductionSpec(Part):
    uri: Annotated[UriField, AfterValidator(_names_a_database)]
    """The production database, such as postgres://db.acme.io:5432/shop. It names the tables and is never contacted."""
    schemas: Names = []
    """The exact names of the schemas to register. Without it, all."""


class ConfigMapItem(Part):
    key: Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")]
    """A key of the ConfigMap."""
    path: Annotated[Name, AfterValidator(_stays_inside)]
    """The file name that it gets, which decides its place in the order."""


class ConfigMapSource(Part):
    name: ObjectName
    """The name of a ConfigMap in the same namespace. Editing it runs the migrations again."""
    items: Annotated[list[ConfigMapItem], Field(max_length=10_000), *keyed_by("path")] = []
    """Use only these keys, under these file names. Without it, every key is a file."""


class MigrationsSpec(Part):
    config_map: ConfigMapSource
    """SQL files in a ConfigMap, which are run in version order."""


class DatabaseProxySpec(MemberSpec):
    """Runs a service's migrations on a throw-away database, and registers the tables under their production names."""

    production: ProductionSpec
    """The database that the migrations are written for."""
    image: Annotated[Name, Field(pattern=r"^\S+$")] | None = None
    """The database's image, which must behave like the engine's official one. Without it, the operator's default."""
    migrations: MigrationsSpec
    """Where the migrations are."""

    def declaration(self, workspace: str) -> None:
        return None
