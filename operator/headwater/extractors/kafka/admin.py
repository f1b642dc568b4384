"""A client of Kafka's admin API. What the user may not read comes back as None."""

import logging
import re
import time
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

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

from headwater.extractors.kafka.bootstrap import advertised_hosts, split_brokers
from headwater.extractors.kafka.spec import KafkaOptions
from headwater.extractors.sdk.credentials import Credentials
from headwater.model.errors import UnavailableError, UsageError

T = TypeVar("T")

_FORBIDDEN = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
)
_GONE = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.GROUP_ID_NOT_FOUND)
_QUIET = logging.Logger("librdkafka", logging.CRITICAL + 1)


class NoAuthorizerError(Exception):
    """The brokers let everybody do everything."""


class Authorization(NamedTuple):
    bindings: list[AclBinding]
    superusers: list[str] | None
    """None if the broker does not tell."""


class Admin:
    def __init__(self, brokers: str, credentials: Credentials, options: KafkaOptions) -> None:
        self._brokers, self._credentials, self._timeout = brokers, credentials, options.timeout
        self._errors: list[KafkaError] = []
        self._uses_tls = _uses_tls(brokers, credentials, options)
        encryption = "SSL" if self._uses_tls else "PLAINTEXT"
        settings: dict[str, Any] = {
            "bootstrap.servers": brokers,
            "client.id": "headwater",
            "security.protocol": f"SASL_{encryption}" if credentials.username else encryption,
            "ssl.ca.location": (credentials.authorities or "probe") if self._uses_tls else None,
            "enable.ssl.certificate.verification": credentials.verifies,
            "ssl.endpoint.identification.algorithm": "https" if credentials.verifies else "none",
            "ssl.certificate.location": credentials.cert_file,
            "ssl.key.location": credentials.key_file,
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "socket.timeout.ms": options.timeout * 1000,
            "error_cb": self._errors.append,
            "logger": _QUIET,
        }
        if credentials.username:
            settings["sasl.mechanism"] = options.sasl_mechanism
            settings |= {"sasl.username": credentials.username, "sasl.password": credentials.password or ""}
        try:
            self._client = AdminClient({name: value for name, value in settings.items() if value is not None})
        except KafkaException as error:
            raise UsageError(f"Cannot set up Kafka's client: {credentials.masked(error.args[0].str())}") from None

    def topics(self) -> Mapping[str, TopicMetadata]:
        """The topics that the user may describe."""
        deadline = time.monotonic() + self._timeout
        # The client would try a wrong password again until the time is up, so each request gets only a second.
        while self._client.describe_cluster(request_timeout=1).exception():
            self._client.poll(0)
            if time.monotonic() > deadline or any(map(_is_fatal, self._errors)):
                raise self._failure(None)
        try:
            return self._client.list_topics(timeout=self._timeout).topics
        except KafkaException as error:
            raise self._failure(error.args[0]) from None

    def hidden_topics(self, names: Collection[str]) -> list[str]:
        """Which of these unlisted topics may still exist, because the broker refuses to describe them."""
        futures = self._client.describe_topics(TopicCollection(list(names))) if names else {}
        return [name for name, future in futures.items() if _error_code(future) != KafkaError.UNKNOWN_TOPIC_OR_PART]

    def settings(self, topics: Collection[str]) -> dict[str, dict[str, str | None] | None]:
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in topics]
        futures = self._client.describe_configs(resources) if resources else {}
        found = {resource.name: self._unless_forbidden(future) for resource, future in futures.items()}
        return {name: config and {key: entry.value for key, entry in config.items()} for name, config in found.items()}

    def acls(self) -> Authorization | None:
        """The ACLs of topics, and who needs none. Raises NoAuthorizerError if the brokers check none."""
        every: Any = None
        of_topics = AclBindingFilter(
            ResourceType.TOPIC, every, ResourcePatternType.ANY, every, every, AclOperation.ANY, AclPermissionType.ANY
        )
        # The client answers with an empty list where the broker refuses, or has no authorizer.
        cluster = self._unless_forbidden(self._client.describe_cluster(include_authorized_operations=True))
        if not cluster or AclOperation.DESCRIBE not in (cluster.authorized_operations or ()):
            return None
        first_broker = ConfigResource(ResourceType.BROKER, str(cluster.nodes[0].id))
        (broker,) = self._client.describe_configs([first_broker]).values()
        settings = self._unless_forbidden(broker)
        authorizer = (settings or {}).get("authorizer.class.name")
        if authorizer and not (authorizer.value or authorizer.is_sensitive):
            raise NoAuthorizerError
        found: list[AclBinding] | None = self._unless_forbidden(self._client.describe_acls(of_topics))
        # A broker lists super.users only if it is set, and as a rule withholds its value.
        named = settings["super.users"].value if settings and "super.users" in settings else "" if settings else None
        superusers = None if named is None else [name.strip() for name in named.split(";") if name.strip()]
        return None if found is None else Authorization(found, superusers)

    def groups(self) -> dict[str, set[str] | None]:
        """The topics that each consumer group has offsets in or is reading now."""
        listing = self._client.list_consumer_groups().result()
        if listing.errors:  # A broker is missing from the list.
            raise self._failure(listing.errors[0])
        names = [group.group_id for group in listing.valid]
        described = self._client.describe_consumer_groups(names) if names else {}
        offsets = {
            name: self._client.list_consumer_group_offsets([ConsumerGroupTopicPartitions(name)])[name] for name in names
        }
        found: dict[str, set[str] | None] = {}
        for name in names:
            group, committed = self._unless_forbidden(described[name]), self._unless_forbidden(offsets[name])
            assignments = [member.assignment for member in group.members if member.assignment] if group else []
            assigned = [partition for assignment in assignments for partition in assignment.topic_partitions]
            found[name] = committed and {partition.topic for partition in (*committed.topic_partitions, *assigned)}
        return found

    def _unless_forbidden(self, future: Future[T]) -> T | None:
        try:
            return future.result()
        except KafkaException as error:
            if error.args[0].code() in (*_FORBIDDEN, *_GONE):
                return None
            raise self._failure(error.args[0]) from None

    def _failure(self, error: KafkaError | None) -> UnavailableError:
        self._client.poll(0)
        specific = [reported for reported in self._errors if reported.code() != KafkaError._ALL_BROKERS_DOWN]
        cause = error or next(reversed(specific), None)
        message = self._credentials.masked(cause.str()) if cause else f"no answer in {self._timeout:g} s"
        if self._uses_tls and self._credentials.username and any(map(_is_about_tls, self._errors)):
            message = self._credentials.with_tls_advice(message)
        return UnavailableError(f"Cannot read Kafka at {self._brokers}: {message}")


def _uses_tls(brokers: str, credentials: Credentials, options: KafkaOptions) -> bool:
    """Raises where brokers on loopback, reached without TLS, would send the client and its password elsewhere."""
    if options.tls or credentials.has_certificates:
        return True
    if not credentials.username or credentials.insecure:
        return False
    if any(credentials.needs_tls(host) for host, _ in split_brokers(brokers)):
        return True
    for host in advertised_hosts(brokers, credentials, options):
        if credentials.needs_tls(host):
            raise credentials.refusal(f"the broker {host}, which {brokers} advertises", "Use a listener with TLS")
    return False


def _is_about_tls(error: KafkaError) -> bool:
    """A listener without TLS just hangs up."""
    return bool(error.code() == KafkaError._SSL or re.search("SSL_HANDSHAKE|SSL handshake", error.str()))


def _is_fatal(error: KafkaError) -> bool:
    return error.code() == KafkaError._AUTHENTICATION or _is_about_tls(error)


def _error_code(future: Future[Any]) -> int | None:
    error = future.exception()
    return error.args[0].code() if isinstance(error, KafkaException) else None
