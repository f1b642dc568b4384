"""The Spark schema extractor's options."""

from typing import Annotated

from headwater.extractors.sdk.fields import AssetUri, Files
from headwater.extractors.sdk.options import FromSource, Metavar, Options
from headwater.extractors.sdk.spec import ExtractorSpec


class SparkSchemaOptions(Options):
    """The columns of one asset, from a Spark StructType as JSON. Several files are merged."""

    files: Files
    uri: Annotated[AssetUri, Metavar("URI"), FromSource("uri")]
    """The asset that the files describe."""


SPEC = ExtractorSpec(
    name="spark-schema",
    options=SparkSchemaOptions,
    prepare="headwater.extractors.spark_schema.extract:prepare",
    reads=("files",),
    extra="spark-schema",
    image=None,
)
