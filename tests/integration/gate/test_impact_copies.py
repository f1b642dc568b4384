"""Carrying a column is not reading it."""

import json

import pytest

from tests.support.catalog import edge, opened, scan
from tests.support.manifests import data_asset, lineage_link, source, workspace

KAFKA = "kafka://broker:9092"
ORDERS, TOPIC = "postgres://db:5432/shop.public.orders", f"{KAFKA}/cdc.public.orders"
COPY, BOARD = "postgres://dw:5432/dw.public.orders", "metabase://bi/revenue"
CDC, SINK = "kafka-connect://broker:9092/cdc", "kafka-connect://broker:9092/sink"
SMT = "org.apache.kafka.connect.transforms"
DEBEZIUM = {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    **{"database.hostname": "db", "database.dbname": "shop", "topic.prefix": "cdc"},
}
JDBC_SINK = {
    "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
    **{"connection.url": "jdbc:postgresql://dw/dw", "topics": "cdc.public.orders", "table.name.format": "orders"},
}


@pytest.fixture
def connect(service, cli, apply, tmp_path):
    service.merge("create table orders (id int primary key, total int, note text); create table users (id int)")
    apply(workspace(owners=["shop@acme.io"]))

    def register(**configs):
        for name, config in configs.items():
            (tmp_path / f"{name}.json").write_text(json.dumps({"name": name, "config": config}))
        files = [tmp_path / f"{name}.json" for name in configs]
        cli.ok("register", "kafka-connect", "--kafka", KAFKA, "--workspace", "shop", "--files", *files)

    return register


@pytest.fixture
def drop(service):
    """Whether dropping the column passes, and the assets hit: a + for a carrier, and a ? for a possible hit."""

    def drop(column):
        report = service.report(f"alter table orders drop {column}")
        hits = report["changes"][f"column-dropped:public.orders.{column}"]["hits"]
        marked = {hit["uri"].split("/to/")[0] + "+" * hit["carries"] + "?" * (not hit["certain"]) for hit in hits}
        return report["passed"], marked

    return drop


def board(apply, upstream, *pairs):
    link = lineage_link(upstream, BOARD, columns=edge(upstream, BOARD, *pairs)["columns"])
    assert apply(workspace(owners=["shop@acme.io"]), data_asset("board", BOARD, type="Dashboard"), link).code == 0


@pytest.fixture
def scan_kafka(tmp_path):
    """Stores what a scan of the cluster does."""

    def store(*groups):
        assets = [
            {"uri": TOPIC, "subType": "Topic", "grants": []},
            *({"uri": uri, "type": "Pipeline"} for uri in groups),
        ]
        with opened(f"sqlite:///{tmp_path}/default.db") as catalog:
            catalog.declare(scan(), assets=assets, edges=[edge(TOPIC, uri) for uri in groups])

    return store


def test_a_column_that_debezium_carries_and_nothing_reads_may_go(connect, drop, scan_kafka, cli):
    connect(cdc=DEBEZIUM)
    assert drop("note") == (True, {f"{CDC}+", f"{TOPIC}+?"})
    report = cli.json("impact", ORDERS, "--column", "note")
    assert {(hit["effect"], *hit["owners"]) for hit in report["hits"]} == {("carries", "shop@acme.io")}
    assert report["gaps"] == [f"No scan has listed the consumers of: {TOPIC}."]
    text = cli.ok("impact", ORDERS, "--column", "note")
    assert f"Through {CDC}\n" in text
    assert "/to/" not in text.partition("Tell")[0]

    scan_kafka()
    assert cli.json("impact", ORDERS, "--column", "note")["complete"]
    scan_kafka(f"{KAFKA}/groups/billing")
    assert drop("note") == (False, {f"{CDC}+", f"{TOPIC}+", f"{KAFKA}/groups/billing?"})


def test_a_copy_is_no_consumer_once_its_readers_are_known(connect, drop, apply):
    connect(cdc=DEBEZIUM, sink=JDBC_SINK)
    carriers = {f"{CDC}+", f"{TOPIC}+", f"{SINK}+"}
    assert drop("note") == (False, {*carriers, f"{COPY}?"})
    board(apply, COPY, "total>revenue")
    assert drop("note") == (True, {*carriers, f"{COPY}+"})
    assert drop("total") == (False, {*carriers, f"{COPY}+", BOARD})


def test_a_flink_job_on_the_topic_consumes_only_the_columns_that_it_uses(connect, drop, cli, tmp_path):
    connect(cdc=DEBEZIUM)
    kafka = "'properties.bootstrap.servers' = 'broker:9092'"
    (tmp_path / "doubling.sql").write_text(
        f"""SET 'pipeline.name' = 'doubling';
        CREATE TABLE orders (id INT, total INT, note STRING)
        WITH ('connector' = 'kafka', 'topic' = 'cdc.public.orders', 'format' = 'debezium-json', {kafka});
        CREATE TABLE revenue (amount INT) WITH ('connector' = 'kafka', 'topic' = 'revenue', 'format' = 'json', {kafka});
        INSERT INTO revenue SELECT total * 2 FROM orders"""
    )
    cli.ok("register", "flink", "--files", tmp_path / "doubling.sql")
    assert drop("note") == (True, {f"{CDC}+", f"{TOPIC}+"})
    assert drop("total") == (False, {f"{CDC}+", f"{TOPIC}+", "flink://default/doubling", f"{KAFKA}/revenue"})


@pytest.fixture
def effects(cli):
    def of(column=None):
        hits = cli.json("impact", ORDERS, *(["--column", column] if column else []))["hits"]
        return {hit["uri"].split("/to/")[0]: hit["effect"] for hit in reversed(hits)}

    return of


def transform(kind, **settings):
    named = {f"transforms.t.{key}": value for key, value in settings.items()}
    return {"transforms": "t", "transforms.t.type": f"{SMT}.{kind}"} | named


def test_a_connector_that_is_set_up_by_a_columns_name_breaks_without_it(connect, effects):
    for source_settings, sink_settings, broken in [
        ({}, {}, None),
        ({"message.key.columns": "public.users:note"}, {}, None),
        ({"column.include.list": "public.orders.note"}, {}, None),
        ({"message.key.columns": "public.users:id;public.orders:total,no.*"}, {}, CDC),
        (transform("ValueToKey", fields="note"), {}, CDC),
        (transform("Cast$Value", spec="after.note:string"), {}, CDC),
        (transform("Cast$Value", spec="after.total:string"), {}, None),
        ({}, {"primary.key.fields": "note"}, SINK),
    ]:
        connect(cdc=DEBEZIUM | source_settings, sink=JDBC_SINK | sink_settings)
        found = effects("note")
        first = next((uri for uri in (CDC, SINK) if found[uri] != "carries"), None)
        assert (first, found.get(first, "breaks")) == (broken, "breaks"), (source_settings, sink_settings)


def test_a_primary_key_a_required_column_and_a_whole_table_are_more_than_carried(connect, effects, apply):
    connect(cdc=DEBEZIUM, sink=JDBC_SINK)
    apply(workspace(), data_asset("copy", COPY, schema={"columns": [{"name": "note", "nullable": False}]}))
    assert effects("id")[CDC] == effects()[CDC] == "breaks"
    assert (effects("total")[COPY], effects("note")[COPY]) == ("carries", "breaks")


@pytest.mark.usefixtures("connect")
def test_manifests_can_state_a_copy_but_a_dashboard_is_none(apply, drop, effects):
    star = [{"from": "*", "to": "*"}]
    apply(workspace(), data_asset("copy", COPY, schemaFrom=ORDERS), lineage_link(COPY, "x:lake", "lake", columns=star))
    board(apply, "x:lake", "total>revenue")
    assert drop("note") == (True, {f"{COPY}+", "x:lake+"})
    board(apply, "x:lake", "*>*")
    assert effects("note") == {COPY: "carries", "x:lake": "carries", BOARD: "breaks"}


def test_a_connectors_lineage_still_only_carries_as_manifests(connect, cli, effects, tmp_path):
    (tmp_path / "cdc.json").write_text(json.dumps({"name": "cdc", "config": DEBEZIUM}))
    command = ("register", "kafka-connect", "--kafka", KAFKA, "--workspace", "shop", "--files", tmp_path / "cdc.json")
    cli.ok("apply", "-n", "shop", "-f", "-", stdin=cli.ok(*command, "-o", "yaml"))
    assert effects("note") == {CDC: "carries", TOPIC: "carries"}


def test_schema_from_does_not_make_a_copy_of_a_view(service, apply, effects):
    service.merge("create table orders (id int); create view recent as select id from orders")
    apply(workspace(), data_asset("recent", view := ORDERS.replace("orders", "recent"), schemaFrom=ORDERS))
    assert effects("id") == {view: "breaks"}


def test_a_carrier_gets_the_owners_of_its_source(connect, apply, cli):
    connect(cdc=DEBEZIUM)
    apply(workspace(), source("kafka", KAFKA, owners=["streams@acme.io"]))
    hits = cli.json("impact", ORDERS, "--column", "note")["hits"]
    assert {tuple(hit["owners"]) for hit in hits if hit["uri"] == TOPIC} == {("streams@acme.io",)}
