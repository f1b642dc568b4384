"""The Source kind: a system that holds assets, and the discovery that scans it."""

import json
import re
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_core import InitErrorDetails

from headwater.extractors.sdk.options import OptionsError
from headwater.extractors.sdk.registry import extractor_names, find_extractor
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.base import unknown
from headwater.model.declaration import Declaration, RoleSet, Source
from headwater.model.declarer import SCAN, Declarer
from headwater.model.errors import InvalidInputError
from headwater.model.merge.aliases import check_alias
from headwater.model.uri import parse_uri
from headwater.resources.base import MEMBER_FIELDS, ManifestModel, MemberSpec
from headwater.resources.fields import (
    DNS_LABEL,
    Duration,
    Line,
    Names,
    ObjectName,
    Properties,
    Reference,
    Text,
    UriField,
)
from headwater.resources.git import GitSource
from headwater.resources.grants import Roles, SchemaUsages, WideGrants
from headwater.resources.pods import Image, LocalReference, PodTemplate

_SECRET_OPTION = re.compile("password|secret|token", re.IGNORECASE)
_MAX_OPTIONS_BYTES = 128 * 1024
_ROLE_FIELDS = ("roles", "grants", "schema_usage")


def _check_options(options: Properties) -> Properties:
    # A pod gets them in one variable, which Linux limits.
    if len(json.dumps(options, ensure_ascii=False, separators=(",", ":"))) > _MAX_OPTIONS_BYTES:
        raise InvalidInputError(f"is longer than {_MAX_OPTIONS_BYTES >> 10} KiB, which no pod can be given; shorten it")
    for name, value in options.items():
        if _SECRET_OPTION.search(name):
            raise InvalidInputError(f"{name}: put credentials into the Secret of secretRef")
        if any(isinstance(item, dict | list | None) for item in (value if isinstance(value, list) else [value])):
            raise InvalidInputError(f"{name}: give text, a number, true or false, or a list of those")
    return options


class DiscoverySpec(ManifestModel):
    type: Annotated[str, Field(max_length=63, pattern=rf"^{DNS_LABEL}$")] | None = None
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
    options: Annotated[Properties, Field(max_length=64), AfterValidator(_check_options)] = {}
    """The extractor's other flags, as in {lookbackDays: 7} for --lookback-days 7."""
    git: GitSource | None = None
    """Read the files of this repository. Its path is the working directory."""
    image: Image | None = None
    """An image with Headwater and what else the extractor needs, such as your code's libraries."""
    pod_template: PodTemplate | None = None
    """Shapes the pod, over the operator's defaults."""


class AllowSpec(ManifestModel):
    claim: Names = []
    """Who may be the home of an asset under uri, or declare a Source under it."""
    scan: Names = []
    """Whose scans say which grants and roles there are under uri."""
    alias: Names = []
    """Who may list a name under uri in aliases or previousUris."""


class SourceSpec(MemberSpec):
    """A system that holds assets, such as a database, a bucket or a BI tool."""

    uri: UriField
    """A URI prefix, such as postgres://db.acme.io:5432/shop. An asset belongs to the Source with the longest one."""
    aliases: Annotated[list[Reference], Field(max_length=256)] = []
    """Other prefixes of the same system, such as a pooler or a replica. What arrives under them is joined to uri."""
    allow: AllowSpec | None = None
    """The other workspaces that it lets in: namespace/name, a bare name, or a pattern with *. By default, none."""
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
    def _check_aliases(cls, aliases: list[str], info: ValidationInfo) -> list[str]:
        for alias in aliases if "uri" in info.data else ():
            check_alias(alias, info.data["uri"])
        return aliases

    @model_validator(mode="after")
    def _check_discovery(self) -> Self:
        discovery = self.discovery
        if not discovery:
            return self
        name, extractor, has_git = self.discovery_type, self.extractor, bool(discovery.git)
        if extractor is None and discovery.type is None:
            raise InvalidInputError(f"nothing scans {name}; set discovery.type: {', '.join(extractor_names())}")
        if extractor is None:
            if discovery.image:
                return self  # It may be in that image. The pod checks its options.
            advice = "If it is from a package that is not installed here, name an image that has it in discovery.image"
            raise _at_fields([(("discovery", "type"), f"{unknown('extractor', name, extractor_names())} ({advice})")])
        self.require(has_git or "system" in extractor.reads, f"{name} reads files; say where, in discovery.git")
        self.require(
            not has_git or "files" in extractor.reads,
            f"{name} scans a running system; remove discovery.git, or use a DatabaseProxy for migrations",
        )
        git_url = discovery.git.url if discovery.git else None
        try:
            extractor.options.from_source(discovery.options, self.uri, discovery.include, discovery.exclude, git_url)
        except OptionsError as error:
            raise _at_fields(error.problems) from None
        return self

    @property
    def discovery_type(self) -> str:
        return (self.discovery and self.discovery.type) or parse_uri(self.uri).scheme

    @property
    def extractor(self) -> ExtractorSpec | None:
        """None if the extractor is not installed here, but only in `discovery.image`."""
        return find_extractor(self.discovery_type)

    def scanner(self, source: Declarer) -> Declarer:
        """The declarer of what its discovery finds. An unknown extractor only observes, and so makes no home."""
        extractor = self.extractor
        origin, annotates = (extractor.origin, extractor.annotates) if extractor else ("observed", False)
        return source.model_copy(update={"kind": SCAN, "origin": origin, "annotates": annotates})

    @property
    def discovery_reads_catalog(self) -> bool:
        """Whether its pod may ask which assets the catalog has. One that runs a repository's code may not."""
        if extractor := self.extractor:
            return "system" in extractor.reads or extractor.uses_catalog
        return not (self.discovery and self.discovery.git)

    def declaration(self, workspace: str) -> Declaration:
        roles = self.model_dump(include=set(_ROLE_FIELDS))
        return Declaration(
            sources=[Source(**self.to_dict(*MEMBER_FIELDS, *_ROLE_FIELDS, "discovery"))],
            role_sets=[RoleSet(uri=self.uri, **roles)] if any(roles.values()) else [],
        )


def _at_fields(problems: Sequence[tuple[tuple[str, ...], str]]) -> ValidationError:
    """Raised in a validator, it gives each problem the field that it concerns, and so a line in the file."""
    details = [
        InitErrorDetails(type="value_error", loc=path, input=None, ctx={"error": ValueError(message)})
        for path, message in problems
    ]
    return ValidationError.from_exception_data("SourceSpec", details)
