"""The options of `register s3`."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from headwater.extractors.sdk.credentials import LOGIN, CredentialSet
from headwater.extractors.sdk.fields import ScanOptions, WebAddress
from headwater.extractors.sdk.options import FromSource, Metavar, OnlyIn, Positional
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.errors import InvalidInputError
from headwater.model.uri import Uri, parse_uri

CREDENTIALS = CredentialSet((*LOGIN, "ca_file"), client_prefixes=("AWS_",))


def _parse_day(written: str) -> date:
    try:
        return date.fromisoformat(written.strip("/").replace("/", "-"))
    except ValueError:
        raise InvalidInputError("write the dates as in 2024-04-06") from None


Day = Annotated[date, BeforeValidator(_parse_day)]
CsvHeader = Literal["auto", "present", "absent"]


class S3Options(ScanOptions):
    """The files in an S3 bucket, as one asset for each pattern of names, with sampled schemas."""

    bucket: Annotated[str | None, Metavar("NAME"), Positional()] = None
    """The bucket's name."""
    uri: Annotated[str | None, Metavar("URI"), FromSource("uri")] = None
    """The bucket as s3://bucket, perhaps with a folder, in place of its name."""
    endpoint_url: Annotated[WebAddress | None, Metavar("URL")] = None
    """The address of a store other than AWS's, such as MinIO."""
    region: Annotated[str | None, Metavar("NAME")] = None
    """The bucket's region. By default, the environment's."""
    include_prefix: Annotated[list[str], Metavar("PREFIX")] = []
    """Read only the keys with this prefix. Repeatable."""
    exclude_prefix: Annotated[list[str], Metavar("PREFIX")] = []
    """Leave out the keys with this prefix. Repeatable."""
    lookback_days: Annotated[int, Field(ge=1), Metavar("DAYS")] = 2
    """Sample files from this many days, counted back from an asset's newest."""
    recent_file_count: Annotated[int, Field(ge=1, le=100), Metavar("COUNT")] = 3
    """How many files to sample of each asset."""
    row_sample_count: Annotated[int, Field(ge=1, le=1_000_000), Metavar("COUNT")] = 1000
    """How many rows to sample of each file."""
    csv_header: CsvHeader = "auto"
    """Whether CSV and TSV files begin with a header. With auto, a first row is one only on evidence."""
    profile_ranges: bool = False
    """Add the least and greatest values and lengths to the profiles. Every reader of the catalog sees those values."""
    skip_profiling: bool = False
    """Keep only the columns' names and types, and no profiles."""
    history: Annotated[tuple[Day, Day] | None, Metavar("FROM TO"), OnlyIn("command")] = None
    """Only report how schemas changed between two dates."""

    @property
    def location(self) -> Uri:
        return parse_uri(self.uri or f"s3://{str(self.bucket).removeprefix('s3://')}")

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if bool(self.bucket) == bool(self.uri):
            raise InvalidInputError("Give either --bucket or --uri.")
        if self.location.scheme != "s3" or not re.fullmatch(r"[\w.-]+", self.location.authority or ""):
            raise InvalidInputError("Name the bucket as in --bucket lake, or --uri s3://lake.")
        if self.profile_ranges and self.skip_profiling:
            raise InvalidInputError("Give either --profile-ranges or --skip-profiling.")
        if self.history and self.history[0] > self.history[1]:
            raise InvalidInputError("Give --history the earlier date first.")
        return self


SPEC = ExtractorSpec(
    name="s3",
    options=S3Options,
    prepare="headwater.extractors.s3.extract:prepare",
    reads=("system",),
    origin="observed",
    credentials=(CREDENTIALS,),
    extra="s3",
)
