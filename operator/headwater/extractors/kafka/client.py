"""Asks the brokers. A part that the user may not read comes back as None.

Reads a topic's schema from a registry with Confluent's API, through the extractors of schema files.
"""

import logging
import tempfile
import time
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
    TopicMetadata,
)
from pydantic import Field, JsonValue, TypeAdapter

from headwater.extractors.sdk.credentials import Credentials
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.http import HttpClient, ResponseModel
from headwater.extractors.sdk.plan import Extraction
from headwater.extractors.sdk.spec import needs_extra
from headwater.model.base import digest
from headwater.model.declaration import SCHEMA_FORMAT, Asset
from headwater.model.errors import InvalidInputError, UnavailableError, UsageError

T = TypeVar("T")

_FORBIDDEN = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
)
_GONE = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.GROUP_ID_NOT_FOUND)
_WILL_NOT_PASS = (KafkaError._AUTHENTICATION, KafkaError._SSL)
_QUIET = logging.Logger("librdkafka", logging.CRITICAL + 1)

_FORMATS = {"AVRO": ("avro", ".avsc"), "PROTOBUF": ("protobuf", ".proto"), "JSON": ("json-schema", ".json")}
_MAX_REFERENCES = 1000


class NoAuthorizerError(Exception):
    """The brokers let everybody do everything."""


class Admin:
    def __init__(self, brokers: str, login: Credentials, *, tls: bool, mechanism: str, timeout: float) -> None:
        self._brokers, self._login, self._timeout = brokers, login, timeout
        self._complaints: list[KafkaError] = []
        protocol = ("SASL_" if login.username else "") + ("SSL" if tls or login.has_certificates else "PLAINTEXT")
        sasl = {"sasl.mechanism": mechanism, "sasl.username": login.username, "sasl.password": login.password or ""}
        settings: dict[str, Any] = {
            "bootstrap.servers": brokers,
            "client.id": "headwater",
            "security.protocol": protocol,
            "ssl.ca.location": login.ca_file or ("probe" if tls else None),
            "ssl.certificate.location": login.cert_file,
            "ssl.key.location": login.key_file,
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "socket.timeout.ms": int(timeout * 1000),
            "error_cb": self._complaints.append,
            "logger": _QUIET,
            **(sasl if login.username else {}),
        }
        try:
            self._client = AdminClient({name: value for name, value in settings.items() if value is not None})
        except KafkaException as error:
            raise UsageError(f"Cannot set up Kafka's client: {login.masked(error.args[0].str())}") from None

    def topics(self) -> Mapping[str, TopicMetadata]:
        """Those that the user may describe."""
        deadline = time.monotonic() + self._timeout
        while True:
            # The client would try a wrong password again until the time is up.
            reached = self._client.describe_cluster(request_timeout=1)
            if not reached.exception():
                break
            self._client.poll(0)
            if time.monotonic() > deadline or any(each.code() in _WILL_NOT_PASS for each in self._complaints):
                raise self._failure(None)
        try:
            return self._client.list_topics(timeout=self._timeout).topics
        except KafkaException as error:
            raise self._failure(error.args[0]) from None

    def hidden_topics(self, names: Collection[str]) -> list[str]:
        """Of those that were not listed, the ones that may still be there."""
        asked = self._client.describe_topics(TopicCollection(list(names))) if names else {}
        return [name for name, answer in asked.items() if self._code_of(answer) != KafkaError.UNKNOWN_TOPIC_OR_PART]

    def settings(self, topics: Collection[str]) -> dict[str, dict[str, str | None] | None]:
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in topics]
        asked = self._client.describe_configs(resources) if resources else {}
        answers = {resource.name: self._unless_forbidden(answer) for resource, answer in asked.items()}
        return {name: each and {key: entry.value for key, entry in each.items()} for name, each in answers.items()}

    def acls(self) -> list[AclBinding] | None:
        every: Any = None
        of_topics = AclBindingFilter(
            ResourceType.TOPIC, every, ResourcePatternType.ANY, every, every, AclOperation.ANY, AclPermissionType.ANY
        )
        # The client answers with an empty list where the broker refuses, or has no authorizer.
        cluster = self._unless_forbidden(self._client.describe_cluster(include_authorized_operations=True))
        if not cluster or AclOperation.DESCRIBE not in (cluster.authorized_operations or ()):
            return None
        (broker,) = self._client.describe_configs(
            [ConfigResource(ResourceType.BROKER, str(cluster.nodes[0].id))]
        ).values()
        authorizer = (self._unless_forbidden(broker) or {}).get("authorizer.class.name")
        if authorizer and not (authorizer.value or authorizer.is_sensitive):
            raise NoAuthorizerError
        found: list[AclBinding] | None = self._unless_forbidden(self._client.describe_acls(of_topics))
        return found

    def groups(self) -> dict[str, set[str] | None]:
        """The topics that each consumer group has offsets in or is reading now."""
        listing = self._client.list_consumer_groups().result()
        if listing.errors:  # A broker is missing from the list.
            raise self._failure(listing.errors[0])
        names = [each.group_id for each in listing.valid]
        described = self._client.describe_consumer_groups(names) if names else {}
        offsets = {
            name: self._client.list_consumer_group_offsets([ConsumerGroupTopicPartitions(name)])[name] for name in names
        }
        found: dict[str, set[str] | None] = {}
        for name in names:
            group, committed = self._unless_forbidden(described[name]), self._unless_forbidden(offsets[name])
            assigned = (
                [each for member in group.members if member.assignment for each in member.assignment.topic_partitions]
                if group
                else []
            )
            found[name] = committed and {each.topic for each in (*committed.topic_partitions, *assigned)}
        return found

    def _code_of(self, answer: Future[Any]) -> int | None:
        error = answer.exception()
        return error.args[0].code() if isinstance(error, KafkaException) else None

    def _unless_forbidden(self, answer: Future[T]) -> T | None:
        try:
            return answer.result()
        except KafkaException as error:
            if error.args[0].code() in (*_FORBIDDEN, *_GONE):
                return None
            raise self._failure(error.args[0]) from None

    def _failure(self, error: KafkaError | None) -> UnavailableError:
        self._client.poll(0)
        telling = [each for each in self._complaints if each.code() != KafkaError._ALL_BROKERS_DOWN]
        cause = error or next(reversed(telling), None)
        words = self._login.masked(cause.str()) if cause else f"no answer in {self._timeout:g} s"
        return UnavailableError(f"Cannot read Kafka at {self._brokers}: {words}")


class _Reference(ResponseModel):
    name: str
    subject: str
    version: str


class _Version(ResponseModel):
    text: str = Field(alias="schema")
    type: str | None = Field(None, alias="schemaType")
    version: int
    references: list[_Reference] | None = None


class Registry:
    def __init__(self, rest: HttpClient) -> None:
        self._rest = rest
        self._subjects = set(TypeAdapter(list[str]).validate_python(rest.get("/subjects")))

    def describe(self, topic: str, uri: str) -> Asset | None:
        """What the subject TOPIC-value says of it. One that cannot be read is an InvalidInputError."""
        subject = f"{topic}-value"
        if subject not in self._subjects:
            return None
        latest = self._version(subject, "latest")
        if (latest.type or "AVRO") not in _FORMATS:
            raise InvalidInputError(f"its type {latest.type} is not known")
        format, suffix = _FORMATS[latest.type or "AVRO"]
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder).resolve()
            files = self._write(latest, root / f"{subject}{suffix}", root, format)
            try:
                found = _extract(format, files, Repository("registry/subjects", root)).files[files[0].name].assets
            except InvalidInputError as error:
                raise InvalidInputError(" ".join(str(error).replace(f"{root}/", "").split())) from None
        if not found:
            raise InvalidInputError("it is no record or message, so it has no columns")
        properties: dict[str, JsonValue] = {
            SCHEMA_FORMAT: format,
            "schemaSubject": subject,
            "schemaVersion": latest.version,
        }
        # A Protobuf file's first message is the one that serialisers take by default.
        return Asset(uri=uri, description=found[0].description, properties=properties, schema_=found[0].schema_)

    def _version(self, subject: str, version: str) -> _Version:
        refusals = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
        if (found := self._rest.get_unless(refusals, "/subjects/{}/versions/{}", subject, version)) is None:
            raise InvalidInputError(f"the registry does not show the subject {subject}")
        return _Version.model_validate(found)

    def _write(self, latest: _Version, file: Path, root: Path, format: str) -> list[Path]:
        """The schema and all that it refers to, each under the name by which it is referred to."""
        waiting, written = [(file, latest)], {file}
        for path, version in waiting:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(version.text, encoding="utf-8")
            for each in version.references or ():
                name = PurePosixPath(each.name)
                is_path = format != "avro" and not (name.is_absolute() or ".." in name.parts or ":" in each.name)
                place = root / (name if is_path else f"{digest([each.name])}{file.suffix}")
                if place not in written and len(written) < _MAX_REFERENCES:
                    written.add(place)
                    waiting.append((place, self._version(each.subject, each.version)))
        return [path for path, _ in waiting]


def _extract(format: str, files: list[Path], repository: Repository) -> Extraction:
    with needs_extra("kafka"):
        if format == "avro":
            from headwater.extractors.avro.extract import extract_avro

            return extract_avro(files, repository)
        if format == "protobuf":
            from headwater.extractors.protobuf.extract import read_protobuf

            return read_protobuf(files[:1], repository, [repository.root])
        from headwater.extractors.json_schema.extract import extract_json_schemas

        return extract_json_schemas(files, repository)
