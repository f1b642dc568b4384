"""An object's metadata, by the API server's rules."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from headwater.model.errors import InvalidInputError
from headwater.resources.base import Part
from headwater.resources.fields import DNS_LABEL, ObjectName

_MAX_ANNOTATION_BYTES = 256 * 1024
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = rf"^({DNS_LABEL}(\.{DNS_LABEL})*/)?{_WORD}$"


def _small_enough(annotations: dict[str, str]) -> dict[str, str]:
    if sum(len((key + value).encode()) for key, value in annotations.items()) > _MAX_ANNOTATION_BYTES:
        raise InvalidInputError(f"annotations hold more than {_MAX_ANNOTATION_BYTES} bytes; shorten them")
    return annotations


_NULL_IS_EMPTY = BeforeValidator(lambda value: "" if value is None else value)
_LabelKey = Annotated[str, Field(pattern=_KEY)]
_LabelValue = Annotated[str, Field(pattern=rf"^({_WORD})?$"), _NULL_IS_EMPTY]
_AnnotationKey = Annotated[str, Field(pattern=f"(?i){_KEY}")]


class Metadata(Part):
    name: ObjectName
    namespace: Annotated[str, Field(max_length=63, pattern=rf"^({DNS_LABEL})?$")] = ""
    labels: dict[_LabelKey, _LabelValue] = {}
    annotations: Annotated[dict[_AnnotationKey, Annotated[str, _NULL_IS_EMPTY]], AfterValidator(_small_enough)] = {}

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
