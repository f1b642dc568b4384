"""The options of `register kafka-connect`."""

from typing import Annotated, Self

from pydantic import model_validator

from headwater.extractors.sdk.credentials import HTTP_CREDENTIALS
from headwater.extractors.sdk.fields import ApiUrl, OptionalFiles, ScanOptions, names_system
from headwater.extractors.sdk.options import FromSource, Metavar, Positional
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.errors import InvalidInputError


class KafkaConnectOptions(ScanOptions):
    """Kafka Connect's connectors, with lineage from table to topic to target."""

    uri: Annotated[str | None, names_system("kafka-connect"), Metavar("URI"), Positional(), FromSource("uri")] = None
    """The workers, as kafka-connect://host:8083."""
    kafka: Annotated[str, names_system("kafka"), Metavar("URI")]
    """The Kafka cluster that holds the connectors' topics, as kafka://broker:9092."""
    files: OptionalFiles = []
    """Read the connectors' settings from these files, in place of a worker."""
    url: ApiUrl = None

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        if not (self.uri or self.files):
            raise InvalidInputError("Give --uri, to ask a worker, or --files.")
        return self


SPEC = ExtractorSpec(
    name="kafka-connect",
    options=KafkaConnectOptions,
    prepare="headwater.extractors.kafka_connect.extract:prepare",
    reads=("system", "files"),
    origin="observed",
    uses_catalog=True,
    credentials=(HTTP_CREDENTIALS,),
    extra="kafka-connect",
)
