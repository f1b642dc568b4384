"""The facets that are read: those that give an asset's fields, and column lineage."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NotRequired

from typing_extensions import TypedDict

from headwater.extractors.openlineage.events import FIRST_FAULT, Items, Lenient
from headwater.extractors.openlineage.naming import MAX_COLUMN_NAME, column_name
from headwater.extractors.sdk.text import bare_address, safe_name, safe_property, safe_text
from headwater.model.base import unique
from headwater.model.redaction.expressions import mask_transformation
from headwater.model.redaction.literals import mask_literals
from headwater.model.redaction.secret_names import secrecy

MAX_COLUMNS = 20_000
_MAX_LABELS = 1024
_MAX_SQL = 256 * 1024
_MAX_SHARED = 64 * 1024
_ELEMENT = "_element"  # Spark's name for the items of an array.
_IS_LIST = re.compile(r"array|list|repeated|.*\[\]$", re.IGNORECASE)
_SCP_ADDRESS = re.compile(r"^([\w.-]+):(?!//|\d+/)")

Fields = dict[str, Any]


class Facet(Lenient):
    """A facet that describes a job or a dataset."""

    @abstractmethod
    def asset_fields(self) -> Fields:
        """The fields of an asset that it gives."""


class Documentation(Facet):
    description: str | None = None

    def asset_fields(self) -> Fields:
        return {"description": safe_text(self.description)}


class _Owner(Lenient):
    name: str


class Ownership(Facet):
    owners: Items[_Owner] = []

    def asset_fields(self) -> Fields:
        # Airflow masks an owner whose name is also some connection's password.
        return {"owners": _labels([owner.name for owner in self.owners if owner.name.strip("* ")])}


class _Tag(Lenient):
    key: str
    value: str | bool | int | None = None
    field: str | None = None

    def __str__(self) -> str:
        is_bare = self.value in (None, "", self.key) or str(self.value).lower() == "true"
        return self.key if is_bare or secrecy(self.key).hides(str(self.value)) else f"{self.key}:{self.value}"


class Tags(Facet):
    tags: Items[_Tag] = []

    def asset_fields(self) -> Fields:
        by_column: dict[str, list[str]] = {}
        for tag in self.tags[:MAX_COLUMNS]:
            by_column.setdefault(column_name(tag.field or ""), []).append(str(tag))
        own = _labels(by_column.pop("", []))
        return {"tags": own, "columnTags": {name: _labels(tags) for name, tags in sorted(by_column.items())}}


class JobType(Facet):
    integration: str | None = None
    job_type: str | None = None
    processing_type: str | None = None

    def asset_fields(self) -> Fields:
        return {"properties": {name: safe_property(value) for name, value in self.compact_dict().items()}}


class SourceCodeLocation(Facet):
    url: str

    def asset_fields(self) -> Fields:
        url = _SCP_ADDRESS.sub(r"https://\1/", safe_name(bare_address(self.url), 8192))
        return {"links": [{"name": "code", "url": url}] if url.startswith(("http://", "https://")) else []}


class Sql(Facet):
    query: str
    dialect: Any = None

    def asset_fields(self) -> Fields:
        # Unlike SQL from a file, SQL that ran has the values of rows and parameters in it.
        query = mask_literals(self.query[: _MAX_SQL * 2].replace("\0", " "), str(self.dialect)[:64])
        return {"definition": query.strip()[:_MAX_SQL] or None}


class _Field(TypedDict):
    """A TypedDict and not a record, for speed: an event has many."""

    name: str
    type: NotRequired[str | None]
    description: NotRequired[str | None]
    fields: NotRequired[Annotated[list["_Field"], FIRST_FAULT] | None]


class SchemaFacet(Facet):
    fields: Items[_Field] = []

    def asset_fields(self) -> Fields:
        columns: dict[str, Fields] = {}
        for field in self.fields:
            for column in _columns(field, field["name"]) if field["name"] else ():
                columns.setdefault(column["name"], column)
        return {"schema": {"columns": list(columns.values())[:MAX_COLUMNS]} if columns else {}}


FACETS: dict[str, type[Facet]] = {
    "documentation": Documentation,
    "ownership": Ownership,
    "tags": Tags,
    "jobType": JobType,
    "sourceCodeLocation": SourceCodeLocation,
    "sql": Sql,
    "schema": SchemaFacet,
}


def _columns(field: _Field, path: str) -> Iterator[Fields]:
    column = {"name": column_name(path)}
    if (type_ := field.get("type")) is not None:
        column["type"] = safe_text(type_, is_sql=True) or ""
    if description := safe_text(field.get("description")):
        column["description"] = description
    yield column
    if "fields" in field:
        yield from _inner_columns(field, path[:MAX_COLUMN_NAME])


def _inner_columns(outer: _Field, path: str) -> Iterator[Fields]:
    step = "[]" if _IS_LIST.match(outer.get("type") or "") else ""
    for field in outer.get("fields") or ():
        if field["name"] == _ELEMENT:
            yield from _inner_columns(field, f"{path}[]")
        else:
            yield from _columns(field, f"{path}{step}.{field['name']}")


def _labels(texts: list[str]) -> list[str]:
    return unique(filter(None, map(safe_name, texts)))[:_MAX_LABELS]


# These are TypedDicts too, for speed.
class _Transformation(TypedDict, total=False):
    type: str | None
    subtype: str | None
    description: str | None
    masking: bool | None


class _OlderTransformation(TypedDict, total=False):
    transformationType: str | None
    transformationDescription: str | None


class _Input(_OlderTransformation):
    namespace: str
    name: str
    field: str
    transformations: NotRequired[Annotated[list[_Transformation], FIRST_FAULT] | None]


_Inputs = Annotated[list[_Input], FIRST_FAULT]


class _Output(_OlderTransformation, total=False):
    inputFields: _Inputs | None


class ColumnLineage(Lenient):
    """The columnLineage facet of an output, in today's shape and the earlier ones."""

    fields: Annotated[dict[str, _Output | _Inputs], FIRST_FAULT] | None = None
    dataset: Items[_Input] = []

    def as_fact(self, uri_of: Callable[[str, str], str | None]) -> dict[str, Any]:
        """The mappings from each input, and the output's columns that are accounted for."""
        inputs: dict[str, dict[str, list[dict[str, str | None]]]] = defaultdict(lambda: defaultdict(list))
        traced, lost = [], []

        def add(source: _Input, to: str | None, kind: str, how: str | None) -> None:
            if (uri := uri_of(source["namespace"], source["name"])) and source["field"]:
                inputs[uri][kind].append({"from": column_name(source["field"]), "to": to, "transformation": how})
            elif to:
                lost.append(to)

        for name, given in (self.fields or {}).items():
            output = _Output(inputFields=given) if isinstance(given, list) else given
            if column := column_name(name):
                traced.append(column)
                for source, kind, how in _mappings(output):
                    add(source, column, kind, how)
        for source, _, how in _mappings(_Output(inputFields=self.dataset)):
            add(source, None, "indirectColumns", how)
        return {"inputs": inputs, "traced": traced, "lost": sorted(set(lost))}


def _mappings(output: _Output) -> Iterator[tuple[_Input, str, str | None]]:
    """Each mapping's input, the field of Edge that it belongs in, and its transformation."""
    sources = output.get("inputFields") or []
    for source in sources:
        transformations = source.get("transformations") or [_older_transformation(source, output, len(sources))]
        for kind, how in dict.fromkeys(map(_kind_and_words, transformations)):
            yield source, kind, how


def _older_transformation(source: _Input, output: _Output, inputs: int) -> _Transformation:
    """The output's stands for each input's, unless it is too long to repeat so often."""

    def shared(text: str | None) -> str | None:
        return text if len(text or "") * (inputs - 1) <= max(_MAX_SHARED, 1024 * inputs) else "(too long)"

    return _Transformation(
        subtype=source.get("transformationType") or shared(output.get("transformationType")),
        description=source.get("transformationDescription") or shared(output.get("transformationDescription")),
    )


def _kind_and_words(transformation: _Transformation) -> tuple[str, str | None]:
    type_, subtype = (transformation.get("type") or "").upper(), (transformation.get("subtype") or "").upper()
    is_copy = subtype == "IDENTITY" and not transformation.get("masking")
    kind = "indirectColumns" if "INDIRECT" in (type_, subtype) else "columns"
    return kind, None if is_copy else _describe(transformation)


def _describe(transformation: _Transformation) -> str | None:
    words = (transformation.get("subtype") or "").lower().replace("_", " ")
    masked = " (masked)" if transformation.get("masking") else ""
    description = (text := transformation.get("description")) and mask_transformation(text[:_MAX_SQL]).strip()
    return safe_text(": ".join(filter(None, [words, description])) + masked, is_sql=True)
