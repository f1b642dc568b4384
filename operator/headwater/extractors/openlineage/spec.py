"""The OpenLineage extractor's options."""

from headwater.extractors.sdk.fields import Files
from headwater.extractors.sdk.options import Options
from headwater.extractors.sdk.spec import ExtractorSpec


class OpenLineageOptions(Options):
    """Jobs, datasets and their lineage, from OpenLineage events in JSON or JSON Lines."""

    files: Files


SPEC = ExtractorSpec(
    name="openlineage",
    options=OpenLineageOptions,
    prepare="headwater.extractors.openlineage.extract:prepare",
    reads=("files",),
    origin="observed",
    checks=False,
)
