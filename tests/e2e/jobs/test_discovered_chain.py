"""A table, Debezium, a topic, a Flink SQL job and a second topic, declared only by Sources."""

import contextlib
import json
from pathlib import Path

import pytest
from confluent_kafka import Consumer, TopicPartition

from dev.cluster.sandbox import NODE_ADDRESS
from dev.servers.flink import Flink
from dev.servers.kafka import PASSWORDS, Connect, Kafka
from dev.servers.postgres import Postgres
from dev.shell import wait_for
from tests.support.extractors.kafka import allow, allow_scanning, create_topics
from tests.support.extractors.scans import hits, let_in
from tests.support.git_server import ALLOWED, HTTPS
from tests.support.manifests import secret, source, workspace

pytestmark = pytest.mark.usefixtures("node")

ORDERS = "postgres://db.acme.io:5432/shop.public.orders"
KAFKA, FLINK = "kafka://broker.acme.io:9092", "flink://flink.acme.io:8081"
DOUBLING = """SET 'pipeline.name' = 'doubling';

CREATE TABLE orders (id INT, total INT, email STRING) WITH (
  'connector' = 'kafka', 'topic' = 'cdc.orders', 'format' = 'debezium-json',
  'properties.bootstrap.servers' = '{kafka}', 'scan.startup.mode' = 'earliest-offset'
);

CREATE TABLE revenue (id INT, amount INT, PRIMARY KEY (id) NOT ENFORCED) WITH (
  'connector' = 'upsert-kafka', 'topic' = 'revenue', 'key.format' = 'json', 'value.format' = 'json',
  'properties.bootstrap.servers' = '{kafka}'
);

INSERT INTO revenue SELECT id, SUM(total * 2) FROM orders GROUP BY id
"""
TWO_SINKS = """CREATE TABLE a (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1');

CREATE TABLE b (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1');

CREATE TABLE x (n INT) WITH ('connector' = 'blackhole');

CREATE TABLE y (n INT) WITH ('connector' = 'blackhole');

EXECUTE STATEMENT SET BEGIN INSERT INTO x SELECT n FROM a; INSERT INTO y SELECT n + 1 FROM b; END
"""


@pytest.fixture
def running(request):
    def run(server, *arguments):
        request.addfinalizer(server.stop)
        server.start(*arguments)
        return server

    return run


@pytest.fixture
def shop(running, tmp_path):
    postgres = running(Postgres(tmp_path / "postgres", "wal_level=logical"))
    postgres.client("createdb", "shop")
    script = """
        CREATE TABLE orders (id int PRIMARY KEY, total int, email text); CREATE TABLE users (id int PRIMARY KEY);
        INSERT INTO orders VALUES (1, 21, 'a'); CREATE ROLE scanner LOGIN;
        CREATE ROLE analyst; GRANT SELECT ON orders TO analyst;
    """
    postgres.client("psql", "--set=ON_ERROR_STOP=1", "shop", stdin=script)
    return postgres


@pytest.fixture
def kafka(running, tmp_path):
    kafka = running(Kafka(tmp_path / "kafka", NODE_ADDRESS))
    create_topics(kafka, "cdc.orders", "revenue")
    allow_scanning(kafka, "scanner")
    allow(kafka, "finance", "READ", "revenue")
    return kafka


@pytest.fixture
def connect_port(slow_server, running, shop, kafka, tmp_path):
    def start():
        connect = running(Connect(tmp_path / "connect", kafka))
        config = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            **{"database.hostname": "127.0.0.1", "database.port": str(shop.port), "database.dbname": "shop"},
            **{"database.user": "postgres", "database.password": "hunter2", "plugin.name": "pgoutput"},
            **{"topic.prefix": "shop", "table.include.list": r"public\.ord.*", "transforms": "route"},
            "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
            **{"transforms.route.regex": r"shop\.public\.(.*)", "transforms.route.replacement": "cdc.$1"},
        }
        connect.run("orders", config)
        return connect.url

    return slow_server("kafka-connect", start, postgres_port=shop.port)


@pytest.fixture
def flink_port(slow_server, running, kafka, connect_port, tmp_path):
    def start():
        (tmp_path / "doubling.sql").write_text(DOUBLING.format(kafka=kafka.address))
        (tmp_path / "two.sql").write_text(TWO_SINKS)
        flink = running(Flink(tmp_path / "flink"), [tmp_path / "doubling.sql", tmp_path / "two.sql"])
        assert first_record(kafka, "revenue") == {"id": 1, "amount": 42}
        return f"http://127.0.0.1:{flink.port}"

    return slow_server("flink", start)


def first_record(kafka, topic):
    with contextlib.closing(
        Consumer({"bootstrap.servers": kafka.address, "group.id": "test", "enable.auto.commit": False})
    ) as consumer:
        consumer.assign([TopicPartition(topic, 0, 0)])
        return json.loads(wait_for(f"a record in {topic}", lambda: consumer.poll(1), 120).value())


def test_impact_and_access_reach_the_end_of_the_chain(
    shop, kafka, connect_port, flink_port, git, cluster, new_operator, namespace, cli
):
    avro = {"type": "record", "name": "shop.Order", "fields": [{"name": "id", "type": "int"}]}
    files = {"flink/doubling.sql": DOUBLING.format(kafka=kafka.address), "avro/order.avsc": json.dumps(avro)}
    commit = git.commit(files | {"avro/token.avsc": Path("/var/run/headwater/token")}, branch="chain")
    reach = cluster.sandbox.admit

    def scanned(name, uri, options, aliases=(), **more):
        return source(name, uri, aliases=list(aliases), discovery={"options": options} | more)

    def in_git(path):
        return {"url": HTTPS, "ref": "chain", "path": path, "secretRef": {"name": "git"}}

    new_operator("--resync=5", ALLOWED).start()
    namespace.apply(
        workspace(),
        secret("git", **git.https_secret),
        secret("db", username="scanner"),
        secret("kafka", username="scanner", password=PASSWORDS["scanner"]),
        scanned(
            "connect", "kafka-connect://connect.acme.io:8083", {"url": f"http://{reach(connect_port)}", "kafka": KAFKA}
        ),
    )
    assert "which the catalog lacks" in namespace.wait("hwsrc/connect")["notes"][0]
    namespace.apply(
        scanned(
            *("db", "postgres://db.acme.io/shop", {"address": reach(shop.port)}),
            [f"postgres://127.0.0.1:{shop.port}/shop"],
            secretRef={"name": "db"},
        ),
        scanned(
            "kafka",
            KAFKA,
            {"address": reach(kafka.pods_port), "insecure": True},
            [f"kafka://{kafka.address}"],
            secretRef={"name": "kafka"},
        ),
        scanned("flink", FLINK, {"url": f"http://{reach(flink_port)}"}),
        scanned("flink-sql", f"{FLINK}/doubling", {"uri": FLINK}, git=in_git("flink")),
        scanned("schemas", "avro://git.default.svc.cluster.local/git/shop", {}, type="avro", git=in_git("avro")),
    )
    statuses = {
        name: namespace.wait(f"hwsrc/{name}", timeout=180) for name in ("db", "kafka", "flink", "flink-sql", "schemas")
    }
    assert (statuses["schemas"]["commit"], statuses["schemas"]["assets"]) == (commit, 1)
    assert cli.json("show", "avro://git.default.svc.cluster.local/git/shop/avro/order.avsc:shop.Order")["workspace"]
    # The connector's scan runs again by itself, now that the catalog has the tables.
    wait_for("the connector's lineage", lambda: "notes" not in namespace.get("hwsrc/connect")["status"], 120)

    assert hits(cli, ORDERS, "total") == {
        ("kafka-connect://connect.acme.io:8083/orders", None): True,
        (f"{KAFKA}/cdc.orders", "before.total"): True,
        (f"{KAFKA}/cdc.orders", "after.total"): True,
        (f"{FLINK}/doubling", None): True,
        (f"{KAFKA}/revenue", "amount"): True,
    }
    assert f"{KAFKA}/revenue" not in {uri for uri, _ in hits(cli, ORDERS, "email")}
    assert let_in(cli, ORDERS, "--column=total", "--downstream") == {"postgres", "analyst", "User:finance"}
    assert let_in(cli, ORDERS, "--column=email", "--downstream") == {"postgres", "analyst"}

    job = cli.json("show", f"{FLINK}/doubling")
    assert job["lineage"] == {"upstream": [f"{KAFKA}/cdc.orders"], "downstream": [f"{KAFKA}/revenue"]}
    assert (job["properties"]["flink.state"], job["properties"]["flink.sinks"]) == ("RUNNING", ["revenue"])
    (other,) = (uri for uri in cli.uris() if uri.endswith("/tables/a"))
    assert {hit["uri"][-9:] for hit in cli.json("impact", other)["hits"] if "/tables/" in hit["uri"]} == {"/tables/x"}
    assert "hunter2" not in json.dumps(cli.export()) + namespace.logs()
