"""What the specs of all kinds share."""

from abc import abstractmethod
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from headwater.model.base import Model, json_name
from headwater.model.declaration import Declaration
from headwater.model.declarer import DeletionPolicy
from headwater.model.errors import InvalidInputError
from headwater.resources.fields import ObjectName


class Part(Model):
    """A piece of a manifest, read as the API server reads it. Docstrings become `kubectl explain`."""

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
    def _null_is_unstated(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and None in fields.values():
            known = {field.alias for field in cls.model_fields.values()}
            return {name: value for name, value in fields.items() if value is not None or name not in known}
        return fields

    def refuse_unless(self, holds: object, message: str) -> Self:
        """For the validator beside a CEL rule."""
        if not holds:
            raise InvalidInputError(message)
        return self

    def stated(self, *leave_out: str) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, exclude=set(leave_out))


class Spec(Part):
    @abstractmethod
    def declaration(self, workspace: str) -> Declaration | None:
        """What the object states, given its workspace's full name. None if only a Job can tell."""


class MemberSpec(Spec):
    workspace: Annotated[ObjectName, Field(description="The name of a Workspace in the same namespace.")]
    suspend: bool = False
    """Stop writing this object to the catalog. What it last declared stays, and deleting it still takes effect."""
    deletion_policy: DeletionPolicy = "Delete"
    """What deleting this object does to its declaration: Delete (the default) retracts it, Orphan keeps it."""


MEMBER_FIELDS = tuple(MemberSpec.model_fields)
