"""What we read of manifest.json and catalog.json, in every version since dbt 1.0. Other keys are ignored."""

import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from headwater.extractors.sdk.files import file_error, read_json

MAX_ARTIFACT_BYTES = 1024 * 1024 * 1024
_OLDEST_MANIFEST = 4


class _Loose(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class Constraint(_Loose):
    type: str
    expression: str = ""
    columns: list[str] = []
    to: str = ""
    to_columns: list[str] = []


class _Described(_Loose):
    name: str
    description: str = ""
    tags: list[str] = []
    meta: dict[str, Any] = {}
    config: dict[str, Any] = {}
    constraints: list[Constraint] = []

    @property
    def all_meta(self) -> dict[str, Any]:
        return mapping(self.config.get("meta")) | self.meta

    @property
    def all_tags(self) -> list[str]:
        return sorted({*self.tags, *strings(self.config.get("tags"))} - {""})

    @field_validator("tags", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> list[str]:
        return strings(given)


class DocumentedColumn(_Described):
    data_type: str = ""
    quote: bool = False


class _Dependencies(_Loose):
    nodes: list[str] = []


class GenericTest(_Loose):
    name: str = ""
    namespace: str = ""
    arguments: dict[str, Any] = Field({}, validation_alias=AliasChoices("kwargs"))


class Node(_Described):
    """A model, seed, snapshot, test, source or exposure, or what stands between an exposure and its models."""

    unique_id: str
    resource_type: str = ""
    package_name: str = ""
    original_file_path: str = ""
    depends_on: _Dependencies = _Dependencies()
    database: str = ""
    schema_: str = Field("", alias="schema")
    alias: str = Field("", validation_alias=AliasChoices("identifier", "alias"))
    relation_name: str = ""
    quoting: dict[str, Any] = {}
    columns: dict[str, DocumentedColumn] = {}
    primary_key: list[str] = []
    language: str = "sql"
    raw_code: str = Field("", validation_alias=AliasChoices("raw_code", "raw_sql"))
    compiled_code: str = Field("", validation_alias=AliasChoices("compiled_code", "compiled_sql"))
    version: str = ""
    latest_version: str = ""
    deprecation_date: str = ""
    access: str = ""
    group: str = ""
    source_name: str = ""
    source_meta: dict[str, Any] = {}
    loader: str = ""
    test_metadata: GenericTest | None = None
    column_name: str = ""
    attached_node: str = ""
    type: str = ""
    label: str = ""
    url: str = ""
    maturity: str = ""
    owner: dict[str, Any] = {}

    @property
    def materialized(self) -> str:
        return str(self.config.get("materialized") or "")

    @property
    def is_ephemeral(self) -> bool:
        return self.materialized == "ephemeral"

    @property
    def has_contract(self) -> bool:
        return mapping(self.config.get("contract")).get("enforced") is True


class _Metadata(_Loose):
    adapter_type: str = ""
    project_name: str = ""
    project_id: str = ""
    quoting: dict[str, Any] = {}


class _Group(_Loose):
    name: str
    owner: dict[str, Any] = {}


class Manifest(_Loose):
    metadata: _Metadata
    nodes: dict[str, Node]
    sources: dict[str, Node] = {}
    exposures: dict[str, Node] = {}
    metrics: dict[str, Node] = {}
    semantic_models: dict[str, Node] = {}
    groups: dict[str, _Group] = {}


class BuiltColumn(_Loose):
    name: str
    type: str = ""
    index: int = 0
    comment: str = ""


class _BuiltMetadata(_Loose):
    type: str = ""
    name: str = ""
    comment: str = ""


class Built(_Loose):
    """A relation as the warehouse has it."""

    metadata: _BuiltMetadata = _BuiltMetadata()
    columns: dict[str, BuiltColumn] = {}


class Catalog(_Loose):
    nodes: dict[str, Built] = {}
    sources: dict[str, Built] = {}


_A = TypeVar("_A", Manifest, Catalog)


def read_artifact(file: Path, shape: type[_A]) -> _A:
    wanted = shape.__name__.lower()
    content = read_json(file, MAX_ARTIFACT_BYTES)
    address = mapping(mapping(content).get("metadata")).get("dbt_schema_version")
    found = re.search(r"([\w-]+)/v(\d{1,4})\b", str(address))
    if not found or found[1] != wanted:
        actual = f"it is dbt's {found[1]} file" if found else "it has no metadata.dbt_schema_version"
        raise file_error(file, f"not a dbt {wanted}: {actual}; give target/{wanted}.json")
    if shape is Manifest and int(found[2]) < _OLDEST_MANIFEST:
        raise file_error(file, f"manifest v{found[2]} is from before dbt 1.0; write it again with a later dbt")
    try:
        return shape.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise file_error(file, f"{' > '.join(map(str, first['loc']))}: {first['msg']}") from None


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def strings(value: Any) -> list[str]:
    """Most settings take one text or a list."""
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str) and each]
