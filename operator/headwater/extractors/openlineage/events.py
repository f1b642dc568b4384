"""The parts of an event that every producer must get right. Facets are read later, each by itself.

Makes an event's text fit to keep: no credentials, and no longer than a manifest could state.
"""

import json
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from headwater.model.base import Record
from headwater.model.errors import InvalidInputError
from headwater.model.redaction import holds_credential, redact, redact_urls

MAX_DATASETS = 5000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_COMPLAINTS = 5

_Name = Annotated[str, Field(min_length=1, max_length=8192)]
_NOTES = ("documentation", "ownership", "tags")

_SIGN = re.compile(r"""[@='"$]""")
"""Every credential that can be recognised comes with one of these. Few descriptions do."""
_STEMS = ("passw", "pwd", "secret", "token", "credential", "jaas", "identified", "key")
"""The next two patterns are slow on a long query, and neither can match without one of these."""
_SECRET_LITERAL = re.compile(
    r"""((?:password|passwd|pwd|secret|token|credentials?|jaas\.config|identified(?:\s+with\s+\w+)?\s+(?:by|as)"""
    r"""|(?:secret|access|api|account|private|master|symmetric)[_.-]?key(?:_id)?)"""
    r"""['"`]?(?:\s{0,64}(?:=>|=|:)\s{0,64}|\s{1,64}))"""
    r"""(?:E?'(?:[^'\\]|\\.|'')*'?|"(?:[^"\\]|\\.)*"|\$\$.*?\$\$)""",
    re.IGNORECASE | re.DOTALL,
)
_SECRET_SETTING = re.compile(r"((?:secret|access|account)_?key=)[^&;\s'\"]+", re.IGNORECASE)
_HIDDEN_USER = re.compile(r"(?<=://)[^/\s]{0,256}\*\*\*@")
_PARAMETERS = re.compile(r"[;?][\w .-]+=.*|[;?]$", re.DOTALL)
_CONTAINER = re.compile(r"(?:abfs|wasb)s?://[\w$-]+@", re.IGNORECASE)
_USER = re.compile(r"^((?:jdbc:)?[\w+.-]+://|(?:jdbc:)?oracle:\w+:)?.*@", re.DOTALL | re.IGNORECASE)


class Loose(Record):
    model_config = ConfigDict(extra="ignore")


def _or_empty(value: Any) -> Any:
    return [] if value is None else value


def _facets(*known: str) -> BeforeValidator:
    """The others are dropped at once: they are most of an event, and hold settings and source code."""

    def keep(facets: Any) -> Any:
        if not isinstance(facets, dict):
            return {} if facets is None else facets
        return {name: facets[name] for name in known if facets.get(name) is not None}

    return BeforeValidator(keep)


NullIsEmpty = BeforeValidator(_or_empty)


class Named(Loose):
    namespace: str
    name: str


class Dataset(Named):
    facets: Annotated[
        dict[str, Any], _facets(*_NOTES, "schema", "columnLineage", "symlinks", "lifecycleStateChange")
    ] = {}


class Job(Loose):
    namespace: _Name
    name: _Name
    facets: Annotated[dict[str, Any], _facets(*_NOTES, "jobType", "sourceCodeLocation", "sql")] = {}


class Run(Loose):
    run_id: Annotated[_Name, AfterValidator(str.lower)]
    facets: Annotated[dict[str, Any], _facets("parent", "parentRun", "airflow")] = {}


_Datasets = Annotated[list[Dataset], Field(max_length=MAX_DATASETS), NullIsEmpty]


class Event(Loose):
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


def complaint(error: ValidationError) -> str:
    """Only the place and the fault: the input itself could hold a password."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, each["loc"])), each["msg"].removeprefix("Value error, ")]))
        for each in error.errors()[:_MAX_COMPLAINTS]
    )


def prose(text: str | None, limit: int = 65536) -> str | None:
    """For descriptions and SQL."""
    if not text:
        return None
    hidden = text[: limit * 2]
    if _SIGN.search(hidden):
        hidden = redact(hidden)
        folded = hidden.lower()
        if any(stem in folded for stem in _STEMS) or not hidden.isascii():
            hidden = _SECRET_SETTING.sub(r"\1***", _SECRET_LITERAL.sub(r"\1'***'", hidden))
    return hidden.replace("\0", " ").strip()[:limit] or None


def label(text: str, limit: int = 1024) -> str:
    """For names. What is left does not even look like a credential, which a URI or a property would refuse."""
    if "@" in text or "=" in text:
        text = _HIDDEN_USER.sub("", redact_urls(text[: limit * 2])).replace("=***", " ***")
    return text.replace("\0", " ")[:limit]


def property_text(text: str) -> str:
    """Properties are searched for credentials as JSON, where an escape can complete the look of one."""
    return label(text) if not holds_credential(json.dumps(label(text))) else "***"


def bare_address(address: str) -> str:
    """Without user, password and connection parameters. Azure's container stands where a user would, and stays."""
    address = _PARAMETERS.sub("", address.strip()[:8192])
    if _CONTAINER.match(address) and address.count("@") == 1:
        return address
    return _USER.sub(r"\1", address)
