"""The options of `register flink`."""

from typing import Annotated, Self

from pydantic import model_validator

from headwater.extractors.sdk.credentials import HTTP_CREDENTIALS
from headwater.extractors.sdk.fields import ApiUrl, OptionalFiles, RepositoryUrl, ScanOptions, names_system
from headwater.extractors.sdk.options import FromSource, Metavar, Positional
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.errors import InvalidInputError


class FlinkOptions(ScanOptions):
    """A Flink cluster's jobs, or with --files the tables and column lineage of Flink SQL."""

    uri: Annotated[str | None, names_system("flink"), Metavar("URI"), Positional(), FromSource("uri")] = None
    """The cluster, as flink://host:8081."""
    files: OptionalFiles = []
    """Read these SQL files, in place of the cluster."""
    repository: RepositoryUrl = None
    url: ApiUrl = None

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        if not (self.uri or self.files):
            raise InvalidInputError("Give --uri, to ask a cluster, or --files.")
        return self


SPEC = ExtractorSpec(
    name="flink",
    options=FlinkOptions,
    prepare="headwater.extractors.flink.extract:prepare",
    reads=("system", "files"),
    origin="observed",
    uses_catalog=True,
    credentials=(HTTP_CREDENTIALS,),
)
