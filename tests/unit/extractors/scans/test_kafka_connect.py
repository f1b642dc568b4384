import json

import pytest

from tests.support.extractors.scans import assets, hits, rest_server, routes
from tests.support.manifests import as_yaml

KAFKA = "kafka://broker:9092"
SHOP = "postgres://db:5432/shop.public"
POSTGRES = {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "database.hostname": "db",
    "database.dbname": "shop",
    "database.password": "hunter2",
    "topic.prefix": "cdc",
}
UNWRAP = {"transforms": "t", "transforms.t.type": "io.debezium.transforms.ExtractNewRecordState"}
SMT = "org.apache.kafka.connect.transforms"


@pytest.fixture
def register(cli, tmp_path):
    def register(*configs):
        files = [tmp_path / f"c{number}.json" for number in range(len(configs))]
        for file, config in zip(files, configs, strict=True):
            file.write_text(json.dumps({"name": file.stem, "config": config}))
        result = cli("register", "kafka-connect", "--kafka", KAFKA, "--files", *files)
        assert result.code == 0, result
        assert "hunter2" not in result.out + result.err + json.dumps(cli.export())
        return result.err

    return register


@pytest.fixture
def know(cli, tmp_path):
    """Registers a complete schema."""

    def know(uri, *columns):
        fields = [{"name": name, "type": "long", "nullable": True, "metadata": {}} for name in columns]
        (tmp_path / "schema").write_text(json.dumps({"type": "struct", "fields": fields}))
        cli.ok("register", "spark-schema", "--files", tmp_path / "schema", "--uri", uri)

    return know


def test_a_routed_topic_and_no_database_named_after_the_prefix(cli, register):
    config = {"connector.class": "io.debezium.connector.mysql.MySqlConnector", "database.hostname": "db"}
    config |= {"topic.prefix": "prod", "table.include.list": "shop.orders", "transforms": "r"}
    config |= {"transforms.r.type": f"{SMT}.RegexRouter", "transforms.r.regex": r"prod\.shop\.(.*)"}
    assert register(config | {"transforms.r.replacement": "cdc_$1"}) == ""
    assert routes(cli) == {("mysql://db:3306/shop.orders", f"{KAFKA}/cdc_orders"): set()}
    assert not any("prod" in asset["uri"] for asset in cli.export()["assets"])


def test_patterns_match_the_known_tables_and_no_table_leads_to_anothers_topic(cli, register, know):
    for table in ("orders", "order_lines", '"OrderNotes"', "users"):
        know(f"{SHOP}.{table}", "id", "pin")
    register(POSTGRES | {"table.include.list": r"public\.order.{1,6}", "column.exclude.list": r".*\.pin"})
    envelope = {("id", "before.id"), ("id", "after.id")}
    assert routes(cli) == {
        (f"{SHOP}.orders", f"{KAFKA}/cdc.public.orders"): envelope,
        (f"{SHOP}.order_lines", f"{KAFKA}/cdc.public.order_lines"): envelope,
        (f'{SHOP}."OrderNotes"', f"{KAFKA}/cdc.public.OrderNotes"): envelope,
    }
    reached = hits(cli, f"{SHOP}.orders", "id")
    assert set(reached.values()) == {True}
    assert {uri for uri, _ in reached} == {
        f"{KAFKA}/cdc.public.orders",
        "kafka-connect://broker:9092/c0/to/cdc.public.orders",
    }
    assert hits(cli, f"{SHOP}.orders", "pin") == {}


def test_lists_are_read_as_java_reads_them(cli, register, know):
    for table in ("cart", "club", "log1"):
        know(f"{SHOP}.{table}", "id")
    register(POSTGRES | {"table.include.list": r"\p{Alpha}+\.[a-z&&[^b]]+"})
    assert set(routes(cli)) == {(f"{SHOP}.cart", f"{KAFKA}/cdc.public.cart")}


def test_columns_are_followed_from_the_table_to_each_kind_of_sink(cli, register, know):
    know(f"{SHOP}.orders", "id", "total")
    know("opensearch://search:9200/cdc.public.orders", "id", "amount")
    know("s3://lake/topics/cdc.public.orders/partition={partition}/cdc.public.orders+{N}+{N}.json", "after")
    rename = {
        "transforms": "t, r",
        "transforms.r.type": f"{SMT}.ReplaceField$Value",
        "transforms.r.renames": "total:amount",
    }
    reads = {"topics.regex": r"cdc\..*"}
    register(
        POSTGRES,
        reads
        | UNWRAP
        | rename
        | {"connector.class": "OpensearchSinkConnector", "connection.url": "https://u:hunter2@search:9200"},
        reads
        | {
            "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
            "connection.url": "jdbc:mysql://dw/marts?password=hunter2",
        },
        reads | {"connector.class": "io.confluent.connect.s3.S3SinkConnector", "s3.bucket.name": "lake"},
    )
    reached = {place for place, certain in hits(cli, f"{SHOP}.orders", "total").items() if certain}
    assert reached >= {
        ("opensearch://search:9200/cdc.public.orders", "amount"),
        ("mysql://dw:3306/marts.cdc_public_orders", "total"),
        ("s3://lake/topics/cdc.public.orders/partition={partition}/cdc.public.orders+{N}+{N}.json", "after.total"),
    }
    assert not any(column == "id" for _, column in reached)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            {"connector.class": "SqlServerConnector", "database.hostname": "ms", "database.names": "Shop,Hr"}
            | {"topic.prefix": "p", "table.include.list": "dbo.Orders"},
            {
                ("mssql://ms:1433/shop.dbo.orders", "p.Shop.dbo.Orders"),
                ("mssql://ms:1433/hr.dbo.orders", "p.Hr.dbo.Orders"),
            },
        ),
        (
            {"connector.class": "JdbcSourceConnector", "topic.prefix": "j-", "table.whitelist": "orders, hr.staff"}
            | {"connection.url": "jdbc:sqlserver://ms;databaseName=shop;password=hunter2"},
            {("mssql://ms:1433/shop.dbo.orders", "j-orders"), ("mssql://ms:1433/shop.hr.staff", "j-staff")},
        ),
        (
            {
                "connector.class": "JdbcSourceConnector",
                "topic.prefix": "joined",
                "connection.url": "jdbc:postgresql://db/shop",
            }
            | {"query": "SELECT o.id FROM orders o JOIN users u ON u.id = o.user_id WHERE u.pin <> 'x'"},
            {(f"{SHOP}.orders", "joined"), (f"{SHOP}.users", "joined")},
        ),
        (
            {"connector.class": "MirrorSourceConnector", "source.cluster.alias": "eu", "topics": "orders,x.internal"}
            | {"source.cluster.bootstrap.servers": "SSL://eu-1:9093,eu-2:9093"},
            {("kafka://eu-1:9093/orders", "eu.orders")},
        ),
        (
            POSTGRES
            | {"table.include.list": "public.a_1,public.a_2,public.b", "transforms": "r", "transforms.r.predicate": "p"}
            | {
                "transforms.r.type": "io.debezium.transforms.ByLogicalTableRouter",
                "transforms.r.topic.replacement": "${name}",
            }
            | {"transforms.r.topic.regex": r".*\.(?<name>[a-z]+).*", "predicates.p.pattern": ".*_[0-9]"}
            | {"predicates.p.type": f"{SMT}.predicates.TopicNameMatches"},
            {(f"{SHOP}.a_1", "a"), (f"{SHOP}.a_2", "a"), (f"{SHOP}.b", "cdc.public.b")},
        ),
    ],
    ids=["sql server", "jdbc tables", "jdbc query", "mirror", "predicate"],
)
def test_sources(cli, register, config, expected):
    register(config)
    assert set(routes(cli)) == {(table, f"{KAFKA}/{topic}") for table, topic in expected}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"connector.class": "com.acme.Sink", "topics": "orders", "key": "hunter2"}, "com.acme.Sink is not known"),
        (
            {"connector.class": "JdbcSinkConnector", "topics": "orders", "connection.url": "${file:/hunter2:url}"},
            "when it runs",
        ),
        (
            {"connector.class": "OpensearchSinkConnector", "topics": "orders", "connection.url": "http://s:9200"}
            | {"transforms": "t", "transforms.t.type": f"{SMT}.TimestampRouter"},
            "picks each record's topic",
        ),
        (
            {"connector.class": "OpensearchSinkConnector", "topics": "orders", "connection.url": "http://s:9200"}
            | {"transforms": "t", "transforms.t.type": f"{SMT}.RegexRouter", "transforms.t.regex": "(hunter2"},
            "regular expressions is not understood",
        ),
    ],
)
def test_what_is_not_understood_is_kept_and_marked(cli, register, config, cause):
    assert cause in register(config)
    connector = cli.json("show", "kafka-connect://broker:9092/c0")
    assert cause in connector["properties"]["connect.untraced"]
    assert connector["lineage"] == {"upstream": [f"{KAFKA}/orders"], "downstream": []}


def test_past_an_unknown_transform_columns_are_only_possible(cli, register, know):
    know(f"{SHOP}.orders", "id")
    assert "Scramble is not known" in register(POSTGRES | {"transforms": "t", "transforms.t.type": "com.acme.Scramble"})
    assert hits(cli, f"{SHOP}.orders", "id")[f"{KAFKA}/cdc.public.orders", None] is False


def test_tables_are_found_under_an_alias(cli, register, know):
    know("postgres://prod:5432/shop.public.orders", "id")
    source = {"workspace": "w", "uri": "postgres://prod/shop", "aliases": ["postgres://db/shop"]}
    manifests = [
        {"apiVersion": "headwater.dev/v1alpha1", "kind": kind, "metadata": {"name": "w"}, "spec": spec}
        for kind, spec in {"Workspace": {}, "Source": source}.items()
    ]
    cli.ok("apply", "-f", "-", stdin=as_yaml(*manifests))
    register(POSTGRES | UNWRAP)
    assert routes(cli) == {("postgres://prod:5432/shop.public.orders", f"{KAFKA}/cdc.public.orders"): {("id", "id")}}


def test_every_public_file_registers_and_no_password_is_stored(cli, public_data):
    result = cli("register", "kafka-connect", "--kafka", KAFKA, "--files", public_data / "kafka-connect")
    stored = json.dumps(cli.export())
    assert result.code == 0
    assert [asset["subType"] for asset in assets(cli).values()] == ["Connector"] * 12
    for secret in ("dbz", "Password!", "postgrespw", "PASSWORD", "/secrets"):
        assert secret not in stored + result.err
    assert set(routes(cli)) == {
        (f"{KAFKA}/customers", "elasticsearch://elastic:9200/customers"),
        (f"{KAFKA}/customers", "postgres://postgres:5432/inventory.public.customers"),
        ("sqlite:usr/local/lib/retail.db/locations", f"{KAFKA}/jdbcavroksql-locations"),
        ("sqlite:usr/local/lib/retail.db/locations", f"{KAFKA}/jdbcjson-locations"),
        (f"{KAFKA}/test-opensearch-sink", "opensearch://localhost:9200/test-opensearch-sink"),
        (f"{KAFKA}/s3_topic", "s3://confluent-kafka-connect-s3-testing/topics/s3_topic"),
    }


def test_strimzis_manifests_and_a_broken_file(cli, tmp_path):
    spec = {
        "class": POSTGRES["connector.class"],
        "config": POSTGRES | {"database.port": 6432, "table.include.list": "public.a"},
    }
    (tmp_path / "a.yaml").write_text(as_yaml({"kind": "KafkaConnector", "metadata": {"name": "a"}, "spec": spec}))
    flags = ("register", "kafka-connect", "--kafka", KAFKA, "--files", tmp_path)
    cli.ok(*flags)
    (tmp_path / "b.yaml").write_text("config:\n  password: [hunter2\n")
    broken = cli(*flags)
    assert broken.code == 1
    assert "b.yaml:3: not YAML" in broken.err
    assert "hunter2" not in broken.err
    assert set(routes(cli)) == {("postgres://db:6432/shop.public.a", f"{KAFKA}/cdc.public.a")}


@pytest.mark.parametrize(
    ("answer", "cause"), [(403, "does not let this user GET /connectors"), (["a"], "check the address")]
)
def test_a_worker_that_refuses_or_is_none(cli, answer, cause):
    with rest_server({"/connectors": answer}) as url:
        result = cli("register", "kafka-connect", "--kafka", KAFKA, "--uri", url)
    assert result.code == 3
    assert cause in result.err
