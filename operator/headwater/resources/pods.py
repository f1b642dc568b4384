"""The fields that shape a Job's pod: small subsets of Kubernetes' own types, with the same field names."""

import re
from typing import Annotated, Literal

from pydantic import Field, JsonValue, PlainValidator, WithJsonSchema

from headwater.model.errors import InvalidInputError
from headwater.resources.base import ManifestModel
from headwater.resources.fields import DNS_LABEL, Line, Name, ObjectName, Text, keyed_by

_QUANTITY = r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$"


def _check_quantity(value: object) -> object:
    if type(value) not in (int, float) and not (isinstance(value, str) and re.fullmatch(_QUANTITY, value)):
        raise InvalidInputError("write a quantity, such as 2, 500m or 1Gi")
    return value


# A CRD has no type that takes 1, 0.5 and 500m alike.
_Quantity = Annotated[
    object, PlainValidator(_check_quantity), WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})
]
_Id = Annotated[int, Field(ge=0, le=2**31 - 1)]
_UserId = Annotated[int, Field(ge=1, le=2**31 - 1)]
_Arguments = Annotated[list[Text], Field(max_length=256)]
ContainerName = Annotated[str, Field(max_length=50, pattern=rf"^{DNS_LABEL}$")]
Image = Annotated[Name, Field(pattern=r"^\S+$")]
StringMap = Annotated[dict[str, Text], Field(max_length=256)]


class LocalReference(ManifestModel):
    name: ObjectName
    """The name of an object in the same namespace."""


class OptionalReference(LocalReference):
    optional: bool = False
    """Whether the container may start without it."""


class KeyReference(OptionalReference):
    key: Name
    """The key whose value is taken."""


class FieldReference(ManifestModel):
    field_path: Name
    """A field of the pod, such as metadata.namespace."""


class ValueSource(ManifestModel):
    secret_key_ref: KeyReference | None = None
    """A key of a Secret."""
    config_map_key_ref: KeyReference | None = None
    """A key of a ConfigMap."""
    field_ref: FieldReference | None = None
    """A field of the pod."""


class Variable(ManifestModel):
    name: Name
    """The variable's name."""
    value: Text | None = None
    """Its value, in which $(PGHOST) and the like are filled in."""
    value_from: ValueSource | None = None
    """Where its value is."""


class VariableSource(ManifestModel):
    prefix: Name | None = None
    """Put before each name."""
    secret_ref: OptionalReference | None = None
    """Every key of a Secret."""
    config_map_ref: OptionalReference | None = None
    """Every key of a ConfigMap."""


class Resources(ManifestModel):
    requests: Annotated[dict[str, _Quantity], Field(max_length=32)] = {}
    """What the scheduler sets aside."""
    limits: Annotated[dict[str, _Quantity], Field(max_length=32)] = {}
    """The most that it may use."""


class SeccompProfile(ManifestModel):
    type: Literal["RuntimeDefault", "Localhost"]
    """The runtime's own, or one on the node."""
    localhost_profile: Name | None = None
    """The file of one on the node."""


class Capabilities(ManifestModel):
    drop: Annotated[list[Literal["ALL"]], Field(min_length=1, max_length=1)]
    """All are dropped in any case."""


class RunAs(ManifestModel):
    run_as_non_root: Literal[True] | None = None
    """It never runs as root."""
    seccomp_profile: SeccompProfile | None = None
    """RuntimeDefault unless named."""
    run_as_user: _UserId | None = None
    """The user id, which cannot be root's."""
    run_as_group: _Id | None = None
    """The group id."""


class ContainerSecurity(RunAs):
    read_only_root_filesystem: bool = False
    """Whether it may write only to volumes."""
    allow_privilege_escalation: Literal[False] | None = None
    """It never may."""
    capabilities: Capabilities | None = None
    """It has none."""


class ContainerSizing(ManifestModel):
    name: ContainerName
    """The container's name."""
    resources: Resources | None = None
    """Its CPU and memory."""


class Container(ContainerSizing):
    image: Image
    """The image to run."""
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] | None = None
    """Always, for a tag that moves."""
    command: _Arguments = []
    """Replaces the image's entrypoint."""
    args: _Arguments = []
    """Replaces the image's arguments."""
    working_dir: Name | None = None
    """Replaces the image's working directory."""
    env: Annotated[list[Variable], Field(max_length=1024)] = []
    """More variables. They may use and replace the ones that name the throw-away database."""
    env_from: Annotated[list[VariableSource], Field(max_length=64)] = []
    """Whole Secrets and ConfigMaps as variables. The ones that name the throw-away database win over these."""
    security_context: ContainerSecurity | None = None
    """Whom it runs as, if not the pod's user."""

    @property
    def reads_secrets(self) -> bool:
        reads_key = any(variable.value_from and variable.value_from.secret_key_ref for variable in self.env)
        return reads_key or any(source.secret_ref for source in self.env_from)

    @property
    def reads_config_maps(self) -> bool:
        reads_key = any(variable.value_from and variable.value_from.config_map_key_ref for variable in self.env)
        return reads_key or any(source.config_map_ref for source in self.env_from)


class Toleration(ManifestModel):
    key: Line | None = None
    """The taint's key."""
    operator: Literal["Equal", "Exists"] | None = None
    """Whether its value matters."""
    value: Line | None = None
    """The taint's value."""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint's effect."""
    toleration_seconds: int | None = None
    """How long the pod stays on a node that gets the taint."""


class PodSecurity(RunAs):
    fs_group: _Id | None = None
    """The group that owns the volumes."""


class PodMetadata(ManifestModel):
    labels: StringMap = {}
    """Labels of the pod."""
    annotations: StringMap = {}
    """Annotations of the pod."""


class PodSpec(ManifestModel):
    image_pull_secrets: Annotated[list[LocalReference], Field(max_length=64)] = []
    """Secrets with which its images are pulled."""
    service_account_name: ObjectName | None = None
    """Whom it runs as. That account's token for the Kubernetes API is never mounted."""
    resources: Resources | None = None
    """The CPU and memory of each container."""
    containers: Annotated[list[ContainerSizing], Field(max_length=64), *keyed_by("name")] = []
    """Other resources for a container: fetch, plan, database, migrate, bootstrap, inspect, scan or one of your own."""
    security_context: PodSecurity | None = None
    """The ids that it runs with."""
    node_selector: StringMap = {}
    """Labels that its node must have."""
    tolerations: Annotated[list[Toleration], Field(max_length=256)] = []
    """Taints that its node may have."""
    affinity: dict[str, JsonValue] = {}
    """As in a pod."""
    priority_class_name: ObjectName | None = None
    """As in a pod."""
    runtime_class_name: ObjectName | None = None
    """As in a pod."""


class PodTemplate(ManifestModel):
    metadata: PodMetadata | None = None
    """The pod's labels and annotations."""
    spec: PodSpec | None = None
    """Where and how the pod runs."""

    @property
    def names_account(self) -> bool:
        return bool(self.spec and self.spec.service_account_name)
