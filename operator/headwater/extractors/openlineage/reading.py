"""Turns one event into facts. A dataset or a facet that cannot be read becomes a note, and the rest still counts."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ValidationError

from headwater.extractors.openlineage.events import Dataset, Event, Job, Lenient, Named, NullIsEmpty, validation_message
from headwater.extractors.openlineage.facets import FACETS, ColumnLineage
from headwater.extractors.openlineage.facts import TICKS, Facts, fact_key, facts_json, keep_newer
from headwater.extractors.openlineage.naming import dataset_uri, job_name, plain_job_uri, without_values
from headwater.extractors.openlineage.runs import is_misdated
from headwater.extractors.sdk.text import bare_address, safe_name, safe_property
from headwater.model.base import digest
from headwater.model.errors import InvalidInputError
from headwater.model.job_runs import JobRun
from headwater.model.platforms.spark import SPARK_TYPES
from headwater.model.redaction.values import path_without_personal_values
from headwater.model.uri import MAX_URI_BYTES, parse_uri

_STAGES = {"START": 0, "COMPLETE": 2, "FAIL": 2, "ABORT": 2}
_LOG_HOST = re.compile(r"https?://([^/?#]+)")
_HAS_OWN_TYPES = re.compile(r"/integration/(spark|flink)")


@dataclass(frozen=True)
class ParsedEvent:
    """What one event adds to its job or dataset."""

    subject: str
    """The job or the dataset, as its declarer is named."""
    run: JobRun
    notes: list[str]


def parse_event(event: Event) -> ParsedEvent:
    reader = _Reader(event)
    try:
        subject = reader.read_job(event.job) if event.job else reader.read_dataset_event()
    except InvalidInputError as error:
        raise InvalidInputError(f"{'job' if event.job else 'dataset'}: {error}") from None
    at, outcome = event.microseconds, event.event_type if event.run else None
    static_id = f"@{at}" if event.job else ""  # A dataset's events add up, as those of one run do.
    run = JobRun(
        id=digest([event.run.run_id])[:32] if event.run else static_id,
        first_at=at,
        last_at=at,
        completed_at=at if outcome == "COMPLETE" else None,
        failed=outcome in ("FAIL", "ABORT"),
        facts=facts_json(reader.facts),
    )
    return ParsedEvent(subject, run, [f"{subject}: {note}" for note in reader.notes])


class _Symlink(Named):
    type: str | None = None


class _Symlinks(Lenient):
    identifiers: Annotated[list[_Symlink], NullIsEmpty] = []


class _Parent(Lenient):
    job: Job


class _Reader:
    def __init__(self, event: Event) -> None:
        self._event = event
        # Clocks are coarse. At one instant a later stage wins, and within one event an output.
        self._when = event.microseconds * TICKS + _STAGES.get(event.event_type or "", 1) * 2
        self.facts: Facts = {}
        self.notes: dict[str, None] = {}
        if is_misdated(event.microseconds):
            self._note(f"An event is dated {event.event_time.date()}, so it only adds; check the producer's clock")

    def read_job(self, job: Job) -> str:
        subject = plain_job_uri(job.namespace, job_name(job.name))
        self._add_fact("job", "", _job_name(job))
        self._read_facets("", job.facets | (self._event.run.facets if self._event.run else {}))
        for role, datasets in (("input", self._event.inputs), ("output", self._event.outputs)):
            for dataset in datasets:
                self._read_dataset(role, dataset)
            self._when += 1
        return subject

    def read_dataset_event(self) -> str:
        dataset = self._event.dataset
        assert dataset
        uri = str(dataset_uri(dataset.namespace, dataset.name))
        self._add_fact("lifecycleStateChange", uri, None)  # It exists again, unless a facet says otherwise.
        self._when += 1
        self._read_dataset("dataset", dataset)
        return uri

    def _read_dataset(self, role: str, dataset: Dataset) -> None:
        if uri := self._uri_of(dataset.namespace, dataset.name):
            self._add_fact(role, uri, True)
            self._read_facets(uri, dataset.facets)

    def _read_facets(self, subject: str, facets: dict[str, Any]) -> None:
        for name, facet in facets.items():
            aspect = name.removesuffix("Run")  # Early releases of Airflow send parentRun.
            try:
                if not isinstance(facet, dict):
                    raise InvalidInputError("it is not an object")
                if facet.get("_deleted") is True:
                    self._add_fact(aspect, subject, None)
                elif value := self._value_of(aspect, subject, facet):
                    self._add_fact(aspect, subject, value)
            except (ValidationError, InvalidInputError) as error:
                cause = validation_message(error) if isinstance(error, ValidationError) else error
                self._note(f"Left out the {name} facet of {subject or 'the job'}: {cause}")

    def _value_of(self, aspect: str, subject: str, facet: dict[str, Any]) -> Any:
        match aspect:
            case "columnLineage":
                lineage = ColumnLineage.model_validate(facet)
                return (lineage.fields or lineage.dataset) and lineage.as_fact(self._uri_of)
            case "symlinks":
                links = _Symlinks.model_validate(facet).identifiers[:100]
                named = ((self._uri_of(link.namespace, link.name), link) for link in links)
                return {uri: (link.type or "").upper() == "TABLE" for uri, link in named if uri}
            case "lifecycleStateChange":
                return "DROP" if facet.get("lifecycleStateChange") == "DROP" else "EXISTS"
            case "parent":
                parent = _Parent.model_validate(facet).job
                return plain_job_uri(parent.namespace, parent.name) and _job_name(parent)
            case "airflow":
                task = facet.get("taskInstance")
                found = _LOG_HOST.match(str(task.get("log_url"))) if isinstance(task, dict) else None
                return found and safe_name(bare_address(found[1]))
        fields = FACETS[aspect].model_validate(facet).asset_fields()
        if aspect == "schema" and not fields["schema"]:
            return None
        if aspect == "schema" and self._types_are_foreign(subject):
            for column in fields["schema"]["columns"]:
                column.pop("type", None)
        return fields

    def _types_are_foreign(self, subject: str) -> bool:
        """Spark calls a database's bigint `long`, which would show as drift."""
        uri = parse_uri(subject)
        is_database = uri.engine and uri.platform.types is not SPARK_TYPES
        return bool(is_database and _HAS_OWN_TYPES.search(self._event.producer or ""))

    def _uri_of(self, namespace: str, name: str) -> str | None:
        try:
            uri = dataset_uri(namespace, name)
        except InvalidInputError as error:
            shown = safe_name(path_without_personal_values(without_values(name[:MAX_URI_BYTES])), 200)
            self._note(f"Left out the dataset '{shown}', which cannot be named: {error}")
            return None
        if uri.engine and len(uri.parts) < len(uri.engine.levels):
            self._note(f"{uri} is not a whole name, {'.'.join(uri.engine.levels)}, so it may not meet its table")
        return str(uri)

    def _note(self, text: str) -> None:
        self.notes[safe_name(text)] = None
        self._add_fact("note", safe_property(text), True)

    def _add_fact(self, aspect: str, subject: str, value: Any) -> None:
        keep_newer(self.facts, fact_key(aspect, subject), (self._when, value))


def _job_name(job: Job) -> list[str]:
    return [safe_name(bare_address(job.namespace)), job_name(job.name)]
