import importlib
import json
import re
import subprocess
import sys

import pandera.pandas as pa
import pytest

import headwater
from dev import ROOT
from headwater import Client, extract
from tests.support.extractors.user_code import ORDERS

REPOSITORY = "https://git.acme.io/shop"
RECORD = {"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}]}
STRUCT = {"type": "struct", "fields": [{"name": "id", "type": "long", "nullable": True, "metadata": {}}]}


@pytest.fixture
def client():
    with Client() as client:
        yield client


def test_importing_the_package_loads_nothing_else():
    code = "import sys; before = set(sys.modules); import headwater; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names] == ["headwater"]


def test_every_public_name_is_there():
    assert [getattr(headwater, name).__name__.rpartition(".")[2] for name in headwater.__all__] == headwater.__all__


@pytest.mark.parametrize(
    ("command", "file", "text", "options"),
    [
        ("avro", "a.avsc", json.dumps(RECORD), {"repository": REPOSITORY}),
        ("protobuf", "a.proto", 'syntax = "proto3"; message A { int32 id = 1; }', {"repository": REPOSITORY}),
        ("json-schema", "a.json", '{"type": "object", "properties": {"id": {}}}', {"repository": REPOSITORY}),
        ("spark-schema", "a.json", json.dumps(STRUCT), {"uri": ORDERS}),
        ("pandera", "a.yaml", "columns: {id: {dtype: int64}}", {"uri": ORDERS}),
    ],
)
def test_a_file_is_registered_as_the_command_would(client, cli, write, tmp_path, command, file, text, options):
    write(file, text)
    extractor = getattr(extract, command.replace("-", "_"))(tmp_path / file, **options)
    assert client.register(extractor, dry_run=True).changes
    assert cli.uris() == []
    (change,) = client.register(extractor, workspace="shop").changes
    assert [column.name for column in client.show(change.subject).schema_.columns] == ["id"]
    assert client.check(extractor, workspace="shop").summary == "Passed: no changes."
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    assert cli.json("register", command, "--files", file, *flags, "--workspace", "shop")["changes"] == []


def test_connectors_flink_sql_and_code_are_registered(client, cli, write, tmp_path):
    write("sink.properties", "name=sink\nconnector.class=Own\ntopics=a")
    write("job.sql", "CREATE TABLE b (id INT) WITH ('connector'='filesystem', 'path'='s3://lake/b')")
    write("app/main.py", "def track(payload): ...\ntrack({'type': 'paid'})")
    emitter = {"emitter_file_path": "main.py", "emitter_function": "track", "emitter_payload_parameter": "payload"}
    for extractor in (
        extract.kafka_connect("kafka-connect://c:8083", kafka="kafka://k:9092", files=tmp_path / "sink.properties"),
        extract.flink("flink://f:8081", files=tmp_path / "job.sql"),
        extract.python(tmp_path / "app", **emitter, event_name_key="type", repository=REPOSITORY),
    ):
        client.register(extractor)
    assert {"kafka-connect://c:8083/sink", "s3://lake/b"} < set(cli.uris())
    assert [uri.rpartition(":")[2] for uri in cli.uris() if uri.startswith("python:")] == ["paid"]


def test_a_database_is_registered_and_checked(client, postgres, psql_on_path, write):
    def migrated(sql):
        write("migrations/V1__a.sql", sql)
        proxy = {"proxy_host": "127.0.0.1", "proxy_port": postgres.port, "proxy_db": postgres.create_database()}
        return extract.database(
            "postgres", host="db", db="shop", table="orders", migrations="migrations", placeholder={"t": "int"}, **proxy
        )

    client.register(migrated("CREATE TABLE orders (id ${t}, total int); CREATE TABLE other ();"))
    assert [hit.asset.uri for hit in client.search().hits] == [ORDERS]
    assert not client.check(migrated("CREATE TABLE orders (id int);")).passed


def test_a_live_schema_is_checked_and_its_notes_are_returned(client):
    columns = {"id": pa.Column(int), "x_.*": pa.Column(regex=True)}
    report = client.register(extract.pandera(pa.DataFrameSchema(columns), uri=ORDERS))
    assert report.notes[0].startswith("Columns given by a pattern")
    changed = extract.pandera(pa.DataFrameSchema({"id": pa.Column(str)}), uri=ORDERS)
    assert not client.check(changed).passed
    assert client.check(changed, allow="orders.id").passed
    assert client.check(changed, fail_on="never").passed


def test_questions_are_answered_as_by_the_commands(client, cli):
    cli.ok("apply", "-f", ROOT / "manifests")
    edge = next(edge for edge in cli.export()["edges"] if edge["columns"])
    uri, column = edge["from"], edge["columns"][0]["from"]
    answers = {
        ("show", uri): client.show(uri),
        ("search", column, "--type", "Dataset"): client.search(column, type="Dataset"),
        ("lineage", uri): client.lineage(uri),
        ("lineage", uri, "--downstream", "--column", column): client.lineage(uri, column=column, downstream=True),
        ("impact", uri, "--column", column, "--depth", 1): client.impact(uri, column=column, depth=1),
    }
    for command, answer in answers.items():
        assert answer == type(answer).model_validate(cli.json(*command)), command


def test_failures_are_the_public_errors(client):
    with pytest.raises(headwater.NotFoundError):
        client.show(ORDERS)
    with pytest.raises(headwater.InvalidInputError):
        client.lineage("orders")
    with pytest.raises(headwater.UsageError, match="Give a name"):
        client.register(extract.dagster([]))
    with pytest.raises(headwater.UsageError, match="at least one file"):
        extract.avro([])
    with pytest.raises(headwater.UsageError, match="fail_on must be"):
        client.check(extract.pandera(pa.DataFrameSchema(), uri=ORDERS), fail_on="always")


def test_the_dagster_example_runs(client, write, monkeypatch, tmp_path):
    example = re.search(r"## Dagster\s+```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    write("example.py", example)
    monkeypatch.syspath_prepend(tmp_path)
    assert importlib.import_module("example").update_catalog.execute_in_process().success
    assert client.show("dagster://default/orders").uri == "postgres://db.acme.io:5432/shop.public.orders"


def test_a_dbt_project_is_registered_as_the_command_would(client, cli, public_data):
    manifest, catalog = (
        str(public_data / "dbt/jaffle-shop-postgres-v12" / name) for name in ("manifest.json", "catalog.json")
    )
    project = extract.dbt(manifest, catalog_file=catalog, target="prod", warehouse="postgres://db")
    assert client.register(project).changes
    assert client.check(project).passed
    flags = ("--manifest", manifest, "--catalog-file", catalog, "--target", "prod", "--warehouse", "postgres://db")
    assert cli.json("register", "dbt", *flags)["changes"] == []
