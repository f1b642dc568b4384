"""A manifest: one validated object of Headwater's kinds, parsed from JSON-like data."""

import json
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

from headwater.model.base import unknown
from headwater.model.declarer import Declarer, GitLocation
from headwater.model.errors import InvalidInputError
from headwater.model.limits import fault_in, too_deep
from headwater.resources import API_VERSION
from headwater.resources.base import ManifestModel, Spec
from headwater.resources.documents import MAX_DEPTH
from headwater.resources.kinds import KINDS, Kind
from headwater.resources.metadata import Metadata, git_annotations, git_place
from headwater.resources.problems import FieldProblem, field_problems

P = TypeVar("P", bound=ManifestModel)

MAX_OBJECT_BYTES = 1536 * 1024
"""What etcd takes by default."""
_FIELDS = ["apiVersion", "kind", "metadata", "spec", "status"]


class InvalidObjectError(InvalidInputError):
    def __init__(self, problems: list[FieldProblem]) -> None:
        super().__init__("; ".join(map(str, problems)))
        self.problems = problems


@dataclass(frozen=True)
class Manifest:
    kind: Kind
    namespace: str
    name: str
    spec: Spec
    git: GitLocation

    def __str__(self) -> str:
        return f"{self.kind.name}/{self.namespace}/{self.name}"

    def declarer(self, cluster: str) -> Declarer:
        return self.kind.declarer(cluster, self.namespace, self.name, self.spec)

    def as_object(self) -> dict[str, Any]:
        metadata = {"name": self.name, "namespace": self.namespace, "annotations": git_annotations(self.git)}
        return {"apiVersion": API_VERSION, "kind": self.kind.name, "metadata": metadata, "spec": self.spec.to_dict()}


def parse_manifest(fields: dict[str, Any], default_namespace: str = "default") -> Manifest:
    """Raise InvalidObjectError with all of the object's problems."""
    _check_values(fields)
    if len(json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")) > MAX_OBJECT_BYTES:
        message = f"the object is larger than {MAX_OBJECT_BYTES >> 10} KiB, which a cluster cannot store; split it"
        raise InvalidObjectError([FieldProblem((), message)])

    problems = [FieldProblem((name,), unknown("field", name, _FIELDS)) for name in fields if name not in _FIELDS]
    if fields.get("apiVersion") != API_VERSION:
        problems.append(FieldProblem(("apiVersion",), f"must be {API_VERSION}"))
    kind = KINDS.get(str(fields.get("kind")))
    if kind is None:
        problems.append(FieldProblem(("kind",), unknown("kind", str(fields.get("kind")), list(KINDS))))
    metadata = _parse_part(Metadata, fields, "metadata", problems)
    spec = _parse_part(kind.spec, fields, "spec", problems) if kind else None
    if problems or not (kind and metadata and spec):
        raise InvalidObjectError(problems)
    return Manifest(kind, metadata.namespace or default_namespace, metadata.name, spec, git_place(metadata.annotations))


def parse_spec(kind: Kind, spec_json: str | bytes) -> Spec:
    """Parse only the spec, of an object that the API server has accepted."""
    try:
        fields = {"spec": from_json(spec_json)}
    except ValueError:  # It is JSON, so it only nests deeper than the parser goes.
        raise InvalidObjectError([FieldProblem((), too_deep(MAX_DEPTH))]) from None
    _check_values(fields)
    problems: list[FieldProblem] = []
    spec = _parse_part(kind.spec, fields, "spec", problems)
    if spec is None:
        raise InvalidObjectError(problems)
    return spec


def _check_values(fields: dict[str, Any]) -> None:
    """The limits of a YAML file, for an object that came as JSON. What follows may then recurse."""
    if fault := fault_in(fields, MAX_DEPTH):
        raise InvalidObjectError([FieldProblem((), fault)])


def _parse_part(model: type[P], fields: dict[str, Any], name: str, problems: list[FieldProblem]) -> P | None:
    try:
        return model.model_validate({} if fields.get(name) is None else fields[name])
    except ValidationError as error:
        problems.extend(field_problems(error, model, name))
        return None
