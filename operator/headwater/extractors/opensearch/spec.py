"""The options of `register opensearch`."""

from typing import Annotated

from headwater.extractors.sdk.credentials import HTTP_CREDENTIALS
from headwater.extractors.sdk.fields import ApiUrl, ScanOptions, names_system
from headwater.extractors.sdk.options import FromSource, Metavar, Positional
from headwater.extractors.sdk.spec import ExtractorSpec


class OpenSearchOptions(ScanOptions):
    """OpenSearch's indices, aliases and data streams, with their mappings and roles."""

    uri: Annotated[str, names_system("opensearch"), Metavar("URI"), Positional(), FromSource("uri")]
    """The cluster, as opensearch://host:9200."""
    url: ApiUrl = None


SPEC = ExtractorSpec(
    name="opensearch",
    options=OpenSearchOptions,
    prepare="headwater.extractors.opensearch.extract:prepare",
    reads=("system",),
    origin="observed",
    credentials=(HTTP_CREDENTIALS,),
)
