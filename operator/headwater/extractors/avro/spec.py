"""The Avro extractor's options."""

from headwater.extractors.sdk.fields import FileOptions
from headwater.extractors.sdk.spec import ExtractorSpec


class AvroOptions(FileOptions):
    """Avro records, from schemas (.avsc), protocols (.avpr) or the headers of data files (.avro)."""


SPEC = ExtractorSpec(
    name="avro",
    options=AvroOptions,
    prepare="headwater.extractors.avro.extract:prepare",
    reads=("files",),
    extra="avro",
)
