"""Topics and ACLs on a test broker."""

from confluent_kafka.admin import AclBinding, NewTopic

from dev.shell import wait_for


def create_topics(kafka, *names, partitions=1, **config):
    settings = {name.replace("_", "."): value for name, value in config.items()}
    for answer in kafka.admin.create_topics([NewTopic(name, partitions, config=settings) for name in names]).values():
        answer.result()
    wait_for("the topics", lambda: kafka.admin.list_topics().topics.keys() >= set(names))


def allow(kafka, user, operation, name, *, of="TOPIC", pattern="LITERAL", permission="ALLOW", host="*"):
    binding = AclBinding(of, name, pattern, f"User:{user}", host, operation, permission)
    kafka.admin.create_acls([binding])[binding].result()


def allow_scanning(kafka, user):
    """The least that the docs ask for."""
    allow(kafka, user, "DESCRIBE", "*")
    allow(kafka, user, "DESCRIBE_CONFIGS", "*")
    allow(kafka, user, "DESCRIBE", "*", of="GROUP")
    allow(kafka, user, "DESCRIBE", "kafka-cluster", of="BROKER")
