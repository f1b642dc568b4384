"""The HTTP API's contract, shared by the server and its clients: request bodies, write reports and errors.

The responses to queries are in model.responses.
"""

import gzip
import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from headwater.extractors.sdk.registry import find_extractor
from headwater.model import errors
from headwater.model.base import Record
from headwater.model.databases import FailOn
from headwater.model.declaration import Asset, Declaration
from headwater.model.declarer import REGISTRATION, SCAN, Declarer
from headwater.model.limits import check_declaration
from headwater.model.redaction import redact, without_credential
from headwater.model.responses.assets import Change, TokenInfo
from headwater.model.scans import Unseen
from headwater.model.schema import Schema, duplicates
from headwater.model.selection import Selection
from headwater.model.uri import normalise_uri
from headwater.resources.fields import DNS_LABEL

PREFIX = "/api/v1"
PROBLEM_TYPE = "application/problem+json"
MAX_BODY_BYTES = 64 * 1024 * 1024
MAX_ALLOWANCES = 1024
MAX_NOTES_LENGTH = 256 * 1024
ERRORS: dict[int, type[errors.HeadwaterError]] = {
    401: errors.UnauthenticatedError,
    403: errors.ForbiddenError,
    404: errors.NotFoundError,
    409: errors.RefusedError,
    422: errors.InvalidInputError,
    413: errors.InvalidInputError,
    503: errors.CatalogUnavailableError,
}

_TOO_DEEP = "values nest too deeply; flatten them"
_MAX_LISTED_FAULTS = 20
_MAX_PLAIN_BYTES = 256 * 1024
_NAME = r"[a-z0-9][-a-z0-9._]{0,252}"
_PRINTABLE = r"^[^\x00-\x1f\x7f]+$"
_MAX_WORKSPACE_BYTES = 317  # With a URI, it must fit in one entry of a PostgreSQL index.
_SLASHES = frozenset("/\u2044\u2215\u2571\u27cb\u29f8\uff0f")  # The slash, and characters that look like it.


def _workspace_name(written: str) -> str:
    name = unicodedata.normalize("NFC", written)  # An accent is the same however it was typed.
    is_bare = name.isprintable() and name == name.strip() and _SLASHES.isdisjoint(name)
    if not (is_bare or re.fullmatch(f"{DNS_LABEL}/{_NAME}", name)):
        raise errors.InvalidInputError(
            "must be printable text with no blank at either end, and no slash unless it is a manifest's namespace/name"
        )
    if len(name.encode()) > _MAX_WORKSPACE_BYTES:
        raise errors.InvalidInputError(f"is longer than {_MAX_WORKSPACE_BYTES} bytes; shorten it")
    return redact(name)


Text = Annotated[str, Field(max_length=65536, pattern=_PRINTABLE)]
_Extracted = Annotated[Declaration, AfterValidator(check_declaration)]
_Masked = AfterValidator(lambda text: redact(text))
ClusterName = Annotated[str, Field(max_length=63, pattern=rf"^{DNS_LABEL}$")]
WorkspaceName = Annotated[str, Field(min_length=1, max_length=_MAX_WORKSPACE_BYTES), AfterValidator(_workspace_name)]
"""`namespace/name` for a workspace of manifests. Any other has a bare name, which is free text."""


class ApplyRequest(Record):
    manifests: list[dict[str, Any]]
    prune: bool = False


class PlanRequest(ApplyRequest):
    cluster: ClusterName = "local"


class Scan(Record):
    unseen: list[Unseen] = []
    force: bool = False
    """The same as the registration's own."""


def _masked_notes(notes: list[str]) -> list[str]:
    if max(len(notes), sum(map(len, notes))) > MAX_NOTES_LENGTH:
        raise errors.InvalidInputError(f"are longer than {MAX_NOTES_LENGTH} characters; shorten them")
    return list(map(redact, notes))


class Run(Record):
    digest: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    """Of all that the declaration was made from, the extractor's code included."""
    notes: Annotated[list[str], AfterValidator(_masked_notes)] = []
    """What the extractor could not read or trace. A repeat gets them back."""


class Registration(Record):
    workspace: WorkspaceName
    type: Annotated[str, Field(pattern=rf"^{_NAME}$")]
    name: Annotated[Text, AfterValidator(without_credential)]
    """What was read. A later registration with the same workspace, type and name replaces this one."""
    declaration: _Extracted
    scan: Scan | None = None
    """Present if the declaration was observed in a running system."""
    annotates: bool = False
    """Whether it only describes others' assets. The server knows this already of the extractors that it has."""
    force: bool = False
    """Store it even if it has under half of what it had before. An empty declaration needs this to retract."""
    only: Declaration | None = None
    """Replace only these assets and edges of the last registration, and those stated again. The others stay."""
    inputs: list[Annotated[Text, AfterValidator(without_credential), _Masked]] = []
    """The files that were read, so that a later run can tell whether it reads the same."""
    run: Run | None = None
    """With it, a later run that has the same digest need not send its declaration."""

    @property
    def declarer(self) -> Declarer:
        name = f"{self.type}/{self.name}"
        if self.scan:
            return Declarer(kind=SCAN, name=name, workspace=self.workspace, origin="observed")
        annotates = self.annotates or bool((spec := find_extractor(self.type)) and spec.annotates)
        return Declarer(kind=REGISTRATION, name=name, workspace=self.workspace, origin="derived", annotates=annotates)


class RegistrationBatch(Record):
    """Stored together or not at all."""

    registrations: list[Registration]

    @model_validator(mode="after")
    def _has_no_duplicates(self) -> Self:
        if twice := duplicates(registration.declarer.key for registration in self.registrations):
            raise errors.InvalidInputError(f"{twice[0]} is listed twice")
        return self


class RegistrationNames(Record):
    names: list[str]


class RegistrationWorkspaces(Record):
    workspaces: list[str]


class RegistrationInputs(Record):
    inputs: dict[str, list[str]]
    """By the registration's name. Empty where it did not say."""


class KnownAssets(Record):
    schemas: dict[str, Schema | None]


def _names_a_database(selection: Selection) -> Selection:
    if not selection.database.engine or len(selection.database.parts) != 1:
        raise errors.InvalidInputError("production must name one database, as in postgres://db.acme.io:5432/shop")
    return selection


class CheckRequest(Record):
    declaration: _Extracted
    replaces: Annotated[Text, Field(max_length=1024)]
    """The declarer whose declaration this would become, without a cluster, such as DatabaseProxy/shop/shop-db."""
    also_replaces: list[Annotated[Text, Field(max_length=1024)]] = []
    """More declarers to replace, for extractors that register each file by itself."""
    selection: Annotated[Selection, AfterValidator(_names_a_database)] | None = None
    fail_on: FailOn = "breaking"
    allow: Annotated[list[Text], Field(max_length=MAX_ALLOWANCES)] = []
    unseen: list[Unseen] = []
    """What a scan could not read is taken to be unchanged."""
    is_scan: bool = False
    """It was read from a running system, and not built from files."""
    corrected: dict[Annotated[Text, Field(max_length=1024)], Asset] = {}
    """What DataAssets will state once the same change is merged, by NAMESPACE/WORKSPACE/NAME."""


class Retraction(Record):
    workspace: WorkspaceName | None = None
    declarer: Text | None = None
    cluster: ClusterName | None = None

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if len(list(filter(None, [self.workspace, self.declarer, self.cluster]))) != 1:
            raise errors.InvalidInputError("name exactly one of workspace, declarer and cluster")
        return self


class Outcome(Record):
    """What became of one declarer."""

    declarer: str
    reason: str
    """Synced, Retracted, Orphaned, Suspended, NotEvaluated, WorkspaceNotFound or Conflict."""
    message: str = ""

    @property
    def is_finding(self) -> bool:
        return self.reason in ("WorkspaceNotFound", "Conflict")


class Report(Record):
    dry_run: bool
    outcomes: list[Outcome]
    changes: list[Change]


class Repetition(Record):
    report: Report | None = None
    """None if the last run had another digest, so that the declaration must be sent."""
    notes: list[str] = []


class EventReport(Report):
    notes: list[str]
    """What was left out of the OpenLineage events, and why."""


class JobResult(Record):
    job: Text
    input_hash: Text
    declaration: _Extracted
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40,64}$")] | None = None
    notes: list[str] = []
    unseen: list[Unseen] = []
    emptied: str | None = None
    """A sentence on a file that no longer gives anything. The result then waits for a confirmation."""
    looked_up: dict[Annotated[str, AfterValidator(normalise_uri)], Text] = {}


class JobRequest(Record):
    job: Text


class JobLookup(JobRequest):
    under: Text


def job_audience(job: str) -> str:
    """The audience of the token with which a Job posts its result. Neither the API server nor another Job takes it."""
    return f"headwater.dev/jobs/{job}"


class TokenRequest(Record):
    name: Annotated[Text, _Masked] | None = None
    write: list[WorkspaceName] = []
    expires_at: datetime | None = None
    """In UTC, unless it names a time zone."""


class NewToken(TokenInfo):
    token: str


class TokenList(Record):
    tokens: list[TokenInfo]


class ProblemDetails(Record):
    """Every error's body, as application/problem+json."""

    title: str
    status: int
    detail: str


def encode_body(text: str) -> tuple[bytes, dict[str, str]]:
    """A request's content and headers. A large declaration is a tenth of its size in gzip, which proxies let pass."""
    content, headers = text.encode(), {"Content-Type": "application/json"}
    if len(content) > MAX_BODY_BYTES:
        raise errors.InvalidInputError(too_large(MAX_BODY_BYTES))
    if len(content) <= _MAX_PLAIN_BYTES:
        return content, headers
    return gzip.compress(content, compresslevel=1), headers | {"Content-Encoding": "gzip"}


def too_large(max_bytes: int) -> str:
    return f"The request is larger than {max_bytes >> 20} MiB; split it."


def fault_list(faults: Iterable[tuple[Sequence[str | int], str]]) -> str:
    """Names each field and its fault, but never the input, which could hold a password."""
    return "; ".join(itertools.starmap(_fault_text, itertools.islice(faults, _MAX_LISTED_FAULTS)))


def _fault_text(place: Sequence[str | int], message: str) -> str:
    if message.startswith("Recursion error"):  # pydantic gives up first, and names each of 255 levels.
        place, message = [*itertools.takewhile(lambda step: step not in ("list", "dict"), place)], _TOO_DEEP
    return f"{'.'.join(map(str, place)) or 'body'}: {message.removeprefix('Value error, ')}"


def problem_detail(body: bytes) -> str:
    try:
        return ProblemDetails.model_validate_json(body).detail
    except ValueError:
        return "the answer is not from Headwater; check the address"
