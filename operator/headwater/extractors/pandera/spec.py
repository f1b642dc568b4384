"""The Pandera extractor's options."""

from typing import Annotated, Any, Self

from pydantic import model_validator

from headwater.extractors.sdk.credentials import USER_CODE_CREDENTIALS
from headwater.extractors.sdk.environment import UserCodeOptions
from headwater.extractors.sdk.fields import AssetUri, ObjectReference, OptionalFiles
from headwater.extractors.sdk.options import FromSource, Metavar, OnlyIn, Positional
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.errors import InvalidInputError


class PanderaOptions(UserCodeOptions):
    """The columns and checks that a Pandera schema expects of one asset."""

    schema_: Annotated[Any, Positional(), OnlyIn("python")] = None
    """A DataFrameSchema, a DataFrameModel, or the path of its YAML or JSON."""
    object: ObjectReference = None
    """The DataFrameSchema or DataFrameModel to import."""
    files: Annotated[OptionalFiles, Metavar("PATH"), FromSource("path", unless="object")] = []
    """The schema's YAML or JSON file, in place of an object."""
    uri: Annotated[AssetUri, Metavar("URI"), FromSource("uri")]
    """The asset that the schema describes."""

    @model_validator(mode="after")
    def _has_one_schema(self) -> Self:
        if (self.schema_ is not None) + bool(self.object) + bool(self.files) != 1:
            raise InvalidInputError("Give either --object or --files.")
        return self


SPEC = ExtractorSpec(
    name="pandera",
    options=PanderaOptions,
    prepare="headwater.extractors.pandera.extract:prepare",
    reads=("files",),
    annotates=True,
    credentials=(USER_CODE_CREDENTIALS,),
    extra="pandera",
    image=None,
)
