"""What we read of manifest.json and catalog.json, in every version since dbt 1.0. Other keys are ignored."""

import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from headwater.extractors.sdk.files import file_error, read_json

_MAX_BYTES = 1024 * 1024 * 1024
_OLDEST_MANIFEST = 4


class _Lenient(BaseModel):
    """Ignores unknown keys, and takes null as absent."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class Constraint(_Lenient):
    type: str
    expression: str = ""
    columns: list[str] = []
    to: str = ""
    to_columns: list[str] = []


class _Described(_Lenient):
    name: str
    description: str = ""
    tags: list[str] = []
    meta: dict[str, Any] = {}
    config: dict[str, Any] = {}
    constraints: list[Constraint] = []

    @property
    def all_meta(self) -> dict[str, Any]:
        return as_dict(self.config.get("meta")) | self.meta

    @property
    def all_tags(self) -> list[str]:
        return sorted({*self.tags, *as_strings(self.config.get("tags"))} - {""})

    @field_validator("tags", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> list[str]:
        return as_strings(given)


class DocumentedColumn(_Described):
    data_type: str = ""
    quote: bool = False


class _Dependencies(_Lenient):
    nodes: list[str] = []


class GenericTest(_Lenient):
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
    checksum: dict[str, Any] = {}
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
    unrendered_config: dict[str, Any] = {}
    unrendered_database: str = ""
    unrendered_schema: str = ""
    deferred: bool = False
    """Before dbt 1.8, a node that --defer took from production's manifest."""
    production_name: tuple[str, ...] = ()
    """Not dbt's: the relation's name in production, if it was compiled for another schema."""

    @property
    def materialized(self) -> str:
        return str(self.config.get("materialized") or "")

    @property
    def is_ephemeral(self) -> bool:
        return self.materialized == "ephemeral"

    @property
    def has_contract(self) -> bool:
        return as_dict(self.config.get("contract")).get("enforced") is True


class _Metadata(_Lenient):
    adapter_type: str = ""
    project_name: str = ""
    project_id: str = ""
    quoting: dict[str, Any] = {}


class _Group(_Lenient):
    name: str
    owner: dict[str, Any] = {}


class _Macro(_Lenient):
    name: str = ""
    package_name: str = ""
    macro_sql: str = ""


class Manifest(_Lenient):
    metadata: _Metadata
    nodes: dict[str, Node]
    sources: dict[str, Node] = {}
    exposures: dict[str, Node] = {}
    metrics: dict[str, Node] = {}
    semantic_models: dict[str, Node] = {}
    groups: dict[str, _Group] = {}
    macros: dict[str, _Macro] = {}

    def is_built_in(self, macro: _Macro) -> bool:
        return macro.package_name in ("dbt", f"dbt_{self.metadata.adapter_type}")


class BuiltColumn(_Lenient):
    name: str
    type: str = ""
    index: int = 0
    comment: str = ""


class _BuiltMetadata(_Lenient):
    type: str = ""
    database: str = ""
    schema_: str = Field("", alias="schema")
    name: str = ""
    comment: str = ""


class BuiltRelation(_Lenient):
    """A relation as the warehouse has it."""

    metadata: _BuiltMetadata = _BuiltMetadata()
    columns: dict[str, BuiltColumn] = {}
    is_from_file: bool = False
    """Not dbt's: a seed's columns, as its file has them."""


class Catalog(_Lenient):
    nodes: dict[str, BuiltRelation] = {}
    sources: dict[str, BuiltRelation] = {}


_Artifact = TypeVar("_Artifact", Manifest, Catalog)


def read_artifact(file: Path, shape: type[_Artifact]) -> _Artifact:
    expected = shape.__name__.lower()
    content = read_json(file, _MAX_BYTES)
    address = as_dict(as_dict(content).get("metadata")).get("dbt_schema_version")
    found = re.search(r"([\w-]+)/v(\d{1,4})\b", str(address))
    if not found or found[1] != expected:
        actual = f"it is dbt's {found[1]} file" if found else "it has no metadata.dbt_schema_version"
        raise file_error(file, f"not a dbt {expected}: {actual}; give target/{expected}.json")
    if shape is Manifest and int(found[2]) < _OLDEST_MANIFEST:
        raise file_error(file, f"manifest v{found[2]} is from before dbt 1.0; write it again with a later dbt")
    try:
        return shape.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise file_error(file, f"{' > '.join(map(str, first['loc']))}: {first['msg']}") from None


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_strings(value: Any) -> list[str]:
    """A setting as a list, since most take one text or a list."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str) and item]
