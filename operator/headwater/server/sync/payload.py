"""The body of a sync, in Sifflet's terms, and its translation into a Declaration.

Unknown fields are refused, or a misspelt one would delete what it held.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, JsonValue, ValidationError, model_validator

from headwater import api
from headwater.model.base import unique
from headwater.model.declaration import Asset, AssetType, Declaration, Edge, Link, Source
from headwater.model.errors import InvalidInputError
from headwater.model.redaction import without_credential
from headwater.model.statement import Subject, subject_of
from headwater.model.uri import normalise_uri
from headwater.resources.base import ManifestModel
from headwater.resources.data_asset import SchemaSpec
from headwater.resources.fields import Endpoint, Endpoints, Line, Name, Text, UriField
from headwater.resources.lineage_link import ColumnMappingSpec
from headwater.server.parsing import RecordBuilder
from headwater.server.sync.change_report import SyncLog

T = TypeVar("T")

MAX_OBJECTS = 100_000
MAX_LINEAGES = 500_000

_VALUE_FIELDS = {"LABEL": "labelValue", "STRING": "stringValue", "USER": "email", "TEAM": "name"}
_Short = Annotated[str, Field(max_length=1024)]
_Value = Annotated[Text, AfterValidator(without_credential)]
_SHORT_LIST = Field(max_length=1024)


class Reference(ManifestModel):
    """A term, a tag or an owner. The id is one that Sifflet gave out."""

    id: _Short | None = None
    name: _Short | None = None


class Tag(Reference):
    kind: Literal["TAG", "CLASSIFICATION", "Tag", "Classification"] | None = None


class Owner(Reference):
    name: _Short | None = Field(None, alias="email")


class CustomValue(ManifestModel):
    custom_metadata_name: Name
    type: Literal["LABEL", "STRING", "USER", "TEAM"]
    label_value: _Value | None = None
    string_value: _Value | None = None
    email: _Value | None = None
    name: _Value | None = None

    @model_validator(mode="after")
    def _has_the_value_of_its_type(self) -> Self:
        field = _VALUE_FIELDS[self.type]
        given = list(self.to_dict("custom_metadata_name", "type"))
        return self.require(given == [field], f"the type {self.type} needs {field}, and no other value")

    @property
    def value(self) -> str:
        return str(self.to_dict()[_VALUE_FIELDS[self.type]])


class Neighbours(ManifestModel):
    from_: Endpoints = []
    to: Endpoints = []


class SyncedAsset(ManifestModel):
    uri: UriField
    type: AssetType
    sub_type: Line | None = None
    name: Line | None = None
    description: Text | None = None
    href: Annotated[str, Field(max_length=8192), AfterValidator(without_credential)] | None = None
    owners: Annotated[list[Owner], _SHORT_LIST] = []
    tags: Annotated[list[Tag], _SHORT_LIST] = []
    terms: Annotated[list[Reference], _SHORT_LIST] = []
    custom_metadata_values: Annotated[list[CustomValue], _SHORT_LIST] = []
    lineages: Neighbours = Neighbours.model_construct()
    schema_: SchemaSpec | None = None
    """As in a DataAsset. Sifflet has no such field."""


class SyncedSource(ManifestModel):
    uri: UriField
    name: Line
    description: Text | None = None
    tags: Annotated[list[Tag], _SHORT_LIST] = []


class SyncedLineage(ManifestModel):
    from_: Endpoint
    to: Endpoint
    columns: Annotated[list[ColumnMappingSpec], Field(max_length=20_000, fail_fast=True)] = []


class Payload(ManifestModel):
    workspace: api.WorkspaceName
    assets: Annotated[list[SyncedAsset], Field(max_length=MAX_OBJECTS, fail_fast=True)] = []
    sources: Annotated[list[SyncedSource], Field(max_length=MAX_OBJECTS, fail_fast=True)] = []
    lineages: Annotated[list[SyncedLineage], Field(max_length=MAX_LINEAGES, fail_fast=True)] = []


class Translation:
    """A payload as a `declaration`, with `logs` about what could not be carried over. It uses the payload up."""

    def __init__(self, payload: Payload) -> None:
        self.workspace, self.given = payload.workspace, payload.model_fields_set
        self.has_assets, self.has_lineages = bool(payload.assets), bool(payload.lineages)
        self.logs: dict[Subject, list[SyncLog]] = defaultdict(list)
        self._names = {(type(ref), ref.id): ref.name for ref in _references(payload) if ref.id and ref.name}
        self._bodies: dict[Subject, Asset | Source] = {}
        self._builder = RecordBuilder()
        edges = []
        for index, source in enumerate(_drained(payload.sources)):
            self._add_source(source, f"sources[{index}]")
        for index, asset in enumerate(_drained(payload.assets)):
            with _errors_at(f"assets[{index}]"):
                self._add_asset(asset, f"assets[{index}]")
            edges += [self._builder.slim(Edge(from_=uri, to=asset.uri)) for uri in asset.lineages.from_]
            edges += [self._builder.slim(Edge(from_=asset.uri, to=uri)) for uri in asset.lineages.to]
        for index, lineage in enumerate(_drained(payload.lineages)):
            with _errors_at(f"lineages[{index}]"):
                edges.append(self._builder.build(Edge, lineage.to_dict()))
        self.declaration = Declaration(
            sources=[body for body in self._bodies.values() if isinstance(body, Source)],
            assets=[body for body in self._bodies.values() if isinstance(body, Asset)],
            edges=edges,
        )

    def _add_source(self, source: SyncedSource, path: str) -> None:
        subject = Subject("source", normalise_uri(source.uri))
        tags = self._resolve_names(source.tags, subject, f"{path}.tags")
        self._add(Source(uri=source.uri, display_name=source.name, description=source.description, tags=tags), path)

    def _add_asset(self, asset: SyncedAsset, path: str) -> None:
        subject = Subject("asset", normalise_uri(asset.uri))
        fields = asset.model_dump(include={"uri", "type", "sub_type", "description", "schema_"}, exclude_unset=True)
        more = {
            "owners": self._resolve_names(asset.owners, subject, f"{path}.owners"),
            "tags": self._resolve_names(asset.tags, subject, f"{path}.tags"),
            "terms": self._resolve_names(asset.terms, subject, f"{path}.terms"),
            "links": [Link(name="link", url=asset.href)] if asset.href else [],
            "properties": _properties(asset.custom_metadata_values),
        }
        fields |= {"displayName": asset.name} | {name: value for name, value in more.items() if value}
        self._add(self._builder.build(Asset, fields), path)

    def _add(self, body: Asset | Source, path: str) -> None:
        """A URI may come twice: Sifflet's own sample scripts list a source once for each asset in it."""
        subject = subject_of(body)
        first = self._bodies.setdefault(subject, body)
        if first is body:
            return
        if first == body.model_copy(update={"uri": first.uri}):
            log = SyncLog(level="Warning", message=f"{path} names {subject.key} a second time.")
        else:
            log = SyncLog(
                level="Error", message=f"{path} describes {subject.key} again, and differently; it is left out."
            )
        self.logs[subject].append(log)

    def _resolve_names(self, references: Sequence[Reference], subject: Subject, path: str) -> list[str]:
        names = []
        for index, reference in enumerate(references):
            if name := reference.name or self._names.get((type(reference), reference.id or "")):
                names.append(name)
            else:
                needed = "email" if isinstance(reference, Owner) else "name"
                message = f"{path}[{index}] is left out: it has no {needed}, and Sifflet's ids are not known here."
                self.logs[subject].append(SyncLog(level="Warning", message=message))
        return unique(names)


def count_subjects(document: object) -> int:
    """How many assets, sources and edges a body states, before it is known to be valid."""

    def field(fields: object, name: str, kind: type[T]) -> T:
        value = fields.get(name) if isinstance(fields, dict) else None
        return value if isinstance(value, kind) else kind()

    neighbours = (field(asset, "lineages", dict) for asset in field(document, "assets", list))
    of_assets = sum(len(field(ends, side, list)) for ends in neighbours for side in ("from", "to"))
    return of_assets + sum(len(field(document, name, list)) for name in ("assets", "sources", "lineages"))


def _drained(items: list[T]) -> Iterator[T]:
    items.reverse()
    while items:
        yield items.pop()


def _references(payload: Payload) -> Iterator[Reference]:
    for asset in payload.assets:
        yield from (*asset.owners, *asset.tags, *asset.terms)
    for source in payload.sources:
        yield from source.tags


def _properties(values: Sequence[CustomValue]) -> dict[str, JsonValue]:
    by_name: dict[str, list[JsonValue]] = defaultdict(list)
    for custom in values:
        if custom.value not in by_name[custom.custom_metadata_name]:
            by_name[custom.custom_metadata_name].append(custom.value)
    return {name: found[0] if len(found) == 1 else found for name, found in by_name.items()}


@contextmanager
def _errors_at(path: str) -> Iterator[None]:
    """Puts the field's path before the error of a rule that only the model checks."""
    try:
        yield
    except ValidationError as error:
        raise InvalidInputError(f"{path}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
