"""Turns one event into facts. A dataset or a facet that cannot be read becomes a note, and the rest still counts."""

import functools
import hashlib
import marshal
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from pydantic import ValidationError

from headwater.extractors.openlineage.events import Dataset, Event, Items, Job, Lenient, Named, validation_message
from headwater.extractors.openlineage.facets import FACETS, ColumnLineage
from headwater.extractors.openlineage.facts import DELETED, TICKS, Facts, fact_key, facts_json, keep_newer
from headwater.extractors.openlineage.json_text import REPLACEMENT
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
_MAX_KNOWN_BYTES = 16 << 20
_BYTES_PER_ENTRY = 200
_OF_ONE_RUN = ("parent", "airflow")


@dataclass(frozen=True)
class ParsedEvent:
    """What one event adds to its job or dataset."""

    subject: str
    """The job or the dataset, as its declarer is named."""
    run: JobRun
    notes: list[str]


def read_event(fields: Any, *index: int) -> tuple[Event, ParsedEvent]:
    """Takes parsed JSON, and its index if it is in an array."""
    try:
        event = Event.model_validate(fields)
        return event, _parse_event(event)
    except ValidationError as error:
        raise InvalidInputError(validation_message(error, *index)) from None
    except InvalidInputError as error:
        raise InvalidInputError(".".join(map(str, (*index, error)))) from None


def _parse_event(event: Event) -> ParsedEvent:
    reader = _Reader(event)
    try:
        subject = reader.read_job(event.job) if event.job else reader.read_dataset_event()
    except InvalidInputError as error:
        raise InvalidInputError(f"{'job' if event.job else 'dataset'}: {error}") from None
    if REPLACEMENT in (facts := facts_json(reader.facts)):
        reader.note("An event has text that is not valid Unicode, such as a lone surrogate; U+FFFD stands in its place")
        facts = facts_json(reader.facts)
    at, outcome = event.microseconds, event.event_type if event.run else None
    static_id = f"@{at}" if event.job else ""  # A dataset's events add up, as those of one run do.
    run = JobRun(
        id=digest([event.run.run_id])[:32] if event.run else static_id,
        first_at=at,
        last_at=at,
        completed_at=at if outcome == "COMPLETE" else None,
        failed=outcome in ("FAIL", "ABORT"),
        facts=facts,
    )
    return ParsedEvent(subject, run, [f"{subject}: {note}" for note in reader.notes])


class _Symlink(Named):
    type: str | None = None


class _Symlinks(Lenient):
    identifiers: Items[_Symlink] = []


class _Parent(Lenient):
    job: Job


class _Reader:
    def __init__(self, event: Event) -> None:
        self._event = event
        # Clocks are coarse. At one instant a later stage wins, and within one event an output.
        self._when = event.microseconds * TICKS + _STAGES.get(event.event_type or "", 1) * 2
        self._has_own_types = _HAS_OWN_TYPES.search(event.producer or "")
        self.facts: Facts = {}
        self.notes: dict[str, None] = {}
        if is_misdated(event.microseconds):
            self.note(f"An event is dated {event.event_time.date()}, so it only adds; check the producer's clock")

    def read_job(self, job: Job) -> str:
        subject, name = _subject_and_name(job.namespace, job.name)
        self._add_fact("job", "", name)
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
        self._add_fact("lifecycleStateChange", uri, DELETED)  # It exists again, unless a facet says otherwise.
        self._when += 1
        self._read_dataset("dataset", dataset)
        return uri

    def note(self, text: str) -> None:
        self.notes[safe_name(text)] = None
        self._add_fact("note", safe_property(text), b"true")

    def _read_dataset(self, role: str, dataset: Dataset) -> None:
        if uri := _uri_of(dataset.namespace, dataset.name, self.note):
            self._add_fact(role, uri, b"true")
            self._read_facets(uri, dataset.facets)

    def _read_facets(self, subject: str, facets: dict[str, Any]) -> None:
        for name, facet in facets.items():
            aspect = name.removesuffix("Run")  # Early releases of Airflow send parentRun.
            try:
                if not isinstance(facet, dict):
                    raise InvalidInputError("it is not an object")
                without_types = aspect == "schema" and self._types_are_foreign(subject)
                value, notes = _KNOWN_FACETS.read(aspect, facet, without_types=without_types)
            except (ValidationError, InvalidInputError) as error:
                cause = validation_message(error) if isinstance(error, ValidationError) else error
                value, notes = None, [f"Left out the {name} facet of {subject or 'the job'}: {cause}"]
            if value:
                self._add_fact(aspect, subject, value)
            for note in notes:
                self.note(note)

    def _types_are_foreign(self, subject: str) -> bool:
        """Spark calls a database's bigint `long`, which would show as drift."""
        if not self._has_own_types:
            return False
        uri = parse_uri(subject)
        return bool(uri.engine and uri.platform.types is not SPARK_TYPES)

    def _add_fact(self, aspect: str, subject: str, value: bytes) -> None:
        keep_newer(self.facts, fact_key(aspect, subject), (self._when, value))


class _KnownFacets:
    """What recent facets were read as, by their hash. A job sends the same ones with every run."""

    def __init__(self) -> None:
        self._values: dict[bytes, bytes] = {}
        self._bytes = 0

    def read(self, aspect: str, facet: dict[str, Any], *, without_types: bool) -> tuple[bytes | None, list[str]]:
        """The fact's value, unless the facet says nothing, and notes."""
        if facet.get("_deleted") is True:
            return DELETED, []
        # Version 2 of marshal gives equal values equal bytes, and unlike JSON it takes little time.
        key = hashlib.sha256(marshal.dumps((aspect, without_types, facet), 2)).digest()
        if known := self._values.get(key):
            return known, []
        notes: dict[str, None] = {}
        found = _value_of(aspect, facet, functools.partial(_uri_of, note=notes.setdefault))
        if found and without_types:
            for column in found["schema"]["columns"]:
                column.pop("type", None)
        value = msgspec.json.encode(found) if found else None
        if value and not notes and aspect not in _OF_ONE_RUN and len(value) < _MAX_KNOWN_BYTES // 16:
            self._keep(key, value)
        return value, list(notes)

    def _keep(self, key: bytes, value: bytes) -> None:
        if self._bytes > _MAX_KNOWN_BYTES:
            self._values, self._bytes = {}, 0
        self._values[key] = value
        self._bytes += len(value) + _BYTES_PER_ENTRY


_KNOWN_FACETS = _KnownFacets()


def _value_of(aspect: str, facet: dict[str, Any], uri_of: Callable[[str, str], str | None]) -> Any:
    match aspect:
        case "columnLineage":
            lineage = ColumnLineage.model_validate(facet)
            return (lineage.fields or lineage.dataset) and lineage.as_fact(functools.cache(uri_of))
        case "symlinks":
            links = _Symlinks.model_validate(facet).identifiers[:100]
            named = ((uri_of(link.namespace, link.name), link) for link in links)
            return {uri: (link.type or "").upper() == "TABLE" for uri, link in named if uri}
        case "lifecycleStateChange":
            return "DROP" if facet.get("lifecycleStateChange") == "DROP" else "EXISTS"
        case "parent":
            parent = _Parent.model_validate(facet).job
            return plain_job_uri(parent.namespace, parent.name) and _job_name(parent.namespace, parent.name)
        case "airflow":
            task = facet.get("taskInstance")
            found = _LOG_HOST.match(str(task.get("log_url"))) if isinstance(task, dict) else None
            return found and safe_name(bare_address(found[1]))
    fields = FACETS[aspect].model_validate(facet).asset_fields()
    return None if aspect == "schema" and not fields["schema"] else fields


def _uri_of(namespace: str, name: str, note: Callable[[str], object]) -> str | None:
    try:
        uri = dataset_uri(namespace, name)
    except InvalidInputError as error:
        shown = safe_name(path_without_personal_values(without_values(name[:MAX_URI_BYTES])), 200)
        note(f"Left out the dataset '{shown}', which cannot be named: {error}")
        return None
    if uri.engine and len(uri.parts) < len(uri.engine.levels):
        note(f"{uri} is not a whole name, {'.'.join(uri.engine.levels)}, so it may not meet its table")
    return str(uri)


@functools.lru_cache(maxsize=1024)
def _subject_and_name(namespace: str, name: str) -> tuple[str, bytes]:
    return plain_job_uri(namespace, job_name(name)), msgspec.json.encode(_job_name(namespace, name))


def _job_name(namespace: str, name: str) -> list[str]:
    return [safe_name(bare_address(namespace)), job_name(name)]
