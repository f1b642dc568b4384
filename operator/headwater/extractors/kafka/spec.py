"""The options of `register kafka`."""

from typing import Annotated, Literal

from headwater.extractors.sdk.credentials import CERTIFICATES, LOGIN, CredentialSet
from headwater.extractors.sdk.fields import ScanOptions, WebAddress, names_system
from headwater.extractors.sdk.options import FromSource, Metavar, Positional
from headwater.extractors.sdk.spec import ExtractorSpec

BROKER_CREDENTIALS = CredentialSet((*LOGIN, *CERTIFICATES))
REGISTRY_CREDENTIALS = CredentialSet(variable_prefix="HEADWATER_REGISTRY_", key_prefix="registry.")


class KafkaOptions(ScanOptions):
    """A Kafka cluster's topics, consumer groups, ACLs and schemas."""

    uri: Annotated[str, names_system("kafka"), Metavar("URI"), Positional(), FromSource("uri")]
    """The cluster, as kafka://broker:9092."""
    address: Annotated[str | None, Metavar("HOST:PORT,...")] = None
    """The brokers to connect to, if they differ from the URI's."""
    tls: bool = False
    """Use TLS. A certificate implies it, and so does a user name for brokers that are not on loopback."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    """The SASL mechanism that sends the user name and password."""
    schema_registry: Annotated[WebAddress | None, Metavar("URL")] = None
    """The address of a schema registry that has Confluent's API."""


SPEC = ExtractorSpec(
    name="kafka",
    options=KafkaOptions,
    prepare="headwater.extractors.kafka.extract:prepare",
    reads=("system",),
    origin="observed",
    credentials=(BROKER_CREDENTIALS, REGISTRY_CREDENTIALS),
    extra="kafka",
)
