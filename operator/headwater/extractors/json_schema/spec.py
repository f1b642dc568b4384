"""The JSON Schema extractor's options."""

from headwater.extractors.sdk.fields import FileOptions
from headwater.extractors.sdk.spec import ExtractorSpec


class JsonSchemaOptions(FileOptions):
    """One asset for each JSON Schema, from files in JSON or YAML."""


SPEC = ExtractorSpec(
    name="json-schema",
    options=JsonSchemaOptions,
    prepare="headwater.extractors.json_schema.extract:prepare",
    reads=("files",),
    extra="json-schema",
)
