"""The columnLineage facet of an output, in today's shape and the earlier ones.

Reads one event. A dataset or a facet that cannot be read becomes a note, and the rest still counts.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NotRequired

from pydantic import ValidationError
from typing_extensions import TypedDict

from headwater.extractors.openlineage.events import (
    Dataset,
    Event,
    Job,
    Loose,
    Named,
    NullIsEmpty,
    bare_address,
    complaint,
    label,
    property_text,
    prose,
)
from headwater.extractors.openlineage.facets import DESCRIBING
from headwater.extractors.openlineage.naming import dataset_uri, plain_uri
from headwater.extractors.openlineage.runs import Facts, dumps, keep_newer, key
from headwater.model.base import digest
from headwater.model.errors import InvalidInputError
from headwater.model.platforms.spark import SPARK_TYPES
from headwater.model.scans import JobRun
from headwater.model.uri import MAX_URI_BYTES, parse_uri

_Mapping = tuple[str, str | None]
"""A field of Edge, and the transformation."""

_STAGES = {"START": 0, "COMPLETE": 2, "FAIL": 2, "ABORT": 2}
_LOG_HOST = re.compile(r"https?://([^/?#]+)")
_HAS_OWN_TYPES = re.compile(r"/integration/(spark|flink)")


# None of these is a record, since an event has many.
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
    transformations: NotRequired[list[_Transformation] | None]


class _Output(_OlderTransformation, total=False):
    inputFields: list[_Input] | None


class ColumnLineage(Loose):
    fields: dict[str, _Output | list[_Input]] | None = None
    dataset: Annotated[list[_Input], NullIsEmpty] = []

    def stated(self, uri_of: Callable[[str, str], str | None]) -> dict[str, Any]:
        """The mappings from each input, and the output's columns that are accounted for."""
        inputs: dict[str, dict[str, list[dict[str, str | None]]]] = defaultdict(lambda: defaultdict(list))
        traced, lost = [], []

        def add(source: _Input, to: str | None, kind: str, how: str | None) -> None:
            if (uri := uri_of(source["namespace"], source["name"])) and source["field"]:
                inputs[uri][kind].append({"from": label(source["field"]), "to": to, "transformation": how})
            elif to:
                lost.append(to)

        for name, given in (self.fields or {}).items():
            output = _Output(inputFields=given) if isinstance(given, list) else given
            if column := label(name):
                traced.append(column)
                for source in output.get("inputFields") or ():
                    for kind, how in _mappings(source, output):
                        add(source, column, kind, how)
        for source in self.dataset:
            for _, how in _mappings(source, {}):
                add(source, None, "indirectColumns", how)
        return {"inputs": inputs, "traced": traced, "lost": sorted(set(lost))}


def _mappings(source: _Input, output: _Output) -> Iterator[_Mapping]:
    older = _Transformation(
        subtype=source.get("transformationType") or output.get("transformationType"),
        description=source.get("transformationDescription") or output.get("transformationDescription"),
    )
    for each in source.get("transformations") or [older]:
        type_, subtype = (each.get("type") or "").upper(), (each.get("subtype") or "").upper()
        is_copy = subtype == "IDENTITY" and not each.get("masking")
        yield "indirectColumns" if "INDIRECT" in (type_, subtype) else "columns", None if is_copy else _in_words(each)


def _in_words(transformation: _Transformation) -> str | None:
    words = (transformation.get("subtype") or "").lower().replace("_", " ")
    masked = " (masked)" if transformation.get("masking") else ""
    return prose((": ".join(filter(None, [words, transformation.get("description")])) + masked).strip())


@dataclass(frozen=True)
class Reading:
    subject: str
    """The job or the dataset, as its declarer is named."""
    run: JobRun
    notes: list[str]


class _Symlink(Named):
    type: str | None = None


class _Symlinks(Loose):
    identifiers: Annotated[list[_Symlink], NullIsEmpty] = []


class _Parent(Loose):
    job: Job


def read_event(event: Event) -> Reading:
    reader = _Reader(event)
    field = "job" if event.job else "dataset"
    try:
        subject = reader.read_job(event.job) if event.job else reader.read_lone_dataset()
    except InvalidInputError as error:
        raise InvalidInputError(f"{field}: {error}") from None
    at, outcome = event.microseconds, event.event_type if event.run else None
    run = JobRun(
        id=digest([event.run.run_id])[:32] if event.run else "",
        first_at=at,
        last_at=at,
        completed_at=at if outcome == "COMPLETE" else None,
        failed=outcome in ("FAIL", "ABORT"),
        facts=dumps(reader.facts),
    )
    return Reading(subject, run, [f"{subject}: {note}" for note in reader.notes])


class _Reader:
    def __init__(self, event: Event) -> None:
        self._event = event
        # Clocks are coarse. At one instant a later stage wins, and within one event an output.
        self._when = (event.microseconds * 3 + _STAGES.get(event.event_type or "", 1)) * 2
        self.facts: Facts = {}
        self.notes: dict[str, None] = {}

    def read_job(self, job: Job) -> str:
        subject = plain_uri(job.namespace, job.name)
        self._say("job", "", _job_name(job))
        self._read_facets("", job.facets | (self._event.run.facets if self._event.run else {}))
        for role, datasets in (("input", self._event.inputs), ("output", self._event.outputs)):
            for dataset in datasets:
                self._read_dataset(role, dataset)
            self._when += 1
        return subject

    def read_lone_dataset(self) -> str:
        dataset = self._event.dataset
        assert dataset
        uri = str(dataset_uri(dataset.namespace, dataset.name))
        self._say("lifecycleStateChange", uri, None)  # It exists again, unless a facet says otherwise.
        self._when += 1
        self._read_dataset("dataset", dataset)
        return uri

    def _read_dataset(self, role: str, dataset: Dataset) -> None:
        if uri := self._uri_of(dataset.namespace, dataset.name):
            self._say(role, uri, True)
            self._read_facets(uri, dataset.facets)

    def _read_facets(self, subject: str, facets: dict[str, Any]) -> None:
        for name, facet in facets.items():
            aspect = name.removesuffix("Run")  # Early releases of Airflow send parentRun.
            try:
                if not isinstance(facet, dict):
                    raise InvalidInputError("it is not an object")
                if facet.get("_deleted") is True:
                    self._say(aspect, subject, None)
                elif value := self._value_of(aspect, subject, facet):
                    self._say(aspect, subject, value)
            except (ValidationError, InvalidInputError) as error:
                cause = complaint(error) if isinstance(error, ValidationError) else error
                self._note(f"Left out the {name} facet of {subject or 'the job'}: {cause}")

    def _value_of(self, aspect: str, subject: str, facet: dict[str, Any]) -> Any:
        match aspect:
            case "columnLineage":
                lineage = ColumnLineage.model_validate(facet)
                return (lineage.fields or lineage.dataset) and lineage.stated(self._uri_of)
            case "symlinks":
                links = _Symlinks.model_validate(facet).identifiers[:100]
                named = ((self._uri_of(each.namespace, each.name), each) for each in links)
                return {uri: (each.type or "").upper() == "TABLE" for uri, each in named if uri}
            case "lifecycleStateChange":
                return "DROP" if facet.get("lifecycleStateChange") == "DROP" else "EXISTS"
            case "parent":
                parent = _Parent.model_validate(facet).job
                return plain_uri(parent.namespace, parent.name) and _job_name(parent)
            case "airflow":
                task = facet.get("taskInstance")
                found = _LOG_HOST.match(str(task.get("log_url"))) if isinstance(task, dict) else None
                return found and label(bare_address(found[1]))
        stated = DESCRIBING[aspect].model_validate(facet).stated()
        if aspect == "schema" and not stated["schema"]:
            return None
        if aspect == "schema" and self._types_are_foreign(subject):
            for column in stated["schema"]["columns"]:
                column.pop("type", None)
        return stated

    def _types_are_foreign(self, subject: str) -> bool:
        """Spark calls a database's bigint `long`, which would show as drift."""
        uri = parse_uri(subject)
        is_database = uri.engine and uri.platform.types is not SPARK_TYPES
        return bool(is_database and _HAS_OWN_TYPES.search(self._event.producer or ""))

    def _uri_of(self, namespace: str, name: str) -> str | None:
        try:
            uri = dataset_uri(namespace, name)
        except InvalidInputError as error:
            self._note(f"Left out the dataset '{label(name, 200)}', which cannot be named: {error}")
            return None
        if uri.engine and len(uri.parts) < len(uri.engine.levels):
            self._note(f"{uri} is not a whole name, {'.'.join(uri.engine.levels)}, so it may not meet its table")
        return str(uri)

    def _note(self, text: str) -> None:
        self.notes[label(text)] = None
        self._say("note", property_text(text), True)

    def _say(self, aspect: str, subject: str, value: Any) -> None:
        keep_newer(self.facts, key(aspect, subject), (self._when, value))


def _job_name(job: Job) -> list[str]:
    return [label(bare_address(job.namespace)), label(job.name, MAX_URI_BYTES)]
