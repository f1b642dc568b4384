"""The base classes of all specs."""

from abc import abstractmethod
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from headwater.model.base import Model, json_name
from headwater.model.declaration import Declaration
from headwater.model.declarer import DeletionPolicy
from headwater.model.errors import InvalidInputError
from headwater.resources.fields import ObjectName


class ManifestModel(Model):
    """A part of a manifest, validated as the API server does it. Its docstrings are the text of `kubectl explain`."""

    model_config = ConfigDict(
        alias_generator=json_name,
        serialize_by_alias=True,
        strict=True,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, fields: Any) -> Any:
        """As in Kubernetes, a field that is null counts as unset."""
        if isinstance(fields, dict) and None in fields.values():
            known = {field.alias for field in cls.model_fields.values()}
            return {name: value for name, value in fields.items() if value is not None or name not in known}
        return fields

    def require(self, condition: object, message: str) -> Self:
        """For model validators, which return the model."""
        if not condition:
            raise InvalidInputError(message)
        return self

    def to_dict(self, *exclude: str) -> dict[str, Any]:
        """The fields that the manifest sets, without defaults."""
        return self.model_dump(exclude_unset=True, exclude=set(exclude))


class Spec(ManifestModel):
    @abstractmethod
    def declaration(self, workspace: str) -> Declaration | None:
        """What the object declares, given its workspace as namespace/name. None if only a Job can tell."""


class MemberSpec(Spec):
    """The spec of an object that belongs to a Workspace, as those of all other kinds do."""

    workspace: Annotated[ObjectName, Field(description="The name of a Workspace in the same namespace.")]
    suspend: bool = False
    """Stop writing this object to the catalog. What it last declared stays, and deleting it still takes effect."""
    deletion_policy: DeletionPolicy = "Delete"
    """What deleting this object does to its declaration: Delete (the default) retracts it, Orphan keeps it."""


MEMBER_FIELDS = tuple(MemberSpec.model_fields)
"""They control the reconciler, and are no part of a declaration."""
