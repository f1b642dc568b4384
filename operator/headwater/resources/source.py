"""How a Source finds what it holds."""

import re
from typing import Annotated, Self, get_args

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from headwater.model.declaration import Declaration, RoleSet, Source
from headwater.model.declarer import SCAN, Declarer
from headwater.model.discovery import ALSO_FROM_FILES, ANNOTATING_TYPES, SYSTEM_TYPES, DiscoveryType
from headwater.model.errors import InvalidInputError
from headwater.model.merge.aliases import check_alias
from headwater.model.uri import parse_uri
from headwater.resources.base import MEMBER_FIELDS, MemberSpec, Part
from headwater.resources.fields import Duration, Line, Names, ObjectName, Properties, Reference, Text, UriField
from headwater.resources.git import GitSource
from headwater.resources.grants import Roles, SchemaUsages, WideGrants
from headwater.resources.pods import Image, LocalReference, PodTemplate

_SOUNDS_SECRET = re.compile("password|secret|token", re.IGNORECASE)

_ROLE_FIELDS = ("roles", "grants", "schema_usage")


def _are_flags(options: Properties) -> Properties:
    for name, value in options.items():
        if _SOUNDS_SECRET.search(name):
            raise InvalidInputError(f"{name}: put credentials into the Secret of secretRef")
        if any(isinstance(each, dict | list | None) for each in (value if isinstance(value, list) else [value])):
            raise InvalidInputError(f"{name}: give text, a number, true or false, or a list of those")
    return options


class DiscoverySpec(Part):
    type: DiscoveryType | None = None
    """The extractor, as in `headwater register TYPE`. Without it, the scheme of the Source's uri."""
    interval: Duration = "1h"
    """Scan again this long after each scan. By default, an hour."""
    timeout: Duration | None = None
    """How long the pod may take. Without it, the operator's default."""
    secret_ref: LocalReference | None = None
    """A Secret with the system's credentials, such as username, password and ca.crt."""
    service_account_name: ObjectName | None = None
    """Whom the pod runs as, for a cloud's workload identity."""
    include: Names = []
    """Only what matches one of these patterns, with * and ?. Without it, all."""
    exclude: Names = []
    """Leave out what matches one of these patterns."""
    options: Annotated[Properties, Field(max_length=64), AfterValidator(_are_flags)] = {}
    """The extractor's other flags, as in {lookbackDays: 7} for --lookback-days 7."""
    git: GitSource | None = None
    """Read the files of this repository. Its path is the working directory."""
    image: Image | None = None
    """An image with Headwater and what else the extractor needs, such as your code's libraries."""
    pod_template: PodTemplate | None = None
    """Shapes the pod, over the operator's defaults."""


class SourceSpec(MemberSpec):
    """A system that holds assets, such as a database, a bucket or a BI tool."""

    uri: UriField
    """A URI prefix, such as postgres://db.acme.io:5432/shop. An asset belongs to the Source with the longest one."""
    aliases: Annotated[list[Reference], Field(max_length=256)] = []
    """Other prefixes of the same system, such as a pooler or a replica. What arrives under them is joined to uri."""
    display_name: Line | None = None
    """A name for people."""
    description: Text | None = None
    """What the system is for, in Markdown."""
    owners: Names = []
    """Whom to ask: addresses or team names."""
    tags: Names = []
    """Free labels, such as production."""
    roles: Roles = []
    """Its roles and groups, with their members."""
    grants: WideGrants = []
    """Grants on every asset under uri."""
    schema_usage: SchemaUsages = []
    """In PostgreSQL, who may name the tables of each schema."""
    discovery: DiscoverySpec | None = None
    """Scans the system, or a repository, on a schedule."""

    @field_validator("aliases")
    @classmethod
    def _stand_for_the_uri(cls, aliases: list[str], info: ValidationInfo) -> list[str]:
        for alias in aliases if "uri" in info.data else ():
            check_alias(alias, info.data["uri"])
        return aliases

    @model_validator(mode="after")
    def _can_be_discovered(self) -> Self:
        if not self.discovery:
            return self
        kind, has_git = self.discovery_type, bool(self.discovery.git)
        types = ", ".join(get_args(DiscoveryType))
        self.refuse_unless(kind in get_args(DiscoveryType), f"nothing scans {kind}; set discovery.type: {types}")
        self.refuse_unless(has_git or kind in SYSTEM_TYPES, f"{kind} reads files; say where, in discovery.git")
        return self.refuse_unless(
            not has_git or kind not in SYSTEM_TYPES or kind in ALSO_FROM_FILES,
            f"{kind} scans a running system; remove discovery.git, or use a DatabaseProxy for migrations",
        )

    @property
    def discovery_type(self) -> str:
        return (self.discovery and self.discovery.type) or parse_uri(self.uri).scheme

    def scanner(self, source: Declarer) -> Declarer:
        """The declarer of what its discovery finds."""
        kind = self.discovery_type
        origin = "observed" if kind in (*SYSTEM_TYPES, "openlineage") else "derived"
        return source.model_copy(update={"kind": SCAN, "origin": origin, "annotates": kind in ANNOTATING_TYPES})

    def declaration(self, workspace: str) -> Declaration:
        roles = self.model_dump(include=set(_ROLE_FIELDS))
        return Declaration(
            sources=[Source(**self.stated(*MEMBER_FIELDS, *_ROLE_FIELDS, "discovery"))],
            role_sets=[RoleSet(uri=self.uri, **roles)] if any(roles.values()) else [],
        )
