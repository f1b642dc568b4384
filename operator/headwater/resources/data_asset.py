"""The DataAsset kind: one asset, described by hand.

`DataAssetSpec`, at the end, is the manifest's `spec`. It validates the fields, and its `declaration` method turns them
into what the catalog stores. From there, controller/reconcilers/declarative.py writes it.
"""

from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from headwater.model.declaration import Asset, AssetType, Declaration, Edge
from headwater.model.errors import InvalidInputError
from headwater.model.schema import Cut
from headwater.model.uri import normalise_endpoint, normalise_uri
from headwater.resources.base import MEMBER_FIELDS, ManifestModel, MemberSpec
from headwater.resources.fields import (
    Checks,
    Endpoints,
    Facts,
    Line,
    Name,
    Names,
    Properties,
    Reference,
    Text,
    UriField,
    Url,
    keyed_by,
)
from headwater.resources.grants import Grants, SecuritySpec


class LinkSpec(ManifestModel):
    name: Name
    """What the link leads to, such as code or runbook."""
    url: Url
    """Its address."""


class ColumnSpec(ManifestModel):
    name: Name
    """The column's name. A nested field is a path: address.city, or items[].sku."""
    type: Text | None = None
    """The type as its engine writes it, such as numeric(10,2)."""
    nullable: bool | None = None
    """Whether it may be null."""
    required: bool | None = None
    """Whether it must be present in what encloses it, if only as null."""
    unique: bool | None = None
    """Whether no two rows have the same value."""
    default: Text | None = None
    """The expression that fills it when no value is given."""
    generated: Text | None = None
    """How the engine computes it, for an identity or generated column."""
    description: Text | None = None
    """What it means, in Markdown."""
    tags: Names = []
    """Free labels, such as pii."""
    checks: Checks = []
    """Conditions that its values meet, as readable text, such as ">= 0"."""
    cut: Cut | None = None
    """Why the fields inside it are not listed: cycle, depth, size or unresolved."""
    facts: Facts = {}
    """What only its format knows, such as a Protobuf field's number."""


class ForeignKeySpec(ManifestModel):
    columns: Names
    """The columns that refer to the other asset."""
    references: Reference
    """The other asset's URI. A reference is not lineage."""
    referenced_columns: Names = []
    """The other asset's columns, in the same order."""


class SchemaSpec(ManifestModel):
    columns: Annotated[list[ColumnSpec], Field(max_length=20_000), *keyed_by("name")] = []
    """The columns worth documenting. Leaving one out does not say that it is absent."""
    primary_key: Names = []
    """The names of the columns that identify a row."""
    unique_keys: Annotated[list[Names], Field(max_length=1024)] = []
    """Other sets of columns that no two rows share."""
    foreign_keys: Annotated[list[ForeignKeySpec], Field(max_length=1024)] = []
    """References to other assets' rows."""
    checks: Checks = []
    """Conditions over several columns, as readable text."""
    facts: Facts = {}
    """What only its format knows, such as a Protobuf message's reserved numbers."""


class LineageSpec(ManifestModel):
    upstream: Endpoints = []
    """The URIs of the assets that this one is made from. A trailing * matches every asset under a prefix."""
    downstream: Endpoints = []
    """The URIs of the assets that are made from this one. A trailing * matches every asset under a prefix."""


class DataAssetSpec(MemberSpec):
    """A table, topic, file set, dashboard, pipeline or model."""

    uri: UriField
    """The asset's identity, such as postgres://db.acme.io:5432/shop.public.orders."""
    role: Literal["Own", "Annotate"] = "Own"
    """Own (the default) claims the URI. Annotate only adds tags and fills gaps, on an asset that is somebody else's."""
    previous_uris: Annotated[list[Reference], Field(max_length=256)] = []
    """What it was called before. Its history and other teams' edges come along, as long as the old URI is listed."""
    deprecated: Text | None = None
    """A notice to its users, such as what to use instead, in Markdown."""
    type: AssetType | None = None
    """What kind of thing it is. Shown as Dataset if nobody says."""
    sub_type: Line | None = None
    """A closer word for its kind, such as Table or Topic."""
    display_name: Line | None = None
    """A name for people."""
    description: Text | None = None
    """What it holds, in Markdown."""
    owners: Names = []
    """Whom to ask: addresses or team names."""
    tags: Names = []
    """Free labels, such as tier-1."""
    terms: Names = []
    """The business terms that it stands for."""
    links: Annotated[list[LinkSpec], Field(max_length=1024), *keyed_by("name")] = []
    """Where to read more."""
    properties: Properties = {}
    """Any further facts. Values keep their JSON type."""
    schema_: SchemaSpec | None = None
    """Its columns and constraints. Where a database says otherwise, the SchemaInSync condition shows it."""
    schema_from: UriField | None = None
    """The URI of a registered schema, such as a Protobuf message. This asset takes its columns, and follows it."""
    definition: Annotated[str, Field(max_length=1024 * 1024)] | None = None
    """The query behind a view, as text to read. No lineage is derived from it."""
    grants: Grants | None = None
    """Who may read or change it. An empty list says that nobody may; without the field, that is unknown."""
    security: SecuritySpec | None = None
    """What else decides whom it lets in: how a view treats its inputs, and row-level security."""
    lineage: LineageSpec = LineageSpec.model_construct()
    """The assets next to it in the graph. Use a LineageLink to map columns."""

    def declaration(self, workspace: str) -> Declaration:
        """One asset, with the fields that the manifest sets, and an edge for each URI under `lineage`."""
        # The role is no field of the asset. It is the declarer's: see `Kind.declarer`.
        asset = Asset(**self.to_dict(*MEMBER_FIELDS, "role", "lineage"))
        upstream = [Edge(from_=uri, to=self.uri) for uri in self.lineage.upstream]
        downstream = [Edge(from_=self.uri, to=uri) for uri in self.lineage.downstream]
        return Declaration(assets=[asset], edges=upstream + downstream)

    @field_validator("previous_uris")
    @classmethod
    def _check_previous_uris(cls, uris: list[str], info: ValidationInfo) -> list[str]:
        if uris and info.data.get("role") == "Annotate":
            raise InvalidInputError("only an asset's owner can rename it; remove this, or the role Annotate")
        if "uri" in info.data and normalise_uri(info.data["uri"]) in map(normalise_uri, uris):
            raise InvalidInputError("this is its URI now; list only earlier ones")
        return uris

    @field_validator("schema_from")
    @classmethod
    def _check_schema_from(cls, schema_uri: str, info: ValidationInfo) -> str:
        if "uri" in info.data and normalise_uri(info.data["uri"]) == normalise_uri(schema_uri):
            raise InvalidInputError("an asset cannot take its schema from itself; name the registered schema")
        return schema_uri

    @field_validator("lineage")
    @classmethod
    def _check_lineage(cls, lineage: LineageSpec, info: ValidationInfo) -> LineageSpec:
        neighbours = map(normalise_endpoint, [*lineage.upstream, *lineage.downstream])
        if "uri" in info.data and normalise_endpoint(info.data["uri"]) in neighbours:
            raise InvalidInputError("an asset cannot be linked to itself; remove its own URI from the list")
        return lineage
