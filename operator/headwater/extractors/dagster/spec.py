"""The Dagster extractor's options."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from headwater.extractors.sdk.credentials import USER_CODE_CREDENTIALS
from headwater.extractors.sdk.environment import UserCodeOptions
from headwater.extractors.sdk.fields import AssetUri, ObjectReference
from headwater.extractors.sdk.options import Metavar, OnlyIn, Positional
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.errors import InvalidInputError


def _check_deployment(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+(:[0-9]{1,4})?", name):
        raise InvalidInputError("give a name or a host, such as prod or dagster.acme.io")
    return name


class DagsterOptions(UserCodeOptions):
    """A Dagster code location's assets, with their schemas and lineage."""

    definitions: Annotated[Any, Positional(), OnlyIn("python")] = None
    """Definitions, a function that returns them, a repository or a list of assets. Give the client a `name` too."""
    object: ObjectReference = None
    """The Definitions to import."""
    deployment: Annotated[str, Metavar("NAME"), AfterValidator(_check_deployment)] = "default"
    """The deployment in the assets' URIs, as in dagster://DEPLOYMENT/key."""
    warehouse: Annotated[AssetUri | None, Metavar("URI")] = None
    """The server or database that dagster/table_name refers to."""

    @model_validator(mode="after")
    def _has_definitions(self) -> Self:
        if isinstance(self.definitions, str):
            raise InvalidInputError("Import the definitions, and pass the object itself.")
        if self.definitions is None and not self.object:
            raise InvalidInputError("Give the Definitions, with --object or as Python's first argument.")
        return self


SPEC = ExtractorSpec(
    name="dagster",
    options=DagsterOptions,
    prepare="headwater.extractors.dagster.extract:prepare",
    reads=("files",),
    credentials=(USER_CODE_CREDENTIALS,),
    extra="dagster",
    image=None,
)
