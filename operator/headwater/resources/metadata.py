"""An object's metadata, validated by the API server's rules, and the annotations that Headwater reads in it."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from headwater.model.declarer import GitLocation
from headwater.model.errors import InvalidInputError
from headwater.model.redaction import redact
from headwater.resources.base import ManifestModel
from headwater.resources.fields import DNS_LABEL, ObjectName

GIT_FILE = "headwater.dev/git-file"
GIT_REVISION = "headwater.dev/git-revision"
REQUESTED_AT = "reconcile.headwater.dev/requestedAt"
_FLUX_REQUESTED_AT = "reconcile.fluxcd.io/requestedAt"
_KUSTOMIZE_ORIGIN = "config.kubernetes.io/origin"
_ORIGIN_PATH = re.compile(r"^path: *(.+)$", re.MULTILINE)
_MAX_VALUE_LENGTH = 1024

_MAX_ANNOTATION_BYTES = 256 * 1024
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = rf"^({DNS_LABEL}(\.{DNS_LABEL})*/)?{_WORD}$"
_NULL_IS_EMPTY = BeforeValidator(lambda value: "" if value is None else value)
_LabelKey = Annotated[str, Field(pattern=_KEY)]
_LabelValue = Annotated[str, Field(pattern=rf"^({_WORD})?$"), _NULL_IS_EMPTY]
_AnnotationKey = Annotated[str, Field(pattern=f"(?i){_KEY}")]


def _check_size(annotations: dict[str, str]) -> dict[str, str]:
    if sum(len((key + value).encode()) for key, value in annotations.items()) > _MAX_ANNOTATION_BYTES:
        raise InvalidInputError(f"annotations hold more than {_MAX_ANNOTATION_BYTES} bytes; shorten them")
    return annotations


class Metadata(ManifestModel):
    name: ObjectName
    namespace: Annotated[str, Field(max_length=63, pattern=rf"^({DNS_LABEL})?$")] = ""
    labels: dict[_LabelKey, _LabelValue] = {}
    annotations: Annotated[dict[_AnnotationKey, Annotated[str, _NULL_IS_EMPTY]], AfterValidator(_check_size)] = {}

    # The API server's own fields, which the output of `kubectl get -o yaml` has.
    creation_timestamp: str = ""
    deletion_grace_period_seconds: int = 0
    deletion_timestamp: str = ""
    finalizers: list[str] = []
    generate_name: str = ""
    generation: int = 0
    managed_fields: list[dict[str, Any]] = []
    owner_references: list[dict[str, Any]] = []
    resource_version: str = ""
    self_link: str = ""
    uid: str = ""


def git_place(annotations: Mapping[str, str]) -> GitLocation:
    """The file and revision that an object came from, by Headwater's annotations or else by Kustomize's."""
    origin = _ORIGIN_PATH.search(annotations.get(_KUSTOMIZE_ORIGIN, ""))
    file = annotations.get(GIT_FILE) or (origin[1] if origin else "")
    return GitLocation(_sanitize(file), _sanitize(annotations.get(GIT_REVISION, "")))


def git_annotations(place: GitLocation) -> dict[str, str]:
    return {name: value for name, value in {GIT_FILE: place.file, GIT_REVISION: place.revision}.items() if value}


def reconcile_request(annotations: Mapping[str, str]) -> str | None:
    """A token that changes whenever Headwater's or Flux's requestedAt annotation does."""
    return _sanitize(",".join(filter(None, map(annotations.get, (REQUESTED_AT, _FLUX_REQUESTED_AT)))))


def _sanitize(text: str) -> str | None:
    return "".join(filter(str.isprintable, redact(text[:_MAX_VALUE_LENGTH]))).strip() or None
