import json

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from dev.servers.kafka import PASSWORDS, Kafka
from dev.shell import free_port, wait_for
from tests.support.extractors.kafka import allow, allow_scanning, create_topics
from tests.support.extractors.scans import assets, let_in, rest_server, sign_in, types
from tests.support.manifests import source, workspace
from tests.support.network import HOST, OTHER_HOST

pytestmark = pytest.mark.slow

CLUSTER = "kafka://broker:9092"
MONEY = {"type": "record", "name": "shop.Money", "fields": [{"name": "cents", "type": "long"}]}
ORDER = {"type": "record", "name": "shop.Order", "fields": [{"name": "total", "type": "shop.Money"}]}


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    kafka = Kafka(tmp_path_factory.mktemp("kafka"), HOST)
    try:
        kafka.start()
        create_topics(kafka, "shop.orders", partitions=3, retention_ms="3600000")
        create_topics(kafka, "shop.carts", "shop.refunds", "audit", "_schemas")
        allow_scanning(kafka, "scanner")
        allow(kafka, "narrow", "DESCRIBE", "shop.", pattern="PREFIXED")
        allow(kafka, "billing", "READ", "shop.", pattern="PREFIXED")
        allow(kafka, "billing", "READ", "shop.carts", permission="DENY")
        allow(kafka, "billing", "READ", "shop.refunds", permission="DENY", host="10.0.0.9")
        allow(kafka, "checkout", "WRITE", "shop.orders")
        allow(kafka, "mirror", "READ", "*")
        allow(kafka, "mirror", "ALL", "audit", permission="DENY")
        allow(kafka, "*", "READ", "shop.refunds")
        for group, topic in {"billing/eu": "shop.orders", "auditor": "audit"}.items():
            consumer = Consumer({"bootstrap.servers": kafka.address, "group.id": group})
            wait_for("the group", lambda: commits(consumer, topic))  # noqa: B023
            consumer.close()
        yield kafka
    finally:
        kafka.stop()


def commits(consumer, topic):
    try:
        return consumer.commit(offsets=[TopicPartition(topic, 0, 0)], asynchronous=False)
    except Exception:  # The first one makes the topic of offsets.
        return None


@pytest.fixture
def scan(kafka, monkeypatch):
    sign_in(monkeypatch, "scanner", PASSWORDS["scanner"])
    return ("kafka", "--uri", CLUSTER, "--address", f"127.0.0.1:{kafka.sasl_port}")


def test_topics_and_consumer_groups(cli, scan):
    assert cli("register", *scan).err == ""
    found = assets(cli)
    topics = {"shop.orders", "shop.carts", "shop.refunds", "audit", "groups/auditor", "groups/billing%2Feu"}
    assert {uri.removeprefix(f"{CLUSTER}/") for uri in found} == topics
    orders = cli.json("show", f"{CLUSTER}/shop.orders")
    assert (
        orders["properties"].items() >= {"partitions": 3, "retentionMs": 3_600_000, "cleanupPolicy": "delete"}.items()
    )
    assert orders["lineage"]["downstream"] == [f"{CLUSTER}/groups/billing%2Feu"]
    assert cli.json("register", *scan)["changes"] == []
    cli.ok("validate", "-f", "-", stdin=cli.ok("register", *scan, "-o", "yaml"))


def test_acls_are_literal_prefixed_wildcard_or_denials(cli, scan):
    cli.ok("register", *scan)
    assert let_in(cli, f"{CLUSTER}/shop.orders") == {"User:billing", "User:mirror"}
    assert let_in(cli, f"{CLUSTER}/shop.orders", "--write") == {"User:checkout"}
    assert let_in(cli, f"{CLUSTER}/shop.carts") == {"User:mirror"}
    assert let_in(cli, f"{CLUSTER}/shop.refunds") == {"User:billing", "User:mirror", "PUBLIC"}
    assert let_in(cli, f"{CLUSTER}/audit") == set()


def test_access_is_not_complete_while_the_brokers_withhold_their_superusers(cli, apply, scan):
    cli.ok("register", *scan)
    report = cli.json("access", f"{CLUSTER}/shop.carts")
    assert not report["complete"]
    assert report["notes"] == ["The brokers do not tell who is in super.users, and those need no ACL."]
    assert apply(workspace(), source("kafka", CLUSTER, roles=[{"name": "User:admin", "superuser": True}])).code == 0
    assert cli.json("access", f"{CLUSTER}/shop.carts")["complete"]


def test_include_and_exclude(cli, scan):
    cli.ok("register", *scan, "--include=shop.*,_sch*", "--exclude=*.carts,*.orders")
    assert set(assets(cli)) == {f"{CLUSTER}/shop.refunds", f"{CLUSTER}/_schemas"}


def test_scans_that_include_other_topics_both_stay(cli, scan):
    cli.ok("register", *scan)
    whole = cli.export()
    for pattern in ("audit", "shop.o*"):
        cli.ok("register", *scan, "--include", pattern)
        assert cli.export() == whole
        assert cli.json("check", *scan, "--include", pattern)["changes"] == []


def test_what_is_forbidden_stays_and_what_is_deleted_goes(cli, kafka, scan, monkeypatch):
    cli.ok("register", *scan)
    before = cli.export()
    create_topics(kafka, "shop.short-lived")
    cli.ok("register", *scan)
    kafka.admin.delete_topics(["shop.short-lived"])["shop.short-lived"].result()
    wait_for("the deletion", lambda: "shop.short-lived" not in kafka.admin.list_topics().topics)

    sign_in(monkeypatch, "narrow", PASSWORDS["narrow"])
    result = cli("register", *scan)
    for cause in ("may not describe audit", "DescribeConfigs", "may not read the ACLs"):
        assert cause in result.err
    assert cli.export() == before


def test_tls_and_scram(cli, kafka, monkeypatch):
    scram = UserScramCredentialUpsertion(
        "scanner", ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), b"by-scram"
    )
    kafka.admin.alter_user_scram_credentials([scram])["scanner"].result()
    sign_in(monkeypatch, "scanner", "by-scram")
    flags = (
        "register",
        "kafka",
        f"--uri=kafka://127.0.0.1:{kafka.tls_port}",
        "--sasl-mechanism=SCRAM-SHA-512",
        "--tls",
    )
    untrusted = cli(*flags)
    assert untrusted.code == 3
    assert "certificate verify failed" in untrusted.err
    monkeypatch.setenv("HEADWATER_SCAN_CA_FILE", str(kafka.certificate))
    cli.ok(*flags)
    assert len(assets(cli)) == 6
    on_loopback = ("register", "kafka", f"--uri=kafka://127.0.0.1:{kafka.sasl_port}", "--sasl-mechanism=SCRAM-SHA-512")
    monkeypatch.delenv("HEADWATER_SCAN_CA_FILE")
    cli.ok(*on_loopback)
    assert "it has PLAIN, SCRAM-SHA-512" in cli(*on_loopback, "--sasl-mechanism=SCRAM-SHA-256").err
    assert "does it use TLS" in cli(*flags[:-1]).err


def test_a_password_does_not_leave_the_machine_in_the_clear(remote, network, kafka, scan):
    port = network.relay(kafka.pods_port, port=kafka.pods_port)
    refused = remote("register", *scan, f"--address={HOST}:{port}")
    assert (refused.code, "do without that check with --insecure" in refused.err) == (3, True), refused
    assert PASSWORDS["scanner"].encode() not in network.received
    assert remote("register", *scan, f"--address={HOST}:{port}", "--insecure").code == 0
    assert PASSWORDS["scanner"].encode() in network.received


def test_nor_does_it_go_to_a_broker_that_one_on_loopback_advertises(remote, network, kafka, scan):
    connections = []
    network.serve(connections.append, kafka.pods_port)
    refused = remote("register", *scan, f"--address=localhost:{network.relay(kafka.pods_port)}")
    assert (refused.code, connections) == (2, [])
    assert f"the broker {HOST}, which localhost" in refused.err


def test_a_user_name_turns_on_verified_tls(remote, network, kafka, scan, monkeypatch):
    port = network.relay(kafka.pods_port, tls=True, port=kafka.pods_port)
    assert "authority in HEADWATER_SCAN_CA_FILE" in remote("register", *scan, f"--address={HOST}:{port}").err
    monkeypatch.setenv("SSL_CERT_FILE", str(network.certificate))
    assert "certificate verify failed" in remote("register", *scan, f"--address={OTHER_HOST}:{port}").err
    assert not network.received
    assert remote("register", *scan, f"--address={HOST}:{port}").code == 0
    assert remote("register", *scan, f"--address={OTHER_HOST}:{port}", "--tls", "--insecure").code == 0


def test_a_wrong_password_and_a_closed_port(cli, scan, monkeypatch):
    sign_in(monkeypatch, "scanner", "wr0ng-one")
    wrong, closed = cli("register", *scan), cli("register", *scan, f"--address=127.0.0.1:{free_port()}", "--timeout=3")
    assert wrong.code == 3
    assert "Invalid username or password" in wrong.err
    assert "wr0ng" not in wrong.err
    assert closed.code == 3
    assert "Connection refused" in closed.err
    assert closed.err.count("\n") == 1


def version(schema, kind=None, **references):
    listed = [{"name": name, "subject": subject, "version": 1} for name, subject in references.items()]
    text = schema if isinstance(schema, str) else json.dumps(schema)
    return {"schema": text, "version": 1, "id": 7, "references": listed} | ({"schemaType": kind} if kind else {})


def test_schemas_come_from_the_registry_with_their_references(cli, scan, monkeypatch):
    cart = 'syntax = "proto3"; import "shop/line.proto"; message Cart { repeated Line lines = 1; } message Other {}'
    refund = {"type": "object", "properties": {"by": {"$ref": "user.json"}}}
    answers = {
        "/subjects": ["shop.orders-value", "shop.carts-value", "shop.refunds-value", "money", "line", "user"],
        "/subjects/shop.orders-value/versions/latest": version(ORDER, **{"shop.Money": "money"}),
        "/subjects/money/versions/1": version(MONEY),
        "/subjects/shop.carts-value/versions/latest": version(cart, "PROTOBUF", **{"shop/line.proto": "line"}),
        "/subjects/line/versions/1": version('syntax = "proto3"; message Line { string sku = 1; }', "PROTOBUF"),
        "/subjects/shop.refunds-value/versions/latest": version(refund, "JSON", **{"user.json": "user"}),
        "/subjects/user/versions/1": version({"type": "object", "properties": {"id": {"type": "integer"}}}, "JSON"),
    }
    with rest_server(answers, "reader:s3cret") as url:
        scan = (*scan, "--schema-registry", url)
        assert "wants a user name and password" in cli("register", *scan).err
        sign_in(monkeypatch, "reader", "s3cret", "HEADWATER_REGISTRY")
        assert "shop.carts has the columns of Cart, but may also carry Other." in cli("register", *scan).err
        before = assets(cli)
        assert types(before[f"{CLUSTER}/shop.orders"]) == {"total": "shop.Money", "total.cents": "long"}
        assert types(before[f"{CLUSTER}/shop.carts"]) == {"lines": "repeated Line", "lines[].sku": "string"}
        assert types(before[f"{CLUSTER}/shop.refunds"])["by.id"] == "integer"

        answers["/subjects/money/versions/1"] = version(
            MONEY | {"fields": [*MONEY["fields"], {"name": "unit", "type": "string"}]}
        )
        report = json.loads(cli("check", *scan, "-o", "json").out)
        assert [(change["kind"], change["breaking"]) for change in report["changes"]] == [("required-added", True)]

        answers["/subjects/money/versions/1"] = 403
        assert "The schema of shop.orders was not read" in cli("register", *scan).err
        assert assets(cli) == before
        assert "the schemas that were known stay" in cli("register", *scan[:-2]).err
        assert assets(cli) == before


def test_without_an_authorizer_everybody_is_let_in(cli, tmp_path):
    kafka = Kafka(tmp_path, authorizes=False)
    try:
        kafka.start()
        create_topics(kafka, "open")
        cli.ok("register", "kafka", "--uri", CLUSTER, "--address", kafka.address)
    finally:
        kafka.stop()
    assert let_in(cli, f"{CLUSTER}/open") == {"PUBLIC"}
