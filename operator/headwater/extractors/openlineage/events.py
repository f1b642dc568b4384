"""The parts of an OpenLineage event that every producer must get right. Facets are read later, each by itself."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from headwater.extractors.openlineage.json_text import MAX_DEPTH
from headwater.model.base import Record
from headwater.model.errors import InvalidInputError

T = TypeVar("T")

_MAX_DATASETS = 5000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_ERRORS = 5

_Name = Annotated[str, Field(min_length=1, max_length=8192)]
_COMMON_FACETS = ("documentation", "ownership", "tags")


class Lenient(Record):
    """A record that ignores unknown keys."""

    model_config = ConfigDict(extra="ignore", ser_json_inf_nan="constants")


def _facets(*known: str) -> BeforeValidator:
    """Keeps only these facets. The others are most of an event, and hold settings and source code."""

    def keep(facets: Any) -> Any:
        if not isinstance(facets, dict):
            return {} if facets is None else facets
        return {name: facets[name] for name in known if facets.get(name) is not None}

    return BeforeValidator(keep)


_NullIsEmpty = BeforeValidator(lambda value: [] if value is None else value)
FIRST_FAULT = Field(fail_fast=True)
"""The first bad item ends the reading, since an error takes far more memory than its cause."""
Items = Annotated[list[T], FIRST_FAULT, _NullIsEmpty]


class Named(Lenient):
    namespace: str
    name: str


class Dataset(Named):
    facets: Annotated[
        dict[str, Any], _facets(*_COMMON_FACETS, "schema", "columnLineage", "symlinks", "lifecycleStateChange")
    ] = {}


class Job(Lenient):
    namespace: _Name
    name: _Name
    facets: Annotated[dict[str, Any], _facets(*_COMMON_FACETS, "jobType", "sourceCodeLocation", "sql")] = {}


class Run(Lenient):
    run_id: Annotated[_Name, AfterValidator(str.lower)]
    facets: Annotated[dict[str, Any], _facets("parent", "parentRun", "airflow")] = {}


_Datasets = Annotated[list[Dataset], Field(max_length=_MAX_DATASETS), _NullIsEmpty]


class Event(Lenient):
    """A run event has `run` and `job`, a job event only `job`, and a dataset event `dataset`."""

    event_time: datetime
    event_type: Literal["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"] | None = None
    producer: str | None = None
    run: Run | None = None
    job: Job | None = None
    inputs: _Datasets = []
    outputs: _Datasets = []
    dataset: Dataset | None = None

    @model_validator(mode="after")
    def _has_a_subject(self) -> Self:
        if not self.job and (self.run or not self.dataset):
            raise InvalidInputError("job: an event needs a job, or else a dataset and no run")
        return self

    @property
    def microseconds(self) -> int:
        return (self.event_time.replace(tzinfo=self.event_time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def validation_message(error: ValidationError, *within: int) -> str:
    """Says where and what the errors are, but not the input, which could hold a password."""
    faults = []
    for detail in error.errors(include_url=False)[:_MAX_ERRORS]:
        if len(detail["loc"]) > MAX_DEPTH - 10:
            return "it is nested too deeply"
        cause = "Input should be an object" if detail["type"] == "model_type" else detail["msg"]
        place = ".".join(map(str, (*within, *detail["loc"])))
        faults.append(": ".join(filter(None, [place, cause.removeprefix("Value error, ")])))
    return "; ".join(faults)
