"""The declaration, which is all that ever enters the catalog.

Its URIs stay as written, so that they can be normalised again.
"""

import json
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, JsonValue, model_validator

from headwater.model.base import Record
from headwater.model.errors import InvalidInputError
from headwater.model.grants import Grant, Role, SchemaUsage, Security, WideGrant
from headwater.model.redaction import without_credential
from headwater.model.redaction.records import Holds, Sql
from headwater.model.schema import Schema, duplicates
from headwater.model.uri import is_pattern, normalise_endpoint, normalise_uri

AssetType = Literal["Dataset", "Dashboard", "Pipeline", "MlModel", "Generic"]
EdgeType = Literal["Data", "Trigger"]

ANY_COLUMN = "*"
"""Among an edge's untraced columns, it says that the mappings are not all there are."""

# The properties by which an extractor says how an asset is to be treated.
FULLY_TRACED = "dbt.fullyTraced"
"""Whether every name in the query that makes the asset was found. If not, the query may no longer work."""

SCHEMA_FORMAT = "schemaFormat"
"""Whose compatibility rules hold for the asset, where its URI does not tell."""

DBT_SOURCE = "dbt.source"
DAGSTER_EXTERNAL = "dagster/external"


def check_uri(written: str) -> str:
    normalise_uri(written)
    return written


def check_endpoint(written: str) -> str:
    normalise_endpoint(written)
    return written


def check_properties(properties: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if properties:
        without_credential(json.dumps(properties, indent=0))
    return properties


def check_ends(from_: str, to: str) -> None:
    if is_pattern(from_) and is_pattern(to):
        raise InvalidInputError("only one end of a link may end in *; name one asset at the other")


_WrittenUri = Annotated[str, AfterValidator(check_uri), Holds.URI]
_Endpoint = Annotated[str, AfterValidator(check_endpoint), Holds.URI]


class Link(Record):
    name: str
    url: Annotated[str, AfterValidator(without_credential)]


class Asset(Record):
    uri: _WrittenUri
    type: AssetType | None = None
    sub_type: str | None = None
    display_name: str | None = None
    description: str | None = None
    owners: list[str] = []
    tags: list[str] = []
    terms: list[str] = []
    links: list[Link] = []
    properties: Annotated[dict[str, JsonValue], AfterValidator(check_properties)] = {}
    schema_: Schema | None = None
    schema_from: _WrittenUri | None = None
    """Another asset, whose columns this one takes."""
    definition: Sql | None = None
    """The query behind a view."""
    deprecated: str | None = None
    """A notice to its users."""
    previous_uris: list[_WrittenUri] = []
    symlinks: list[_WrittenUri] = []
    """Other names that OpenLineage reports, such as a table's storage path."""
    grants: list[Grant] | None = None
    """None means that nobody said, and an empty list that there are none."""
    security: Security | None = None


class Allow(Record):
    """The other workspaces that a source lets in, as patterns."""

    claim: list[str] = []
    scan: list[str] = []
    alias: list[str] = []


class Source(Record):
    uri: _WrittenUri
    display_name: str | None = None
    description: str | None = None
    owners: list[str] = []
    tags: list[str] = []
    aliases: list[_WrittenUri] = []
    allow: Allow = Allow()


class RoleSet(Record):
    """The roles of a server or database, and what they may do to all the assets in it."""

    uri: _WrittenUri
    roles: list[Role] = []
    grants: list[WideGrant] = []
    schema_usage: list[SchemaUsage] = []


class Workspace(Record):
    name: str
    description: str | None = None
    owners: list[str] = []
    repository: str | None = None


class ColumnMapping(Record):
    from_: str
    to: str
    transformation: Sql | None = None


class IndirectColumn(Record):
    """An input that decides which rows there are, and whose own values do not flow."""

    from_: str
    to: str | None = None
    """The one column that it bears on. Without it, all."""
    transformation: Sql | None = None


class Edge(Record):
    from_: _Endpoint
    to: _Endpoint
    type: EdgeType = "Data"
    columns: list[ColumnMapping] = []
    indirect_columns: list[IndirectColumn] = []
    untraced_columns: list[str] = []
    """Columns of `to` whose inputs are not known, so that any column of `from` may be among them."""
    copies_schema: bool = False
    """`to` takes its schema from `from`, so each column there leads to the one of its name."""
    possible: bool = False
    """It may not exist, as when only a failed run reports it. Whatever lies beyond it is only possible too."""

    @model_validator(mode="after")
    def _one_end_is_an_asset(self) -> Self:
        check_ends(self.from_, self.to)
        return self


class Declaration(Record):
    """Everything that one declarer states. An empty one retracts what it stated before."""

    workspaces: list[Workspace] = []
    sources: list[Source] = []
    assets: list[Asset] = []
    edges: list[Edge] = []
    role_sets: list[RoleSet] = []

    @model_validator(mode="after")
    def _subjects_differ(self) -> Self:
        for subjects in (self.sources, self.assets, self.role_sets):
            if twice := duplicates(normalise_uri(subject.uri) for subject in subjects):
                raise InvalidInputError(f"{twice[0]} is declared twice")
        return self


def view_kind(sub_type: str | None) -> Literal["view", "materializedview"] | None:
    """The kind of view that a subtype names, in any spelling."""
    letters = "".join(filter(str.isalpha, sub_type or "")).lower()
    return "view" if letters == "view" else "materializedview" if letters == "materializedview" else None


def is_only_read(asset: Asset) -> bool:
    """Whether the declarer only reads the asset. It is then not its home, and saying less of it changes nothing."""
    return bool(asset.properties.get(DBT_SOURCE) or asset.properties.get(DAGSTER_EXTERNAL))
