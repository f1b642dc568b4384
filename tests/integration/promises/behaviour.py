"""The part of the public surface that shows only when commands run: exit codes, JSON, and names of registrations."""

import contextlib
import json
from collections import defaultdict

import headwater
from headwater import extract
from tests.integration.promises.running import answer, closed_port, refusing_server, run, users_checkout
from tests.integration.promises.snapshot import traits

# In this order, on an empty catalog. The JSON of the commands that only ask is in each release's stored answers.
_COMMANDS = """
--version
--help
no-such-command
list --no-such-flag
show
show kafka://broker.acme.io:9092/none
list --catalog http://{closed}
validate -f objects/every-field.yaml -o json
validate -f objects/invalid.yaml -o json
apply -f objects/invalid.yaml
plan -f cluster/shop.yaml -o json
apply -f cluster/shop.yaml -o json
apply -f objects/every-field.yaml
register avro --files no-such-file.avsc
register avro --files billing.sql
register avro --files schemas --workspace shop/shop
register opensearch --uri opensearch://search.acme.io:9200 --url http://{closed}
register spark-schema --files schemas/clicks.json --uri s3://lake/clicks -o json
check spark-schema --files schemas/clicks.json --uri s3://lake/clicks
register openlineage --files requests/run.json -o json
register protobuf --files schemas --name schemas
check protobuf --files app/other.proto --name schemas -o json
check protobuf --files app/other.proto --name schemas --fail-on never
retract --workspace default -o json
retract no-such-declarer
token create --write default --name ci -o json
token revoke no-such-token
doctor -o json
"""

# {closed} is a closed port on loopback: a command that did not ask the catalog first would still reach no system.
_REGISTRATIONS = """
postgres --host db.acme.io --db shop --proxy-host 127.0.0.1 --proxy-port {port}
postgres --host DB.acme.io --port 6432 --db shop --schema b,a --table t --proxy-host 127.0.0.1 --proxy-port {port}
postgres --host db.acme.io --db shop --include b*,a* --exclude tmp_* --proxy-host 127.0.0.1 --proxy-port {port}
mysql --host db.acme.io --db shop --table b --table a --proxy-host 127.0.0.1 --proxy-port {port}
mariadb --host db.acme.io --db shop --proxy-host 127.0.0.1 --proxy-port {port}
mssql --host db.acme.io --db Shop --schema dbo --proxy-host 127.0.0.1 --proxy-port {port}
postgres --uri postgres://db.acme.io --address {closed}
postgres --uri postgresql://db.acme.io/shop.public --exclude tmp_* --address {closed}
mysql --uri mysql://db.acme.io/shop --address {closed}
mariadb --uri mariadb://db.acme.io/shop --address {closed}
mssql --uri sqlserver://db.acme.io/shop --table b,a --address {closed}
kafka --uri kafka://broker.acme.io --include orders* --address {closed}
kafka-connect --uri kafka-connect://connect.acme.io:8083 --kafka kafka://broker.acme.io --url http://{closed}
kafka-connect --uri https://connect.acme.io --kafka kafka://broker.acme.io --url http://{closed}
kafka-connect --files streams/sink.json --kafka kafka://broker.acme.io
kafka-connect --files streams/sink.json --kafka kafka://broker.acme.io --uri kafka-connect://connect.acme.io:8083
flink --uri flink://flink.acme.io:8081 --url http://{closed}
flink --files streams
flink --files streams --uri flink://flink.acme.io:8081 --repository https://git.acme.io/streams.git
opensearch --uri opensearch://search.acme.io --url http://{closed}
opensearch --uri http://search.acme.io --url http://{closed}
s3 --bucket lake --exclude-prefix tmp/ --endpoint-url http://{closed}
s3 --uri s3://lake/raw --include-prefix b/ --include-prefix a/ --endpoint-url http://{closed}
avro --files schemas
avro --files schemas --workspace shop --name payments
protobuf --files schemas --repository https://git.acme.io/Protos.git
json-schema --files schemas/review.json
spark-schema --files schemas/clicks.json --uri s3a://lake/clicks/
dbt --manifest dbt/manifest.json --target prod --warehouse postgres://db.acme.io
dbt --manifest dbt/manifest.json --target ci --warehouse postgres://db.acme.io --project other
pandera --files schemas/orders.yaml --uri postgres://db.acme.io/shop.public.orders
dagster --object acme_assets:defs
dagster --object acme_assets:defs --deployment prod
python --project-root app {emitter} --event-name-key name
typescript --project-root app --library segment
typescript --project-root app {emitter} --emitter-name-parameter name
pyspark --project-root app --spark-job-entrypoint 'events.py --day 1' --csv-schema-file tables.csv
"""
_EMITTER = {"emitter_file_path": "events.py", "emitter_function": "emit", "emitter_payload_parameter": "event"}
_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


def outputs():
    found = {}
    with users_checkout(), closed_port() as closed:
        for command in _COMMANDS.strip().splitlines():
            result = run(command.format(closed=closed))
            found[f"headwater {command}"] = {"exit": result.code}
            if command.endswith("-o json"):
                types = defaultdict(set)
                for path, value in _values("", json.loads(result.out)):
                    types[f"headwater {command} | {path or '.'}"].add(_JSON_TYPES.get(type(value), "null"))
                found |= {name: traits(returns=sorted(seen)) for name, seen in types.items()}
    return found


def _values(path, value):
    yield path, value
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _values(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _values(f"{path}[]", inner)


def declarers(server, catalog):
    """Whom each registration is stored as. A changed name would leave the old registration behind for good.

    Before it reads anything, `register` tries an empty registration. Here that is refused, so that no extractor needs
    its system, and then passed to a real server, which names the declarer.
    """
    token = answer(f"token create --read --catalog {catalog} -o json")["token"]

    def declarer_of(requests):
        path, headers, body = requests.pop()
        headers |= {"Authorization": f"Bearer {token}"}
        report = server.post(path, headers=headers, content=body).raise_for_status().json()
        return {"declarer": report["outcomes"][0]["declarer"]}

    found = {}
    with users_checkout(), closed_port() as closed, refusing_server() as (url, requests):
        port = int(closed.partition(":")[2])
        emitter = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in _EMITTER.items())
        for command in _REGISTRATIONS.strip().splitlines():
            result = run(f"register {command.format(closed=closed, port=port, emitter=emitter)} --catalog {url}")
            assert requests, f"headwater register {command}: {result.err}"
            found[f"headwater register {command}"] = declarer_of(requests)
        with headwater.Client(url) as client:
            for name, extractor in _extractors(closed, port).items():
                with contextlib.suppress(headwater.HeadwaterError):
                    client.register(extractor)
                assert requests, f"extract.{name} did not reach the catalog"
                found[f"headwater.extract.{name}"] = declarer_of(requests)
    return found


def _extractors(closed, port):
    url, orders = f"http://{closed}", "postgres://db.acme.io/shop.public.orders"
    proxy = {"proxy_host": "127.0.0.1", "proxy_port": port}
    return {
        "database": extract.database("mariadb", host="db.acme.io", db="shop", table="orders", **proxy),
        # Its keywords are the command's flags, also those that its signature does not list.
        "live_database": extract.live_database(
            "postgres", "postgres://db.acme.io/shop", address=closed, schema=["b", "a"], table=["t"], exclude=["x*"]
        ),
        "kafka": extract.kafka("kafka://broker.acme.io", address=closed),
        "kafka_connect": extract.kafka_connect(files="streams/sink.json", kafka="kafka://broker.acme.io"),
        "flink": extract.flink("flink://flink.acme.io:8081", url=url),
        "opensearch": extract.opensearch("opensearch://search.acme.io", url=url),
        "s3": extract.s3("s3://lake/raw", include_prefix="orders/", endpoint_url=url),
        "avro": extract.avro("schemas"),
        "protobuf": extract.protobuf(["schemas/*.proto"], import_root="schemas"),
        "json_schema": extract.json_schema("schemas/review.json"),
        "spark_schema": extract.spark_schema("schemas/clicks.json", uri="s3://lake/clicks"),
        "dbt": extract.dbt("dbt/manifest.json", target="prod", warehouse="postgres://db.acme.io"),
        "pandera": extract.pandera("schemas/orders.yaml", uri=orders),
        "python": extract.python("app", event_name_key="name", **_EMITTER),
        "typescript": extract.typescript("app", library="amplitude"),
        "pyspark": extract.pyspark("app", spark_job_entrypoint="events.py", csv_schema_file="tables.csv"),
    }
