"""The facets that describe a job or a dataset. Each gives some fields of its asset."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, NotRequired

from typing_extensions import TypedDict

from headwater.extractors.openlineage.events import Loose, NullIsEmpty, bare_address, label, property_text, prose
from headwater.model.base import united

MAX_COLUMNS = 20_000
_MAX_LABELS = 1024
_ELEMENT = "_element"  # Spark's name for the items of an array.
_IS_LIST = re.compile(r"array|list|repeated|.*\[\]$", re.IGNORECASE)
_SCP_ADDRESS = re.compile(r"^([\w.-]+):(?!//|\d+/)")

Fields = dict[str, Any]


class Facet(Loose):
    @abstractmethod
    def stated(self) -> Fields:
        """The fields of an asset that it gives."""


class Documentation(Facet):
    description: str | None = None

    def stated(self) -> Fields:
        return {"description": prose(self.description)}


class _Owner(Loose):
    name: str


class Ownership(Facet):
    owners: Annotated[list[_Owner], NullIsEmpty] = []

    def stated(self) -> Fields:
        # Airflow masks an owner whose name is also some connection's password.
        return {"owners": _labels([owner.name for owner in self.owners if owner.name.strip("* ")])}


class _Tag(Loose):
    key: str
    value: str | bool | int | None = None
    field: str | None = None

    def __str__(self) -> str:
        is_bare = self.value in (None, "", self.key) or str(self.value).lower() == "true"
        is_secret = re.search(r"(password|secret|token|api_?key)$", self.key, re.IGNORECASE)
        return self.key if is_bare or is_secret else f"{self.key}:{self.value}"


class Tags(Facet):
    tags: Annotated[list[_Tag], NullIsEmpty] = []

    def stated(self) -> Fields:
        by_column: dict[str, list[str]] = {}
        for tag in self.tags[:MAX_COLUMNS]:
            by_column.setdefault(label(tag.field or ""), []).append(str(tag))
        own = _labels(by_column.pop("", []))
        return {"tags": own, "columnTags": {name: _labels(tags) for name, tags in sorted(by_column.items())}}


class JobType(Facet):
    integration: str | None = None
    job_type: str | None = None
    processing_type: str | None = None

    def stated(self) -> Fields:
        return {"properties": {name: property_text(value) for name, value in self.compact_dict().items()}}


class SourceCodeLocation(Facet):
    url: str

    def stated(self) -> Fields:
        url = _SCP_ADDRESS.sub(r"https://\1/", label(bare_address(self.url), 8192))
        return {"links": [{"name": "code", "url": url}] if url.startswith(("http://", "https://")) else []}


class Sql(Facet):
    query: str

    def stated(self) -> Fields:
        return {"definition": prose(self.query, 256 * 1024)}


class _Field(TypedDict):
    """Not a record, since an event has many."""

    name: str
    type: NotRequired[str | None]
    description: NotRequired[str | None]
    fields: NotRequired[list["_Field"] | None]


class SchemaFacet(Facet):
    fields: Annotated[list[_Field], NullIsEmpty] = []

    def stated(self) -> Fields:
        columns: dict[str, Fields] = {}
        for field in self.fields:
            for column in _columns(field, field["name"]) if field["name"] else ():
                columns.setdefault(column["name"], column)
        return {"schema": {"columns": list(columns.values())[:MAX_COLUMNS]} if columns else {}}


def _columns(field: _Field, path: str) -> Iterator[Fields]:
    column = {"name": label(path)}
    if (type_ := field.get("type")) is not None:
        column["type"] = label(type_, 65536)
    if description := prose(field.get("description")):
        column["description"] = description
    yield column
    yield from _inner_columns(field, path)


def _inner_columns(outer: _Field, path: str) -> Iterator[Fields]:
    for field in outer.get("fields") or ():
        if field["name"] == _ELEMENT:
            yield from _inner_columns(field, f"{path}[]")
        else:
            yield from _columns(
                field, f"{path}{'[]' if _IS_LIST.match(outer.get('type') or '') else ''}.{field['name']}"
            )


def _labels(texts: list[str]) -> list[str]:
    return united([filter(None, map(label, texts))])[:_MAX_LABELS]


DESCRIBING: dict[str, type[Facet]] = {
    "documentation": Documentation,
    "ownership": Ownership,
    "tags": Tags,
    "jobType": JobType,
    "sourceCodeLocation": SourceCodeLocation,
    "sql": Sql,
    "schema": SchemaFacet,
}
